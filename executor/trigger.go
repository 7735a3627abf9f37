package executor

import (
	"errors"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file fires triggers.
//
// The plan of each write lists the triggers that it fires, so a write without any pays for one nil check. The BEFORE triggers
// run ahead of the constraints, and may change or delete the very row. So that is read again afterwards, and the indexes
// are changed from what they then hold. The AFTER triggers run once the row and its foreign key actions are written.
//
// RAISE is an error like any other while it unwinds a step. fire then turns it into a refusal, or for IGNORE takes it back.

// triggerState is what a machine knows of the triggers of its run.
type triggerState struct {
	firing []catalog.Space // the IDs of those that are running, outermost first
	// fired says that one has read or written a table. From then on, the statement is not alone with its rows.
	fired bool
}

// explainTriggers gives each trigger a place in EXPLAIN, under the first write that fires it.
func (c *compiler) explainTriggers(triggers *plan.Triggers) {
	if c.tracing == nil || triggers == nil {
		return
	}
	m := c.m
	for _, t := range slices.Concat(triggers.Before, triggers.After) {
		if _, explained := m.idleActivations[t]; !explained && t.Broken == nil {
			m.setIdle(t, nil) // before its steps, which may lead back to it
			traced := c.traced("", t, func(plan.Node) operator { return m.newActivation(t, c.tracing) })
			m.setIdle(t, []operator{traced})
		}
	}
}

func (m *machine) setIdle(t *plan.Trigger, idle []operator) {
	if m.idleActivations == nil {
		m.idleActivations = map[*plan.Trigger][]operator{}
	}
	m.idleActivations[t] = idle
}

// fire runs triggers for the change of old to row, of which one may be nil. It reports whether
// the change may go on, which it may not after an error or RAISE(IGNORE).
func (m *machine) fire(triggers []*plan.Trigger, old, row []value.Value) bool {
	for _, t := range triggers {
		switch {
		case !m.tick():
			return false
		case !t.Recursive && slices.Contains(m.firing, t.ID):
		case m.depth >= maxDepth:
			m.failf("too many levels of trigger recursion: trigger %s is past the limit of %d", t.Name, maxDepth)
		case m.check(t.Broken):
			m.call(t, old, row)
			if raised, ok := errors.AsType[*plan.Raised](m.err); ok {
				m.err = nil
				m.refuse(raised.Action, &sqlerr.ConstraintError{Kind: "TRIGGER", Table: t.Table, Constraint: raised.Message, Detail: "trigger " + t.Name})
				return false
			}
		}
	}
	return m.err == nil
}

// call runs a trigger in an activation that is not in use.
func (m *machine) call(t *plan.Trigger, old, row []value.Value) {
	var op operator
	if idle := m.idleActivations[t]; len(idle) > 0 {
		op, m.idleActivations[t] = idle[len(idle)-1], idle[:len(idle)-1]
	} else {
		op = m.newActivation(t, nil)
	}
	a := untraced(op).(*activation)
	copy(a.args, old)
	copy(a.args[t.Width:], row)
	m.depth, m.firing = m.depth+1, append(m.firing, t.ID)
	op.open()
	m.depth, m.firing = m.depth-1, m.firing[:len(m.firing)-1]
	m.changedOthers = m.changedOthers || m.fired
	clear(a.args)
	m.setIdle(t, append(m.idleActivations[t], op))
}

// fireBefore runs a change's BEFORE triggers, and returns the old row as they leave it. If that is nil, the
// change is off. An update's row takes over what they wrote to the columns that it does not set.
func (w *writer) fireBefore(triggers *plan.Triggers, old, row []value.Value) []value.Value {
	if triggers == nil || len(triggers.Before) == 0 {
		return old
	}
	if row != nil && !w.preview(row) || !w.m.fire(triggers.Before, old, row) {
		return nil
	}
	current := w.reload(old)
	for i := range min(len(row), len(current)) {
		if !slices.Contains(triggers.Assigned, i) {
			row[i] = current[i]
		}
	}
	return current
}

// fireBeforeInsert reports whether the insert may go on. A key that is yet to be assigned shows as -1.
func (w *writer) fireBeforeInsert(triggers *plan.Triggers, row []value.Value) bool {
	if triggers == nil || len(triggers.Before) == 0 {
		return true
	}
	shown := slices.Clone(row)
	for which := range w.own.serials {
		if index := w.serialIndex(which); index != nil && shown[index.Parts[0].Column].IsNull() {
			shown[index.Parts[0].Column] = value.Int(-1)
		}
	}
	return w.preview(shown) && w.m.fire(triggers.Before, nil, shown)
}

// preview makes a row what BEFORE triggers see as NEW. Its types are checked, but not yet its constraints.
func (w *writer) preview(row []value.Value) bool {
	for i, column := range w.table.Fields() {
		row[i] = column.Affinity.Apply(row[i])
	}
	w.generated.fill(row)
	return w.checkTypes(row)
}

func (w *writer) fireAfter(triggers *plan.Triggers, old, row []value.Value) {
	if triggers != nil {
		w.m.fire(triggers.After, old, row)
	}
}
