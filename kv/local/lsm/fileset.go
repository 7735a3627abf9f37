package lsm

import (
	"bytes"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4/skl"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// A FileSet is the memtables and tables that made up the tree at one moment. It holds every
// write that had ended when it was taken, and may hold later ones.
//
// Flushes and compactions make a new set and leave the old ones as they are. A table's file is
// deleted when the last set that has it is released. So a reader waits for nothing, sees no
// compaction that has not been checked, and holds back no old version in the live tree. What
// a slow reader costs is its set: at most the size that the database had when it began.
type FileSet struct {
	tree      *Tree
	backlogs  []*atomic.Pointer[backlog] // the places of the newest memtable's, in the order in which to read them
	memtables []*skl.Skiplist            // newest first
	levels    [levelCount][]*table.Table
	bytes     int64 // of the tables
	holders   atomic.Int32
	// afterwards runs once the set is released, if it is not nil.
	afterwards func()

	mu    sync.Mutex
	spare []*Iterator
}

// Files returns the present set, which must be released.
func (t *Tree) Files() *FileSet {
	for {
		// Zero holders means that the set has just been replaced.
		f := t.files.Load()
		if n := f.holders.Load(); n > 0 && f.holders.CompareAndSwap(n, n+1) {
			return f
		}
	}
}

// Retain returns the set for one more holder to release.
func (f *FileSet) Retain() *FileSet {
	f.holders.Add(1)
	return f
}

// IsCurrent reports whether the set is still the one that Files returns.
func (f *FileSet) IsCurrent() bool { return f.tree.files.Load() == f }

// Release does not wait for the deleting of files.
func (f *FileSet) Release() {
	if f.holders.Add(-1) == 0 {
		f.tree.background.Go(f.free)
	}
}

func (f *FileSet) release() {
	if f != nil && f.holders.Add(-1) == 0 {
		f.free()
	}
}

func (f *FileSet) free() {
	for _, it := range f.spare {
		it.close()
	}
	for _, tables := range f.levels {
		f.tree.drop(tables)
	}
	f.tree.held.remove(f)
	if f.afterwards != nil {
		f.afterwards()
	}
}

// drop gives up one reference to each table. A file that cannot be deleted is in no manifest, and goes at the next opening.
func (t *Tree) drop(tables []*table.Table) {
	for _, table := range tables {
		if err := table.DecrRef(); err != nil {
			t.opts.Logger.Warn("an old table was not deleted", "error", err)
		}
	}
}

// refresh makes a new set of what Badger holds now.
func (t *Tree) refresh() {
	t.mu.Lock()
	old := t.install(t.assemble())
	t.mu.Unlock()
	old.release()
}

// assemble needs mu. It takes the memtables first, so that one which is flushed meanwhile is in the set twice, not never.
func (t *Tree) assemble() *FileSet {
	f := &FileSet{tree: t}
	if l := t.current.Load(); l != nil {
		f.backlogs = append(f.backlogs, &l.open, &l.merging)
	}
	for _, l := range slices.Backward(t.logs) {
		if !t.isFlushed(l) {
			f.memtables = append(f.memtables, l.entries)
		}
	}
	if t.compaction == nil || !t.compaction.mayInstall {
		for i, l := range t.inside.levels {
			f.levels[i] = l.retainTables()
		}
		return f
	}
	// Badger may hold the result of a compaction that is yet to be checked. Only new flushes are taken from it.
	for i, tables := range t.files.Load().levels {
		f.levels[i] = retain(tables)
	}
	for _, flushed := range t.inside.levels[0].retainTables() {
		if slices.Contains(f.levels[0], flushed) {
			t.drop([]*table.Table{flushed})
		} else {
			f.levels[0] = append(f.levels[0], flushed)
		}
	}
	return f
}

// install makes a set the present one, and returns the one before for the caller to release.
func (t *Tree) install(f *FileSet) (old *FileSet) {
	for _, tables := range f.levels {
		f.bytes += sizeOf(tables)
	}
	f.holders.Store(1)
	t.held.add(f)
	old = t.files.Swap(f)
	if old != nil && old.afterwards != nil {
		// The old set reads Badger's files through mappings of its own, so Badger must not empty them yet.
		f.holders.Add(1)
		unmap := old.afterwards
		old.afterwards = func() { unmap(); f.release() }
	}
	return old
}

// heldTables counts the sets that hold each table, to tell how much of the disk only old readers keep.
type heldTables struct {
	mu    sync.Mutex
	sets  map[*table.Table]int
	bytes atomic.Int64
}

func (h *heldTables) add(f *FileSet) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sets == nil {
		h.sets = map[*table.Table]int{}
	}
	for _, t := range f.tables() {
		if h.sets[t]++; h.sets[t] == 1 {
			h.bytes.Add(t.Size())
		}
	}
}

func (h *heldTables) remove(f *FileSet) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range f.tables() {
		if h.sets[t]--; h.sets[t] == 0 {
			delete(h.sets, t)
			h.bytes.Add(-t.Size())
		}
	}
}

func (f *FileSet) tables() []*table.Table { return slices.Concat(f.levels[:]...) }

func sizeOf(tables []*table.Table) (size int64) {
	for _, t := range tables {
		size += t.Size()
	}
	return size
}

func (f *FileSet) memtableBytes() (size int64) {
	for _, m := range f.memtables {
		size += m.MemSize()
	}
	return size
}

// Size returns the bytes of the set's tables and memtables.
func (f *FileSet) Size() int64 { return f.bytes + f.memtableBytes() }

// Landmarks returns keys, in order, that lie about so many bytes apart in the tables that overlap a range.
func (f *FileSet) Landmarks(start, end []byte, apart int64) (keys [][]byte) {
	for _, t := range f.tables() {
		if t.Size() < apart || bytes.Compare(y.ParseKey(t.Biggest()), start) < 0 || bytes.Compare(y.ParseKey(t.Smallest()), end) >= 0 {
			continue
		}
		for _, key := range t.KeySplits(int(t.Size()/apart), nil) {
			keys = append(keys, y.ParseKey([]byte(key)))
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return keys
}

// Get returns the newest version of a key at or before ts, with a value of its own. A key without one counts as deleted.
func (f *FileSet) Get(key []byte, ts uint64) Entry {
	sought, found := y.KeyWithTs(key, ts), y.ValueStruct{Meta: flagDeleted}
	look := func(list *skl.Skiplist) {
		if v := list.Get(sought); v.Version > found.Version {
			found = v
		}
	}
	for _, place := range f.backlogs {
		if b := place.Load(); b != nil {
			look(b.entries)
		}
	}
	for _, m := range f.memtables {
		look(m)
	}
	found.Value = bytes.Clone(found.Value)
	hash := y.Hash(key)
	search := func(t *table.Table) {
		if t.MaxVersion() <= found.Version || t.DoesNotHave(hash) {
			return
		}
		it := t.NewIterator(0)
		defer it.Close()
		if it.Seek(sought); it.Valid() && y.SameKey(sought, it.Key()) && y.ParseTs(it.Key()) > found.Version {
			found = it.ValueCopy()
			found.Version = y.ParseTs(it.Key())
		}
	}
	for _, t := range slices.Backward(f.levels[0]) {
		search(t)
	}
	for _, tables := range f.levels[1:] {
		if i := sort.Search(len(tables), func(i int) bool { return y.CompareKeys(tables[i].Biggest(), sought) >= 0 }); i < len(tables) {
			search(tables[i])
		}
	}
	return Entry{Key: key, Value: found.Value, Timestamp: found.Version, Meta: found.UserMeta, Deleted: found.Meta&flagDeleted != 0}
}
