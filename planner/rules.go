package planner

import "slices"

// rules rewrite a join before it is priced, in this order. None changes a result.
// One more, canMerge, applies earlier, as a view or subquery is bound.
var rules = []func(*joinTree){
	equalitiesToList,
	outerToInnerJoins,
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
		len(b.from.relations) == 0 || b.grouped || r.common != nil && r.common.Materialized == "MATERIALIZED" {
		return false
	}
	own := b.from.slots()
	return !slices.ContainsFunc(b.outputs, func(e *Expr) bool {
		// Where an outer join finds no row, only a column becomes NULL by itself.
		return e.queries || e.size > largestRepeated || nullable && (e.Op != OpSlot || !slices.Contains(own, e.Slot))
	})
}

// isPlain reports whether leaving out some of b's rows has no effect on its others.
func (b *block) isPlain(q *query) bool {
	return q.count == nil && q.recursion == nil && b.values == nil && b.zrange == nil && len(b.windows) == 0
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
		isKey := slices.ContainsFunc(b.groupBy, SortKey{Expr: output, Collation: output.collation}.equal)
		if !b.isPlain(q) || output.queries || b.grouped && !isKey || (b.grouped || len(b.distinct) > 0) && !blind(output) {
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
