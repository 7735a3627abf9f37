package executor

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file removes expired rows. Each goes as it would by DELETE, so feeds, triggers and cascades see that.

// A Batch bounds one run of a sweep, and learns how far that got.
type Batch struct {
	// After is the key beyond which the sweep starts, or nil. The sweep moves it to each row that it takes.
	After []byte
	// The sweep ends when it has taken Most rows, or at least one once it is Until.
	Most  int
	Until time.Time

	Taken int // counts the row at which an error came, too
	Kept  int // of those, the rows that a trigger has kept
}

// IsFull reports whether the sweep must end.
func (b *Batch) IsFull() bool {
	return b.Taken >= b.Most || b.Taken > 0 && !b.Until.IsZero() && !time.Now().Before(b.Until)
}

// A sweep removes the expired rows of one table.
type sweep struct {
	w        *writer
	triggers *plan.Triggers
}

func (c *compiler) newSweep(node *plan.Sweep) *sweep {
	if node == nil {
		return nil
	}
	c.explainTriggers(node.Triggers)
	return &sweep{c.writer(node.Target), node.Triggers}
}

// newSweepOperator takes the session's batch if it has one, and else all the rows.
func (c *compiler) newSweepOperator(node *plan.Sweep) operator {
	m, s := c.m, c.newSweep(node)
	return action(func() {
		switch batch := m.Session.Batch; {
		case batch == nil:
			s.takeAll()
		case s.w.writesSets():
			s.takeSets(batch)
		default:
			s.take(batch)
		}
	})
}

// take removes the rows that have expired when it starts, as far as the batch allows.
func (s *sweep) take(batch *Batch) {
	m, index := s.w.m, s.w.table.Expiring
	m.readsLatest()
	view := m.Tx.View()
	defer view.Close()
	cursor := index.OldestFirst(view, index.Expired(m.Time), batch.After)
	defer cursor.Close()
	locator, key := index.NewDecoder(s.w.table.Locator()), make([]value.Value, len(s.w.table.Fields()))
	for !batch.IsFull() && m.tick() && cursor.Next() {
		batch.After, batch.Taken = bytes.Clone(cursor.Key()), batch.Taken+1
		record, err := cursor.Value()
		if m.check(err) && m.check(locator.Decode(cursor.Key(), record, key)) && !s.remove(s.w.reload(key)) {
			batch.Kept++
		}
	}
	m.check(cursor.Err())
}

// takeAll fails unless it leaves no expired row.
func (s *sweep) takeAll() {
	const mostRounds = 8 // triggers may add rows that have expired already
	for range mostRounds {
		batch := Batch{Most: math.MaxInt}
		if s.take(&batch); batch.Taken == 0 {
			return
		} else if batch.Kept == batch.Taken {
			break
		}
	}
	s.failKept()
}

func (s *sweep) failKept() {
	s.w.m.failf("an expired row of %s must be removed first, but a DELETE trigger keeps it or puts it back", s.w.table.Name)
}

// remove deletes a row, unless it is nil or no longer expired, which the triggers of earlier ones may have seen to.
// It reports false if the row is still there, and still expired.
func (s *sweep) remove(old []value.Value) bool {
	w, m := s.w, s.w.m
	if old == nil || !m.hasExpired(w.table, old) {
		return m.err == nil
	}
	current := w.fireBefore(s.triggers, old, nil)
	if current == nil { // a trigger has ignored the row, or taken it away
		current = w.reload(old)
		return m.err == nil && (current == nil || !m.hasExpired(w.table, current))
	}
	if slices.EqualFunc(current, old, value.Identical) { // or else a trigger has put another row in its place
		w.write(current, nil)
		w.fireAfter(s.triggers, old, nil)
	}
	return m.err == nil
}

// evictExpired removes the expired rows that have one of the unique keys of a row which is to take old's
// place, and reports whether there were any. newKey says that no row has its own key.
func (w *writer) evictExpired(old, row []value.Value, newKey bool) (evicted bool) {
	if w.sweep == nil {
		return false
	} else if w.writesSets() {
		return w.sweep.evictSet(row[0].Text())
	}
	m := w.m
	// A row has one rival at most in each index. Any more are the work of triggers, which might never end.
	for left := len(w.indexes) + 1; m.err == nil; left-- {
		rival := w.expiredRival(old, row, newKey && !evicted)
		if rival == nil {
			break
		}
		m.readsLatest()
		if evicted, m.changedOthers = true, true; left == 0 || !w.sweep.remove(rival) {
			w.sweep.failKept()
		}
	}
	return evicted
}

func (w *writer) expiredRival(old, row []value.Value, newKey bool) []value.Value {
	for _, index := range w.indexes {
		if !index.Unique || newKey && index.HoldsRows() {
			continue
		}
		if rival := w.conflicting(index, old, row); rival != nil && w.m.hasExpired(w.table, rival) {
			return rival
		}
	}
	return nil
}

// sweepBeforeBuild runs the sweep that a CREATE INDEX starts with, if it has one.
func sweepBeforeBuild(ctx context.Context, env Env, planned *plan.Plan) error {
	define, ok := planned.Root.(*plan.Define)
	if !ok || define.Sweep == nil {
		return nil
	}
	run := newProgram(planned, define.Sweep).Start(ctx, env)
	defer run.Close()
	return run.Err()
}

// reloadChanged returns a row as an eviction has left it, or nil. The row that is to take its place takes over what the
// eviction did to the values that it would have kept, such as a NULL from ON DELETE SET NULL.
func (w *writer) reloadChanged(old, row []value.Value) []value.Value {
	current := w.reload(old)
	for i := range current {
		if value.Identical(row[i], old[i]) {
			row[i] = current[i]
		}
	}
	w.generate(row)
	return current
}
