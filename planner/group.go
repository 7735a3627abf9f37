package planner

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file plans GROUP BY and aggregates.
//
// It asks the join for rows in the order of the groups, so that they need no hash table, and a LIMIT can
// stop the read. Three cases read almost nothing: count(*) over a range of a ranked index uses the index's
// counts, a lone min(x) or max(x) reads the first row in the order of x, and aggregates that ignore repeats
// let a skip scan pass over them.

// planGroups plans a block that aggregates. Grouping reads the slots in read, and the carry slots come from each group's own row.
func (p *planner) planGroups(b *block, above want, read plan.SlotSet, carry []plan.Slot) (planned, error) {
	// Groups come out in the order of their keys, so let that be the order that is asked for.
	b = changed(b, func(b *block) { b.groupBy = slices.Clone(b.groupBy) })
	for i, key := range above.order[:min(len(above.order), len(b.groupBy))] {
		if b.groupBy[i].Expr.Equal(key.Expr) && b.groupBy[i].Collation == key.Collation {
			b.groupBy[i] = key
		}
	}
	w := want{slots: read, order: knownEarly(b.groupBy, nil), grouping: true, stable: !b.hasRepeatableGroups()}
	from := b.from
	extreme, needsOneRow := b.soleExtreme()
	needsOneRow = needsOneRow && !p.Naive
	switch {
	case p.Naive:
	case needsOneRow && len(carry) == 0:
		from.conditions = append(slices.Clip(from.conditions), notNull(extreme.Expr))
		w.order, w.rows, w.distinct = []plan.SortKey{extreme}, 1, b.decidingValues()
	case needsOneRow: // if all values are NULL, the bare columns still come from some row
		extreme.NullsHigh = !extreme.Desc
		w.order, w.rows, w.distinct = []plan.SortKey{extreme}, 1, b.decidingValues()
	case len(b.groupBy) == 0:
		w.counting = len(carry) == 0 && !slices.ContainsFunc(b.calls, func(c *plan.AggregateCall) bool { return !c.IsCountOfRows() })
		w.distinct = b.decidingValues()
	default:
		w.distinct = b.decidingValues()
		if above.rows > 0 && len(w.order) == len(b.groupBy) && (len(above.order) == 0 || commonPrefix(above.order, b.groupBy) > 0) {
			w.rows = above.reach() * p.rowsPerValue(from, b.groupBy, 1/guessedEqualShare) / shareOfAll(b.having)
		}
	}
	result, err := p.planJoin(from, w)
	switch {
	case err != nil:
		return result, err
	case w.counting && result.isRanked():
		count := &plan.Count{Estimate: 1, Scan: result.exact, Slots: b.callSlots()}
		return planned{node: filtered(count, b.having, 1), rows: 1, cost: 2 * costRank, sorted: len(above.order)}, nil
	case needsOneRow && result.sorted > 0:
		result = limited(result, &plan.Limit{Count: plan.Constant(value.Int(1))})
	case w.rows > 0 && result.sorted > 0: // sorting a little at a time lets the groups come one by one
		result = sorted(result, b.groupBy, read.Among(b.from.slots()))
	}
	return p.aggregated(above.order, b, result, read.Among(b.from.slots()), carry), nil
}

func isExtreme(c *plan.AggregateCall) bool { return c.Func.Name == "min" || c.Func.Name == "max" }

// soleExtreme returns the order whose first row gives the block's one group, if its one aggregate is min or max of a column.
func (b *block) soleExtreme() (plan.SortKey, bool) {
	if len(b.calls) != 1 || len(b.groupBy) > 0 {
		return plan.SortKey{}, false
	}
	call := b.calls[0]
	if !isExtreme(call) || call.Filter != nil || !slices.ContainsFunc(b.from.relations, func(r *relation) bool { return r.columnIn(call.Args[0]) >= 0 }) {
		return plan.SortKey{}, false
	}
	return plan.SortKey{Expr: call.Args[0], Collation: call.Collation, Desc: call.Func.Name == "max"}, true
}

// decidingValues returns the values such that one row for each combination of them
// gives the same groups as all rows do. It returns nil if every row counts.
func (b *block) decidingValues() []plan.SortKey {
	keys := slices.Clone(b.groupBy)
	for _, call := range b.calls {
		if !call.Distinct && !isExtreme(call) || call.Filter != nil || len(call.Order) > 0 {
			return nil
		}
		keys = append(keys, plan.SortKey{Expr: call.Args[0], Collation: call.Collation})
	}
	return keys
}

// aggregated groups the input, which is sorted by as many of the block's keys as it says. The groups are wanted in the given order.
func (p *planner) aggregated(order []plan.SortKey, b *block, input planned, reads, carry []plan.Slot) planned {
	node := &plan.Aggregate{
		Estimate: 1, Input: input.node, Keys: b.groupBy, Calls: b.calls, Carry: carry, Reads: reads,
		Presorted: input.sorted >= len(b.groupBy),
	}
	result := planned{cost: input.cost + input.rows*costHashProbe, upfront: input.upfront}
	if len(b.groupBy) > 0 {
		node.Estimate = plan.Estimate(max(1, input.rows/p.rowsPerValue(b.from, b.groupBy, 1/guessedEqualShare)))
	}
	if len(b.groupBy) == 0 || !node.Presorted {
		result.upfront = result.cost
	}
	result.rows = node.EstimatedRows() * shareOfAll(b.having)
	result.node = filtered(node, b.having, result.rows)
	if result.sorted = commonPrefix(order, b.groupBy); result.sorted == len(b.groupBy) { // no two groups tie
		result.sorted = len(order)
	}
	return result
}
