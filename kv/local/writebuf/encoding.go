package writebuf

import (
	"encoding/binary"
	"errors"
)

// In an entry of the commit log, a write is its key's length times four plus its kind, as a varint, and the key.
// Unless it is a deletion, the value follows, after its length as a varint.

const kindBits = 2

// AppendEncoded appends the write as the commit log holds it, which takes less than its Size.
func (w *Write) AppendEncoded(to []byte) []byte {
	key := w.Key()
	to = append(binary.AppendUvarint(to, uint64(len(key))<<kindBits|uint64(w.Kind)), key...)
	if !w.Live() {
		return to
	}
	return append(binary.AppendUvarint(to, uint64(len(w.Value))), w.Value...)
}

var errCutShort = errors.New("a write is cut short")

// AppendDecoded appends the writes that data holds. They share one allocation, and none of data's memory.
func AppendDecoded(writes []Write, data []byte) ([]Write, error) {
	copied := make([]byte, 0, len(data))
	for len(data) > 0 {
		head, n := binary.Uvarint(data)
		if n <= 0 || head>>kindBits > uint64(len(data)-n) {
			return nil, errCutShort
		}
		w, end := Write{Entry: Entry{Kind: Kind(head & (1<<kindBits - 1))}}, n+int(head>>kindBits)
		if w.Kind > Absent {
			return nil, errors.New("a write is of an unknown kind")
		}
		copied = AppendStored(copied[len(copied):], data[n:end])
		if w.Stored, data = copied[:len(copied):len(copied)], data[end:]; w.Live() {
			length, n := binary.Uvarint(data)
			if n <= 0 || length > uint64(len(data)-n) {
				return nil, errCutShort
			}
			copied = append(copied[len(copied):], data[n:n+int(length)]...)
			w.Value, data = copied[:len(copied):len(copied)], data[n+int(length):]
		}
		writes = append(writes, w)
	}
	return writes, nil
}
