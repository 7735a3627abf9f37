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
	limit := &plan.Limit{Count: q.count, Offset: q.offset}
	if order := p.mergeOrder(q); len(order) > 0 {
		result, err := p.planMerge(q, order)
		return limited(result, limit), err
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
	return limited(result, limit), nil
}

// planBlock stacks a block's operators: the join, ZRANGE, grouping, windows, and
// then q's order and limit, with the result columns computed as late as can be.
func (p *planner) planBlock(q *query, b *block) (planned, error) {
	if !p.Naive && b.zrange == nil {
		b = havingToWhere(b)
	}
	late := plan.SlotSet{} // read after grouping and windows
	late.AddAll(slices.Concat(b.outputs, plan.KeyExprs(q.order), plan.KeyExprs(b.distinct))...)
	grouped := plan.SlotSet{} // read after grouping
	grouped.AddAll(slices.Concat(b.outputs, plan.KeyExprs(q.order), b.having, b.windowExprs(), b.afterWindows)...)
	if !p.Naive && b.grouped {
		b = withoutUnreadCalls(b, grouped)
	}
	result, err := p.planWindows(q, b, grouped)
	if err != nil {
		return result, err
	}
	own := slices.Concat(b.ownSlots(), b.callSlots(), b.windowSlots())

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
		result.rows = max(1, result.rows/p.rowsPerValue(b.from, b.distinct, 1))
		result.node = &plan.Distinct{Estimate: plan.Estimate(result.rows), Input: result.node, Keys: keys}
	}
	return limited(sorted(result, q.order, q.slots), limit), nil
}

// planWindows plans a block up to and including its windows. The steps after grouping read the slots in read.
func (p *planner) planWindows(q *query, b *block, read plan.SlotSet) (planned, error) {
	if result, ok, err := p.planRanks(q, b, read); ok || err != nil {
		return result, err
	}
	own := b.ownSlots()
	result, err := p.planRows(q, b, p.wantOfResult(q, b, read), own)
	if err != nil || len(b.windows) == 0 {
		return result, err
	}
	return p.windowed(q, b, result, read, append(own, b.callSlots()...)).filtered(b.afterWindows), nil
}

// wantOfResult returns what the steps after grouping ask of the rows that it gives. They read the slots in read.
func (p *planner) wantOfResult(q *query, b *block, read plan.SlotSet) want {
	w, order := want{slots: read, order: knownEarly(q.order, q.slots), stable: q.stable || len(b.windows) > 0}, q.order
	rows, skipped := q.wantedRows()
	if n := len(b.windows); n > 0 {
		window := b.windows[n-1]
		w.order = knownEarly(windowOrder(window), nil)
		if p.Naive || n > 1 || len(b.afterWindows) > 0 || len(order) > 0 && commonPrefix(w.order, order) == 0 || window.Reach().All && len(window.Partition) == 0 {
			rows = 0
		}
		order = windowOrder(window)
	}
	if len(b.distinct) > 0 && len(b.windows) == 0 && !b.grouped && !p.Naive {
		w.distinct = b.distinct
	}
	switch {
	case rows == 0 || len(w.order) == 0 && len(order) > 0:
	case len(b.distinct) == 0 && len(b.windows) == 0:
		w.rows, w.skipped = rows, skipped
	default:
		w.rows = q.reach() * p.rowsPerValue(b.from, b.distinct, 1)
	}
	return w
}

func windowOrder(w *plan.Window) []plan.SortKey { return slices.Concat(w.Partition, w.Order) }

// windowed adds a block's windows to its rows. The first sorts last, so that rows leave in its order, as from SQLite.
func (p *planner) windowed(q *query, b *block, result planned, read plan.SlotSet, own []plan.Slot) planned {
	for i, bound := range slices.Backward(b.windows) {
		w, order := *bound, windowOrder(bound)
		w.Carry = read.Among(own)
		result = sorted(result, order, w.Carry)
		w.Estimate, w.Input = plan.Estimate(result.rows), result.node
		result.node, result.exact, result.sorted = &w, nil, 0
		if w.Reach().All && len(w.Partition) == 0 {
			result.upfront = result.cost
		}
		next := q.order
		if i > 0 {
			next = windowOrder(b.windows[i-1])
		}
		if !p.Naive {
			result.sorted = commonPrefix(order, next)
		}
		for _, call := range w.Calls {
			own = append(slices.Clip(own), call.Slot)
		}
	}
	return result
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

// planRows plans a block up to its HAVING.
func (p *planner) planRows(q *query, b *block, above want, own []plan.Slot) (planned, error) {
	read := above.slotsWith(plan.KeyExprs(b.groupBy))
	for _, call := range b.calls {
		read.AddAll(call.Exprs()...)
	}
	carry := above.slots.Among(own)
	switch {
	case b.zrange != nil && !b.onlyCounts(q, carry):
		result, err := p.planZRange(q, b, want{slots: read})
		if result.sorted = 0; err != nil || !b.grouped {
			return result, err
		}
		return p.aggregated(above.order, b, result, read.Among(own), carry), nil
	case b.grouped:
		return p.planGroups(b, above, read, carry)
	default:
		return p.planJoin(b.from, above)
	}
}

// wantedRows guesses how many rows q's LIMIT takes, zero meaning all, and how many it skips first.
func (q *query) wantedRows() (rows, skipped float64) {
	switch {
	case q.taken > 0:
		rows = min(q.taken, math.MaxInt64)
	case q.count != nil && q.count.Op == plan.OpConst:
		rows = max(0, q.count.Value.Real())
	case q.count != nil:
		rows = guessedLimit
	}
	return rows, guessOffset(q.offset)
}

func (q *query) reach() float64 {
	rows, skipped := q.wantedRows()
	return want{rows: rows, skipped: skipped}.reach()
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
	from, lookups := b.from, []*relation(nil)
	if z.walked == "" && !p.Naive {
		from, lookups = b.from.withoutLookups(w.slots)
	}
	result, err := p.planJoin(from, w)
	if err != nil {
		return result, err
	}
	result = sorted(result, z.order, w.slots.Among(from.slots()))
	result = limited(result, &plan.Limit{Count: q.count, Offset: q.offset, Positions: z.positions, Rank: z.rank, Walked: z.walked})
	return p.joinLookups(result, lookups, w.slots)
}

// sorted adds a sort, unless the rows are in that order already.
func sorted(r planned, order []plan.SortKey, carry []plan.Slot) planned {
	if r.sorted >= len(order) {
		return r
	}
	sort := &plan.Sort{Estimate: plan.Estimate(r.rows), Input: r.node, Keys: order, Carry: carry, Presorted: r.sorted}
	result := planned{node: sort, rows: r.rows, cost: r.cost + sortCost(r.rows, 0), upfront: r.upfront, sorted: len(order)}
	if r.sorted == 0 {
		result.upfront = result.cost
	}
	return result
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
	if rows, skipped := (&query{count: limit.Count, offset: limit.Offset}).wantedRows(); rows > 0 {
		r.cost, r.rows = r.costOfFirst(rows+skipped), min(r.rows, rows)
		limit.Guessed = want{rows: rows, skipped: skipped}.reach()
	} else if limit.Positions != nil {
		r.rows = min(r.rows, guessedLimit)
	}
	limit.Estimate, limit.Input = plan.Estimate(r.rows), r.node
	r.node, r.exact = limit, nil
	return r
}
