package keyspace

import (
	"bytes"

	"github.com/settdb/sett/kv"
)

// A cursor gives the keys that are shown, without their generations. When it meets a hidden key, it seeks past all those of that set.
type cursor struct {
	lens    *lens
	stored  kv.Cursor // nil at the end
	rest    kv.Range  // of the stored keys, less those that it has seeked past
	reverse bool
	// inHidden says that the last stored key was hidden, so that the next move is a seek.
	inHidden bool
	key      []byte
	room     []byte // for the keys of one move
	err      error
}

func (l *lens) newCursor(stored kv.Cursor, keys kv.Range, reverse bool) *cursor {
	return &cursor{lens: l, stored: stored, rest: kv.Range{Start: bytes.Clone(keys.Start), End: bytes.Clone(keys.End)}, reverse: reverse}
}

// show returns a stored key as it is to be seen, or nil.
func (c *cursor) show(key []byte) []byte {
	head, tail := cutName(key)
	if c.inHidden = false; head == nil {
		return key // which is damaged, as its reader will report
	}
	state, err := c.lens.state(head[1:])
	generation, tail := cutGeneration(tail)
	switch {
	case err != nil:
		c.err = err
	case generation > state.generation:
		c.err = errDamaged
	case generation < state.generation || state.ExpiredAt(c.lens.now):
		hidden := c.lens.hiddenKeys(bytes.Clone(head), state)
		if c.inHidden = true; c.reverse {
			c.rest.End = hidden.Start
		} else {
			c.rest.Start = hidden.End
		}
	case generation == 0:
		return key
	default:
		start := len(c.room)
		c.room = append(append(c.room, head...), tail...)
		return c.room[start:len(c.room):len(c.room)]
	}
	return nil
}

// prepareMove reports whether there may be more keys.
func (c *cursor) prepareMove() bool {
	if c.room = c.room[:0]; c.inHidden && c.stored != nil {
		if c.Close(); !c.rest.Empty() {
			c.stored = c.lens.stored.Scan(c.rest, c.reverse)
		}
	}
	return c.stored != nil && c.err == nil
}

func (c *cursor) Next() bool {
	for c.prepareMove() && c.stored.Next() {
		if c.key = c.show(c.stored.Key()); c.key != nil {
			return true
		}
	}
	return false
}

func (c *cursor) NextBatch(batch []kv.Pair) (shown int) {
	for shown == 0 && c.prepareMove() {
		n := c.stored.NextBatch(batch)
		if n == 0 {
			break
		}
		for _, pair := range batch[:n] {
			if pair.Key = c.show(pair.Key); pair.Key != nil {
				batch[shown] = pair
				shown++
			}
		}
	}
	return shown
}

func (c *cursor) Peek([]kv.Pair) int     { return 0 }
func (c *cursor) Key() []byte            { return c.key }
func (c *cursor) Value() ([]byte, error) { return c.stored.Value() }

func (c *cursor) Err() error {
	if c.err == nil && c.stored != nil {
		return c.stored.Err()
	}
	return c.err
}

func (c *cursor) Close() {
	if c.inHidden = false; c.stored != nil {
		c.stored.Close()
		c.stored = nil
	}
}
