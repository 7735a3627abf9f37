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
	dropImpossibleNulls,
	compareConstants,
	spreadConstants,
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
	return tree
}

// forRewriting returns a copy of the tree that rules may change.
func (t *joinTree) forRewriting() joinTree {
	tree := joinTree{slices.Clone(t.relations), slices.Clone(t.conditions)}
	for i, r := range tree.relations {
		tree.relations[i] = changed(r, func(r *relation) { r.on = withoutHints(r.on) })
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
				column := r.columnIn(c.Args[0])
				return column >= 0 && r.table != nil && !r.optional && r.fields[column].NotNull
			})
	}
	for i, c := range tree.conditions {
		branches := c.Operands(plan.OpOr)
		possible := slices.DeleteFunc(slices.Clone(branches), func(branch *plan.Expr) bool { return slices.ContainsFunc(branch.Operands(plan.OpAnd), impossible) })
		switch {
		case len(possible) == len(branches) || slices.ContainsFunc(tree.relations, func(r *relation) bool { return r.only != nil }):
			// A partial index that a hint names may need the condition as it is.
		case len(possible) == 0:
			tree.conditions[i] = plan.Constant(value.Bool(false))
		default:
			tree.conditions[i] = anyOf(possible)
		}
	}
	tree.conditions = withoutHints(tree.conditions) // a lone branch may be an AND
}

// compareConstants adds ?1 < ?2 to x = ?1 AND x < ?2. That reads no row, so conditions that contradict each other read none.
func compareConstants(tree *joinTree) {
	againstFixed := func(c *plan.Expr) bool {
		return (c.Op == plan.OpCompare || c.Op == plan.OpIn) && c.Args[0].Op == plan.OpSlot && !slices.ContainsFunc(c.Args[1:], func(e *plan.Expr) bool { return !e.IsFixed() })
	}
	known := map[plan.Slot]*plan.Expr{}
	for _, c := range tree.conditions {
		if againstFixed(c) && len(c.Args) == 2 && (c.Op == plan.OpIn || c.Cmp == plan.Eq) {
			known[c.Args[0].Slot] = c
		}
	}
	for _, c := range tree.conditions {
		if !againstFixed(c) || c.Cmp == plan.IsNot {
			continue
		}
		if equal := known[c.Args[0].Slot]; equal != nil && !equal.Equal(c) && equal.Rule == c.Rule {
			tree.conditions = append(tree.conditions, substituted(c, []plan.Slot{c.Args[0].Slot}, equal.Args[1:]))
		}
	}
}

// spreadConstants adds v.x = 5 to v.x = t.x AND t.x = 5, where v is a query, so that even the whole of v is small.
// Where v is a table in which x is unique, v.x = 5 takes the place of v.x = t.x, so that v's one row can come first.
func spreadConstants(tree *joinTree) {
	for _, r := range tree.relations {
		if r.derived == nil && (r.table == nil || len(tree.relations) == 1) {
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
			own := t.condition.Args[btoi(t.condition.Args[0] == t.values[0])]
			for _, known := range termsOf(&relation{slots: []plan.Slot{t.values[0].Slot}}, tree.conditions) {
				if known.cmp != plan.Eq || known.query != nil || !t.carries(known.rules[0]) ||
					slices.ContainsFunc(known.values, func(e *plan.Expr) bool { return !e.IsFixed() }) {
					continue
				}
				spread := plan.NewExpr(plan.Expr{Op: plan.OpIn, Rule: known.rules[0], Args: append([]*plan.Expr{own}, known.values...)})
				if r.derived != nil {
					*conditions = append(slices.Clip(*conditions), spread)
				} else if r.only == nil && r.givesOneRow([]*plan.Expr{spread}) && !r.givesOneRow(without(*conditions, t.condition)) {
					*conditions = append(without(*conditions, t.condition), spread)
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

// outerToInnerJoins frees the order of an outer join whose rows of NULLs a condition would drop anyway.
// A LEFT JOIN becomes an inner one. A FULL JOIN first becomes a LEFT JOIN, with the side that may not be NULL on the left.
func outerToInnerJoins(tree *joinTree) {
	for i, r := range slices.Backward(tree.relations) {
		if !r.optional && r.full == nil {
			continue
		}
		terms := termsOf(r, tree.conditions)
		at := slices.IndexFunc(terms, func(t *term) bool { return t.cmp != plan.Is && t.query == nil && t.columns[0] < len(r.slots) })
		if at < 0 {
			continue
		}
		tree.conditions = append(tree.conditions, r.on...)
		if r.optional, r.on = false, nil; r.full != nil {
			kept, other := r.nested, r.full
			if !slices.Contains(kept.slots(), r.slots[terms[at].columns[0]]) {
				kept, other = other, kept
			}
			left := joinTrees("LEFT", kept.forRewriting(), other.forRewriting(), withoutHints(r.fullOn))
			*tree = joinTree{slices.Replace(tree.relations, i, i+1, left.relations...), append(tree.conditions, withoutHints(left.conditions)...)}
			outerToInnerJoins(tree)
			return
		}
	}
}
