package local

import (
	"errors"

	"github.com/settdb/sett/kv"
)

const (
	// minDeadRun is the number of steps over dead keys from which their range is remembered.
	minDeadRun = 8
	// longDeadRun is the number at which an impatient cursor gives up.
	longDeadRun = 32
)

var errLongDeadRun = errors.New("too many dead keys in a row")

// A keySource visits keys in its cursor's direction, dead ones too. A nil key is its end.
type keySource interface {
	// seek goes to the first key at or above bound, or in reverse to the last below it.
	seek(bound []byte) (key []byte, live bool)
	next() (key []byte, live bool)
}

// A skipper gives the live keys of its source. It jumps the ranges known to be dead,
// and adds those that it finds. Live keys cost it nothing.
type skipper struct {
	cursor *cursor
	source keySource
	known  *deadRanges
	share  func(*cursor, deadRange) // tells other readers
	last   []byte                   // the last dead key stepped over
}

func (s *skipper) seek(bound []byte) []byte { return s.skipDead(s.source.seek(bound)) }

func (s *skipper) next() []byte { return s.skipDead(s.source.next()) }

func (s *skipper) skipDead(key []byte, live bool) []byte {
	for s.cursor.direct && key != nil && !live {
		key, live = s.source.next()
	}
	if key == nil || live {
		return key
	}
	keysRead := &s.cursor.owner.handle.keysRead
	readBefore := *keysRead
	// The run's ends are dead keys, not the live ones around it, so that
	// inserts at a queue's tail fall outside it.
	run := deadRange{start: string(key)}
	run.end = keyAfter(key)
	jumps, steps := 0, 0
	for key != nil && !live {
		if s.cursor.impatient && *keysRead-readBefore > longDeadRun {
			s.cursor.disk.err = errLongDeadRun
			return nil
		}
		known, found := s.known.find(key)
		if !found {
			steps++
			s.last = append(s.last[:0], key...)
			key, live = s.source.next()
			continue
		}
		jumps++
		run = deadRange{min(run.start, known.start), max(run.end, known.end), run.worth + known.worth}
		if s.cursor.reverse {
			key, live = s.source.seek([]byte(known.start))
		} else {
			key, live = s.source.seek([]byte(known.end))
		}
	}
	cost := *keysRead - readBefore
	if jumps == 0 && cost < minDeadRun || jumps == 1 && steps == 0 {
		return key
	}
	if steps > 0 {
		run.start, run.end = min(run.start, string(s.last)), max(run.end, keyAfter(s.last))
	}
	run.worth += cost
	*s.known = s.known.add(run)
	s.share(s.cursor, run)
	return key
}

// shareDead carries a range that is dead in the tree to the states that later readers start from.
func (c *cursor) shareDead(r deadRange) {
	s, found := c.owner.handle.store, c.stage.diskTs
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loads.mayHaveMissed(c.owner.handle, kv.Range{Start: []byte(r.start), End: []byte(r.end)}) {
		return
	}
	carry := func(dead deadRanges, ts uint64) deadRanges {
		if ts < found || int64(ts-found) > r.worth*stepCost {
			return dead
		}
		if later, ok := s.history.between(found, ts); ok {
			return dead.carry(r, later...)
		}
		return dead
	}
	s.written.dead = carry(s.written.dead, s.written.ts)
	visible := *s.visible.Load()
	if visible.ts == s.written.ts {
		visible.dead = s.written.dead
	} else {
		visible.dead = carry(visible.dead, visible.ts)
	}
	s.visible.Store(&visible)
}

// shareMasked carries a range that is dead under the buffer to the cursor's view and transaction.
func (c *cursor) shareMasked(r deadRange) {
	writer := c.owner.handle.writer
	if owner := &c.owner.state; owner != writer {
		owner.masked = owner.masked.add(r)
	}
	if writer.stage == c.stage {
		writer.masked = writer.masked.carry(r, c.stage.buffer.Between(c.ts, writer.ts))
	}
}
