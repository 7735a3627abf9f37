package executor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A machine is the state of one run of a plan, which all its operators and closures share.
// One goroutine uses it at a time. It is reset between runs, and the operators are used again.
//
// To keep error checks out of the inner loops, errors are sticky, as in bufio.Scanner. The machine
// keeps the first one, a failed expression gives NULL, and every operator then reports that it has
// no more rows. So code that is about to act on a value, by writing it for example, must first look at err.
type machine struct {
	Env
	ctx    context.Context
	values []value.Value // the slots
	err    error
	ticks  uint
	memory int64
	now    time.Time
	funcs  function.Env
	orders []*programOrder // of the program's collations that the plan uses

	// forget has a function from each operator that caches something for the length of one run.
	forget []func()

	work
	watch   *watch // the innermost one around the running operator, or nil
	written int64  // for EXPLAIN ANALYZE

	expiries map[*catalog.Table]*expiry // of the tables whose rows it has had to judge

	// idleActivations has the compiled copies of each trigger that are not running.
	idleActivations map[*plan.Trigger][]operator

	writeState
}

func (m *machine) init(slots int) {
	m.values = make([]value.Value, slots)
	m.funcs.Now = func() time.Time {
		if m.now.IsZero() {
			m.now = cmp.Or[clock.Clock](m.Clock, clock.System{}).Now()
		}
		return m.now
	}
}

func (m *machine) reset(ctx context.Context, env Env) {
	m.Env, m.ctx, m.err = env, ctx, ctx.Err()
	m.memory, m.now, m.watch = 0, time.Time{}, nil
	m.resetWrites()
	m.hideEndedSets()
}

// release lets go of the run's data, while the machine waits in its pool.
func (m *machine) release() {
	for _, forget := range m.forget {
		forget()
	}
	for _, e := range m.expiries {
		e.own.release()
	}
	m.forgetLabels()
	m.dropPostponed()
	clear(m.values)
	m.Env, m.ctx, m.sets = Env{}, nil, nil
}

// check records err, and reports whether the run may go on.
func (m *machine) check(err error) bool {
	if err != nil && m.err == nil {
		m.err = err
	}
	return m.err == nil
}

func (m *machine) failf(format string, args ...any) { m.check(fmt.Errorf(format, args...)) }

// tick is called for each step of any loop that can be long, so that a cancelled context stops it.
// It looks often, since one step may be slow: a user's function, or a large value.
func (m *machine) tick() bool {
	if m.ticks++; m.ticks%16 == 0 || m.watch != nil {
		return m.lookAround()
	}
	return m.err == nil
}

// lookAround is the rare part of tick, which is kept short enough to be inlined.
func (m *machine) lookAround() bool {
	if m.consultWatches(); m.ticks%16 == 0 {
		return m.checkInterrupts()
	}
	return m.err == nil
}

// interruptible makes a sort by compare end with the run. From then on all items are equal, which takes one pass.
func interruptible[T any](m *machine, compare func(a, b T) int) func(a, b T) int {
	return func(a, b T) int {
		if !m.tick() {
			return 0
		}
		return compare(a, b)
	}
}

func (m *machine) checkInterrupts() bool {
	if m.Cancelled != nil && m.Cancelled.Load() {
		return m.check(sqlerr.ErrInterrupted)
	}
	select {
	case <-m.Closing:
		return m.check(sqlerr.ErrClosed)
	default:
		return m.check(m.ctx.Err())
	}
}

// row returns the n slots from first on.
func (m *machine) row(first plan.Slot, n int) []value.Value {
	return m.values[first : int(first)+n]
}

// save appends the values of slots to dst.
func (m *machine) save(dst []value.Value, slots []plan.Slot) []value.Value {
	for _, slot := range slots {
		dst = append(dst, m.values[slot])
	}
	return dst
}

func (m *machine) restore(slots []plan.Slot, saved []value.Value) {
	for i, slot := range slots {
		m.values[slot] = saved[i]
	}
}

func (m *machine) setNull(slots []plan.Slot) {
	for _, slot := range slots {
		m.values[slot] = value.Null
	}
}
