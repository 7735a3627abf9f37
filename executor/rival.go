package executor

import (
	"github.com/settdb/sett/internal/value"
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
	outline operator

	state     outlineState
	watch     watch
	allowance float64       // the work that the outline may have done by the end of this review
	wasted    float64       // the work of its last run, if that was given up
	charged   float64       // by its meters
	own       []value.Value // its slots, between reviews
	others    []value.Value // the running plan's, during a review
}

type outlineState uint8

const (
	unopened outlineState = iota
	paused
	ended
)

func (c *compiler) newRival(node plan.Rival) *rival {
	r := &rival{operator: c.compile(node.Node), m: c.m}
	defer func(tracing *trace, outer *rival) { c.tracing, c.outlined = tracing, outer }(c.tracing, c.outlined)
	c.tracing, c.outlined = nil, r
	r.outline = c.compileInput(node.Outline, false)
	// Between two rows the outline can pause. Within one, as in a subquery, it can only be given up.
	r.watch.isOver = func() bool { return r.watch.used.cost() > 1.5*r.allowance }
	return r
}

// cost is that of the rival as far as its outline has come.
func (r *rival) cost() float64 { return r.watch.used.cost() + r.charged }

// costsLess reports whether the whole rival costs less than limit. To find out, it does no more work than the running plan has.
func (r *rival) costsLess(limit float64, running work) bool {
	r.allowance = running.cost()
	if m := r.m; r.mayGoOn(limit) {
		watches := m.watch
		m.watch, r.others = nil, append(r.others[:0], m.values...)
		r.goOn(limit)
		copy(m.values, r.others)
		clear(r.others)
		m.watch = watches
	}
	return r.state == ended && r.cost() < limit
}

func (r *rival) mayGoOn(limit float64) bool {
	return r.state != ended && r.cost() < limit && max(r.watch.used.cost(), 2*r.wasted) < r.allowance
}

func (r *rival) goOn(limit float64) {
	m := r.m
	if m.enter(&r.watch); r.state == unopened {
		r.state = paused
		r.outline.open()
	} else {
		copy(m.values, r.own)
	}
	for ; r.mayGoOn(limit); r.watch.update(m.work) {
		if !r.outline.next() {
			r.state = ended
		}
	}
	r.own = append(r.own[:0], m.values...)
	// The statement might never have met the outline's error. If it does, it will fail then.
	if !m.leave(&r.watch) || m.err != nil {
		wasted := r.watch.used.cost()
		r.forget()
		r.wasted, m.err = wasted, nil
	}
}

// forget takes the outline back to its start.
func (r *rival) forget() {
	if r.wasted = 0; r.state != unopened {
		r.outline.close()
		clear(r.own)
		r.state, r.watch.used, r.charged = unopened, work{}, 0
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
