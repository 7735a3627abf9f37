package planner

import (
	"math"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file stacks the operators of a bound query, in the order that SQL defines: the join, grouping,
// windows, DISTINCT, ORDER BY and LIMIT.
//
// Needs flow down, and facts flow up. Each step hands the join a want, which says which slots it reads, in
// which order, and how many rows. It gets back a planned, which says how much of that order the rows
// already have. So ORDER BY score LIMIT 10 makes an index on score look cheap, and if that index is chosen
// no Sort is added.

// optimize chooses the operators for a bound query.
func (p *planner) optimize(q *query) (planned, error) {
	if len(q.blocks) == 1 && q.blocks[0].values == nil {
		return p.planBlock(q, q.blocks[0])
	}
	blocks := q.blocks
	if q.recursion != nil {
		blocks = blocks[:q.recursion.firstStep]
	}
	result, err := p.planCompound(q, blocks, q.ops)
	if err != nil {
		return result, err
	}
	if q.recursion != nil {
		if result, err = p.planRecursion(q, result); err != nil {
			return result, err
		}
	} else {
		result = sorted(result, q.order, q.slots)
	}
	return limited(result, &plan.Limit{Count: q.count, Offset: q.offset}), nil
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
	for i, b := range blocks {
		next := planned{node: &plan.Values{Estimate: plan.Estimate(float64(len(b.values))), Rows: b.values, Slots: q.slots}, rows: float64(len(b.values))}
		if b.values == nil {
			if next, err = p.planBlock(&query{slots: q.slots}, b); err != nil {
				return result, err
			}
		}
		rows := result.rows + next.rows
		switch {
		case i == 0:
			result.node = next.node
		case ops[i-1] != "UNION ALL":
			result.node = &plan.SetOperation{Estimate: plan.Estimate(rows), Op: ops[i-1], Left: result.node, Right: next.node, Keys: q.allColumns(), Slots: q.slots}
			result.cost += sortCost(rows, 0)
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

// planBlock stacks a block's operators: the join, ZRANGE, grouping, windows, and
// then q's order and limit, with the result columns computed as late as can be.
func (p *planner) planBlock(q *query, b *block) (planned, error) {
	late := plan.SlotSet{} // read after grouping and windows
	late.AddAll(slices.Concat(b.outputs, plan.KeyExprs(q.order), plan.KeyExprs(b.distinct))...)
	grouped := plan.SlotSet{} // read after grouping
	grouped.AddAll(slices.Concat(b.outputs, plan.KeyExprs(q.order), b.having, b.windowExprs())...)
	own := b.ownSlots()

	result, err := p.planRows(q, b, grouped, own)
	if err != nil {
		return result, err
	}
	own = append(own, b.callSlots()...)
	// The first window sorts last, so that rows leave in its order, as from SQLite.
	for _, w := range slices.Backward(b.windows) {
		w.Estimate, w.Carry = plan.Estimate(result.rows), grouped.Among(own)
		result.sorted = 0
		w.Input = sorted(result, slices.Concat(w.Partition, w.Order), w.Carry).node
		result.node, result.exact = w, nil
		for _, call := range w.Calls {
			own = append(own, call.Slot)
		}
	}

	project := func(r planned) planned {
		r.node, r.exact = &plan.Project{Estimate: plan.Estimate(r.rows), Input: r.node, Exprs: b.outputs, Slots: q.slots}, nil
		return r
	}
	limit := &plan.Limit{Count: q.count, Offset: q.offset}
	if b.zrange != nil {
		limit = &plan.Limit{}
	}
	if len(b.distinct) == 0 && len(late.Among(q.slots)) == 0 {
		return project(limited(sorted(result, q.order, late.Among(own)), limit)), nil
	}
	result = project(result)
	if len(b.distinct) > 0 {
		keys := slices.Clone(b.distinct)
		for i, key := range keys {
			if at := slices.Index(b.outputs, key.Expr); at >= 0 {
				keys[i].Expr = plan.SlotRef(q.slots[at], b.names[at], key.Expr.Typing)
			}
		}
		result.node = &plan.Distinct{Estimate: plan.Estimate(result.rows), Input: result.node, Keys: keys}
	}
	return limited(sorted(result, q.order, q.slots), limit), nil
}

// ownSlots returns the slots that the block's join and ZRANGE clause write.
func (b *block) ownSlots() []plan.Slot {
	own := b.from.slots()
	if b.zrange != nil && b.zrange.rank != nil {
		own = append(own, b.zrange.rank.Slot)
	}
	return own
}

func (b *block) callSlots() (slots []plan.Slot) {
	for _, call := range b.calls {
		slots = append(slots, call.Slot)
	}
	return slots
}

func (b *block) windowExprs() (exprs []*plan.Expr) {
	for _, w := range b.windows {
		exprs = slices.Concat(exprs, plan.KeyExprs(w.Partition), plan.KeyExprs(w.Order))
		for _, call := range w.Calls {
			exprs = append(exprs, call.Exprs()...)
		}
	}
	return exprs
}

// planRows plans a block up to its HAVING. The slots in above are read after that.
func (p *planner) planRows(q *query, b *block, above plan.SlotSet, own []plan.Slot) (result planned, err error) {
	w := want{slots: plan.SlotSet{}}
	for slot := range above {
		w.slots[slot] = true
	}
	w.slots.AddAll(plan.KeyExprs(b.groupBy)...)
	for _, call := range b.calls {
		w.slots.AddAll(call.Exprs()...)
	}
	switch {
	case b.zrange != nil && !b.onlyCounts(q, above.Among(own)):
		result, err = p.planZRange(q, b, w)
		result.sorted = 0
	case b.grouped:
		return p.planGroups(q, b, w, above.Among(own))
	case len(b.windows) > 0:
		return p.planJoin(b.from, w)
	default:
		w.order = q.order
		if len(b.distinct) == 0 {
			w.rows, w.skipped = q.wantedRows()
		}
		return p.planJoin(b.from, w)
	}
	if err != nil || !b.grouped {
		return result, err
	}
	return aggregated(q, b, result, w.slots.Among(own), above.Among(own)), nil
}

// wantedRows guesses how many rows q's LIMIT takes, zero meaning all, and how many it skips first.
func (q *query) wantedRows() (rows, skipped float64) {
	switch {
	case q.taken > 0:
		rows = q.taken
	case q.count != nil && q.count.Op == plan.OpConst:
		rows = max(0, q.count.Value.Real())
	case q.count != nil:
		rows = guessedLimit
	}
	return rows, guessOffset(q.offset)
}

func guessOffset(offset *plan.Expr) float64 {
	switch {
	case offset == nil:
		return 0
	case offset.Op == plan.OpConst && offset.Value.Real() >= 0:
		return offset.Value.Real()
	default:
		return math.Inf(1)
	}
}

func (p *planner) planZRange(q *query, b *block, w want) (planned, error) {
	z := b.zrange
	w.order = z.order
	w.slots.AddAll(plan.KeyExprs(z.order)...)
	w.rows, w.skipped = q.wantedRows()
	if at := z.positions; at != nil {
		w.rows, w.skipped = guessedLimit, math.Inf(1)
		if at.First != nil {
			w.skipped = guessOffset(at.First)
		}
	}
	result, err := p.planJoin(b.from, w)
	if err != nil {
		return result, err
	}
	result = sorted(result, z.order, w.slots.Among(b.from.slots()))
	return limited(result, &plan.Limit{Count: q.count, Offset: q.offset, Positions: z.positions, Rank: z.rank}), nil
}

// sorted adds a sort, unless the rows are in that order already.
func sorted(r planned, order []plan.SortKey, carry []plan.Slot) planned {
	if r.sorted >= len(order) {
		return r
	}
	sort := &plan.Sort{Estimate: plan.Estimate(r.rows), Input: r.node, Keys: order, Carry: carry, Presorted: r.sorted}
	return planned{node: sort, rows: r.rows, cost: r.cost + sortCost(r.rows, 0), sorted: len(order)}
}

// limited puts limit on top, unless it has nothing to do.
func limited(r planned, limit *plan.Limit) planned {
	if limit.Count == nil && limit.Positions == nil && limit.Rank == nil {
		return r
	}
	if sort, ok := r.node.(*plan.Sort); ok {
		sort.Top = limit.Count != nil || limit.Positions != nil
	}
	if r.isRanked() && (limit.Offset != nil || limit.Positions != nil) {
		r.exact.ByRank = true
	}
	if rows, _ := (&query{count: limit.Count}).wantedRows(); rows > 0 {
		r.rows = min(r.rows, rows)
	} else if limit.Positions != nil {
		r.rows = min(r.rows, guessedLimit)
	}
	limit.Estimate, limit.Input = plan.Estimate(r.rows), r.node
	r.node, r.exact = limit, nil
	return r
}
