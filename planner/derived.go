package planner

import (
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file plans a derived table: a view, a common table or a subquery in FROM that was not merged.
//
// Its query may be planned more than once: whole, as a lookup by a join's key, and in the order that its
// reader wants. So planning never changes a bound query. Each variant is a copy that shares the original's
// slots, which is safe because only one of them runs at a time.

// clone returns a copy whose fields, and whose blocks' fields, can be set.
func (q *query) clone() *query {
	return changed(q, func(q *query) {
		q.blocks = slices.Clone(q.blocks)
		for i, b := range q.blocks {
			q.blocks[i] = new(*b)
		}
	})
}

// columnIn returns the position of the result column that e is, or -1.
func (q *query) columnIn(e *plan.Expr) int {
	if e.Op != plan.OpSlot {
		return -1
	}
	return slices.Index(q.slots, e.Slot)
}

// dropsRepeats reports whether the query is a compound that compares whole rows.
func (q *query) dropsRepeats() bool {
	return slices.ContainsFunc(q.ops, func(op string) bool { return op != "UNION ALL" })
}

// isShared reports whether a derived table's rows are to be kept for its other references.
func (r *relation) isShared() bool {
	c := r.common
	return c != nil && len(r.derived.free) == 0 &&
		(c.Materialized == "MATERIALIZED" || c.Materialized == "" && c.references > 1)
}

// planDerived plans all the rows of a derived table, for a reader that needs the given slots.
func (p *planner) planDerived(r *relation, q *query, needed plan.SlotSet) (planned, error) {
	// Inside a correlated subquery, what does not depend on it is worth keeping too.
	keep := r.isShared() || p.repeats && len(q.free) == 0 && q.recursion == nil
	if !p.Naive && !r.isShared() {
		q = q.pruned(needed)
	}
	result, err := p.optimize(q)
	if result.sorted, result.exact = 0, nil; err != nil || !keep {
		return result, err
	}
	p.materialized++
	number := p.materialized
	if r.isShared() {
		if r.common.number == 0 {
			r.common.number = number
		}
		number = r.common.number
	}
	result.node = &plan.Materialize{Estimate: plan.Estimate(result.rows), Input: result.node, Slots: r.slots, Result: number}
	result.upfront = result.cost
	return result, nil
}

// planFirstRows plans a derived table for a reader that wants only its first rows, and then tests conditions
// on them. It reports false if the query cannot help with that.
func (p *planner) planFirstRows(r *relation, q *query, conditions []*plan.Expr, w want) (_ planned, ok bool, err error) {
	if p.Naive || w.rows == 0 || r.isShared() || q.volatile || q.recursion != nil {
		return planned{}, false, nil
	}
	var order []plan.SortKey
	for _, key := range w.order {
		if q.columnIn(key.Expr) < 0 || key.Expr.Opaque {
			break
		}
		order = append(order, key)
	}
	if len(q.blocks) == 1 && q.blocks[0].values == nil {
		order = q.blocks[0].orderInside(q, order)
	}
	q = q.clone()
	if q.count == nil && !slices.ContainsFunc(q.blocks, func(b *block) bool { return b.zrange != nil }) {
		switch {
		case commonPrefix(order, q.order) == len(order):
		case w.stable:
			q.order = slices.Concat(order, q.order)
		default:
			q.order = order
		}
		q.taken, q.stable = w.reach()/shareOfAll(conditions), w.stable
		if q.skipped, q.kept = 0, 0; len(conditions) == 0 {
			q.skipped, q.kept = w.skipped, w.rows
		}
	}
	sorted := commonPrefix(order, q.order)
	if sorted == 0 && len(w.order) > 0 {
		return planned{}, false, nil
	}
	result, err := p.planDerived(r, q, w.slotsWith(conditions))
	result.sorted = sorted
	return result.filtered(conditions), true, err
}

// orderInside returns an order of q's columns in terms of one of its blocks, so that an index may give it.
func (b *block) orderInside(q *query, order []plan.SortKey) []plan.SortKey {
	order = slices.Clone(order)
	for i, key := range order {
		if output := b.outputs[q.columnIn(key.Expr)]; !output.Volatile && !output.HasQuery {
			order[i].Expr = output
		}
	}
	return order
}

// planAlone plans a join of nothing but one derived table.
func (p *planner) planAlone(r *relation, conditions []*plan.Expr, w want) (_ planned, ok bool, err error) {
	if w.grouping && !p.mayTry() {
		return planned{}, false, nil
	}
	first, ok, err := p.planFirstRows(r, r.derived, conditions, w)
	// An aggregate is better off without the order than with a sort.
	return first, ok && (!w.grouping || first.upfront < first.cost/2), err
}

// lookUp plans the rows of a relation that is no table, with conditions tested inside it. It
// reports false if none can be. The plan keeps nothing between runs, so its cost is that of each.
func (j *joiner) lookUp(m *member, conditions []*plan.Expr, w want) (result planned, ok bool) {
	if tree := treeOf(m.relation); j.Naive || len(conditions) == 0 || m.full != nil || tree.isVolatile() || anyVolatile(conditions) || !j.mayTry() {
		return result, false
	}
	defer func(repeats bool) { j.repeats = repeats }(j.repeats)
	j.repeats = false
	var err error
	switch {
	case m.nested != nil:
		result, err = j.planJoin(joinTree{m.nested.relations, slices.Concat(m.nested.conditions, conditions)}, want{slots: w.slots})
	case m.derived != nil && !m.isShared():
		whole := m.derived
		if !j.want.stable { // its order would show only among the partners of one row
			whole = whole.unsorted()
		}
		q, rest := whole.restricted(conditions, func(c *plan.Expr) bool { return j.needs(c) != m.bit })
		if q == whole {
			return result, false
		}
		if result, ok, err = j.planFirstRows(m.relation, q, rest, w); !ok {
			result, err = j.planDerived(m.relation, q, w.slots)
			result = result.filtered(rest)
		}
	default:
		return result, false
	}
	result.exact = nil
	return result, err == nil // planning the whole has already reported any error
}
