package planner

import (
	"errors"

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
	s.loop = j.read(m, ready, w)
	s.rows = s.loop.rows
	if !m.lateral && (!j.Naive || m.table == nil) {
		s.hash = j.newHashing(m, ready)
		if len(s.hash.keys) > 0 && s.loop.bounded == s.hash.input.bounded && s.loop.cost >= s.hash.input.cost {
			// No index has statistics on the join's keys.
			s.rows = s.hash.input.rows * shareOfAll(s.hash.rest) / j.partnerRows(compare(plan.Eq, s.hash.keys[0].Left, s.hash.keys[0].Right))
		}
		s.rows = min(s.rows, j.mostMatches(s.hash))
	}
	if m.optional {
		s.rows = max(s.rows, 1) * shareOfAll(s.after)
	}
	return s
}

func (j *joiner) read(m *member, conditions []*plan.Expr, w want) access {
	if m.table != nil {
		return j.readTable(m.relation, conditions, w, false)
	}
	narrow, bounded := j.lookUp(m, conditions, w)
	if bounded = bounded && narrow.cost < m.whole.cost/2; !bounded {
		var ok bool
		if m.derived != nil && w.rows > 0 && j.mayTry() {
			narrow, ok, _ = j.planFirstRows(m.relation, m.derived, conditions, w) // planning the whole has reported any error
		}
		if !ok {
			return j.readQuery(m, conditions)
		}
	}
	return access{planned: narrow, bounded: bounded, build: func() plan.Node { return narrow.node }}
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
