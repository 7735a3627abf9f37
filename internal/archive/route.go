package archive

import (
	"context"
	"math"
	"slices"

	"github.com/settdb/sett/kv/commitlog"
)

// A goal is where a restore ends: at the last commit that is neither later than a time nor above a number.
type goal struct {
	time   int64
	number uint64
}

var latest = goal{math.MaxInt64, math.MaxUint64}

func (g goal) includes(number uint64, time int64) bool { return number <= g.number && time <= g.time }

// A route leads to a goal: a checkpoint in the first leg's history, and then each leg's segments.
// There are several legs if the goal lies between a fork and the first checkpoint after it.
type route struct {
	checkpoint checkpoint
	legs       []leg
}

type leg struct {
	*history
	from uint64 // the first segment
	goal goal
}

// route returns nil if the history and its ancestors do not reach back to the goal. It uses no checkpoint that is named in bad.
func (s *survey) route(ctx context.Context, h *history, g goal, bad []string) (*route, error) {
	for _, c := range slices.Backward(h.checkpoints) {
		if g.includes(c.at.Number, c.at.Time) && !slices.Contains(bad, c.Name) {
			return &route{c, []leg{{h, c.segment, g}}}, nil
		}
	}
	pastFork := g.time > h.Fork.Time && (g.number > h.Fork.Number || !h.joinsParent())
	if h.Parent == 0 || pastFork && (!h.joinsParent() || !h.hasStart()) {
		return nil, nil
	}
	parent, err := s.history(ctx, h.Parent)
	if err != nil {
		return nil, err
	}
	toFork := goal{g.time, h.Fork.Number}
	if h.joinsParent() {
		toFork.number = min(g.number, h.Fork.Number)
	}
	r, err := s.route(ctx, parent, toFork, bad)
	if r != nil && pastFork {
		r.legs = append(r.legs, leg{h, 1, g})
	}
	return r, err
}

// segments lists no further than the first checkpoint that lies beyond the leg's goal.
func (l leg) segments(ctx context.Context) ([]listedSegment, error) {
	last := uint64(math.MaxUint64)
	if i := slices.IndexFunc(l.checkpoints, func(c checkpoint) bool { return !l.goal.includes(c.at.Number, c.at.Time) }); i >= 0 {
		last = l.checkpoints[i].segment
	}
	return l.listSegments(ctx, l.from, last)
}

// replay hands apply the leg's entries after a cursor, a segment's at a time, and moves the cursor. read is told the size of each segment.
func (l leg) replay(ctx context.Context, listed []listedSegment, at *cursor, apply func([]commitlog.Entry) error, read func(int64)) error {
	next := l.from
	damaged := func(damage *DamageError) error {
		if at.commit.Time >= l.goal.time { // so the moment that the error would name can be restored
			return nil
		}
		damage.LastGood = timeOf(at.commit.Time)
		return damage
	}
	if at.commit.Number >= l.goal.number {
		return nil
	}
	for f := range l.fetch(ctx, listed) {
		if f.err == nil && f.number != next { // a hole in the listing was filled in part by the time of reading
			f.err = &DamageError{Object: l.segmentName(next), Cause: errMissing}
		}
		if damage := asDamage(f.err); damage != nil {
			return damaged(damage)
		} else if f.err != nil {
			return f.err
		}
		entries := slices.DeleteFunc(f.segment.entries, func(e commitlog.Entry) bool { return e.Number <= at.commit.Number })
		n := 0
		for ; n < len(entries) && l.goal.includes(entries[n].Number, entries[n].Time); n++ {
			if !at.advance(entries[n]) {
				return damaged(&DamageError{Object: l.segmentName(next), Cause: errBrokenChain})
			}
		}
		if n > 0 {
			if err := apply(entries[:n]); err != nil {
				return err
			}
		}
		read(f.size)
		if next++; n < len(entries) || at.commit.Number == l.goal.number {
			return nil
		}
	}
	if l.goal.number != latest.number { // a later history says that this one went further
		return damaged(&DamageError{Object: l.segmentName(next), Cause: errMissing})
	}
	return nil
}
