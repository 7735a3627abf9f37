package local

import (
	"bytes"
	"sort"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/leaf"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A leafCursor visits the keys of a range that are live in the tree at one timestamp. It takes them
// a run at a time: from a cached leaf where there is one, and otherwise from a filler.
type leafCursor struct {
	bounds
	handle *handle
	owner  *reader
	ts     uint64
	cache  *leaf.Cache // or nil, to read only the tree

	run       *leaf.Run
	low, high int    // the run's entries that are still to come
	edge      []byte // where the next run starts, in the cursor's direction
	runs      int    // that it has entered
	filler    *filler
	keepsRuns bool // no run's memory is used again for a later one

	entry writebuf.Entry
	err   error
}

// open starts a cursor that is zero. Every scan and rank needs one, so it is filled in where it lies, and not copied.
func (c *leafCursor) open(r *reader, keys kv.Range, reverse bool) {
	c.Start, c.End, c.reverse = keys.Start, keys.End, reverse
	c.handle, c.owner, c.ts, c.edge = r.handle, r, r.stage.diskTs, c.near()
	if !r.direct && cacheable.Holds(keys.Start) && cacheable.Holds(keys.End) {
		c.cache = r.handle.store.cache
	}
}

// seek makes the next key the first at or above bound, or in reverse the last below it.
func (c *leafCursor) seek(bound []byte) { c.edge, c.low, c.high = bound, 0, 0 }

// next returns nil at the end. The key and c.entry are valid until the cursor leaves their run.
func (c *leafCursor) next() (key []byte) {
	if c.low == c.high && !c.advance() {
		return nil
	}
	c.handle.reads.keys++
	if c.reverse {
		c.high--
		key, c.entry = c.run.At(c.high)
	} else {
		key, c.entry = c.run.At(c.low)
		c.low++
	}
	return key
}

// peek sets the start of batch to the keys that are left in the run. It stops before a chunked value.
func (c *leafCursor) peek(batch []kv.Pair) (n int) {
	at, step := c.low, 1
	if c.reverse {
		at, step = c.high-1, -1
	}
	for batch = batch[:min(len(batch), c.high-c.low)]; n < len(batch); n, at = n+1, at+step {
		key, e := c.run.At(at)
		if e.Kind == writebuf.Chunked {
			break
		}
		pair := &batch[n] // a literal would be built on the stack and then copied, which stalls the processor
		pair.Key, pair.Value, pair.Delete = key, e.Value, false
	}
	return n
}

// skip passes n keys, or all that are left, and returns how many that were.
func (c *leafCursor) skip(n int64) (skipped int64) {
	for skipped < n && (c.low < c.high || c.advance()) {
		step := int(min(n-skipped, int64(c.high-c.low)))
		if skipped += int64(step); c.reverse {
			c.high -= step
		} else {
			c.low += step
		}
	}
	c.handle.reads.keys += skipped
	return skipped
}

// advance goes to the next run that has a key in the range, and reports whether there is one.
func (c *leafCursor) advance() bool {
	for c.err == nil && c.hasLeft(c.edge) {
		if c.runs++; c.cache == nil {
			c.fill()
		} else if l := c.cache.Seek(c.edge, c.reverse, c.ts, c.use()); l == nil {
			c.handle.reads.Misses++
			c.fill()
		} else {
			c.handle.reads.Hits++
			c.enter(l)
		}
		if c.low < c.high {
			return true
		}
	}
	return false
}

func (c *leafCursor) use() leaf.Use {
	const longScan = 8
	if c.runs > longScan {
		return leaf.Passed
	}
	return leaf.Sought
}

func (c *leafCursor) enter(l *leaf.Leaf) {
	start, end := c.edge, c.End
	if c.edge = l.Keys.End; c.reverse {
		start, end, c.edge = c.Start, start, l.Keys.Start
	}
	c.run, c.low, c.high = &l.Run, 0, l.Len()
	if bytes.Compare(start, l.Keys.Start) > 0 {
		c.low = l.Search(start)
	}
	if bytes.Compare(end, l.Keys.End) < 0 {
		c.high = l.Search(end)
	}
}

func (c *leafCursor) fill() {
	if c.filler == nil {
		c.filler = c.handle.newFiller(c.ts, c.reverse)
		c.filler.owner = c.owner
	}
	f := c.filler
	if c.keepsRuns {
		f.run = new(leaf.Run)
	}
	found := f.forScan(c.cache, c.edge, c.bounds)
	if c.edge, c.err = found.End, f.disk.err; c.reverse {
		c.edge = found.Start
	}
	c.run, c.low, c.high = f.run, 0, f.run.Len()
	// A leaf may go on beyond the range.
	beyond := sort.Search(f.run.Len(), func(i int) bool {
		key, _ := f.run.At(i)
		return bytes.Compare(key, c.far()) >= 0
	})
	if c.reverse {
		c.low = beyond
	} else {
		c.high = beyond
	}
	if c.err != nil {
		c.high = c.low
	}
}

func (c *leafCursor) close() {
	switch {
	case c.filler == nil:
	case c.keepsRuns:
		c.filler.close()
	default:
		c.filler.recycle()
	}
	c.filler, c.low, c.high = nil, 0, 0
}
