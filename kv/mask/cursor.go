package mask

import (
	"bytes"
	"cmp"

	"github.com/settdb/sett/kv"
)

// A cursor passes over hidden keys. Where it meets many of one run, it opens the stored cursor again beyond that run.
type cursor struct {
	kv.Cursor
	from    *reader
	keys    kv.Range
	reverse bool
	passed  int // hidden keys since the last that it gave
	err     error
}

// jumpAfter is about the number of steps that cost as much as opening a cursor.
const jumpAfter = 8

func (r *reader) newCursor(stored kv.Cursor, keys kv.Range, reverse bool) *cursor {
	return &cursor{Cursor: stored, from: r, keys: kv.Range{Start: bytes.Clone(keys.Start), End: bytes.Clone(keys.End)}, reverse: reverse}
}

func (c *cursor) Next() bool {
	for c.err == nil && c.Cursor.Next() {
		var value []byte
		if value, c.err = c.Value(); c.err != nil {
			break
		}
		shown, run := c.judge(c.Key(), value)
		if shown {
			return true
		}
		c.leave(run)
	}
	return false
}

func (c *cursor) NextBatch(batch []kv.Pair) (kept int) {
	for kept == 0 && c.err == nil {
		n := c.Cursor.NextBatch(batch)
		if n == 0 {
			break
		}
		var run kv.Range
		for i := 0; i < n && c.err == nil; i++ {
			var shown bool
			if shown, run = c.judge(batch[i].Key, batch[i].Value); shown {
				batch[kept] = batch[i]
				kept++
			}
		}
		if clear(batch[kept:n]); kept == 0 {
			c.leave(run)
		}
	}
	return kept
}

func (c *cursor) judge(key, value []byte) (shown bool, run kv.Range) {
	var hidden bool
	if hidden, run, c.err = c.from.mask.Hides(key, value); hidden {
		c.passed++
	} else {
		c.passed = 0
	}
	return !hidden && c.err == nil, run
}

// leave goes beyond the run that the cursor is in, if that is known and seems long.
func (c *cursor) leave(run kv.Range) {
	if c.passed < jumpAfter || run.Empty() || c.err != nil {
		return
	}
	rest := kv.Range{Start: run.End, End: c.keys.End}
	if c.reverse {
		rest = kv.Range{Start: c.keys.Start, End: run.Start}
	}
	if rest.Empty() {
		rest = kv.Range{Start: c.keys.Start, End: c.keys.Start}
	}
	next := c.from.Reader.Scan(rest, c.reverse)
	c.Close()
	c.Cursor, c.passed = next, 0
}

func (*cursor) Peek([]kv.Pair) int { return 0 }

func (c *cursor) Err() error { return cmp.Or(c.err, c.Cursor.Err()) }
