package lsm

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// maxSpares bounds the iterators that a FileSet keeps for reuse. Making one costs more than a short scan.
const maxSpares = 16

// An Iterator visits every version of every key of a FileSet, deletions too. A key's versions
// come newest first, and in reverse oldest first. It belongs to one goroutine at a time.
//
// It merges one source for each backlog, memtable, table of level 0, and deeper level. Adjacent keys mostly come from
// one source, so it keeps the sources sorted by their next keys, and a step then costs one comparison.
type Iterator struct {
	files    *FileSet
	all      []source
	sorted   []*source // those that have a version left
	reverse  bool
	reusable bool
	sought   []byte
}

type source struct {
	y.Iterator
	age int // of two entries with one key and timestamp, that of the younger source wins
	key []byte
	ts  uint64
}

// Iterate returns an iterator that holds the set until it is closed. It stands nowhere until Seek.
func (f *FileSet) Iterate(reverse bool) *Iterator {
	f.holders.Add(1)
	f.mu.Lock()
	for i, it := range slices.Backward(f.spare) {
		if it.reverse == reverse {
			f.spare = slices.Delete(f.spare, i, i+1)
			f.mu.Unlock()
			return it
		}
	}
	f.mu.Unlock()
	return &Iterator{files: f, all: f.sources(reverse, 0), reverse: reverse, reusable: true}
}

// IterateSince is Iterate without the tables that hold nothing newer than ts.
func (f *FileSet) IterateSince(ts uint64) *Iterator {
	f.holders.Add(1)
	return &Iterator{files: f, all: f.sources(false, ts)}
}

func (f *FileSet) sources(reverse bool, since uint64) (sources []source) {
	var direction int
	if reverse {
		direction = table.REVERSED
	}
	add := func(it y.Iterator) { sources = append(sources, source{Iterator: it, age: len(sources)}) }
	for _, place := range f.backlogs {
		add(&backlogIterator{place: place, reverse: reverse})
	}
	for _, m := range f.memtables {
		add(m.NewUniIterator(reverse))
	}
	for level, tables := range f.levels {
		tables = slices.DeleteFunc(slices.Clone(tables), func(t *table.Table) bool { return t.MaxVersion() <= since })
		if level == 0 {
			for _, t := range slices.Backward(tables) {
				add(t.NewIterator(direction))
			}
		} else if len(tables) > 0 {
			add(table.NewConcatIterator(tables, direction))
		}
	}
	return sources
}

// Files returns the set that the iterator reads.
func (it *Iterator) Files() *FileSet { return it.files }

// Seek goes to the first version of the first key at or above key, or in reverse at or below it.
func (it *Iterator) Seek(key []byte) {
	if it.reverse {
		it.SeekVersion(key, 0)
	} else {
		it.SeekVersion(key, math.MaxUint64)
	}
}

// SeekVersion goes to the version of a key at ts, or else to the first that would follow it.
func (it *Iterator) SeekVersion(key []byte, ts uint64) {
	// Badger appends the timestamp to a key with its bits inverted.
	it.sought = binary.BigEndian.AppendUint64(append(it.sought[:0], key...), ^ts)
	it.sorted = it.sorted[:0]
	for i := range it.all {
		it.all[i].Seek(it.sought)
		it.sorted = slices.Insert(it.sorted, 0, &it.all[i])
		it.sort(0)
	}
}

// Next moves on by one version.
func (it *Iterator) Next() {
	first := it.sorted[0]
	for len(it.sorted) > 1 && it.sorted[1].ts == first.ts && bytes.Equal(it.sorted[1].key, first.key) {
		it.sorted[1].Next()
		it.sort(1)
	}
	first.Next()
	it.sort(0)
}

// sort puts the i-th source, which has moved, in its place among those after it.
func (it *Iterator) sort(i int) {
	s := it.sorted[i]
	if !s.Valid() {
		it.sorted = slices.Delete(it.sorted, i, i+1)
		return
	}
	stored := s.Key()
	s.key, s.ts = y.ParseKey(stored), y.ParseTs(stored)
	for ; i+1 < len(it.sorted) && it.precedes(it.sorted[i+1], s); i++ {
		it.sorted[i], it.sorted[i+1] = it.sorted[i+1], s
	}
}

func (it *Iterator) precedes(a, b *source) bool {
	if order := bytes.Compare(a.key, b.key); order != 0 {
		return order < 0 != it.reverse
	}
	if a.ts != b.ts {
		return a.ts > b.ts != it.reverse
	}
	return a.age < b.age
}

// Valid reports whether the iterator is on a version. Only then may it be read or moved on.
func (it *Iterator) Valid() bool { return len(it.sorted) > 0 }

// Key is valid until the iterator moves.
func (it *Iterator) Key() []byte { return it.sorted[0].key }

// Timestamp is that of the present version.
func (it *Iterator) Timestamp() uint64 { return it.sorted[0].ts }

// Entry returns the present version. Its bytes may lie in a mapped file: copy them before the iterator moves or closes.
func (it *Iterator) Entry() Entry {
	s := it.sorted[0]
	v := s.Value()
	return Entry{Key: s.key, Value: v.Value, Timestamp: s.ts, Meta: v.UserMeta, Deleted: v.Meta&flagDeleted != 0}
}

// Close may be called only once.
func (it *Iterator) Close() {
	f := it.files
	f.mu.Lock()
	keep := it.reusable && len(f.spare) < maxSpares
	if keep {
		f.spare = append(f.spare, it)
	}
	f.mu.Unlock()
	if !keep {
		it.close()
	}
	f.Release()
}

func (it *Iterator) close() {
	for _, s := range it.all {
		_ = s.Close() // it fails only in deleting a table, and the set still holds them all
	}
}
