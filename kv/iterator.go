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
	spills  int

	stored, value, target []byte
}

// borrow returns an iterator that covers r.
func (se *session) borrow(r Range, reverse bool) *iterator {
	prefix, narrow := r.prefix(), -1
	for i, it := range se.spare {
		if it.reverse != reverse {
			continue
		}
		if bytes.HasPrefix(prefix, it.prefix) {
			se.spare = slices.Delete(se.spare, i, i+1)
			return it
		}
		narrow = i
	}
	if narrow >= 0 { // replace it with one that serves both ranges
		prefix = prefix[:commonPrefix(prefix, se.spare[narrow].prefix)]
		se.spare[narrow].Close()
		se.spare = slices.Delete(se.spare, narrow, narrow+1)
	}
	options := badger.IteratorOptions{AllVersions: true, Reverse: reverse, Prefix: prefix}
	return &iterator{Iterator: se.store.disk.everything.NewIterator(options), prefix: prefix, reverse: reverse, spills: se.spills}
}

func (se *session) giveBack(it *iterator) {
	if it.spills != se.spills || len(se.spare) == maxSpares {
		it.Close()
		return
	}
	se.spare = append(se.spare, it)
}

func (se *session) closeSpares() {
	for _, it := range se.spare {
		it.Close()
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
