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

func (j *joiner) newStep(m *member, joined relationSet, w want) *step {
	s := &step{member: m}
	var ready []*plan.Expr
	for _, c := range m.conditions {
		if c.needs.within(joined | m.bit) {
			ready = append(ready, c.Expr)
		}
	}
	if m.optional {
		ready, s.after = m.on, ready
	}
	s.loop = j.read(m, ready, w)
	s.rows = s.loop.rows
	if !m.lateral && (!j.Naive || m.table == nil) {
		s.hash = j.newHashing(m, ready)
		if len(s.hash.keys) > 0 && s.loop.bounded == s.hash.input.bounded && s.loop.cost >= s.hash.input.cost {
			// No index has statistics on the join's keys.
			s.rows = s.hash.input.rows * shareOfAll(s.hash.rest) / j.partnerRows(compare(plan.Eq, s.hash.keys[0].Left, s.hash.keys[0].Right))
		}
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
		node = &plan.LoopJoin{Estimate: plan.Estimate(o.rows), Kind: kind, Left: plan.OneRow(), Right: s.loop.build(), RightSlots: carried}
	case o.before == nil:
		node = s.loop.build()
	case o.hashed:
		join := s.hash.join(kind, j.build(o.before), carried, o.rows)
		if node = join; s.table != nil && s.loop.bounded && s.loop.cost < s.hash.input.cost {
			s.hash.addDirectLookup(join, s.loop)
		}
	default:
		node = &plan.LoopJoin{Estimate: plan.Estimate(o.rows), Kind: kind, Left: j.build(o.before), Right: s.loop.build(), RightSlots: carried}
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
		return p.planDerived(r)
	case r.full != nil:
		return p.planFullJoin(r, needed)
	default:
		return p.planJoin(*r.nested, want{slots: needed})
	}
}

// isShared reports whether a derived table's rows are to be kept for its other references.
func (r *relation) isShared() bool {
	c := r.common
	return c != nil && len(r.derived.free) == 0 &&
		(c.Materialized == "MATERIALIZED" || c.Materialized == "" && c.references > 1)
}

func (p *planner) planDerived(r *relation) (planned, error) {
	// Inside a correlated subquery, what does not depend on it is worth keeping too.
	keep := r.isShared() || p.repeats && len(r.derived.free) == 0 && r.derived.recursion == nil
	result, err := p.optimize(r.derived)
	if err != nil || !keep {
		return result, err
	}
	p.materialized++
	number := p.materialized
	if r.isShared() {
		if r.common.number == 0 {
			r.common.number = number
		}
		number = r.common.number
	}
	result.node = &plan.Materialize{Estimate: plan.Estimate(result.rows), Input: result.node, Slots: r.slots, Result: number}
	return result, nil
}

func (p *planner) planFullJoin(r *relation, needed plan.SlotSet) (planned, error) {
	read := plan.SlotSet{}
	if read.AddAll((&relation{nested: r.full}).exprs()...); len(read.Among(r.nested.slots())) > 0 {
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
