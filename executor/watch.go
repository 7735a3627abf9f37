package executor

import (
	"errors"

	"github.com/settdb/sett/planner/plan"
)

// This file lets an operator measure a part of its plan while that runs, and cut it short.
//
// One call of next may read a whole table before it returns. So the operator calls it under a watch, and
// every tick of the machine then shows the watch how much work has been done under it. To cut the call
// short, the watch sets the machine's error to errCutShort. All operators end at an error, so the call
// returns, and the watch's owner clears the error again.
//
// Since the statement then goes on, nothing may keep a result that was computed up to an error.

var errCutShort = errors.New("internal error: a plan was cut short")

// Work is what operators have asked of the store.
type work struct {
	steps int64 // of cursors
	seeks int64 // gets, counts and openings of cursors
}

func (w work) minus(other work) work { return work{w.steps - other.steps, w.seeks - other.seeks} }

func (w work) reads() int64 { return w.steps + w.seeks }

// cost is in steps.
func (w work) cost() float64 { return float64(w.steps + w.seeks*plan.SeekWeight) }

// plannedCost is in the planner's terms, to be set against one of its budgets.
func (w work) plannedCost() float64 { return float64(w.steps + w.seeks*plan.CostOfGet) }

// A watch adds up the work of the calls that are made under it.
type watch struct {
	// isOver is called at each tick, and reports whether to cut the call short.
	isOver func() bool
	used   work
	cut    bool // it cut the latest call short

	outer *watch
	mark  work // the machine's, when used was last brought up to date
}

// enter starts a call under a watch.
func (m *machine) enter(w *watch) {
	w.outer, w.mark, w.cut, m.watch = m.watch, m.work, false, w
}

// leave ends that call, and reports whether the watch let it finish.
func (m *machine) leave(w *watch) bool {
	w.update(m.work)
	if m.watch = w.outer; w.cut {
		m.err = nil
	}
	return !w.cut
}

func (w *watch) update(now work) {
	more := now.minus(w.mark)
	w.used, w.mark = work{w.used.steps + more.steps, w.used.seeks + more.seeks}, now
}

// consultWatches asks each watch around the running operator, from the inside out. The work that a watch does in answering is not its own.
func (m *machine) consultWatches() {
	for w := m.watch; w != nil && m.err == nil; w = w.outer {
		w.update(m.work)
		if w.cut = w.isOver() && m.err == nil; w.cut {
			m.err = errCutShort
		}
		w.mark = m.work
	}
}

// An unwatched operator cannot be cut short by the watches around it. They see its work afterwards.
type unwatched struct {
	over
	m *machine
}

func (u *unwatched) open() {
	watches := u.m.watch
	u.m.watch = nil
	u.input.open()
	u.m.watch = watches
}

func (u *unwatched) next() bool {
	watches := u.m.watch
	u.m.watch = nil
	more := u.input.next()
	u.m.watch = watches
	return more
}

// A turnstile guards an operator that several plans share, such as a subquery's. While a watch is being
// consulted, one plan is in mid-step, and the plan that the watch runs must not enter what that one is in.
type turnstile struct{ occupied bool }

// enter reports whether the operator is free. If not, it fails the plan that asked.
func (t *turnstile) enter(m *machine) bool {
	if t.occupied {
		return m.check(errCutShort)
	}
	t.occupied = true
	return true
}

func (t *turnstile) leave() { t.occupied = false }
