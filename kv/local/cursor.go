package local

import (
	"cmp"
	"errors"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

var errNoKey = errors.New("the cursor is not on a key")

// A cursor stacks its parts like this, leaving out the first if nothing is buffered:
//
//	overlay (the buffer) → leafCursor (the cache) → filler → diskCursor (the tree)
type cursor struct {
	owner *reader
	state
	leaves  leafCursor
	overlay *overlay

	key     []byte // nil before the first key and after the last
	stopped bool
	err     error

	ends [64]byte // holds the range, if that is short
}

// scan opens a cursor on any keys, the store's own too.
func (r *reader) scan(keys kv.Range, reverse bool) *cursor {
	if err := r.handle.awaitSpill(); err != nil || keys.Empty() {
		return r.stoppedCursor(err)
	}
	c := &cursor{owner: r, state: r.state}
	ends, n := append(append(c.ends[:0], keys.Start...), keys.End...), len(keys.Start)
	c.leaves.open(r, kv.Range{Start: ends[:n:n], End: ends[n:]}, reverse)
	if c.buffered() {
		c.overlay = &overlay{cursor: c}
	}
	return c
}

func (r *reader) stoppedCursor(err error) *cursor {
	return &cursor{owner: r, stopped: true, err: err}
}

func (c *cursor) Next() bool {
	h := c.owner.handle
	h.mu.Lock()
	defer h.mu.Unlock()
	return c.usable() && c.next()
}

// usable stops the cursor if its reader has ended.
func (c *cursor) usable() bool {
	if err := c.owner.usable(); err != nil {
		c.stop(err)
	}
	return !c.stopped
}

func (c *cursor) next() bool {
	switch {
	case c.stopped:
		return false
	case c.overlay != nil:
		c.key = c.overlay.nextLive()
	default:
		c.key = c.leaves.next()
	}
	if c.key == nil || c.leaves.err != nil {
		c.stop(c.leaves.err)
	}
	return !c.stopped
}

// skip passes n keys, or all that are left, and returns how many that were.
func (c *cursor) skip(n int64) (skipped int64) {
	if c.overlay == nil && !c.stopped {
		if skipped = c.leaves.skip(n); skipped < n {
			c.stop(c.leaves.err)
		}
	}
	for skipped < n && c.next() {
		skipped++
	}
	return skipped
}

func (c *cursor) Key() []byte { return c.key }

func (c *cursor) Value() ([]byte, error) {
	h := c.owner.handle
	h.mu.Lock()
	defer h.mu.Unlock()
	if !c.usable() || c.key == nil {
		return nil, cmp.Or(c.err, errNoKey)
	}
	return h.valueOf(c.state, c.key, *c.entry())
}

func (c *cursor) entry() *writebuf.Entry {
	if c.overlay != nil && c.overlay.write != nil {
		return &c.overlay.write.Entry
	}
	return &c.leaves.entry
}

func (c *cursor) NextBatch(batch []kv.Pair) (n int) {
	h, leaves := c.owner.handle, &c.leaves
	h.mu.Lock()
	defer h.mu.Unlock()
	// An overlay looks one key ahead, and so leaves a run before the batch has ended.
	leaves.keepsRuns = c.overlay != nil
	for c.usable(); n < len(batch) && c.next(); {
		e := c.entry()
		if e.Kind == writebuf.Chunked { // it may be huge, so it ends the batch
			value, err := h.valueOf(c.state, c.key, *e)
			if err != nil {
				c.stop(err)
				return n
			}
			batch[n] = kv.Pair{Key: c.key, Value: value}
			return n + 1
		}
		pair := &batch[n] // as in peek
		pair.Key, pair.Value, pair.Delete = c.key, e.Value, false
		if n++; c.overlay == nil {
			if rest := leaves.peek(batch[n:]); rest > 0 {
				leaves.skip(int64(rest - 1))
				c.key, n = leaves.next(), n+rest
			}
			break
		}
	}
	return n
}

func (c *cursor) Peek(batch []kv.Pair) int {
	h := c.owner.handle
	h.mu.Lock()
	defer h.mu.Unlock()
	if !c.usable() || c.overlay != nil {
		return 0
	}
	return c.leaves.peek(batch)
}

func (c *cursor) Err() error {
	h := c.owner.handle
	h.mu.Lock()
	defer h.mu.Unlock()
	c.usable()
	return c.err
}

func (c *cursor) Close() {
	h := c.owner.handle
	h.mu.Lock()
	defer h.mu.Unlock()
	c.stop(nil)
}

func (c *cursor) stop(err error) {
	if !c.stopped {
		c.stopped, c.key, c.err = true, nil, err
		// An error may come while the caller still holds the last key.
		c.leaves.keepsRuns = c.leaves.keepsRuns || err != nil
		c.leaves.close()
	}
}
