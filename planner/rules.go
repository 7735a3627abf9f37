package planner

import (
	"slices"

	"github.com/settdb/sett/internal/value"
)

// rules rewrite a join before it is priced, in this order. None changes a result.
// One more, canMerge, applies earlier, as a view or subquery is bound.
var rules = []func(*joinTree){
	equalitiesToList,
	boundKeysets,
	outerToInnerJoins,
	spreadConstants,
	pushIntoQueries,
}

func (p *planner) rewrite(tree *joinTree) {
	if p.Naive {
		return
	}
	for _, rule := range rules {
		rule(tree)
	}
}

// canMerge reports whether a derived table can give way to the tables that it
// reads, so that the join around it can use their indexes.
func (p *planner) canMerge(r *relation, nullable bool) bool {
	const largestRepeated = 32 // an output is evaluated wherever it is named
	q, b := r.derived, r.derived.blocks[0]
	if p.Naive || q.volatile || len(q.blocks) > 1 || len(q.order) > 0 || !b.isPlain(q) || len(b.distinct) > 0 ||
		len(b.from.relations) == 0 || b.grouped || len(b.windows) > 0 || r.common != nil && r.common.Materialized == "MATERIALIZED" {
		return false
	}
	own := b.from.slots()
	return !slices.ContainsFunc(b.outputs, func(e *Expr) bool {
		// Where an outer join finds no row, only a column becomes NULL by itself.
		return e.queries || e.size > largestRepeated || nullable && (e.Op != OpSlot || !slices.Contains(own, e.Slot))
	})
}

// isPlain reports whether leaving out some of b's rows has no effect on which others it gives.
func (b *block) isPlain(q *query) bool {
	return q.count == nil && q.recursion == nil && b.values == nil && b.zrange == nil
}

// equalitiesToList turns x = 1 OR x = 2 into x IN (1, 2).
func equalitiesToList(tree *joinTree) {
	for i, c := range tree.conditions {
		branches := c.operands(OpOr)
		first := branches[0]
		if len(branches) < 2 || slices.ContainsFunc(branches, func(e *Expr) bool {
			return e.Op != OpCompare || e.Cmp != Eq || e.Rule != first.Rule ||
				e.Args[0].Op != OpSlot || !e.Args[0].equal(first.Args[0]) || !e.Args[1].isFixed()
		}) {
			continue
		}
		args := []*Expr{first.Args[0]}
		for _, branch := range branches {
			args = append(args, branch.Args[1])
		}
		tree.conditions[i] = newExpr(Expr{Op: OpIn, Rule: first.Rule, Args: args})
	}
}

// boundKeysets adds x >= 5 to x > 5 OR x = 5 AND y > 9, the usual way to ask for the next page.
func boundKeysets(tree *joinTree) {
	for _, c := range tree.conditions {
		branches := c.operands(OpOr)
		first := slices.IndexFunc(branches, func(e *Expr) bool { return e.Op == OpCompare && (e.Cmp == Gt || e.Cmp == Lt) })
		if len(branches) < 2 || first < 0 || c.volatile {
			continue
		}
		strict := branches[first]
		staysWithin := func(e *Expr) bool {
			return e.Op == OpCompare && (e.Cmp == Eq || e.Cmp == strict.Cmp) && e.Rule == strict.Rule && e.Args[0].equal(strict.Args[0])
		}
		// Query builders bind a parameter for each mention, so the bound is the loosest of them.
		var limits []*Expr
		for _, branch := range branches {
			parts := branch.operands(OpAnd)
			if i := slices.IndexFunc(parts, staysWithin); i >= 0 && parts[i].Args[1].isFixed() {
				limits = append(limits, parts[i].Args[1])
			}
		}
		if len(limits) == len(branches) && len(limits) <= maxUnionBranches && strict.Args[0].Op == OpSlot {
			bound := Expr{Op: OpCompare, Cmp: strict.Cmp + "=", Rule: strict.Rule, Args: []*Expr{strict.Args[0], loosest(limits, strict)}}
			tree.conditions = append(slices.Clip(tree.conditions), newExpr(bound))
		}
	}
}

// loosest returns the limit that lets most values pass a comparison like strict. NULL lets none pass.
func loosest(limits []*Expr, strict *Expr) *Expr {
	if len(limits) == 1 {
		return limits[0]
	}
	a, b := loosest(limits[:len(limits)/2], strict), loosest(limits[len(limits)/2:], strict)
	if a.equal(b) {
		return a
	}
	bIsTighter := newExpr(Expr{Op: OpCompare, Cmp: strict.Cmp, Rule: strict.Rule, Args: []*Expr{b, a}})
	return apply(OpCase, bIsTighter, a, apply(OpCoalesce, b, a))
}

