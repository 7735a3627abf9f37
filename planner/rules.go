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
// Two more need the planner: canMerge applies earlier, as a view or subquery is bound, and existsForConstants last.
var rules = []func(*joinTree){
	equalitiesToList,
	factorBranches,
	boundKeysets,
	outerToInnerJoins,
	confineConditions,
	projectBranches,
	spreadConditions,
	pinUniqueColumns,
	dropImpossibleNulls,
	compareConstants,
	pushIntoQueries,
}

// rewritten returns a copy of the tree to which the rules have been applied.
func (p *planner) rewritten(tree joinTree, w want) joinTree {
	if p.Naive {
		return tree
	}
	tree = tree.forRewriting()
	dropUnreadJoins(&tree, w)
	for _, rule := range rules {
		rule(&tree)
	}
	p.existsForConstants(&tree)
	return tree
}

// forRewriting returns a copy of the tree that rules may change.
func (t *joinTree) forRewriting() joinTree {
	tree := joinTree{slices.Clone(t.relations), slices.Clone(t.conditions)}
	for i, r := range tree.relations {
		tree.relations[i] = changed(r, func(r *relation) { r.on, r.implications = withoutHints(r.on), nil })
	}
	return tree
}

// withoutHints returns the conditions without likely() and its siblings, and without IS TRUE, which a filter implies.
func withoutHints(conditions []*plan.Expr) (plain []*plan.Expr) {
	for _, c := range conditions {
		plain = append(plain, withoutHint(c).Operands(plan.OpAnd)...)
	}
	return plain
}

// withoutHint returns a condition that is true when c is. It may be NULL where c is false. A nil c gives nil.
func withoutHint(c *plan.Expr) *plan.Expr {
	switch {
	case c == nil:
		return nil
	case c.Op == plan.OpIsTrue, c.Op == plan.OpCall && isHint(c):
		return withoutHint(c.Args[0])
	case c.Op != plan.OpAnd && c.Op != plan.OpOr:
		return c
	}
	plain := *c
	plain.Args = make([]*plan.Expr, len(c.Args))
	for i, arg := range c.Args {
		plain.Args[i] = withoutHint(arg)
	}
	if slices.Equal(plain.Args, c.Args) {
		return c
	}
	return plan.NewExpr(plain)
}

