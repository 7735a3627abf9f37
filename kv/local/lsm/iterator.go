package lsm

import (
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
type Iterator struct {
	files    *FileSet
	merged   y.Iterator // nil if there is nothing to read
	reverse  bool
	reusable bool
	sought   []byte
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
	return &Iterator{files: f, merged: f.merge(reverse, 0), reverse: reverse, reusable: true}
}

// IterateSince is Iterate without the tables that hold nothing newer than ts.
func (f *FileSet) IterateSince(ts uint64) *Iterator {
	f.holders.Add(1)
	return &Iterator{files: f, merged: f.merge(false, ts)}
}

// merge puts newer sources first, since of two entries with one key and timestamp the first wins.
func (f *FileSet) merge(reverse bool, since uint64) y.Iterator {
	var direction int
	if reverse {
		direction = table.REVERSED
	}
	var sources []y.Iterator
	for _, m := range f.memtables {
		sources = append(sources, m.NewUniIterator(reverse))
	}
	for level, tables := range f.levels {
		tables = slices.DeleteFunc(slices.Clone(tables), func(t *table.Table) bool { return t.MaxVersion() <= since })
		if level == 0 {
			for _, t := range slices.Backward(tables) {
				sources = append(sources, t.NewIterator(direction))
			}
		} else if len(tables) > 0 {
			sources = append(sources, table.NewConcatIterator(tables, direction))
		}
	}
	return table.NewMergeIterator(sources, reverse)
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
	if it.merged != nil {
		it.merged.Seek(it.sought)
	}
}

// Next moves on by one version.
func (it *Iterator) Next() { it.merged.Next() }

// Valid reports whether the iterator is on a version. Only then may it be read or moved on.
func (it *Iterator) Valid() bool { return it.merged != nil && it.merged.Valid() }

// Key is valid until the iterator moves.
func (it *Iterator) Key() []byte { return y.ParseKey(it.merged.Key()) }

// Timestamp is that of the present version.
func (it *Iterator) Timestamp() uint64 { return y.ParseTs(it.merged.Key()) }

// Entry returns the present version. Its bytes may lie in a mapped file: copy them before the iterator moves or closes.
func (it *Iterator) Entry() Entry {
	key, v := it.merged.Key(), it.merged.Value()
	return Entry{Key: y.ParseKey(key), Value: v.Value, Timestamp: y.ParseTs(key), Meta: v.UserMeta, Deleted: v.Meta&flagDeleted != 0}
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
	if it.merged != nil {
		_ = it.merged.Close() // it fails only in deleting a table, and the set still holds them all
	}
}
