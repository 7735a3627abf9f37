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
//
// A branch of an OR can be optional too. Beside city IN (?1, ?2), the branch city > ?3 holds for no row unless
// ?1 > ?3 OR ?2 > ?3. So the join is planned with and without that branch, which may be the one that no index serves.

// mostActive bounds how many optional conditions and branches one plan has in force, so that n of them take about n² plans and not 2ⁿ.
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

// excludableBranch finds a branch of an OR that another condition may rule out, where an index may serve the rest of the OR.
// The branch holds for no row unless possible is true, which reads none. It passes over the branches in kept.
func (t *joinTree) excludableBranch(kept []*plan.Expr) (whole, branch, possible, rest *plan.Expr) {
	for _, c := range t.conditions {
		branches := c.Operands(plan.OpOr)
		if len(branches) < 2 || len(branches) > maxUnionBranches || c.Volatile || mayFail(c) || t.hasHint() {
			continue
		}
		for _, branch := range branches {
			if possible := t.possibility(branch); possible != nil && !slices.Contains(kept, branch) {
				if rest := anyOf(without(branches, branch)); t.mayNarrow(rest) {
					return c, branch, possible, rest
				}
			}
		}
	}
	return nil, nil, nil, nil
}

// possibility returns a test that the values which the join's conditions leave a column do not contradict a branch, or nil if there is none.
func (t *joinTree) possibility(branch *plan.Expr) *plan.Expr {
	var tests []*plan.Expr
	for _, list := range t.conditions {
		column, values := fixedValues(list)
		if len(values) == 0 || len(values) > mostGuarded || mayFail(list) {
			continue
		}
		for _, c := range branch.Operands(plan.OpAnd) {
			if readsAny(c, []plan.Slot{column}) && carries(list, c, column) {
				if test := holdsOfAny(c, column, values); test.IsFixed() {
					tests = append(tests, test)
				}
			}
		}
	}
	return allOf(tests)
}

// planBranches plans a join in which so many conditions have already been narrowed, and some branches are known to be possible.
func (p *planner) planBranches(tree joinTree, w want, active int, kept []*plan.Expr) (planned, error) {
	if p.Naive || active+len(kept) == mostActive || !p.mayTry() {
		return p.planTree(tree, w)
	}
	whole, staysWide, rest := tree.optionalCondition()
	wideTree, wideKept := tree, kept
	if whole != nil {
		wideTree.conditions = without(tree.conditions, whole)
	} else {
		var branch *plan.Expr
		if whole, branch, staysWide, rest = tree.excludableBranch(kept); whole == nil {
			return p.planTree(tree, w)
		}
		wideKept = append(slices.Clip(kept), branch)
	}
	p.effort += effortOfJoin // so that the limit holds on the way down too
	narrow, err := p.planBranches(joinTree{tree.relations, slices.Concat(without(tree.conditions, whole), rest.Operands(plan.OpAnd))}, w, active+1, kept)
	if err != nil {
		return narrow, err
	}
	wide, err := p.planBranches(wideTree, w, active, wideKept)
	if err != nil {
		return wide, err
	}
	order, carry := w.order[:max(narrow.sorted, wide.sorted)], w.slots.Among(tree.slots())
	narrow, wide = sorted(narrow, order, carry), sorted(wide, order, carry)
	both := planned{rows: (narrow.rows + wide.rows) / 2, cost: (narrow.cost + wide.cost) / 2, upfront: (narrow.upfront + wide.upfront) / 2, sorted: len(order)}
	both.node = &plan.Branch{Estimate: plan.Estimate(both.rows), Condition: staysWide, Then: wide.node, Else: narrow.node}
	return both, nil
}
