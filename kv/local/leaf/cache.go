// Package leaf caches ranges of the tree's keys in memory.
//
// A get in the tree searches several files, and a scan merges them key by key. A cache of single
// keys would spare little of that, since it cannot serve a range or show that a key is absent. So the
// unit here is a leaf: a range, and every live key in it, sorted and packed. A get is a search of
// one leaf, a scan is a walk over its bytes, and deleted keys cost nothing, since they are not in it.
//
// One leaf serves readers of many states. Its run is the range at one timestamp, and its log has each later write:
//
//	range [b, f)   run at 10: b = 1, d = 2   log: c = 3 at 12, d deleted at 15
//	a reader at 12 finds b, c and d; one at 15 finds b and c; one at 9 cannot use the leaf
//
// When the log is full, or a scan needs the keys in order, the two are merged into a new leaf.
//
// All this rests on one invariant: a leaf in the directory has every write that the tree has had in its
// range since the leaf's timestamp. So the cache must be told of each write before any reader can read
// at its timestamp. A reader that has found a leaf may go on using it whatever the cache does, as it
// already has every write up to that reader's timestamp. Any leaf may be dropped at any moment.
//
// This package is the engine's inside and may change.
package leaf

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A Cache is safe for concurrent use. Get and Seek never wait.
type Cache struct {
	limit     int64
	directory directory
	past      pastLeaves

	_    [64]byte      // keeps what commits write from sharing a line of memory with what every get reads
	ts   atomic.Uint64 // of the last write that it was told of
	size atomic.Int64  // of all leaves, as of the last change
	// evicted is the size of the last leaf that had to make room.
	evicted atomic.Int64

	mu     sync.Mutex
	cached int64  // the size of the directory's leaves
	hand   []byte // where the search for a leaf to evict goes on
	// These only keep their memory between uses.
	run        Run
	changes    []change
	overflowed []*Leaf
}

// New returns an empty cache of at most limit bytes, for a tree whose last write was at ts.
func New(limit int64, ts uint64) *Cache {
	c := &Cache{limit: limit}
	c.ts.Store(ts)
	return c
}

// Size returns about how many bytes the leaves take.
func (c *Cache) Size() int64 { return c.size.Load() }

// Behind returns how many timestamps have been used since ts.
func (c *Cache) Behind(ts uint64) uint64 { return c.ts.Load() - ts }

// Get returns a key's entry at ts, if the cache knows it. The value stays valid.
func (c *Cache) Get(key []byte, ts uint64) (e writebuf.Entry, known bool) {
	l := c.directory.seek(key, true).before()
	if l != nil && l.from > ts {
		l = c.past.find(key, false, ts, pastLeavesForGet)
	}
	if l == nil {
		return e, false
	}
	// A key that the leaf has is in its range. That spares a look at the range's end, which lies elsewhere in memory.
	if e, known = l.get(key, ts); known || l.reaches(key, false) {
		l.touch(Sought)
		return e, true
	}
	return e, false
}

// Seek returns the state at ts of a range that holds key, or in reverse the keys just below it. It returns nil if it knows none.
func (c *Cache) Seek(key []byte, reverse bool, ts uint64, use Use) *Leaf {
	l := c.directory.find(key, reverse)
	if l != nil && l.log.Load() != nil && l.from <= ts && c.mu.TryLock() {
		// This reader has to merge the log anyway, so it does that for all.
		if l.touch(use); c.directory.find(l.first(), false) == l && l.newest <= ts {
			c.rebuild(l)
			c.evict()
		}
		c.mu.Unlock()
		if merged := c.directory.find(key, reverse); merged != nil && merged.from <= ts {
			l = merged
		}
	}
	if l != nil && l.from > ts || l == nil && ts < c.ts.Load() {
		l = c.past.find(key, reverse, ts, pastLeavesKept)
	}
	if l == nil {
		return nil
	}
	l.touch(use)
	return l.at(ts)
}

// Hole returns the part of a range that no leaf holds around key, or in reverse around the keys just below it.
// If a leaf holds those, there is none.
func (c *Cache) Hole(key []byte, reverse bool, within kv.Range) (hole kv.Range, found bool) {
	hole, at := within, c.directory.seek(key, !reverse)
	if l := at.before(); l != nil && l.reaches(key, reverse) {
		return kv.Range{}, false
	} else if l != nil {
		hole.Start = l.Keys.End
	}
	if l := at.after(); l != nil {
		hole.End = l.Keys.Start
	}
	return hole, true
}

// Apply tells the cache of writes that the tree has stored at ts. A write of a spill has a timestamp of its own, its Cut.
// It does nothing if the cache has got that far already. To step back would keep the later writes from the next fill.
func (c *Cache) Apply(ts uint64, batches [][]writebuf.Write) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ts <= c.ts.Load() {
		return
	}
	found, leaves := make([]placedWrite, 0, mostPrefetched), finger{directory: &c.directory}
	for _, batch := range batches {
		for i := range batch {
			if l := leaves.floor(batch[i].Key()); l != nil {
				found = append(found, placedWrite{&batch[i], l})
			}
			if len(found) == mostPrefetched {
				c.recordAll(found, ts)
				found = found[:0]
			}
		}
	}
	c.recordAll(found, ts)
	// A leaf is copied once, however many of the writes are its own.
	for _, l := range c.overflowed {
		if l.uses.Load() == 0 && !l.dead {
			c.remove(l) // nobody has read it lately, so it is not worth the copy
		} else {
			c.rebuild(l)
		}
	}
	clear(c.overflowed)
	c.overflowed = c.overflowed[:0]
	c.ts.Store(ts)
	c.evict()
}

