package planner

import (
	"math"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file plans the subqueries in expressions.
//
// x IN (SELECT id FROM big) can be answered by hashing all of big once, or by looking each x up. Which is
// cheaper depends on how many values of x there turn out to be. So the subquery is planned both ways, and
// the executor looks values up until that has cost about as much as the hash table would.

// planSubquery chooses a subquery's operators, the first time that it is called.
func (p *planner) planSubquery(sub *subquery) error {
	if sub.Root != nil || sub.err != nil {
		return sub.err
	}
	defer func(repeats bool) { p.repeats = repeats }(p.repeats)
	p.repeats = sub.Correlated()
	q := sub.query
	switch {
	case p.Naive:
	case sub.exists:
		q = q.existence()
	case sub.Rules != nil:
		q = q.unsorted()
	}
	if sub.whole, sub.err = p.optimize(q); sub.err == nil && sub.Rules != nil && !sub.Implied && !p.Naive && p.mayTry() {
		sub.err = p.planLookup(sub, q)
	}
	sub.Root = sub.whole.node
	return sub.err
}

// planLookup gives the subquery of an IN a way to look one value up, if that costs much less than reading it.
func (p *planner) planLookup(sub *subquery, q *query) error {
	if sub.whole.cost < negligibleCost {
		return nil
	}
	lookup := &plan.Lookup{Sought: p.newSlotList(len(q.slots)), Budget: math.Inf(1)}
	var equal, nulls []*plan.Expr
	for i, c := range q.columns {
		sought := plan.SlotRef(lookup.Sought[i], "the value", plan.Typing{})
		equal = append(equal, plan.NewExpr(plan.Expr{Op: plan.OpCompare, Cmp: plan.Eq, Rule: sub.Rules[i], Args: []*plan.Expr{c.expr, sought}}))
		nulls = append(nulls, nullTest(plan.Is, c.expr))
	}
	p.repeats = false
	firstWhere := func(conditions ...*plan.Expr) (planned, error) {
		narrow, rest := q.restricted(conditions, func(*plan.Expr) bool { return true })
		if narrow == q {
			return sub.whole.filtered(rest), nil
		}
		narrow.taken = 1
		result, err := p.optimize(narrow)
		return result.filtered(rest), err
	}
	found, err := firstWhere(equal...)
	if sub.lookupCost = (want{rows: 1}).total(found, false) + costGet; err != nil || found.cost > sub.whole.cost/2 {
		return err
	}
	withNull, err := firstWhere(anyOf(nulls))
	if !sub.Correlated() {
		lookup.Budget = sub.whole.cost + sub.whole.rows*costHashBuild
	}
	lookup.Equal, lookup.Nulls, sub.Lookup = found.node, withNull.node, lookup
	return err
}

func (p *planner) subqueryOf(s *plan.Subquery) *subquery {
	return p.subqueries[slices.IndexFunc(p.subqueries, func(sub *subquery) bool { return sub.Subquery == s })]
}

// estimated returns a subquery with its estimates. Any error is left for finish to report.
func (p *planner) estimated(s *plan.Subquery) *subquery {
	sub := p.subqueryOf(s)
	_ = p.planSubquery(sub)
	return sub
}

// costOfTesting is what the subquery of a condition costs for so many rows, where another path could do with less.
func (p *planner) costOfTesting(c *plan.Expr, rows float64) float64 {
	switch {
	case c.Op == plan.OpExists && len(p.subqueryOf(c.Query).semiJoins) > 0:
		return rows * p.estimated(c.Query).whole.costOfFirst(1)
	case c.Op == plan.OpInQuery && !c.Query.Correlated():
		if sub := p.estimated(c.Query); sub.Lookup != nil {
			return min(sub.whole.cost, rows*sub.lookupCost)
		}
	}
	return 0
}

// listLength guesses how many values an IN subquery has. If it has conditions, a large estimate is likely to be too large.
func (sub *subquery) listLength() float64 {
	if !slices.ContainsFunc(sub.query.blocks, func(b *block) bool { return len(b.from.conditions)+len(b.having) > 0 }) {
		return max(1, sub.whole.rows)
	}
	return max(1, min(sub.whole.rows, math.Sqrt(sub.whole.rows*guessedListLength)))
}
