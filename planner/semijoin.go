package planner

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file lets an EXISTS decide which rows are read, and not only filter them.
//
// WHERE EXISTS (SELECT 1 FROM alarm WHERE alarm.job = job.id AND alarm.level > 8) implies that job.id IN
// (SELECT job FROM alarm WHERE level > 8), which an index on job.id can serve. That list is offered as a
// term, and used if it is cheaper than testing every job. It may hold too much, so the EXISTS is still tested.
//
// The list also reads alarms whose job the statement would never reach. Those may hold anything, such as
// text that is not JSON, so a condition that could fail is left out of it. If it fails even so, as in a
// view's column, the executor does without it.

// A semiJoin says that a subquery has a row only if outer is among the rows of list.
type semiJoin struct {
	outer *plan.Expr
	list  *plan.Subquery
}

// semiJoinTerms returns the terms that conditions of the form EXISTS imply for a table.
func (p *planner) semiJoinTerms(r *relation, conditions []*plan.Expr) (terms []*term) {
	for _, c := range conditions {
		if c.Op != plan.OpExists || c.Volatile || !readsAny(c, r.slots) {
			continue
		}
		for _, semi := range p.semiJoins(p.subqueryOf(c.Query)) {
			if column := r.columnIn(semi.outer); r.isIndexed(column) && !r.givesOneRow(conditions) && p.isMeasured(r.table) {
				terms = append(terms, &term{condition: c, cmp: plan.Eq, columns: []int{column}, rules: semi.list.Rules, query: semi.list})
			}
		}
	}
	return terms
}

// withSemiJoins returns the cheapest of usual and the paths that one of the terms narrows. If usual wins only
// by counting on a LIMIT, the cheapest of those paths becomes its rival.
func (p *planner) withSemiJoins(r *reading, usual access, terms []*term) access {
	var all []access
	for _, t := range terms {
		listed := changed(r, func(r *reading) { r.terms = append(slices.Clip(r.terms), t) })
		paths := p.candidates(listed)
		for _, x := range paths {
			if slices.Contains(x.scan.Narrowed, t.condition) {
				all = append(all, r.ifListFits(t.query, listed.accessBy(x, min(usual.rows, rowsAfter(paths))), usual))
			}
		}
	}
	if len(all) == 0 {
		return usual
	}
	best := r.cheapest(all)
	if r.total(best) < r.total(usual) {
		return best
	}
	if walk := usual; r.want.stopsEarly(walk.planned) && best.cost < walk.cost && !r.isVolatile() {
		terms := insurance{hopeful: true, unmixed: len(r.want.distinct) > 0} // the walk may leave repeats out
		usual.build = func() plan.Node {
			return terms.insured(r.want, walk.built(), []rival{{planned: best.built()}}, r.slots)
		}
	}
	return usual
}

// ifListFits returns an access that runs listed, or usual if the list is too long. A statement must not fail for the size of a list that it never asked for.
func (r *reading) ifListFits(list *plan.Subquery, listed, usual access) access {
	return access{planned: listed.planned, bounded: true, build: func() plan.Node {
		order, carry := r.want.order[:listed.sorted], r.want.slots.Among(r.slots)
		fits := plan.NewExpr(plan.Expr{Op: plan.OpFits, Query: list})
		return &plan.Branch{Estimate: plan.Estimate(listed.rows), Condition: fits, Then: listed.build(), Else: sorted(usual.built(), order, carry).node}
	}}
}

// semiJoins returns one for each equality between the subquery's own tables and a column outside it.
func (p *planner) semiJoins(sub *subquery) []semiJoin {
	if sub.semiJoins != nil {
		return sub.semiJoins
	}
	sub.semiJoins = []semiJoin{}
	q, b := sub.query, sub.query.blocks[0]
	from, ok := q.uncorrelatedJoin(b.from.conditions)
	if !ok {
		return nil
	}
	for _, c := range b.from.conditions {
		if c.Op != plan.OpCompare || c.Cmp != plan.Eq {
			continue
		}
		inner, outer := c.Args[0], c.Args[1]
		if q.readsOuterRow(inner) {
			inner, outer = outer, inner
		}
		if !q.needsOuterRow(inner) && outer.Op == plan.OpSlot && q.readsOuterRow(outer) {
			list := p.impliedSubquery(inner, from)
			list.Rules = []plan.Rule{c.Rule}
			sub.semiJoins = append(sub.semiJoins, semiJoin{outer, list.Subquery})
		}
	}
	return sub.semiJoins
}

