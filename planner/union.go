package planner

import (
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file plans an OR as a union: each branch is read in the way that suits it.
//
// For a = 1 OR b = 2, the first part reads a = 1 through an index on a. The second reads b = 2 through an
// index on b, and leaves out the rows where a = 1. So no row comes twice, and nothing is remembered. If the
// branches are on different tables of a join, each part is the whole join, in an order of its own.

const (
	// maxUnionBranches bounds the OR that becomes a union, whose every branch tests those before it.
	maxUnionBranches = 32
	// maxJoinBranches is lower, since each branch is a join to be ordered.
	maxJoinBranches = 8
)

// disjoint returns, for each branch of an OR among conditions, the conditions
// of the rows that it is the first to accept. It returns nil if there are not from 2 to most.
func disjoint(conditions []*plan.Expr, or *plan.Expr, most int) (parts [][]*plan.Expr) {
	branches := or.Operands(plan.OpOr)
	if len(branches) < 2 || len(branches) > most || or.Volatile {
		return nil
	}
	rest := without(conditions, or)
	for _, branch := range branches {
		parts = append(parts, slices.Concat(branch.Operands(plan.OpAnd), rest))
		rest = append(rest, plan.Apply(plan.OpNot, plan.Apply(plan.OpIsTrue, branch)))
	}
	return parts
}

func without(conditions []*plan.Expr, c *plan.Expr) []*plan.Expr {
	return slices.DeleteFunc(slices.Clone(conditions), func(other *plan.Expr) bool { return other == c })
}

// unionFor reads each branch of an OR through an index of its own. If ordered, it merges them in the wanted order.
func (p *planner) unionFor(r *reading, or *plan.Expr, ordered bool) (union access, ok bool) {
	w := want{slots: r.want.slots}
	if ordered {
		w.order, w.rows, w.constant = r.want.order, r.want.rows, r.want.constant
	}
	var parts []access
	union.sorted = len(w.order)
	for _, conditions := range disjoint(r.conditions, or, maxUnionBranches) {
		part := &reading{planner: p, relation: r.relation, conditions: conditions, want: w, alone: ordered && r.alone}
		part.terms = termsOf(r.relation, conditions)
		paths := slices.DeleteFunc(p.candidates(part), func(x *path) bool {
			return !x.scan.IsBounded() || !slices.ContainsFunc(x.scan.Narrowed, func(c *plan.Expr) bool { return !slices.Contains(r.conditions, c) })
		})
		if len(paths) == 0 {
			return union, false
		}
		var all []access
		for _, x := range paths {
			all = append(all, part.accessBy(x, rowsAfter(paths)))
		}
		chosen := part.cheapest(all)
		if !ordered {
			chosen = part.hedged(chosen, all)
		}
		parts, union.paths = append(parts, chosen), append(union.paths, chosen.paths...)
		union.rows, union.cost, union.sorted = union.rows+chosen.rows, union.cost+chosen.cost, min(union.sorted, chosen.sorted)
		if ordered {
			union.upfront += chosen.paths[0].fixedCost
		}
	}
	union.bounded, union.narrowed = true, []*plan.Expr{or}
	union.build = func() plan.Node {
		var inputs []plan.Node
		for _, part := range parts {
			inputs = append(inputs, part.build())
		}
		if ordered {
			return &plan.Merge{Estimate: plan.Estimate(union.rows), Inputs: inputs, Keys: w.order[:union.sorted], Carry: w.slots.Among(r.slots)}
		}
		return &plan.Concat{Estimate: plan.Estimate(union.rows), Inputs: inputs, Label: "Union of ranges"}
	}
	return union, len(parts) > 0 && (!ordered || union.sorted > 0)
}

// unions returns the ways to read the table as the union of some condition's branches.
func (p *planner) unions(r *reading) (all []access) {
	for _, c := range r.conditions {
		if union, ok := p.unionFor(r, c, false); ok {
			all = append(all, union)
			if r.want.rows == 0 || len(r.want.order) == 0 {
				continue
			}
			if merged, ok := p.unionFor(r, c, true); ok {
				all = append(all, merged)
			}
		}
	}
	return all
}

// joinUnion plans a join once for each branch of its first OR that reads several relations and that indexes may serve.
func (p *planner) joinUnion(tree joinTree, w want) (union planned, ok bool, err error) {
	if p.Naive || len(tree.relations) == 1 {
		return union, false, nil
	}
	at := slices.IndexFunc(tree.conditions, func(c *plan.Expr) bool {
		return c.Op == plan.OpOr && len(c.Operands(plan.OpOr)) <= maxJoinBranches && tree.spans(c) && tree.mayNarrow(c)
	})
	if at < 0 || !tree.isRepeatable() || tree.mayBeEndless() {
		return union, false, nil
	}
	each := want{slots: w.slots}
	if w.rows > 0 && len(w.order) > 0 {
		each.order, each.rows = w.order, w.reach()
	}
	var parts []planned
	for _, conditions := range disjoint(tree.conditions, tree.conditions[at], maxJoinBranches) {
		if !p.mayTry() {
			return union, false, nil
		}
		part, err := p.planTree(joinTree{tree.relations, conditions}, each)
		if err != nil {
			return union, false, err
		}
		parts = append(parts, part)
	}
	return each.united(parts, tree.slots()), true, nil
}

// united returns the rows of all the parts. If any has some of the wanted order, they are merged, so that a LIMIT can stop that one.
func (w want) united(parts []planned, slots []plan.Slot) (union planned) {
	merges := len(w.order) > 0 && slices.ContainsFunc(parts, func(part planned) bool { return part.sorted > 0 })
	var inputs []plan.Node
	for _, part := range parts {
		if merges {
			part = w.sortedTop(part, w.order, slots, true)
		}
		inputs = append(inputs, part.node)
		union.rows, union.cost, union.upfront = union.rows+part.rows, union.cost+part.cost, union.upfront+part.upfront
	}
	union.node = &plan.Concat{Estimate: plan.Estimate(union.rows), Inputs: inputs, Label: "Union of joins"}
	if merges {
		union.node = &plan.Merge{Estimate: plan.Estimate(union.rows), Inputs: inputs, Keys: w.order, Carry: w.slots.Among(slots), SharedSlots: true}
		union.sorted = len(w.order)
	}
	return union
}

// spans reports whether c is more than a condition on one of the tree's relations that every row of it must meet.
func (t *joinTree) spans(c *plan.Expr) bool {
	read := slices.DeleteFunc(slices.Clone(t.relations), func(r *relation) bool { return !readsAny(c, r.slots) })
	return len(read) > 1 || len(read) == 1 && read[0].optional
}

// mayNarrow reports whether c could spare reading some relation whole, whichever of its branches holds.
func (t *joinTree) mayNarrow(c *plan.Expr) bool {
	switch c.Op {
	case plan.OpAnd:
		return slices.ContainsFunc(c.Args, t.mayNarrow)
	case plan.OpOr:
		return !slices.ContainsFunc(c.Args, func(branch *plan.Expr) bool { return !t.mayNarrow(branch) })
	}
	return slices.ContainsFunc(t.relations, func(r *relation) bool {
		found := termOf(r, c)
		return found != nil && (r.derived != nil || r.nested != nil || r.isIndexed(found.columns[0]))
	})
}
