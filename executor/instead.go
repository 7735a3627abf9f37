package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// An insteadOf writes to a view, by firing its triggers.
type insteadOf struct {
	over
	m                 *machine
	plan              *plan.InsteadOf
	oldValues, values []eval
	old, row          []value.Value
}

func (c *compiler) newInsteadOf(node *plan.InsteadOf) *insteadOf {
	op := &insteadOf{over: over{c.compile(node.Input)}, m: c.m, plan: node, oldValues: c.evals(node.Old), values: c.evals(node.New)}
	c.explainTriggers(node.Triggers)
	return op
}

func (op *insteadOf) next() bool {
	m := op.m
	for m.counts = true; op.input.next(); {
		op.old, op.row = evalInto(op.old, op.oldValues), evalInto(op.row, op.values)
		for i, v := range op.row {
			// SQLite converts an update's values, but of an insert's only the integers in a REAL column.
			if affinity := op.plan.Affinities[i]; len(op.old) > 0 || affinity == value.AffinityReal && v.Kind() == value.KindInt {
				op.row[i] = affinity.Apply(v)
			}
		}
		if m.fire(op.plan.Triggers.Before, op.old, op.row) {
			returned := m.row(op.plan.Row, len(op.plan.Affinities))
			copy(returned, op.old)
			copy(returned, op.row)
			return true
		}
	}
	clear(op.old)
	clear(op.row)
	return false
}