// isHint reports whether a call just gives its first argument. A likelihood() that would fail does not.
func isHint(call *plan.Expr) bool {
	if call.Func.Name != "likelihood" {
		return call.Func.Name == "likely" || call.Func.Name == "unlikely"
	}
	chance := call.Args[1]
	return chance.Op == plan.OpConst && chance.Value.Kind() == value.KindReal && chance.Value.Real() >= 0 && chance.Value.Real() <= 1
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

// factorBranches turns a AND b OR a AND c into a AND (b OR c).
func factorBranches(tree *joinTree) {
	for i, c := range tree.conditions {
		branches := c.Operands(plan.OpOr)
		if len(branches) < 2 || len(branches) > maxUnionBranches || c.Volatile || mayFail(c) || tree.hasHint() {
			continue
		}
		common := branches[0].Operands(plan.OpAnd)
		for _, branch := range branches[1:] {
			parts := branch.Operands(plan.OpAnd)
			common = slices.DeleteFunc(common, func(e *plan.Expr) bool { return !slices.ContainsFunc(parts, e.Equal) })
		}
		if len(common) == 0 {
			continue
		}
		for j, branch := range branches {
			branches[j] = allOf(slices.DeleteFunc(branch.Operands(plan.OpAnd), func(e *plan.Expr) bool { return slices.ContainsFunc(common, e.Equal) }))
		}
		if !slices.Contains(branches, nil) { // a branch with nothing left is true
			common = append(common, anyOf(branches))
		}
		tree.conditions[i] = allOf(common)
	}
	tree.conditions = withoutHints(tree.conditions) // which splits each AND
}

// projectBranches adds a.x = 1 OR a.y = 2 to a.x = 1 AND b.z = 3 OR a.y = 2, so that a can be narrowed before b is joined.
func projectBranches(tree *joinTree) {
	if len(tree.relations) == 1 || tree.hasHint() {
		return
	}
	for _, c := range tree.conditions {
		branches := c.Operands(plan.OpOr)
		if len(branches) < 2 || len(branches) > maxUnionBranches || c.Volatile || mayFail(c) || !tree.spans(c) {
			continue
		}
		for _, r := range tree.relations {
			if r.optional || !readsAny(c, r.slots) {
				continue
			}
			own := make([]*plan.Expr, len(branches))
			for i, branch := range branches {
				own[i] = allOf(slices.DeleteFunc(branch.Operands(plan.OpAnd), func(e *plan.Expr) bool { return !readsAny(e, r.slots) || tree.spans(e) }))
			}
			if !slices.Contains(own, nil) && tree.mayNarrow(anyOf(own)) {
				tree.conditions = append(tree.conditions, anyOf(own))
			}
		}
	}
}

// hasHint reports whether the tree has an INDEXED BY. A partial index that it names may need a condition as it is written.
func (t *joinTree) hasHint() bool {
	return slices.ContainsFunc(t.relations, func(r *relation) bool { return r.only != nil })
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

// dropImpossibleNulls makes x IS NULL false where x is declared NOT NULL, and no outer join can make it NULL.
func dropImpossibleNulls(tree *joinTree) {
	impossible := func(c *plan.Expr) bool {
		return c.Op == plan.OpCompare && c.Cmp == plan.Is && c.Args[1].Op == plan.OpConst && c.Args[1].Value.IsNull() &&
			slices.ContainsFunc(tree.relations, func(r *relation) bool {
				column := r.columnIn(unsigned(c.Args[0]))
				return column >= 0 && r.table != nil && !r.optional && r.fields[column].NotNull
			})
	}
	for i, c := range tree.conditions {
		branches := c.Operands(plan.OpOr)
		possible := slices.DeleteFunc(slices.Clone(branches), func(branch *plan.Expr) bool { return slices.ContainsFunc(branch.Operands(plan.OpAnd), impossible) })
		switch {
		case len(possible) == len(branches) || tree.hasHint():
		case len(possible) == 0:
			tree.conditions[i] = plan.Constant(value.Bool(false))
		default:
			tree.conditions[i] = anyOf(possible)
		}
	}
	tree.conditions = withoutHints(tree.conditions) // a lone branch may be an AND
}

// unsigned returns e without its minus signs, which make no value NULL.
func unsigned(e *plan.Expr) *plan.Expr {
	for e.Op == plan.OpNegate {
		e = e.Args[0]
	}
	return e
}

// rejectsNulls reports whether c cannot be true when all the slots are NULL.
func rejectsNulls(c *plan.Expr, slots []plan.Slot) bool {
	isNull := func(e *plan.Expr) bool { return e.Op == plan.OpSlot && slices.Contains(slots, e.Slot) }
	rejects := func(e *plan.Expr) bool { return rejectsNulls(e, slots) }
	switch {
	case c.Op == plan.OpAnd:
		return slices.ContainsFunc(c.Args, rejects)
	case c.Op == plan.OpOr:
		return !slices.ContainsFunc(c.Args, func(branch *plan.Expr) bool { return !rejects(branch) })
	case c.Op == plan.OpInQuery:
		return slices.ContainsFunc(c.Args, isNull)
	case c.Op == plan.OpCompare && c.Cmp != plan.Is && c.Cmp != plan.IsNot:
		return slices.ContainsFunc(c.Args, isNull)
	}
	t := termOf(&relation{slots: slots}, c)
	return t != nil && t.cmp != plan.Is
}

// outerToInnerJoins frees the order of an outer join whose rows of NULLs a condition would drop anyway.
// A LEFT JOIN becomes an inner one. A FULL JOIN first becomes a LEFT JOIN, with the side that may not be NULL on the left.
func outerToInnerJoins(tree *joinTree) {
	for i, r := range slices.Backward(tree.relations) {
		if !r.optional && r.full == nil {
			continue
		}
		isNeeded := func(slots []plan.Slot) bool {
			return slices.ContainsFunc(tree.conditions, func(c *plan.Expr) bool { return rejectsNulls(c, slots) })
		}
		if r.full == nil && !isNeeded(r.slots) || r.full != nil && !isNeeded(r.nested.slots()) && !isNeeded(r.full.slots()) {
			continue
		}
		kept, other := r.nested, r.full
		if r.full != nil && !isNeeded(kept.slots()) {
			kept, other = other, kept
		}
		tree.conditions = append(tree.conditions, r.on...)
		if r.optional, r.on = false, nil; r.full != nil {
			left := joinTrees("LEFT", kept.forRewriting(), other.forRewriting(), withoutHints(r.fullOn))
			*tree = joinTree{slices.Replace(tree.relations, i, i+1, left.relations...), append(tree.conditions, withoutHints(left.conditions)...)}
			outerToInnerJoins(tree)
			return
		}
	}
}
