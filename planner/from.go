package planner

import (
	"errors"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file plans a FROM clause with its conditions, and is where the ways to do that are compared.
//
// Each function settles one question and hands the rest to the next. Optional conditions come first
// (branch.go), then whether an OR becomes a union of joins (union.go). What is left is rewritten (rules.go),
// and is either one table to be read (access.go) or a join to be ordered (join.go). If a second order gives
// the first rows sooner (join_sorted.go), the cheapest one becomes its fallback (fallback.go).

// planJoin plans the rows of a FROM clause that meet its conditions. It does not change the tree.
func (p *planner) planJoin(tree joinTree, w want) (planned, error) {
	if len(tree.relations) == 0 {
		return planned{node: filtered(plan.OneRow(), tree.conditions, 1), rows: 1, sorted: len(w.order)}, nil
	}
	if len(tree.relations) > maxRelations {
		return planned{}, errTooManyTables
	}
	if !p.Naive {
		tree.conditions = withoutHints(tree.conditions)
	}
	return p.planBranches(tree, w, 0, nil)
}

// planTree plans a join as a whole, or as a union if that is cheaper.
func (p *planner) planTree(tree joinTree, w want) (planned, error) {
	whole, err := p.planWhole(tree, w)
	if err != nil || whole.cost < negligibleCost {
		return whole, err
	}
	union, ok, err := p.joinUnion(tree, w)
	terms := insurance{hopeful: true, unmixed: len(w.distinct) > 0 && len(w.order) > 0} // the whole may leave repeats out
	switch {
	case !ok:
		return whole, err
	case w.total(union, false) < w.total(whole, false):
		if w.stopsEarly(whole) {
			union = w.sortedTop(union, w.order, tree.slots(), true)
			terms.hopeful = !isWholeSort(union.node)
			union.node = terms.insured(w, union, []rival{{planned: whole, trial: true}}, tree.slots())
		}
		return union, nil
	case w.stopsEarly(whole):
		whole.node = terms.insured(w, whole, []rival{{planned: union}}, tree.slots())
	}
	return whole, nil
}

// planWhole rewrites a join, and plans it without splitting it.
func (p *planner) planWhole(tree joinTree, w want) (planned, error) {
	p.effort += effortOfJoin + len(tree.relations)*len(tree.relations)
	tree = p.rewritten(tree, w)
	// What reads no relation, like the 1 = 0 of a query builder, is tested before any is read.
	var upFront, conditions []*plan.Expr
	slots := tree.slots()
	for _, c := range tree.conditions {
		if !readsAny(c, slots) && !c.Volatile {
			upFront = append(upFront, c)
		} else {
			conditions = append(conditions, c)
		}
	}
	result, err := p.planRelations(joinTree{tree.relations, conditions}, w)
	if len(upFront) > 0 {
		result.node = &plan.LoopJoin{Estimate: plan.Estimate(result.rows), Left: filtered(plan.OneRow(), upFront, 1), Right: result.node, SingleLeft: true}
		result.exact = nil
	}
	if slices.ContainsFunc(upFront, func(c *plan.Expr) bool { return isConstant(c) && !c.Value.Truth() }) {
		result.rows, result.cost, result.upfront = 0, 0, 0
	}
	return result, err
}

// planRelations chooses the order of a rewritten join, and how each of its relations is read.
func (p *planner) planRelations(tree joinTree, w want) (planned, error) {
	if r := tree.relations[0]; len(tree.relations) == 1 && r.table != nil && !r.optional {
		return p.readTable(r, tree.conditions, w, true).built(), nil
	}
	if r := tree.relations[0]; len(tree.relations) == 1 && r.derived != nil && !r.optional {
		if result, ok, err := p.planAlone(r, tree.conditions, w); ok || err != nil {
			return result, err
		}
	}
	w.rows, w.skipped = w.reach(), 0 // no join can skip rows without making them
	j, err := p.newJoiner(tree, w)
	if err != nil {
		return planned{}, err
	}
	best := j.search(j.firstSteps())
	if best == nil {
		return planned{}, errors.New("a table-valued function reads a table that an outer join puts after it")
	}
	if p.Naive {
		return j.built(best), nil
	}
	return j.insuredOrder(best, tree), nil
}

// insuredOrder builds the order that gives the wanted rows soonest, with its rivals, given the one that is cheapest in full.
func (j *joiner) insuredOrder(best *ordering, tree joinTree) planned {
	w, chosen, repeatable := j.want, best, tree.isRepeatable()
	var others []*ordering
	if len(w.order) > 0 || w.rows > 0 {
		chosen, others = j.soonest(best)
	}
	hopeful := w.stopsEarly(chosen.planned)
	gambles := hopeful && !chosen.hasOrderOf(best)
	if gambles && !repeatable && chosen.cost > mostUninsured*best.cost {
		chosen, hopeful, gambles = best, w.stopsEarly(best.planned), false
	}
	if !w.streams(chosen.planned) {
		j.taken = 1
	}
	result := j.built(chosen)
	if chosen.cost < negligibleCost && !slices.ContainsFunc(tree.conditions, hasUncorrelated) || tree.isVolatile() {
		return result
	}
	if chosen.streamsEndless() {
		return result
	}
	var rivals []rival
	others = slices.DeleteFunc(others, func(o *ordering) bool {
		return o.costOfStarting() > max(negligibleCost, w.total(chosen.planned, false)/2)
	})
	if j.allowsRivals() && w.rows > 0 {
		for _, o := range others[:min(len(others), mostTrials)] {
			rivals = append(rivals, rival{planned: j.built(o), trial: true})
		}
		if len(others) > 0 {
			result = w.sortedTop(result, w.order, tree.slots(), true)
		}
	}
	taken := []*ordering{chosen}
	if j.taken = 1; gambles {
		taken, rivals = append(taken, best), append(rivals, rival{planned: j.built(best)})
	}
	if j.allowsRivals() {
		rivals = append(rivals, j.rivalOrders(taken...)...)
	}
	result.node = insurance{hopeful, !repeatable}.insured(w, result, rivals, tree.slots())
	return result
}

// hasUncorrelated reports whether e holds a subquery that runs once. Its cost is not in any estimate, and only some plans may need it.
func hasUncorrelated(e *plan.Expr) bool {
	return e.HasQuery && (e.Query != nil && !e.Query.Correlated() || slices.ContainsFunc(e.Args, hasUncorrelated))
}

// exprs returns the expressions that making the relation's own rows evaluates.
func (r *relation) exprs() []*plan.Expr {
	return slices.Concat(r.reads, r.fullOn, r.nested.exprs(), r.full.exprs())
}

// exprs returns the expressions that a join evaluates, outside its derived tables. A nil tree has none.
func (t *joinTree) exprs() []*plan.Expr {
	if t == nil {
		return nil
	}
	exprs := slices.Clone(t.conditions)
	for _, r := range t.relations {
		exprs = append(append(exprs, r.exprs()...), r.on...)
	}
	return exprs
}

// isVolatile reports whether the join may give other rows if it is run again. A nil tree does not.
func (t *joinTree) isVolatile() bool {
	return t != nil && (anyVolatile(t.exprs()) || slices.ContainsFunc(t.relations, func(r *relation) bool {
		return r.derived != nil && r.derived.volatile || r.nested.isVolatile() || r.full.isVolatile()
	}))
}
