package planner

import (
	"cmp"
	"errors"
	"maps"
	"math/bits"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file chooses the order of a join.
//
// Tables are joined one at a time, each to the rows of those before it. There are too many orders to price
// them all, so this is a beam search: it extends each partial order by one table, keeps the beamWidth most
// promising, and repeats. For orders JOIN customers WHERE customers.email = ?, it finds that starting with
// the one customer leaves one index lookup, where starting with orders needs a lookup for each order.
//
// A relation is never placed before one that it requires: the tables that the ON of its LEFT JOIN reads,
// or that a table-valued function takes its arguments from. Each condition is tested at the first step
// that has all the relations it reads.

const (
	maxRelations = 64
	// beamWidth is how many partial join orders the search carries from one length to the next.
	beamWidth = 8
)

// A relationSet has a bit for each relation of a join.
type relationSet uint64

func (s relationSet) within(other relationSet) bool { return s&^other == 0 }

// A joiner orders the relations of one joinTree.
type joiner struct {
	*planner
	want    want
	members []*member
	owner   map[plan.Slot]int
}

// A member is a relation with what the search needs to know of it.
type member struct {
	*relation
	bit        relationSet
	requires   relationSet // must be joined before it
	lateral    bool        // its very rows depend on those
	conditions []joinCondition
	neighbours relationSet           // all that its conditions read
	whole      planned               // unless it is a table
	steps      map[relationSet]*step // by which neighbours are joined
}

type joinCondition struct {
	*plan.Expr
	needs relationSet
}

// An ordering is a sequence of steps that joins a set of relations.
type ordering struct {
	before     *ordering
	step       *step
	hashed     bool
	joined     relationSet
	rows, cost float64
}

func (p *planner) planJoin(tree joinTree, w want) (planned, error) {
	if len(tree.relations) == 0 {
		return planned{node: filtered(plan.OneRow(), tree.conditions, 1), rows: 1, sorted: len(w.order)}, nil
	}
	if len(tree.relations) > maxRelations {
		return planned{}, errTooManyTables
	}
	p.rewrite(&tree)
	// What reads no relation, like the 1 = 0 of a query builder, is tested before any is read.
	var upFront, conditions []*plan.Expr
	sides := sidesOf(tree.slots())
	for _, c := range tree.conditions {
		if sides(c)&rightSide == 0 && !c.Volatile {
			upFront = append(upFront, c)
		} else {
			conditions = append(conditions, c)
		}
	}
	result, err := p.planRelations(joinTree{tree.relations, conditions}, w)
	if len(upFront) > 0 {
		result.node = &plan.LoopJoin{Estimate: plan.Estimate(result.rows), Left: filtered(plan.OneRow(), upFront, 1), Right: result.node}
		result.exact = nil
	}
	return result, err
}

func (p *planner) planRelations(tree joinTree, w want) (planned, error) {
	if r := tree.relations[0]; len(tree.relations) == 1 && r.table != nil && !r.optional {
		chosen := p.readTable(r, tree.conditions, w, true)
		chosen.node = chosen.build()
		return chosen.planned, nil
	}
	if r := tree.relations[0]; len(tree.relations) == 1 && r.derived != nil && !r.optional && !r.isShared() && !p.Naive && r.derived.adopt(w) {
		result, err := p.planDerived(r)
		rows := result.rows * shareOfAll(tree.conditions)
		return planned{node: filtered(result.node, tree.conditions, rows), rows: rows, cost: result.cost, sorted: len(w.order)}, err
	}
	j, err := p.newJoiner(tree, w)
	if err != nil {
		return planned{}, err
	}
	best := j.search(j.firstSteps(nil))
	if best == nil {
		return planned{}, errors.New("a table-valued function reads a table that an outer join puts after it")
	}
	if len(w.order) > 0 && !p.Naive {
		if sorted := j.search(j.firstSteps(w.order)); sorted != nil && w.total(sorted.price(), false) < w.total(best.price(), false) {
			best = sorted
		}
	}
	result := best.price()
	result.node = j.build(best)
	return result, nil
}

func (p *planner) newJoiner(tree joinTree, w want) (*joiner, error) {
	j := &joiner{planner: p, want: w, owner: map[plan.Slot]int{}}
	j.want.slots = maps.Clone(w.slots)
	for i, r := range tree.relations {
		j.members = append(j.members, &member{relation: r, bit: 1 << i, steps: map[relationSet]*step{}})
		for _, slot := range r.slots {
			j.owner[slot] = i
		}
	}
	for _, c := range tree.conditions {
		j.addCondition(c)
	}
	for _, m := range j.members {
		m.requires = j.needs(m.exprs()...) &^ m.bit
		m.lateral = m.requires != 0
		m.requires |= j.needs(m.on...) &^ m.bit
		m.neighbours |= m.requires
		j.want.slots.AddAll(slices.Concat(m.exprs(), m.on)...)
	}
	for _, m := range j.members {
		if m.table == nil {
			var err error
			if m.whole, err = p.planRelation(m.relation, j.want.slots); err != nil {
				return nil, err
			}
		}
	}
	return j, nil
}

func (j *joiner) addCondition(c *plan.Expr) {
	j.want.slots.AddAll(c)
	needs := j.needs(c)
	if c.Volatile { // tested once for each whole row
		needs = 1<<len(j.members) - 1
	}
	for _, m := range j.members {
		if m.bit&needs != 0 {
			m.conditions, m.neighbours = append(m.conditions, joinCondition{c, needs}), m.neighbours|needs
		}
	}
}

func (j *joiner) needs(exprs ...*plan.Expr) (set relationSet) {
	for _, e := range exprs {
		e.EachSlot(func(slot plan.Slot) {
			if i, ok := j.owner[slot]; ok {
				set |= 1 << i
			}
		})
	}
	return set
}

// exprs returns the expressions that making the relation's own rows evaluates.
func (r *relation) exprs() []*plan.Expr {
	exprs := slices.Concat(r.reads, r.fullOn)
	for _, tree := range []*joinTree{r.nested, r.full} {
		if tree == nil {
			continue
		}
		exprs = append(exprs, tree.conditions...)
		for _, inner := range tree.relations {
			exprs = slices.Concat(exprs, inner.exprs(), inner.on)
		}
	}
	return exprs
}

// firstSteps returns the ways to begin, in the given order if there is one.
// Every kind of join keeps the order of its left side.
func (j *joiner) firstSteps(order []plan.SortKey) (beginnings []*ordering) {
	for _, m := range j.members {
		if m.requires != 0 || len(order) > 0 && (m.table == nil || m.optional) {
			continue
		}
		w := want{slots: j.want.slots, order: order}
		if len(order) > 0 {
			w.rows, w.grouping = j.want.rows, j.want.grouping
		}
		if s := j.newStep(m, 0, w); len(order) == 0 || s.loop.sorted > 0 {
			beginnings = append(beginnings, &ordering{step: s, joined: m.bit, rows: s.rows, cost: s.loop.cost})
		}
		if j.Naive {
			break
		}
	}
	return beginnings
}

// search extends the most promising orderings by one relation at a time. It is
// exact for a few relations and quadratic for many.
func (j *joiner) search(beam []*ordering) *ordering {
	for length := 1; len(beam) > 0; length++ {
		if length == len(j.members) {
			return slices.MinFunc(beam, func(a, b *ordering) int { return cmp.Compare(a.cost, b.cost) })
		}
		var next []*ordering
		for _, o := range beam {
			for _, m := range j.members {
				if m.bit&o.joined != 0 || !m.requires.within(o.joined) {
					continue
				}
				if next = keepPromising(next, j.extend(o, m)); j.Naive {
					break
				}
			}
		}
		beam = next
	}
	return nil
}

// promise is an ordering's cost with a first guess of what its rows will cost later.
func (o *ordering) promise() float64 { return o.cost + o.rows*costGet }

// keepPromising adds o to a sorted beam, which holds one ordering for each set of relations.
func keepPromising(beam []*ordering, o ordering) []*ordering {
	if rival := slices.IndexFunc(beam, func(other *ordering) bool { return other.joined == o.joined }); rival >= 0 {
		// Both give the same rows, however their estimates differ.
		o.rows = min(o.rows, beam[rival].rows)
		if beam[rival].cost <= o.cost {
			return beam
		}
		beam = slices.Delete(beam, rival, rival+1)
	}
	at := len(beam)
	for at > 0 && o.promise() < beam[at-1].promise() {
		at--
	}
	if at == beamWidth {
		return beam
	}
	kept := o
	beam = slices.Insert(beam, at, &kept)
	return beam[:min(len(beam), beamWidth)]
}

func (j *joiner) extend(o *ordering, m *member) ordering {
	s := m.steps[o.joined&m.neighbours]
	if s == nil {
		s = j.newStep(m, o.joined&m.neighbours, want{slots: j.want.slots})
		m.steps[o.joined&m.neighbours] = s
	}
	const mostRows = 1e30 // keeps a product of many tables finite
	outer := max(o.rows, 1)
	next := ordering{before: o, step: s, joined: o.joined | m.bit, rows: min(outer*s.rows, mostRows), cost: o.cost + outer*s.loop.cost}
	if s.hash != nil {
		// A query is not run again for each row unless it must be.
		if cost := o.cost + s.hash.cost(outer, s.rows); cost < next.cost || m.table == nil {
			next.hashed, next.cost = true, cost
		}
	}
	return next
}

func (o *ordering) price() planned {
	first := o
	for first.before != nil {
		first = first.before
	}
	return planned{rows: o.rows, cost: o.cost, sorted: first.step.loop.sorted}
}

// partnerRows is the size of the smallest relation that c reads. In a join on a
// foreign key that is the parent, whose size is the number of different keys.
func (j *joiner) partnerRows(c *plan.Expr) float64 {
	var sizes []float64
	for set := j.needs(c); set != 0; set &= set - 1 {
		if m := j.members[bits.TrailingZeros64(uint64(set))]; m.table != nil {
			sizes = append(sizes, j.tableRows(m.table))
		} else {
			sizes = append(sizes, max(1, m.whole.rows))
		}
	}
	return slices.Min(sizes)
}
