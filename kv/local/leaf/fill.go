package leaf

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

const (
	// missesPerFill spreads the cost of a fill, which is that of several gets, thinly
	// enough to go unnoticed when the data is much larger than the cache.
	missesPerFill = 64
	// Finding a key in the tree costs more than reading a leaf from there on, so many leaves at once
	// cost a third as much each. A fill gets one more for each bytesPerLeaf that the cache holds.
	bytesPerLeaf, mostLeaves = 256 << 10, 16
)

// Wants returns how many leaves a reader should fill that has missed, given the size of all the tree's data.
//
// While the cache has room, each miss fills one. If there is room for all the data, fills grow with the cache: a program
// that has read much will likely read more. In a full cache only a few misses fill a leaf, picked by
// chance. So a range that is often read soon gets in, and one long scan pushes little out.
func (c *Cache) Wants(data int64) (leaves int) {
	size := c.size.Load()
	// An eighth of a tiny cache is less than a leaf, so each eviction would seem to leave room for the next fill.
	switch hasRoom := c.limit-size > max(c.limit/8, c.evicted.Load()); {
	case hasRoom && data < c.limit:
		return int(min(1+size/bytesPerLeaf, mostLeaves))
	case hasRoom || rand.Uint32N(missesPerFill) == 0:
		return 1
	}
	return 0
}

// A Fill is the leaves of a range that a reader has read from the tree. It is made without a lock, and can be added once.
type Fill struct{ leaves []*Leaf }

// NewFill copies a sorted run that has every key of a range that is live at ts. Dead says that the range has many deleted keys.
func NewFill(keys kv.Range, run *Run, ts uint64, dead bool) Fill {
	leaves := split(kv.Range{Start: bytes.Clone(keys.Start), End: bytes.Clone(keys.End)}, ts, run)
	for _, l := range leaves {
		l.dead = dead
		l.touch(Passed)
	}
	return Fill{leaves}
}

// Add caches the leaves of a fill, except those that overlap a cached one. It asks writesUpTo for all writes after the
// fill's timestamp, up to the last that the cache has been told of. If those are not known, it caches nothing and reports false.
func (c *Cache) Add(f Fill, writesUpTo func(ts uint64) (_ [][]writebuf.Write, known bool)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	later, known := writesUpTo(c.ts.Load())
	if !known {
		return false
	}
	defer c.evict()
	keys := kv.Range{Start: f.leaves[0].Keys.Start, End: f.leaves[len(f.leaves)-1].Keys.End}
	for _, batch := range later {
		for i := range batch {
			if w := &batch[i]; keys.Holds(w.Key()) {
				l := f.leaves[sort.Search(len(f.leaves), func(i int) bool { return f.leaves[i].reaches(w.Key(), false) })]
				l.overflow, l.newest = append(l.overflow, change{w.Key(), w.Entry}), c.ts.Load()
			}
		}
	}
	var added []*Leaf // adjacent, and so cheaper to install together
	for _, l := range f.leaves {
		switch {
		case c.directory.lastIn(l.Keys) != nil:
			c.install(nil, added)
			added = nil
			c.retire(l, l.from)
		case l.overflow != nil:
			added = slices.Concat(added, c.merge(l))
			c.retire(l, l.from)
		default:
			added = append(added, l)
		}
	}
	c.install(nil, added)
	return true
}

// AddPast keeps a fill for readers of its own timestamp only, and not for long.
func (c *Cache) AddPast(f Fill) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range f.leaves {
		c.retire(l, l.from)
	}
	c.evict()
}
