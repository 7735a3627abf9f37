package writebuf

import "github.com/settdb/sett/kv/local/lsm"

// A Kind says what an entry holds. It is stored as the entry's meta byte.
type Kind byte

// The kinds.
const (
	Plain   Kind = iota
	Chunked      // the value's length; its bytes are in chunk records
	Absent       // a deleted key, or one never written
)

// An Entry is the state of one key.
type Entry struct {
	Value []byte
	Kind  Kind
}

// Live reports whether the key has a value.
func (e Entry) Live() bool { return e.Kind != Absent }

// AppendStored appends key as the tree holds it: with a zero byte at its end. That
// keeps the order, and lets a reverse seek to the bare key land just below all
// of the key's versions.
func AppendStored(buf, key []byte) []byte {
	return append(append(buf, key...), 0)
}

// BareKey undoes AppendStored.
func BareKey(stored []byte) []byte {
	return stored[: len(stored)-1 : len(stored)-1]
}

// A Write is one change of a key. It never changes once made.
type Write struct {
	Entry
	Stored []byte // see AppendStored
	Delta  int8   // what it adds to the number of keys
	Cut    uint64 // if set, the timestamp at which a spill stores it
}

// NewWrite copies key and value.
func NewWrite(key []byte, e Entry, delta int8) (w Write) {
	data := append(AppendStored(make([]byte, 0, len(key)+1+len(e.Value)), key), e.Value...)
	w.Stored, w.Value, w.Kind, w.Delta = data[:len(key)+1], data[len(key)+1:], e.Kind, delta
	return w
}

// Key is the one that the caller gave.
func (w *Write) Key() []byte { return BareKey(w.Stored) }

// Size is what the write counts against the limit on one write to the disk.
func (w *Write) Size() int { return len(w.Stored) + len(w.Value) + lsm.EntryOverhead }

// SizeOf adds up sizes.
func SizeOf(writes []Write) (size int) {
	for i := range writes {
		size += writes[i].Size()
	}
	return size
}
