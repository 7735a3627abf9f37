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

// update puts row in old's place if the constraints allow, and reports whether it did.
func (w *writer) update(old, row []value.Value, or catalog.ConflictAction) bool {
	if w.integerKey >= 0 && row[w.integerKey].IsNull() || w.table.IsHeap() && row[len(row)-1].IsNull() {
		or = catalog.ConflictAbort // no resolution makes NULL a key
	}
	if !w.conform(row, or) {
		return false
	}
	ok, replaced := w.makeRoom(old, row, or, false)
	if ok && replaced { // which may have cascaded to this very row
		old = w.reload(old)
	}
	if !ok || old == nil {
		return false
	}
	w.write(old, row)
	return w.m.err == nil
}

// A change is an UPDATE, or a DELETE if it has nothing to set.
type change struct {
	over
	w   *writer
	old []value.Value
	set assignments
	or  catalog.ConflictAction
	row []value.Value
}

func (c *compiler) newUpdate(node *plan.Update) *change {
	op := c.newChange(node.Input, node.Target, node.Old)
	op.set, op.or = c.compileAssignments(node.Set), node.Or
	return op
}

func (c *compiler) newChange(input plan.Node, target *plan.Target, old plan.Slot) *change {
	return &change{over: over{c.compile(input)}, w: c.writer(target), old: c.m.row(old, len(target.Table.Fields()))}
}

func (c *change) next() bool {
	w, m := c.w, c.w.m
	for m.counts = true; c.input.next(); {
		old := c.old
		if m.changedOthers { // the input reads the table as it was when the statement began
			if old = w.reload(old); old == nil {
				continue
			}
		}
		if c.row = c.set.applyTo(c.row, old); c.set == nil {
			w.write(old, nil)
		} else if !w.update(old, c.row, c.or) {
			continue
		}
		if m.err == nil {
			m.affected++
			w.expose(c.row)
			return true
		}
	}
	clear(c.row)
	return false
}
