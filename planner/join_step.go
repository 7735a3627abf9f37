package planner

import (
	"errors"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// A step joins one relation to those before it: by reading it anew for each of
// their rows, or through a hash table.
type step struct {
	*member
	rows  float64 // for each row before
	loop  access
	hash  *hashing     // nil if it cannot be, or should not be, hashed
	after []*plan.Expr // tested after an outer join
}

// ready returns the conditions of the join that can be tested once m follows the relations joined.
func (m *member) ready(joined relationSet) (ready []*plan.Expr) {
	for _, c := range m.conditions {
		if c.needs.within(joined | m.bit) {
			ready = append(ready, c.Expr)
		}
	}
	return ready
}

// conditionsAfter returns the conditions that decide which of m's rows match a row of the relations joined.
func (m *member) conditionsAfter(joined relationSet) []*plan.Expr {
	if m.optional {
		return m.on
	}
	return m.ready(joined)
}

// looksUp reports whether the loop reads less than a hash table would hold.
func (s *step) looksUp() bool { return s.loop.bounded && s.loop.cost < s.hash.input.cost }

func (j *joiner) newStep(m *member, joined relationSet, w want) *step {
	s, ready := &step{member: m}, m.conditionsAfter(joined)
	if m.optional {
		s.after = m.ready(joined)
	}
	looked := m.withoutImplied(ready)
	s.loop = j.read(m, looked, w)
	s.rows = s.loop.rows
	if !m.lateral && (!j.Naive || m.table == nil) {
		s.hash = j.newHashing(m, ready)
		h := s.hash
		if len(looked) < len(ready) { // the other conditions drop no match, since its other side has met them too
			h = j.newHashing(m, looked)
		}
		if len(h.keys) > 0 && s.loop.bounded == h.input.bounded && s.loop.cost >= h.input.cost {
			// No index has statistics on the join's keys.
			s.rows = h.input.rows * shareOfAll(h.rest) / j.partnerRows(compare(plan.Eq, h.keys[0].Left, h.keys[0].Right))
		}
		s.rows = min(s.rows, s.hash.input.rows, j.mostMatches(h))
	}
	if m.isOnlyMissed(s.after) {
		partners := s.loop
		s.loop.cost = partners.costOfFirst(1)
		s.loop.build = func() plan.Node {
			return firstRow(partners.build())
		}
	}
	if m.optional {
		s.rows = max(s.rows, 1) * shareOfAll(s.after)
	}
	return s
}

// isOnlyMissed reports whether conditions keep only the rows for which an outer join finds none of a table's, so that one is as good as all.
func (m *member) isOnlyMissed(conditions []*plan.Expr) bool {
	return m.table != nil && slices.ContainsFunc(termsOf(m.relation, conditions), func(t *term) bool {
		column := t.columns[0]
		return t.cmp == plan.Is && isConstant(t.values[0]) && t.values[0].Value.IsNull() && column < len(m.slots) &&
			(m.fields[column].NotNull || slices.ContainsFunc(m.on, func(c *plan.Expr) bool { return rejectsNulls(c, m.slots[column:column+1]) }))
	})
}

func (j *joiner) read(m *member, conditions []*plan.Expr, w want) access {
	if m.table != nil {
		return j.readTable(m.relation, conditions, w, false)
	}
	narrow, inside := j.lookUp(m, conditions, w)
	bounded := inside && narrow.cost < m.whole.cost*directShare
	// Conditions inside it lose nothing where its rows are not kept, and its tables may find a better path as they run.
	if bounded || inside && !j.repeats {
		narrow.cost = max(narrow.cost, m.whole.cost*float64(btoi(!bounded)))
		return access{planned: narrow, bounded: bounded, build: func() plan.Node { return narrow.node }}
	}
	if m.derived != nil && w.rows > 0 && j.mayTry() {
		if first, ok, _ := j.planFirstRows(m.relation, m.derived, conditions, w); ok { // planning the whole has reported any error
			return access{planned: first, build: func() plan.Node { return first.node }}
		}
	}
	return j.readQuery(m, conditions)
}

func (j *joiner) build(o *ordering) plan.Node {
	s := o.step
	kind := plan.InnerJoin
	if s.optional {
		kind = plan.LeftJoin
	}
	var node plan.Node
	carried := j.want.slots.Among(s.slots)
	switch {
	case o.before == nil && s.optional:
		node = &plan.LoopJoin{Estimate: plan.Estimate(o.rows), Kind: kind, Left: plan.OneRow(), Right: s.loop.build(), RightSlots: carried, SingleLeft: true}
	case o.before == nil:
		node = s.loop.build()
	case o.hashed:
		join := s.hash.join(kind, j.build(o.before), carried, o.rows)
		join.BuildFirst = !s.optional && s.hash.input.cost < j.certainCost(o.before)*buildFirstShare
		if node = join; s.looksUp() {
			s.hash.addDirectLookup(join, s.loop)
		}
	default:
		node = &plan.LoopJoin{
			Estimate: plan.Estimate(o.rows), Kind: kind, Left: j.build(o.before), Right: s.loop.build(), RightSlots: carried,
			RightCost: s.loop.cost, SingleLeft: o.before.rows <= 1 && o.before.cost < negligibleCost,
		}
	}
	return filtered(node, s.after, o.rows)
}

// certainCost is the part of an ordering's expected cost that does not rest on a guess of how many keys lie in a range.
func (j *joiner) certainCost(o *ordering) float64 {
	for o.before != nil {
		o = o.before
	}
	var start outliner
	start.of(o.step.loop.build(), 0)
	certain := start.scanned
	if certain > 0 && !start.counts && o.step.table != nil {
		certain = o.step.loop.cost // with the subqueries that the table's rows are tested by
	}
	return certain * j.expected(o) / max(o.cost, 1)
}

// planRelation plans the rows of a relation that is not a table.
func (p *planner) planRelation(r *relation, needed plan.SlotSet) (planned, error) {
	switch {
	case r.fixed != nil:
		if report, ok := r.fixed.(*plan.IndexReport); ok {
			measureIfRead(report, needed)
		}
		return planned{node: r.fixed, rows: r.fixed.EstimatedRows(), cost: r.fixed.EstimatedRows()}, nil
	case r.derived != nil:
		return p.planDerived(r, r.derived, needed)
	case r.full != nil:
		return p.planFullJoin(r, needed)
	default:
		return p.planJoin(*r.nested, want{slots: needed})
	}
}

func (p *planner) planFullJoin(r *relation, needed plan.SlotSet) (planned, error) {
	read := plan.SlotSet{}
	if read.AddAll(r.full.exprs()...); len(read.Among(r.nested.slots())) > 0 {
		return planned{}, errors.New("a table-valued function cannot read the other side of a FULL JOIN")
	}
	left, err := p.planJoin(*r.nested, want{slots: needed})
	if err != nil {
		return planned{}, err
	}
	right, err := p.planJoin(*r.full, want{slots: needed})
	if err != nil {
		return planned{}, err
	}
	join := &plan.HashJoin{
		Estimate: plan.Estimate(left.rows + right.rows), Kind: plan.FullJoin, Left: left.node, Right: right.node,
		LeftSlots: needed.Among(r.nested.slots()), RightSlots: needed.Among(r.full.slots()),
	}
	var rest []*plan.Expr
	for _, c := range r.fullOn {
		if key, ok := joinKey(c, sidesOf(join.RightSlots), rightSide); ok && !p.Naive {
			join.Keys = append(join.Keys, key)
		} else {
			rest = append(rest, c)
		}
	}
	join.Condition = allOf(rest)
	return planned{node: join, rows: join.EstimatedRows(), cost: left.cost + right.cost + join.EstimatedRows()*costHashBuild}, nil
}
