package planner

import (
	"cmp"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file puts off the joins that only add columns, until a ranked index has picked the rows.
//
// A LEFT JOIN on a unique key, here called a lookup, neither drops a row nor repeats one. So in scores LEFT JOIN
// users USING (id), a row has the position of its score among the scores, and only the rows that are picked need a user.

// whyWalked returns "" if the join is one table and lookups, and neither its conditions nor the expressions
// of an order read those. Otherwise it says what is in the way.
func (t *joinTree) whyWalked(order []*plan.Expr) string {
	for i, r := range t.relations {
		name := cmp.Or(r.alias, "a view, a subquery or a function")
		reads := func(e *plan.Expr) bool { return readsAny(e, r.slots) }
		switch {
		case r.full != nil:
			return "a FULL JOIN may add or repeat rows"
		case i == 0 && (r.table == nil || r.optional):
			return "it does not start with a table"
		case i == 0:
		case !r.optional:
			return "the inner join of " + name + " may drop or repeat rows"
		case !r.isLookup():
			return "the LEFT JOIN of " + name + " is not on a unique key, and may repeat rows"
		case slices.ContainsFunc(order, reads):
			return "the order reads " + name
		case slices.ContainsFunc(t.conditions, reads):
			return "a condition on " + name + " may drop rows"
		}
	}
	return ""
}

// isLookup reports whether the right side of a LEFT JOIN has at most one partner for a row.
func (r *relation) isLookup() bool {
	if r.table == nil && r.derived == nil || new(treeOf(r)).isVolatile() {
		return false
	}
	if r.givesOneRow(r.on) {
		return true
	}
	// A query that gives each row of one table at most once has that table's keys.
	q := r.derived
	if q == nil || len(q.blocks) > 1 || q.blocks[0].grouped || len(q.blocks[0].from.relations) != 1 {
		return false
	}
	b := q.blocks[0]
	computed := slices.Concat(b.ownSlots()[len(b.from.slots()):], b.windowSlots())
	conditions := slices.Clone(b.from.conditions)
	for _, c := range r.on {
		if inner := substituted(c, q.slots, b.outputs); !queryReadsAny(c, q.slots) && !readsAny(inner, computed) {
			conditions = append(conditions, inner)
		}
	}
	return b.from.relations[0].table != nil && b.from.relations[0].givesOneRow(conditions)
}

// withoutLookups splits a join that need not be walked into its first table, and the lookups that give any of the
// slots in read. It adds the slots that those need to read.
func (t *joinTree) withoutLookups(read plan.SlotSet) (first joinTree, lookups []*relation) {
	for _, r := range slices.Backward(t.relations[1:]) {
		if len(read.Among(r.slots)) > 0 {
			lookups = append(lookups, r)
			read.AddAll(r.on...)
		}
	}
	slices.Reverse(lookups)
	return joinTree{t.relations[:1], t.conditions}, lookups
}

// joinLookups joins the lookups to each of the rows, which keep their order.
func (p *planner) joinLookups(rows planned, lookups []*relation, read plan.SlotSet) (planned, error) {
	defer func(repeats bool) { p.repeats = repeats }(p.repeats)
	p.repeats = true
	for _, r := range lookups {
		required := changed(r, func(r *relation) { r.optional, r.on = false, nil })
		partner, err := p.planJoin(joinTree{[]*relation{required}, r.on}, want{slots: read})
		if err != nil {
			return rows, err
		}
		rows.node = &plan.LoopJoin{
			Estimate: plan.Estimate(rows.rows), Kind: plan.LeftJoin, Left: rows.node, Right: partner.node,
			RightSlots: read.Among(r.slots), RightCost: partner.cost, OneEach: true,
		}
		rows.cost, rows.exact = rows.cost+rows.rows*partner.cost, nil
	}
	return rows, nil
}
