package leaf

import (
	"bytes"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A Leaf is a sorted run that holds every key of a range that was live at one timestamp.
// The run never changes. Later writes to the range are added to the leaf's log.
type Leaf struct {
	Run
	from uint64 // the timestamp
	log  atomic.Pointer[changeLog]
	// logged has the bit of each key in the log, which spares most gets a look at that.
	logged atomic.Uint64
	shared int32 // how many bytes all keys in the range begin with
	// uses is raised by readers, and runs down as the cache considers the leaf for eviction or makes it anew.
	uses  atomic.Int32
	marks marks
	Keys  kv.Range

	// The cache's lock guards these.
	dead     bool     // its range has deleted keys, which make it costly to read again
	newest   uint64   // the timestamp of the last write to it
	overflow []change // the writes of the present Apply that the log had no room for
}

// A Use is what a read raises a leaf's uses to: the number of times that eviction will then pass the leaf over.
type Use int32

// A long scan passes each leaf once, so that says less about what will be read again than a lookup does.
const (
	Passed Use = 1 // by a long scan, or by the fill itself
	Sought Use = 3
)

// newLeaf copies the entries of a run from low up to high. It keeps the range's memory.
func newLeaf(keys kv.Range, from uint64, run *Run, low, high int) *Leaf {
	l := &Leaf{Keys: keys, from: from, newest: from, shared: int32(kv.CommonPrefix(keys.Start, keys.End))}
	l.appendFrom(run, low, high)
	for i := range l.slots {
		l.slots[i].head = l.headOf(l.key(i))
	}
	l.marks.set(l.slots)
	return l
}

func (l *Leaf) first() []byte { return l.Keys.Start }

// size is about the memory that the leaf takes, with its place in the directory.
func (l *Leaf) size() int64 {
	const overhead = int(unsafe.Sizeof(*l)) + 64
	size := overhead + len(l.Keys.Start) + len(l.Keys.End) + cap(l.data) + cap(l.slots)*int(unsafe.Sizeof(slot{}))
	if l.log.Load() != nil {
		size += logSize
	}
	return int64(size)
}

// touch writes to the leaf only if that changes it, so that cores which read one leaf do not take its memory from each other.
func (l *Leaf) touch(use Use) {
	if l.uses.Load() < int32(use) {
		l.uses.Store(int32(use))
	}
}

// get returns a key's entry at ts, and whether the run or the log has one. The key may lie above the leaf's range.
func (l *Leaf) get(key []byte, ts uint64) (_ writebuf.Entry, found bool) {
	if logged := l.logged.Load(); logged != 0 && logged&bitOf(key) != 0 {
		if e, changed := l.log.Load().find(key, ts); changed {
			return e, true
		}
	}
	if i := l.Search(key); i < l.Len() {
		if stored, e := l.At(i); bytes.Equal(stored, key) {
			return e, true
		}
	}
	return writebuf.Entry{Kind: writebuf.Absent}, false
}

// appendTo appends the leaf's entries as they are after some changes, which come oldest first.
func (l *Leaf) appendTo(run *Run, changes []change) {
	slices.SortStableFunc(changes, func(a, b change) int { return bytes.Compare(a.key, b.key) })
	copied := 0
	for i, c := range changes {
		if i+1 < len(changes) && bytes.Equal(c.key, changes[i+1].key) {
			continue
		}
		at := l.Search(c.key)
		run.appendFrom(&l.Run, copied, at)
		if copied = at; at < l.Len() && bytes.Equal(l.key(at), c.key) {
			copied++
		}
		if c.Live() {
			run.Append(c.key, c.Entry)
		}
	}
	run.appendFrom(&l.Run, copied, l.Len())
}

// at returns a leaf whose run is the state of the range at ts. That is l itself unless it has changed by then.
func (l *Leaf) at(ts uint64) *Leaf {
	changes := l.log.Load().appendUpTo(nil, ts)
	if len(changes) == 0 {
		return l
	}
	var run Run
	l.appendTo(&run, changes)
	return newLeaf(l.Keys, ts, &run, 0, run.Len())
}

// split makes leaves of a sorted run: one, or several of even weight if it has outgrown one.
func split(keys kv.Range, from uint64, run *Run) (leaves []*Leaf) {
	pieces, low := (run.weight()+fullWeight/2)/fullWeight, 0
	for i := 1; i < run.Len() && len(leaves)+1 < pieces; i++ {
		if run.weightBefore(i)*pieces >= run.weight()*(len(leaves)+1) {
			next := run.key(i)
			bound := bytes.Clone(next[:kv.CommonPrefix(run.key(i-1), next)+1])
			leaves = append(leaves, newLeaf(kv.Range{Start: keys.Start, End: bound}, from, run, low, i))
			keys.Start, low = bound, i
		}
	}
	return append(leaves, newLeaf(keys, from, run, low, run.Len()))
}
