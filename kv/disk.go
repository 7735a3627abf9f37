package kv

import (
	"bytes"

	"github.com/settdb/sett/kv/lsm"
)

// The first bytes of the store's own records.
const (
	undoRecord  = 0x01 // the timestamp to go back to, while a transaction has spilled
	largeRecord = 0x02 // + key: the key has a chunked value
	chunkRecord = 0x03 // + key + number: a chunk of that value
)

// A kind says what an entry holds. It is stored as the entry's meta byte.
type kind byte

const (
	plain   kind = iota
	chunked      // the value's length; its bytes are in chunk records
	absent       // a deleted key, or one never written
)

// An entry is the state of one key.
type entry struct {
	value []byte
	kind  kind
}

func (e entry) live() bool { return e.kind != absent }

// appendStored appends key as the tree holds it: with a zero byte at its end. That
// keeps the order, and lets a reverse seek to the bare key land just below all
// of the key's versions.
func appendStored(buf, key []byte) []byte {
	return append(append(buf, key...), 0)
}

func bareKey(stored []byte) []byte {
	return stored[: len(stored)-1 : len(stored)-1]
}

// entryOf shares the version's value.
func entryOf(version lsm.Entry) entry {
	if version.Deleted {
		return entry{kind: absent}
	}
	return entry{value: version.Value, kind: kind(version.Meta)}
}

// copyOf is entryOf with the value copied into buf.
func copyOf(version lsm.Entry, buf []byte) entry {
	e := entryOf(version)
	e.value = append(buf[:0], e.value...)
	return e
}

func (w *write) version() lsm.Entry {
	if !w.live() {
		return lsm.Entry{Key: w.stored, Timestamp: w.cut, Deleted: true}
	}
	return lsm.Entry{Key: w.stored, Timestamp: w.cut, Value: w.value, Meta: byte(w.kind)}
}

// writeToTree stores batches atomically at a timestamp. The last write of a key wins.
// A lone batch whose writes have cuts is stored at those instead, and not atomically.
func (s *store) writeToTree(ts uint64, batches ...[]write) error {
	count := 0
	for _, batch := range batches {
		count += len(batch)
	}
	versions := make([]lsm.Entry, 0, count)
	for _, batch := range batches {
		for i := range batch {
			versions = append(versions, batch[i].version())
		}
	}
	if len(batches) == 1 && count > 0 && versions[0].Timestamp != 0 {
		return s.tree.Append(ts, versions)
	}
	return s.tree.Commit(ts, versions)
}

func commonPrefix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// neighbour returns the first stored key at or beyond one, in a direction, or nil.
func (se *session) neighbour(stored []byte, reverse bool) []byte {
	it := se.files.Iterate(reverse)
	defer it.Close()
	se.keysRead++
	if it.Seek(stored); !it.Valid() {
		return nil
	}
	return bytes.Clone(it.Key())
}
