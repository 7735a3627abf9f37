package executor

import (
	"math"

	"github.com/settdb/sett/planner/plan"
)

// A rival is a plan that may take over from a fallback's first.
//
// Its cost is found by running its outline, which reads only the index entries that the plan starts from,
// and charges for each what the rest of the plan would do with it. For a lookup of 30 entries and their rows,
// that is 30 steps, and charges for 30 gets. The outline runs a little further at each review, in the middle
// of a step of the running plan. Both use the same slots, so each has its own values in them while it runs.
type rival struct {
	operator
	m       *machine
	plan    plan.Rival
	outline operator
	passes  test // whether a row of the outline is one that the plan would give

	state     outlineState
	watch     watch
	slots     privateSlots
	allowance int64   // the reads that the outline may have made by the end of this review
	wasted    int64   // the reads of its last run, if that was given up
	charged   float64 // by its meters
	rows      int     // that it has given
	wanted    float64 // the rows that are likely to be taken, if it is a trial
}

// luckyReads is how many reads may go to a way that needs luck, once the usual way has made so many. Luck shows
// early if at all, so a plan that reads a million keys gives less than one in a hundred to each such way.
func luckyReads(usual int64) int64 { return int64(6 * math.Sqrt(float64(usual))) }

// sampleRows is how many rows a trial must give to be judged.
const sampleRows = 3

type outlineState uint8

const (
	unopened outlineState = iota
	paused
	sampled // it is a trial, and has given enough rows to judge it by
	ended
)

func (c *compiler) newRival(node plan.Rival, compiled operator) *rival {
	r := &rival{operator: compiled, m: c.m, plan: node}
	defer func(tracing *trace, outer *rival) { c.tracing, c.outlined = tracing, outer }(c.tracing, c.outlined)
	c.tracing, c.outlined = nil, r
	r.outline, r.passes = c.compileInput(node.Outline, false), c.test(node.Filter)
	// Between two rows the outline can pause. Within one, as in a subquery, it can only be given up.
	r.watch.isOver = func() bool { return r.watch.used.reads() > r.mostReads() }
	return r
}

// cost is that of the rival as far as its outline has come. A trial is taken to go on as it has begun.
func (r *rival) cost() float64 {
	if r.state == sampled {
		return r.watch.used.cost() * max(1, r.wanted/float64(r.rows))
	}
	return r.watch.used.cost() + r.charged
}

// costsLess reports whether the whole rival costs less than limit. To find out, it reads no more than the running plan has.
func (r *rival) costsLess(limit float64, running work) bool {
	if r.allowance = running.reads(); r.plan.Wanted > 0 || r.plan.Least >= limit {
		r.allowance = min(r.allowance, luckyReads(r.allowance))
	}
	if m := r.m; r.mayGoOn(limit) {
		watches := m.watch
		m.watch = nil
		r.goOn(limit)
		m.watch = watches
	}
	return r.state >= sampled && r.cost() < limit
}

func (r *rival) mayGoOn(limit float64) bool {
	return r.state < sampled && r.cost() < limit && r.watch.used.reads() < r.allowance && 2*r.wasted < r.mostReads()
}

// mostReads is where an outline that has had no row to pause at is given up.
func (r *rival) mostReads() int64 { return r.allowance + r.allowance/2 }

func (r *rival) goOn(limit float64) {
	m := r.m
	r.slots.enter(m)
	if m.enter(&r.watch); r.state == unopened {
		r.state = paused
		r.outline.open()
	}
	for ; r.mayGoOn(limit); r.watch.update(m.work) {
		switch {
		case !r.outline.next():
			r.state = ended
		case r.passes():
			if r.rows++; r.plan.Wanted > 0 && float64(r.rows) >= min(r.wanted, sampleRows) {
				r.state = sampled
			}
		}
	}
	r.slots.leave(m)
	// The statement might never have met the outline's error. If it does, it will fail then.
	if !m.leave(&r.watch) || m.err != nil {
		wasted := r.watch.used.reads()
		r.forget()
		r.wasted, m.err = wasted, nil
	}
}

// forget takes the outline back to its start.
func (r *rival) forget() {
	if r.wasted = 0; r.state != unopened {
		r.slots.close(r.m, r.outline)
		r.state, r.watch.used, r.charged, r.rows = unopened, work{}, 0, 0
	}
}

// A meter charges a rival for each row of a part of its outline.
type meter struct {
	over
	of   *rival
	cost float64
}

func (t *meter) next() bool {
	more := t.input.next()
	if more {
		t.of.charged += t.cost
	}
	return more
}