// impliedSubquery returns a subquery that the statement does not hold, which gives one value for each row of a join that reads no outer row.
func (p *planner) impliedSubquery(output *plan.Expr, from joinTree) *subquery {
	q := &query{free: plan.SlotSet{}}
	p.start(q, &block{from: from, outputs: []*plan.Expr{output}, names: []string{""}})
	sub := p.subquery(q)
	sub.Implied = true
	return sub
}

// uncorrelatedJoin returns the relations of a subquery with those of the conditions that need no outer row. It
// reports false if the relations cannot be read apart from it, or if it may have a row where they have none.
func (q *query) uncorrelatedJoin(conditions []*plan.Expr) (from joinTree, ok bool) {
	b := q.blocks[0]
	from = joinTree{b.from.relations, slices.DeleteFunc(slices.Clone(conditions), q.needsOuterRow)}
	return from, len(q.blocks) == 1 && !b.grouped && b.values == nil && !slices.ContainsFunc(from.exprs(), q.needsOuterRow) &&
		from.canBeReadApart()
}

// canBeReadApart reports whether the join can also be read by a second plan, without its correlated conditions.
// That plan must end, and must find the same rows: with ties, two plans of a view that has a LIMIT may keep different ones.
func (t *joinTree) canBeReadApart() bool {
	return t.isRepeatable() && !t.mayBeEndless() && !t.hintsPartialIndex() &&
		!slices.ContainsFunc(t.relations, func(r *relation) bool { return r.nested != nil || r.derived != nil && len(r.derived.free) > 0 })
}

// hintsPartialIndex reports whether an INDEXED BY, at any depth, names an index that only some conditions allow. A nil tree has none.
func (t *joinTree) hintsPartialIndex() bool {
	return t != nil && slices.ContainsFunc(t.relations, func(r *relation) bool {
		if r.derived != nil {
			return slices.ContainsFunc(r.derived.blocks, func(b *block) bool { return b.from.hintsPartialIndex() })
		}
		return slices.ContainsFunc(r.indexers, func(x *plan.Indexer) bool { return x.Index == r.only && x.Where != nil }) ||
			r.nested.hintsPartialIndex() || r.full.hintsPartialIndex()
	})
}

func (q *query) readsOuterRow(e *plan.Expr) (reads bool) {
	e.EachSlot(func(slot plan.Slot) { reads = reads || q.free[slot] })
	return reads
}

// needsOuterRow reports whether e reads an outer row, or may count on one to keep it from a row on which it fails.
func (q *query) needsOuterRow(e *plan.Expr) bool { return q.readsOuterRow(e) || mayFail(e) }

// existsForConstants adds EXISTS (SELECT 1 FROM boat WHERE id = ?1) to x = ?1 AND EXISTS (SELECT 1 FROM boat WHERE id = x).
// That reads no row of the join, so it is tested before any is read. It is added only if it costs next to nothing.
func (p *planner) existsForConstants(tree *joinTree) {
	for _, c := range tree.conditions {
		if c.Op != plan.OpExists || c.Query.Volatile || !c.Query.Correlated() || !p.mayTry() {
			continue
		}
		q := p.subqueryOf(c.Query).query
		original := q.blocks[0].from.conditions
		conditions := slices.Clone(original)
		for _, equality := range tree.conditions {
			column, values := fixedValues(equality)
			for i, inner := range conditions {
				if len(values) == 1 && !mayFail(equality) && q.free[column] && carries(equality, inner, column) {
					conditions[i] = substituted(inner, []plan.Slot{column}, values)
				}
			}
		}
		from, ok := q.uncorrelatedJoin(conditions)
		if !ok || isSubset(from.conditions, original) {
			continue
		}
		test := p.impliedSubquery(plan.Constant(value.Null), from)
		test.exists, test.query.taken = true, 1
		if p.estimated(test.Subquery).whole.cost < negligibleCost {
			tree.conditions = append(tree.conditions, plan.NewExpr(plan.Expr{Op: plan.OpExists, Query: test.Subquery}))
		}
	}
}

// mayFail reports whether e could raise an error for the values of some rows and not of others. Matching a pattern cannot.
func mayFail(e *plan.Expr) bool {
	return e.Op == plan.OpCall && !isPatternMatch(e.Func) ||
		e.Query != nil && e.Query.Correlated() || slices.ContainsFunc(e.Args, mayFail)
}
