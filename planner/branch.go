package planner

import (
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file plans optional conditions, with which one statement serves a form whose fields may be left empty.
//
// In ?1 IS NULL OR city = ?1, the first branch is known before any row is read. If it is true, the condition
// drops nothing. If not, the condition is city = ?1, which an index can serve. So the join is planned both
// ways, and the executor picks. A condition that is not planned so is still tested on each row.

// mostActive bounds how many optional conditions one plan has in force, so that n of them take about n² plans and not 2ⁿ.
const mostActive = 2

// optionalCondition finds a condition of the form off OR rest, where off reads none of the tree's rows and an index may serve rest.
func (t *joinTree) optionalCondition() (whole, off, rest *plan.Expr) {
	for _, c := range t.conditions {
		if c.Op != plan.OpOr || c.Volatile {
			continue
		}
		var known, others []*plan.Expr
		slots := t.slots()
		for _, branch := range c.Operands(plan.OpOr) {
			if readsAny(branch, slots) {
				others = append(others, branch)
			} else {
				known = append(known, branch)
			}
		}
		if len(known) > 0 && len(others) > 0 && t.mayNarrow(anyOf(others)) {
			return c, anyOf(known), anyOf(others)
		}
	}
	return nil, nil, nil
}

// planBranches plans a join in which so many optional conditions are already known to be in force.
func (p *planner) planBranches(tree joinTree, w want, active int) (planned, error) {
	if p.Naive || active == mostActive || !p.mayTry() {
		return p.planTree(tree, w)
	}
	whole, off, rest := tree.optionalCondition()
	if whole == nil {
		return p.planTree(tree, w)
	}
	p.effort += effortOfJoin // so that the limit holds on the way down too
	others := without(tree.conditions, whole)
	narrow, err := p.planBranches(joinTree{tree.relations, slices.Concat(others, rest.Operands(plan.OpAnd))}, w, active+1)
	if err != nil {
		return narrow, err
	}
	wide, err := p.planBranches(joinTree{tree.relations, others}, w, active)
	if err != nil {
		return wide, err
	}
	order, carry := w.order[:max(narrow.sorted, wide.sorted)], w.slots.Among(tree.slots())
	narrow, wide = sorted(narrow, order, carry), sorted(wide, order, carry)
	both := planned{rows: (narrow.rows + wide.rows) / 2, cost: (narrow.cost + wide.cost) / 2, upfront: (narrow.upfront + wide.upfront) / 2, sorted: len(order)}
	both.node = &plan.Branch{Estimate: plan.Estimate(both.rows), Condition: off, Then: wide.node, Else: narrow.node}
	return both, nil
}
