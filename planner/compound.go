package planner

import (
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file plans compounds and recursions.
//
// A compound's blocks are read one after another, and sorted together where an operator or ORDER BY needs
// that. But if only its first rows are wanted, each block is asked for the order itself, which an index may
// give, and their rows are merged. UNION, INTERSECT and EXCEPT must also bring equal rows together, so for
// them the order goes on through all the other columns.

// maxMergedBlocks bounds a merge, which compares the next row of every input.
const maxMergedBlocks = 64

// mergeOrder returns the order in which to merge the query's blocks, or nil if they are not to be.
func (p *planner) mergeOrder(q *query) []plan.SortKey {
	if p.Naive || q.reach() == 0 || q.recursion != nil || len(q.blocks) == 1 || len(q.blocks) > maxMergedBlocks {
		return nil
	}
	if !q.dropsRepeats() {
		return q.order
	}
	if len(q.order) == 0 && q.ops[len(q.ops)-1] == "UNION ALL" {
		return nil
	}
	order := slices.Clone(q.order)
	for _, key := range q.allColumns() {
		if slices.ContainsFunc(q.order, func(k plan.SortKey) bool { return k.Expr.Equal(key.Expr) && k.Collation != key.Collation }) {
			return nil // rows that are equal would not meet
		}
		if !slices.ContainsFunc(q.order, func(k plan.SortKey) bool { return k.Expr.Equal(key.Expr) }) {
			order = append(order, key)
		}
	}
	return order
}

// planMerge plans a compound whose blocks each come in the given order.
func (p *planner) planMerge(q *query, order []plan.SortKey) (result planned, err error) {
	for i, b := range q.blocks {
		next := sorted(q.valuesOf(b), order, q.slots)
		if b.values == nil {
			if next, err = p.planBlock(&query{slots: q.slots, order: b.orderInside(q, order), taken: q.reach(), stable: q.stable}, b); err != nil {
				return result, err
			}
		}
		merge := &plan.Merge{Estimate: plan.Estimate(result.rows + next.rows), Inputs: []plan.Node{result.node, next.node}, Keys: order, Carry: q.slots}
		switch result.node = merge; {
		case i == 0:
			result.node = next.node
		case q.ops[i-1] != "UNION ALL":
			merge.Op = q.ops[i-1]
		case i > 1 && q.ops[i-2] == "UNION ALL":
			merge.Inputs = slices.Concat(merge.Inputs[0].(*plan.Merge).Inputs, merge.Inputs[1:])
		}
		result.rows, result.cost, result.upfront = result.rows+next.rows, result.cost+next.cost, result.upfront+next.upfront
	}
	result.sorted = len(q.order)
	return result, nil
}

func (q *query) valuesOf(b *block) planned {
	rows := float64(len(b.values))
	return planned{node: &plan.Values{Estimate: plan.Estimate(rows), Rows: b.values, Slots: q.slots}, rows: rows}
}

func (q *query) allColumns() []plan.SortKey {
	exprs := make([]*plan.Expr, len(q.columns))
	for i, c := range q.columns {
		exprs[i] = c.expr
	}
	return ascending(exprs)
}

// planCompound joins blocks from left to right with the operators between them.
func (p *planner) planCompound(q *query, blocks []*block, ops []string) (result planned, err error) {
	var taken float64
	if len(q.order) == 0 && q.recursion == nil && !q.dropsRepeats() {
		taken = q.reach()
	}
	for i, b := range blocks {
		next := q.valuesOf(b)
		if b.values == nil {
			if next, err = p.planBlock(&query{slots: q.slots, taken: taken}, b); err != nil {
				return result, err
			}
		}
		rows := result.rows + next.rows
		switch {
		case i == 0:
			result.node, result.upfront = next.node, next.upfront
		case ops[i-1] != "UNION ALL":
			result.node = &plan.SetOperation{Estimate: plan.Estimate(rows), Op: ops[i-1], Left: result.node, Right: next.node, Keys: q.allColumns(), Slots: q.slots}
			result.cost += sortCost(rows, 0)
			result.upfront = result.cost + next.cost
		case i > 1 && ops[i-2] == "UNION ALL":
			concat := result.node.(*plan.Concat)
			concat.Estimate, concat.Inputs = plan.Estimate(rows), append(concat.Inputs, next.node)
		default:
			result.node = &plan.Concat{Estimate: plan.Estimate(rows), Inputs: []plan.Node{result.node, next.node}, Label: "Union all"}
		}
		result.rows, result.cost = rows, result.cost+next.cost
	}
	return result, nil
}

func (p *planner) planRecursion(q *query, initial planned) (planned, error) {
	steps := q.blocks[q.recursion.firstStep:]
	defer func(repeats bool) { p.repeats = repeats }(p.repeats)
	p.repeats = true
	step, err := p.planCompound(q, steps, slices.Repeat([]string{"UNION ALL"}, len(steps)))
	node := &plan.Recursion{
		Estimate: plan.Estimate(initial.rows * guessedRecursion), Initial: initial.node, Step: step.node,
		Slots: q.slots, Current: q.recursion.current, Order: q.order,
	}
	if q.ops[len(q.ops)-1] == "UNION" {
		node.Distinct = q.allColumns()
	}
	return planned{node: node, rows: node.EstimatedRows(), cost: initial.cost + node.EstimatedRows()*step.cost}, err
}