// A placedWrite has the last leaf that starts at or below its key.
type placedWrite struct {
	*writebuf.Write
	leaf *Leaf
}

func (c *Cache) recordAll(writes []placedWrite, ts uint64) {
	runtime.KeepAlive(loadLogs(writes))
	for _, w := range writes {
		if w.leaf.reaches(w.Key(), false) {
			c.record(w.leaf, change{w.Key(), w.Entry}, cmp.Or(w.Cut, ts))
		}
	}
}

func (c *Cache) record(l *Leaf, write change, ts uint64) {
	l.newest, l.dead = max(l.newest, ts), l.dead || !write.Live()
	if l.overflow == nil {
		if l.log.Load() == nil {
			l.log.Store(new(changeLog))
			c.cached += logSize
		}
		if l.log.Load().add(write, ts) {
			l.logged.Or(bitOf(write.key))
			return
		}
		c.overflowed = append(c.overflowed, l)
	}
	l.overflow = append(l.overflow, write)
}

// Drop forgets all that the cache knows of a range, at every timestamp.
func (c *Cache) Drop(keys kv.Range) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for l := c.directory.lastIn(keys); l != nil; l = c.directory.lastIn(keys) {
		c.remove(l)
	}
	c.past.clear()
	c.evict()
}

// Clear frees all the cache's memory.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.directory.root.Store(nil)
	c.past.clear()
	c.cached, c.run = 0, Run{}
	c.evict()
}

// rebuild replaces a leaf with ones that have all its writes in their runs.
func (c *Cache) rebuild(l *Leaf) {
	c.install(l, c.merge(l))
	c.retire(l, c.ts.Load())
}

// merge returns the leaves that hold the newest state of some adjacent ones.
func (c *Cache) merge(adjacent ...*Leaf) []*Leaf {
	var from uint64
	var uses int32
	var dead bool
	c.run.Reset()
	for _, l := range adjacent {
		c.changes = append(l.log.Load().appendUpTo(c.changes[:0], math.MaxUint64), l.overflow...)
		l.appendTo(&c.run, c.changes)
		clear(c.changes)
		from, uses, dead, l.overflow = max(from, l.newest), max(uses, l.uses.Load()-1), dead || l.dead, nil
	}
	leaves := split(kv.Range{Start: adjacent[0].Keys.Start, End: adjacent[len(adjacent)-1].Keys.End}, from, &c.run)
	for _, l := range leaves {
		l.dead = dead
		l.uses.Store(uses)
	}
	return leaves
}

// install puts leaves in the directory, in place of one that has their range, or of none.
// A short leaf is joined with a short neighbour, so that a range whose keys are all deleted ends up as one leaf.
func (c *Cache) install(old *Leaf, leaves []*Leaf) {
	if len(leaves) == 0 {
		return
	}
	c.swap(old, leaves...)
	l := leaves[0]
	if len(leaves) > 1 || l.weight() > fullWeight/2 {
		return
	}
	for _, pair := range [][]*Leaf{{c.directory.find(l.Keys.Start, true), l}, {l, c.directory.find(l.Keys.End, false)}} {
		if slices.Contains(pair, nil) || pair[0].overflow != nil || pair[1].overflow != nil || pair[0].weight()+pair[1].weight() > fullWeight*3/4 {
			continue
		}
		joined := c.merge(pair...)
		for _, part := range pair {
			c.retire(part, c.ts.Load())
		}
		c.remove(pair[1])
		c.install(pair[0], joined)
		return
	}
}

func (c *Cache) swap(old *Leaf, leaves ...*Leaf) {
	c.directory.replace(old, leaves...)
	if old != nil {
		old.overflow, c.cached = nil, c.cached-old.size()
	}
	for _, l := range leaves {
		c.cached += l.size()
	}
}

func (c *Cache) remove(l *Leaf) { c.swap(l) }

// retire keeps a leaf that has every write up to a timestamp, for the readers that are that far behind.
func (c *Cache) retire(l *Leaf, until uint64) {
	if l.overflow = nil; l.from <= until {
		c.past.add(l, until, c.limit/16)
	}
}

// evict drops leaves until the rest fit. It goes round the directory like a clock's hand,
// taking one use from each leaf that it passes, and drops those that have none left.
func (c *Cache) evict() {
	for c.cached+c.past.size > c.limit {
		l := c.directory.seek(c.hand, true).after()
		if l == nil {
			c.hand = nil
			continue
		}
		if c.hand = l.first(); l.uses.Load() > 0 {
			l.uses.Add(-1)
		} else {
			c.evicted.Store(l.size())
			c.remove(l)
		}
	}
	if size := c.cached + c.past.size; size != c.size.Load() {
		c.size.Store(size)
	}
}
