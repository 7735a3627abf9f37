package executor

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

type assignments []assignment

type assignment struct {
	column int
	value  eval
}

func (c *compiler) compileAssignments(set []plan.Assignment) (compiled assignments) {
	for _, a := range set {
		compiled = append(compiled, assignment{a.Column, c.eval(a.Value)})
	}
	return compiled
}

// applyTo returns old as the assignments change it, in dst's memory.
func (set assignments) applyTo(dst, old []value.Value) []value.Value {
	dst = append(dst[:0], old...)
	for _, a := range set {
		dst[a.column] = a.value()
	}
	return dst
}

// update puts row in old's place if the triggers and constraints allow, and reports whether it did.
// If so, there may still be an error, from what the change set off.
func (w *writer) update(old, row []value.Value, or catalog.ConflictAction, triggers *plan.Triggers) bool {
	if !w.checkIntegerKeys(row) {
		return false
	}
	current := w.fireBefore(triggers, old, row)
	if current == nil || !w.conformBeforeKeys(current, row, or) {
		return false
	}
	if w.evictExpired(current, row, false) { // which may have cascaded to this very row
		if current = w.reloadChanged(current, row); current == nil {
			return false
		}
	}
	ok, replaced := w.makeRoom(current, row, or, false)
	if ok && replaced { // which may have cascaded to this very row
		current = w.reload(current)
		ok = current != nil && w.stillHasRoom(current, row)
	}
	if ok {
		w.write(current, row)
		w.fireAfter(triggers, old, row)
	}
	return ok
}

// remove deletes a row if the triggers allow, and reports whether it did, as update does.
func (w *writer) remove(old []value.Value, triggers *plan.Triggers) bool {
	current := w.fireBefore(triggers, old, nil)
	if current == nil || w.m.err != nil {
		return false
	}
	w.write(current, nil)
	w.fireAfter(triggers, old, nil)
	return true
}

// A change is an UPDATE, or a DELETE if it has nothing to set.
type change struct {
	over
	w        *writer
	old      []value.Value
	set      assignments
	reads    *rereading // of set
	or       catalog.ConflictAction
	triggers *plan.Triggers
	row      []value.Value
}

func (c *compiler) newUpdate(node *plan.Update) *change {
	op := c.newChange(node.Input, node.Target, node.Old, node.Triggers)
	op.or, op.reads = node.Or, c.reread(node.Fires, func() { op.set = c.compileAssignments(node.Set) })
	return op
}

func (c *compiler) newChange(input plan.Node, target *plan.Target, old plan.Slot, triggers *plan.Triggers) *change {
	op := &change{over: over{c.compile(input)}, w: c.writer(target), old: c.m.row(old, len(target.Table.Fields())), triggers: triggers}
	c.explainTriggers(triggers)
	return op
}

func (c *change) next() bool {
	w, m := c.w, c.w.m
	for m.counts = true; c.input.next(); {
		if m.changedOthers { // the input reads the table as it was when the statement began
			if copy(c.old, w.reload(c.old)) == 0 || m.hasExpired(w.table, c.old) {
				continue
			}
		} else {
			w.virtual.fill(c.old)
		}
		if c.apply() {
			m.affected++
			w.expose(c.row)
			return m.err == nil
		}
	}
	clear(c.row)
	return false
}

func (c *change) apply() bool {
	c.reads.refresh()
	if c.row = c.set.applyTo(c.row, c.old); c.set == nil {
		return c.w.remove(c.old, c.triggers)
	}
	return c.w.update(c.old, c.row, c.or, c.triggers)
}
