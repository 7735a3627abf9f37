package executor

import (
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// A filter gives the rows that meet a condition.
//
// No row meets day > (SELECT min(day) ...) if that subquery gives NULL. The filter then ends, and reads no further.
// It does not run the subquery to find that out, since that may be costly and no row may ever need it.
type filter struct {
	over
	holds  test
	needed []*subquery // no row passes unless each of these gives a value
}

// newFilter hands as much of the condition as it can to the operator that decodes the rows. That is
// the terms up to the first that is not self-contained, so all are still tested in the same order.
func (c *compiler) newFilter(node *plan.Filter) operator {
	input := c.compile(node.Input)
	reader, ok := input.(selector)
	if !ok || c.naive {
		return c.filterOver(input, node.Condition, c.test(node.Condition))
	}
	terms, taken := node.Condition.Operands(plan.OpAnd), 0
	for taken < len(terms) && isSelfContained(terms[taken]) {
		taken++
	}
	if taken > 0 && reader.where(c, terms[:taken]) {
		terms = terms[taken:]
	}
	if len(terms) == 0 {
		return input
	}
	return c.filterOver(input, node.Condition, c.testAll(terms))
}

func (c *compiler) filterOver(input operator, condition *plan.Expr, holds test) *filter {
	f := &filter{over: over{input}, holds: holds}
	if c.naive || !condition.HasQuery || condition.Volatile {
		return f
	}
	for _, term := range condition.Operands(plan.OpAnd) {
		if term.Op == plan.OpInQuery {
			f.needed = append(f.needed, c.subquery(term.Query))
		}
		if term.Op != plan.OpCompare || term.Cmp == plan.Is || term.Cmp == plan.IsNot {
			continue
		}
		for _, side := range term.Args {
			if side.Op == plan.OpSubquery {
				f.needed = append(f.needed, c.subquery(side.Query))
			}
		}
	}
	return f
}

func (f *filter) next() bool {
	for !f.passesNothing() && f.input.next() {
		if f.holds() {
			return true
		}
	}
	return false
}

func (f *filter) passesNothing() bool {
	return len(f.needed) > 0 && slices.ContainsFunc(f.needed, (*subquery).gaveNoValue)
}
