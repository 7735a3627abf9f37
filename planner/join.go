package planner

import (
	"cmp"
	"maps"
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
	taken   float64 // the share of the join's rows that is expected to be read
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
	planned
	before *ordering
	step   *step
	hashed bool
	single bool // it gives at most one row
	joined relationSet
}

func (j *joiner) built(o *ordering) planned {
	result := o.planned
	result.node = j.build(o)
	return result
}

func (p *planner) newJoiner(tree joinTree, w want) (*joiner, error) {
	j := &joiner{planner: p, want: w, taken: 1, owner: map[plan.Slot]int{}}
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

// firstSteps returns the ways to begin. Tables that give at most one row come first: they cost one lookup, and may end the join.
func (j *joiner) firstSteps() (beginnings []*ordering) {
	if !j.Naive {
		if lead := j.withSingleRows(nil, true); lead != nil {
			return []*ordering{lead}
		}
	}
	for _, m := range j.members {
		if m.requires == 0 {
			if beginnings = append(beginnings, new(j.extend(nil, m))); j.Naive {
				break
			}
		}
	}
	return beginnings
}

// set returns the relations that an ordering has joined. A nil one has none.
func (o *ordering) set() relationSet {
	if o == nil {
		return 0
	}
	return o.joined
}

func (o *ordering) admits(m *member) bool { return m.bit&o.set() == 0 && m.requires.within(o.set()) }

// search extends the most promising orderings, which all have one length, by one relation at a
// time. It is exact for a few relations and quadratic for many.
func (j *joiner) search(beam []*ordering) *ordering {
	for len(beam) > 0 {
		if j.isComplete(beam[0]) {
			return slices.MinFunc(beam, func(a, b *ordering) int { return cmp.Compare(j.expected(a), j.expected(b)) })
		}
		var next []*ordering
		for _, o := range beam {
			for _, m := range j.members {
				if !o.admits(m) {
					continue
				}
				if next = j.keepPromising(next, j.extend(o, m)); j.Naive {
					break
				}
			}
		}
		beam = next
	}
	return nil
}

// expected is the cost of the share of an ordering's rows that will be read.
func (j *joiner) expected(o *ordering) float64 { return o.upfront + (o.cost-o.upfront)*j.taken }

// promise is an ordering's cost with a first guess of what its rows will cost later.
func (j *joiner) promise(o *ordering) float64 { return j.expected(o) + o.rows*j.taken*costGet }

// keepPromising adds o to a sorted beam, which holds one ordering for each set of relations.
func (j *joiner) keepPromising(beam []*ordering, o ordering) []*ordering {
	if rival := slices.IndexFunc(beam, func(other *ordering) bool { return other.joined == o.joined }); rival >= 0 {
		// Both give the same rows, however their estimates differ.
		o.rows = min(o.rows, beam[rival].rows)
		if j.expected(beam[rival]) <= j.expected(&o) {
			return beam
		}
		beam = slices.Delete(beam, rival, rival+1)
	}
	at := len(beam)
	for at > 0 && j.promise(&o) < j.promise(beam[at-1]) {
		at--
	}
	if at == beamWidth {
		return beam
	}
	kept := o
	beam = slices.Insert(beam, at, &kept)
	return beam[:min(len(beam), beamWidth)]
}

// extend joins m to an ordering, which is nil if m comes first.
func (j *joiner) extend(o *ordering, m *member) ordering {
	known := o.set() & m.neighbours
	if m.steps[known] == nil {
		m.steps[known] = j.newStep(m, known, want{slots: j.want.slots})
	}
	return j.after(o, m.steps[known])
}

// after prices a step as a loop and as a hash join, and takes the cheaper.
func (j *joiner) after(o *ordering, s *step) ordering {
	next := ordering{before: o, step: s, joined: o.set() | s.bit}
	if o == nil {
		next.rows, next.cost, next.upfront = s.rows, s.loop.cost, s.loop.upfront
		return next
	}
	const mostRows = 1e30 // keeps a product of many tables finite
	outer := max(o.rows, 1)
	looping := max(o.rows, 0.5) * s.loop.cost // a row that may be absent may spare all that follows
	next.rows, next.cost, next.upfront, next.sorted = min(outer*s.rows, mostRows), o.cost+looping, o.upfront+s.loop.upfront, o.sorted
	if o.single {
		return next
	}
	// A query is not run again for each row unless that looks rows up.
	if s.hash != nil && (s.hash.cost(outer, s.rows) < looping || s.table == nil && !s.looksUp()) {
		before := s.hash.buildCost()
		if s.looksUp() { // the table is not built until that has cost a share of it
			before = min(before, looping*j.taken)
		}
		next.hashed, next.cost, next.upfront = true, o.cost+s.hash.cost(outer, s.rows), o.upfront+before
	} else if s.hash != nil && o.rows > 1 && s.loop.cost > negligibleCost && len(s.hash.keys) > 0 && s.looksUp() {
		next.hashed = true // it still looks rows up, but stops if they are many more than expected
	}
	return next
}
