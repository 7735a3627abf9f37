package kv

import (
	"bytes"
	"slices"

	"github.com/dgraph-io/badger/v4"
)

// maxSpares bounds the iterators that a session keeps for its next cursors.
const maxSpares = 8

// An iterator is a Badger iterator over all versions, with buffers. It outlives
// its cursor, because making one costs more than a short scan.
type iterator struct {
	*badger.Iterator
	prefix  []byte // it opened only the tables that may hold these keys
	reverse bool
	spills  int   // the session's, when it was made
	edition int64 // the shelf's, likewise

	stored, value, target []byte
}

func (it *iterator) serves(prefix []byte, reverse bool) bool {
	return it.reverse == reverse && bytes.HasPrefix(prefix, it.prefix)
}

// borrow returns an iterator that covers r.
func (se *session) borrow(r Range, reverse bool) *iterator {
	prefix, narrow := r.prefix(), -1
	for i, it := range se.spare {
		if it.serves(prefix, reverse) {
			se.spare = slices.Delete(se.spare, i, i+1)
			return it
		}
		if it.reverse == reverse {
			narrow = i
		}
	}
	if narrow >= 0 { // replace it with one that serves both ranges
		prefix = prefix[:commonPrefix(prefix, se.spare[narrow].prefix)]
		se.spare[narrow].Close()
		se.spare = slices.Delete(se.spare, narrow, narrow+1)
	}
	it := se.store.disk.iterate(prefix, reverse)
	it.spills = se.spills
	return it
}

// iterate returns an iterator that sees all finished writes.
func (d *disk) iterate(prefix []byte, reverse bool) *iterator {
	if it := d.shelf.take(prefix, reverse); it != nil {
		return it
	}
	it := &iterator{prefix: prefix, reverse: reverse, edition: d.shelf.edition.Load()}
	it.Iterator = d.everything.NewIterator(badger.IteratorOptions{AllVersions: true, Reverse: reverse, Prefix: prefix})
	return it
}

// giveBack keeps an iterator for reuse, unless the session's end took it from a cursor whose key may still be read.
func (se *session) giveBack(it *iterator) {
	if se.ended != nil || it.spills != se.spills || len(se.spare) == maxSpares {
		it.Close()
		return
	}
	se.spare = append(se.spare, it)
}

func (se *session) shelveSpares() {
	for _, it := range se.spare {
		se.store.disk.shelf.put(it)
	}
	se.spare = nil
}

// prefix returns a prefix of every key in r, which is not empty.
func (r Range) prefix() []byte {
	n := commonPrefix(r.Start, r.End)
	if n < len(r.Start) && n+1 == len(r.End) && r.Start[n]+1 == r.End[n] {
		n++
	}
	return r.Start[:n]
}

func commonPrefix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