// spreadConstants adds v.x = 5 to v.x = t.x AND t.x = 5, where v is a query, which a join cannot look rows up in.
func spreadConstants(tree *joinTree) {
	for _, r := range tree.relations {
		if r.derived == nil {
			continue
		}
		conditions := &tree.conditions
		if r.optional {
			conditions = &r.on
		}
		for _, t := range termsOf(r, *conditions) {
			if t.condition.Op != OpCompare || t.cmp != Eq || t.values[0].Op != OpSlot {
				continue
			}
			for _, known := range termsOf(&relation{slots: []Slot{t.values[0].Slot}}, tree.conditions) {
				if known.cmp == Eq && known.query == nil && t.carries(known.rules[0]) &&
					!slices.ContainsFunc(known.values, func(e *Expr) bool { return !e.isFixed() }) {
					args := append([]*Expr{r.derived.columns[t.columns[0]].expr}, known.values...)
					*conditions = append(slices.Clip(*conditions), newExpr(Expr{Op: OpIn, Rule: known.rules[0], Args: args}))
				}
			}
		}
	}
}

// carries reports whether two columns that the term finds equal are equal by another rule too.
func (t *term) carries(other Rule) bool {
	own, sides := t.rules[0], t.condition.Args
	bothText := sides[0].affinity == value.AffinityText && sides[1].affinity == value.AffinityText
	return own == other || own.Collation == other.Collation &&
		(own.Affinity.IsNumeric() && other.Affinity.IsNumeric() || bothText && other.Affinity == value.AffinityText)
}

// outerToInnerJoins frees the order of a LEFT JOIN whose rows of NULLs a condition would drop anyway.
func outerToInnerJoins(tree *joinTree) {
	for _, r := range slices.Backward(tree.relations) {
		if r.optional && slices.ContainsFunc(termsOf(r, tree.conditions), func(t *term) bool { return t.cmp != Is && t.query == nil && t.columns[0] < len(r.slots) }) {
			tree.conditions = append(tree.conditions, r.on...)
			r.optional, r.on = false, nil
		}
	}
}

// pushIntoQueries repeats a condition on a derived table's column inside its query, where an index may serve it.
func pushIntoQueries(tree *joinTree) {
	joined := &relation{slots: tree.slots()}
	for _, r := range tree.relations {
		if r.derived == nil || r.isShared() || r.derived.volatile {
			continue
		}
		conditions := tree.conditions
		if r.optional {
			conditions = r.on
		}
		for _, t := range termsOf(r, conditions) {
			if len(t.columns) == 1 && !t.condition.queries && joined.precededBy(t.values...) {
				r.derived.push(t)
			}
		}
	}
}

// isDividedBy reports whether rows that differ in e never share a group or a window's partition.
func (b *block) isDividedBy(e *Expr) bool {
	among := func(keys []SortKey) bool {
		return slices.ContainsFunc(keys, SortKey{Expr: e, Collation: e.collation}.equal)
	}
	return (!b.grouped || among(b.groupBy)) && !slices.ContainsFunc(b.windows, func(w *Window) bool { return !among(w.Partition) })
}

func (q *query) push(t *term) {
	column := t.columns[0]
	// Of rows that are equal, DISTINCT and the like keep one. The condition must not tell them apart.
	blind := func(e *Expr) bool { return t.pattern == nil && t.rules[0].agreesWith(e.affinity, e.collation) }
	if slices.ContainsFunc(q.ops, func(op string) bool { return op != "UNION ALL" }) &&
		(!blind(q.columns[column].expr) || slices.ContainsFunc(q.blocks, func(b *block) bool { return !blind(b.outputs[column]) })) {
		return
	}
	for _, b := range q.blocks {
		output := b.outputs[column]
		mixesRows := b.grouped || len(b.distinct) > 0 || len(b.windows) > 0
		if !b.isPlain(q) || output.queries || !b.isDividedBy(output) || mixesRows && !blind(output) {
			continue
		}
		inner := *t.condition
		inner.Args = slices.Clone(inner.Args)
		inner.Args[slices.IndexFunc(inner.Args, func(e *Expr) bool { return e.Op == OpSlot && e.Slot == q.slots[column] })] = output
		inner.source = nil
		if t.pattern != nil {
			inner.source = t.condition.source
		}
		b.from.conditions = append(b.from.conditions, newExpr(inner))
		q.free.addAll(t.values...)
	}
}

// adopt makes a query aim for the first rows that its only reader wants, in that reader's order, if it can.
func (q *query) adopt(w want) bool {
	b := q.blocks[0]
	if w.rows == 0 || w.grouping || len(q.blocks) > 1 || q.volatile || !b.isPlain(q) || len(w.order) > 0 && len(q.order)+len(b.distinct) > 0 {
		return false
	}
	order := slices.Clone(w.order)
	for i, key := range order {
		column := slices.Index(q.slots, key.Expr.Slot)
		if key.Expr.Op != OpSlot || column < 0 || b.outputs[column].queries {
			return false
		}
		order[i].Expr = b.outputs[column]
	}
	q.order, q.taken = append(q.order, order...), w.rows+w.skipped
	return true
}
