package planner

import (
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file gives a scan a guard: a test that shows, before any key is read, that the conditions on one column contradict each other.
//
// For x BETWEEN ?1 AND ?2 it is ?1 <= ?2. For x IN (?1, ?2) AND x > ?3 it is ?1 > ?3 OR ?2 > ?3. The values may
// come from an outer row, since the guard is tested each time that the scan opens.

// mostGuarded bounds the terms, and the values of a list, that a guard pairs with each other.
const mostGuarded = 8

// guard returns nil if there is nothing to test.
func (r *reading) guard(scan *plan.Scan) *plan.Expr {
	if len(r.terms) < 2 || len(r.terms) > mostGuarded || scan.IsGet() {
		return nil
	}
	terms := slices.DeleteFunc(slices.Clone(r.terms), func(t *term) bool {
		return t.condition.Op != plan.OpCompare && t.condition.Op != plan.OpIn || t.cmp == plan.Is || t.cmp == plan.IsNot ||
			len(t.values) == 0 || len(t.values) > mostGuarded || t.columns[0] >= len(r.slots) || t.condition.HasQuery || mayFail(t.condition)
	})
	var tests []*plan.Expr
	for _, t := range terms {
		for _, other := range terms {
			if t != other && t.columns[0] == other.columns[0] && carries(t.condition, other.condition, r.slots[t.columns[0]]) {
				tests = append(tests, r.agreement(t, other, scan)...)
			}
		}
	}
	return allOf(tests)
}

// agreement returns a test that some value meets two terms on one column, or nothing if that needs no test.
func (r *reading) agreement(t, other *term, scan *plan.Scan) []*plan.Expr {
	switch {
	case t.cmp == plan.Eq && (len(t.values) > 1 || !t.values[0].IsFixed()): // compareConstants has seen to the others
		return []*plan.Expr{holdsOfAny(other.condition, r.slots[t.columns[0]], t.values)}
	case slices.Contains(scan.Narrowed, t.condition): // the range is empty by itself
	case (t.cmp == plan.Gt || t.cmp == plan.Ge) && (other.cmp == plan.Lt || other.cmp == plan.Le) && t.rules[0] == other.rules[0]:
		return []*plan.Expr{substituted(other.condition, r.slots[t.columns[0]:][:1], t.values)}
	}
	return nil
}

// holdsOfAny returns a test that c holds with one of the values in place of a column.
func holdsOfAny(c *plan.Expr, column plan.Slot, values []*plan.Expr) *plan.Expr {
	var branches []*plan.Expr
	for _, v := range values {
		branches = append(branches, substituted(c, []plan.Slot{column}, []*plan.Expr{v}))
	}
	return anyOf(branches)
}

// guardOfSkipping is for the outer half of a skip scan. It need not pass through the prefixes if a subquery gives the inner half a NULL.
func (r *reading) guardOfSkipping(x *path) *plan.Expr {
	tests := r.guard(x.prefixes.Scan).Operands(plan.OpAnd)
	for _, t := range r.terms {
		if t.condition.Op == plan.OpCompare && t.condition.HasQuery && t.cmp != plan.Is && t.cmp != plan.IsNot && slices.Contains(x.scan.Narrowed, t.condition) {
			tests = append(tests, notNull(t.values[0]))
		}
	}
	return allOf(tests)
}
