package planner

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file rewrites conditions into forms that an index can serve.
//
// For example, x = 1 OR x = 2 becomes x IN (1, 2), which is two lookups. A rule replaces a condition only
// with an equivalent one, and adds only those that the others imply. Rules are applied without regard to
// cost.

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
	return !slices.ContainsFunc(b.outputs, func(e *plan.Expr) bool {
		// Where an outer join finds no row, only a column becomes NULL by itself.
		return e.HasQuery || e.Size > largestRepeated || nullable && (e.Op != plan.OpSlot || !slices.Contains(own, e.Slot))
	})
}

// isPlain reports whether leaving out some of b's rows has no effect on which others it gives.
func (b *block) isPlain(q *query) bool {
	return q.count == nil && q.recursion == nil && b.values == nil && b.zrange == nil
}

// equalitiesToList turns x = 1 OR x = 2 into x IN (1, 2).
func equalitiesToList(tree *joinTree) {
	for i, c := range tree.conditions {
		branches := c.Operands(plan.OpOr)
		first := branches[0]
		if len(branches) < 2 || slices.ContainsFunc(branches, func(e *plan.Expr) bool {
			return e.Op != plan.OpCompare || e.Cmp != plan.Eq || e.Rule != first.Rule ||
				e.Args[0].Op != plan.OpSlot || !e.Args[0].Equal(first.Args[0]) || !e.Args[1].IsFixed()
		}) {
			continue
		}
		args := []*plan.Expr{first.Args[0]}
		for _, branch := range branches {
			args = append(args, branch.Args[1])
		}
		tree.conditions[i] = plan.NewExpr(plan.Expr{Op: plan.OpIn, Rule: first.Rule, Args: args})
	}
}

// boundKeysets adds x >= 5 to x > 5 OR x = 5 AND y > 9, the usual way to ask for the next page.
func boundKeysets(tree *joinTree) {
	for _, c := range tree.conditions {
		branches := c.Operands(plan.OpOr)
		first := slices.IndexFunc(branches, func(e *plan.Expr) bool { return e.Op == plan.OpCompare && (e.Cmp == plan.Gt || e.Cmp == plan.Lt) })
		if len(branches) < 2 || first < 0 || c.Volatile {
			continue
		}
		strict := branches[first]
		staysWithin := func(e *plan.Expr) bool {
			return e.Op == plan.OpCompare && (e.Cmp == plan.Eq || e.Cmp == strict.Cmp) && e.Rule == strict.Rule && e.Args[0].Equal(strict.Args[0])
		}
		// Query builders bind a parameter for each mention, so the bound is the loosest of them.
		var limits []*plan.Expr
		for _, branch := range branches {
			parts := branch.Operands(plan.OpAnd)
			if i := slices.IndexFunc(parts, staysWithin); i >= 0 && parts[i].Args[1].IsFixed() {
				limits = append(limits, parts[i].Args[1])
			}
		}
		if len(limits) == len(branches) && len(limits) <= maxUnionBranches && strict.Args[0].Op == plan.OpSlot {
			bound := plan.Expr{Op: plan.OpCompare, Cmp: strict.Cmp + "=", Rule: strict.Rule, Args: []*plan.Expr{strict.Args[0], loosest(limits, strict)}}
			tree.conditions = append(slices.Clip(tree.conditions), plan.NewExpr(bound))
		}
	}
}

