package planner

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file plans GROUP BY and aggregates.
//
// It asks the join for rows in the order of the groups, so that they need no hash table. Two cases read
// almost nothing: count(*) over a range of a ranked index uses the index's counts, and a lone min(x) or
// max(x) reads the first entry of an index on x.

// planGroups plans a block that aggregates. The carry slots are read from each group's own row.
func (p *planner) planGroups(q *query, b *block, w want, carry []plan.Slot) (planned, error) {
	// Groups come out in the order of their keys, so let that be the order that is asked for.
	for i, key := range q.order[:min(len(q.order), len(b.groupBy))] {
		if b.groupBy[i].Expr.Equal(key.Expr) && b.groupBy[i].Collation == key.Collation {
			b.groupBy[i] = key
		}
	}
	whole := len(b.groupBy) == 0 && len(carry) == 0 && !p.Naive
	w.order, w.grouping = b.groupBy, true
	w.counting = whole && !slices.ContainsFunc(b.calls, func(c *plan.AggregateCall) bool { return !c.IsCountOfRows() })

	from := b.from
	extreme, isExtreme := b.soleExtreme()
	if isExtreme = isExtreme && whole; isExtreme {
		from.conditions = append(slices.Clone(from.conditions), notNull(extreme.Expr))
		w.order, w.rows = []plan.SortKey{extreme}, 1
	}
	result, err := p.planJoin(from, w)
	switch {
	case err != nil:
		return result, err
	case w.counting && result.isRanked():
		count := &plan.Count{Estimate: 1, Scan: result.exact, Slots: b.callSlots()}
		return planned{node: filtered(count, b.having, 1), rows: 1, cost: 2 * costRank, sorted: len(q.order)}, nil
	case isExtreme && result.sorted > 0:
		result = limited(result, &plan.Limit{Count: plan.Constant(value.Int(1))})
	}
	return aggregated(q, b, result, w.slots.Among(b.from.slots()), carry), nil
}

// soleExtreme returns the order whose first row gives the block's one aggregate, if that is min or max of a column.
func (b *block) soleExtreme() (plan.SortKey, bool) {
	if len(b.calls) != 1 || len(b.from.relations) != 1 {
		return plan.SortKey{}, false
	}
	call := b.calls[0]
	name := call.Func.Name
	if name != "min" && name != "max" || call.Filter != nil || b.from.relations[0].columnIn(call.Args[0]) < 0 {
		return plan.SortKey{}, false
	}
	return plan.SortKey{Expr: call.Args[0], Collation: call.Collation, Desc: name == "max"}, true
}

// aggregated groups the input, which is sorted by as many of the block's keys as it says.
func aggregated(q *query, b *block, input planned, reads, carry []plan.Slot) planned {
	node := &plan.Aggregate{
		Estimate: 1, Input: input.node, Keys: b.groupBy, Calls: b.calls, Carry: carry, Reads: reads,
		Presorted: input.sorted >= len(b.groupBy),
	}
	result := planned{cost: input.cost + input.rows*costHashProbe}
	if len(b.groupBy) > 0 {
		node.Estimate = plan.Estimate(max(1, input.rows*guessedEqualShare))
	}
	result.rows = node.EstimatedRows() * shareOfAll(b.having)
	result.node = filtered(node, b.having, result.rows)
	for result.sorted < min(len(q.order), len(b.groupBy)) && q.order[result.sorted].Equal(b.groupBy[result.sorted]) {
		result.sorted++
	}
	if result.sorted == len(b.groupBy) { // no two groups tie
		result.sorted = len(q.order)
	}
	return result
}