// loosest returns the limit that lets most values pass a comparison like strict. NULL lets none pass.
func loosest(limits []*plan.Expr, strict *plan.Expr) *plan.Expr {
	if len(limits) == 1 {
		return limits[0]
	}
	a, b := loosest(limits[:len(limits)/2], strict), loosest(limits[len(limits)/2:], strict)
	if a.Equal(b) {
		return a
	}
	bIsTighter := plan.NewExpr(plan.Expr{Op: plan.OpCompare, Cmp: strict.Cmp, Rule: strict.Rule, Args: []*plan.Expr{b, a}})
	return plan.Apply(plan.OpCase, bIsTighter, a, plan.Apply(plan.OpCoalesce, b, a))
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
			if t.condition.Op != plan.OpCompare || t.cmp != plan.Eq || t.values[0].Op != plan.OpSlot {
				continue
			}
			for _, known := range termsOf(&relation{slots: []plan.Slot{t.values[0].Slot}}, tree.conditions) {
				if known.cmp == plan.Eq && known.query == nil && t.carries(known.rules[0]) &&
					!slices.ContainsFunc(known.values, func(e *plan.Expr) bool { return !e.IsFixed() }) {
					args := append([]*plan.Expr{r.derived.columns[t.columns[0]].expr}, known.values...)
					*conditions = append(slices.Clip(*conditions), plan.NewExpr(plan.Expr{Op: plan.OpIn, Rule: known.rules[0], Args: args}))
				}
			}
		}
	}
}

// carries reports whether two columns that the term finds equal are equal by another rule too.
func (t *term) carries(other plan.Rule) bool {
	own, sides := t.rules[0], t.condition.Args
	bothText := sides[0].Affinity == value.AffinityText && sides[1].Affinity == value.AffinityText
	return own == other || own.Collation == other.Collation &&
		(own.Affinity.IsNumeric() && other.Affinity.IsNumeric() || bothText && other.Affinity == value.AffinityText)
}

// outerToInnerJoins frees the order of a LEFT JOIN whose rows of NULLs a condition would drop anyway.
func outerToInnerJoins(tree *joinTree) {
	for _, r := range slices.Backward(tree.relations) {
		if r.optional && slices.ContainsFunc(termsOf(r, tree.conditions), func(t *term) bool { return t.cmp != plan.Is && t.query == nil && t.columns[0] < len(r.slots) }) {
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
			if len(t.columns) == 1 && !t.condition.HasQuery && joined.precededBy(t.values...) {
				r.derived.push(t)
			}
		}
	}
}

// isDividedBy reports whether rows that differ in e never share a group or a window's partition.
func (b *block) isDividedBy(e *plan.Expr) bool {
	among := func(keys []plan.SortKey) bool {
		return slices.ContainsFunc(keys, plan.SortKey{Expr: e, Collation: e.Collation}.Equal)
	}
	return (!b.grouped || among(b.groupBy)) && !slices.ContainsFunc(b.windows, func(w *plan.Window) bool { return !among(w.Partition) })
}

func (q *query) push(t *term) {
	column := t.columns[0]
	// Of rows that are equal, DISTINCT and the like keep one. The condition must not tell them apart.
	agrees := func(e *plan.Expr) bool { return t.pattern == nil && t.rules[0].AgreesWith(e.Affinity, e.Collation) }
	if slices.ContainsFunc(q.ops, func(op string) bool { return op != "UNION ALL" }) &&
		(!agrees(q.columns[column].expr) || slices.ContainsFunc(q.blocks, func(b *block) bool { return !agrees(b.outputs[column]) })) {
		return
	}
	for _, b := range q.blocks {
		output := b.outputs[column]
		mixesRows := b.grouped || len(b.distinct) > 0 || len(b.windows) > 0
		if !b.isPlain(q) || output.HasQuery || !b.isDividedBy(output) || mixesRows && !agrees(output) {
			continue
		}
		inner := *t.condition
		inner.Args = slices.Clone(inner.Args)
		inner.Args[slices.IndexFunc(inner.Args, func(e *plan.Expr) bool { return e.Op == plan.OpSlot && e.Slot == q.slots[column] })] = output
		inner.Source = nil
		if t.pattern != nil {
			inner.Source = t.condition.Source
		}
		b.from.conditions = append(b.from.conditions, plan.NewExpr(inner))
		q.free.AddAll(t.values...)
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
		if key.Expr.Op != plan.OpSlot || column < 0 || b.outputs[column].HasQuery {
			return false
		}
		order[i].Expr = b.outputs[column]
	}
	q.order, q.taken = append(q.order, order...), w.rows+w.skipped
	return true
}
