package planner

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file finds the join order that gives the first rows soonest, in the order that is wanted.
//
// Every kind of join keeps the order of its left side. A loop also keeps that of its right side, among the
// partners of one row. So if the left side has one row, or no two of its rows tie in the keys so far, the
// right side can supply the next keys. For board JOIN entry WHERE name = ? ORDER BY points, the one board
// comes first, and an index on (board, points) then gives the order.
//
// Such a left side, in which no two rows tie in the keys that it is sorted by, is called a lead.

// soonest returns the ordering that is cheapest for what the operators above take, given the one that is
// cheapest in full. The others that give their rows as they find them are returned too, the best first.
func (j *joiner) soonest(best *ordering) (_ *ordering, others []*ordering) {
	w, rows := j.want, best.rows
	if w.rows > 0 {
		j.taken = min(1, w.rows/max(rows, 1))
	}
	for _, beam := range j.orderedBeams() {
		// Each beginning is searched by itself where one that loses may still be tried.
		size := max(len(beam), 1)
		if w.rows > 0 && j.allowsRivals() && j.mayTry() {
			size = 1
		}
		for beam := range slices.Chunk(beam, size) {
			found := j.search(beam)
			if found == nil || slices.ContainsFunc(others, found.isLike) {
				continue
			}
			// Both give the same rows, however their estimates differ.
			found.rows, others = rows, append(others, found)
			if w.total(found.planned, false) <= w.total(best.planned, false) {
				best = found
			}
		}
	}
	others = slices.DeleteFunc(others, func(o *ordering) bool { return o.hasOrderOf(best) && o.sorted <= best.sorted })
	slices.SortStableFunc(others, func(a, b *ordering) int { return cmp.Compare(w.total(a.planned, false), w.total(b.planned, false)) })
	return best, others
}

// orderedBeams returns the ways to begin, as lists of orderings that have one length.
func (j *joiner) orderedBeams() (beams [][]*ordering) {
	lead := j.withSingleRows(nil, false)
	for {
		if lead != nil {
			lead.sorted = j.settledKeys(lead)
			if lead.sorted > 0 || j.isComplete(lead) {
				beams = append(beams, []*ordering{new(*lead)})
			}
			if j.isComplete(lead) || len(j.want.order) > 0 && lead.sorted == len(j.want.order) {
				return beams
			}
		}
		beam, distinct := j.orderedSteps(lead)
		if beams = append(beams, beam); distinct == nil || !j.mayTry() {
			return beams
		}
		j.effort += len(j.members) * len(j.members)
		lead = j.withSingleRows(new(*distinct), false)
	}
}

// withSingleRows extends an ordering by every relation that has at most one row for each of its own.
func (j *joiner) withSingleRows(o *ordering, onlyTables bool) *ordering {
	for grown := true; grown; {
		grown = false
		for _, m := range j.members {
			if o.admits(m) && (m.table != nil || !onlyTables) && m.givesOneRow(m.conditionsAfter(o.set())) {
				single := o == nil || o.single
				o, grown = new(j.extend(o, m)), true
				o.single = single
			}
		}
	}
	return o
}

// wantAfter returns what is asked of the relation that follows a lead.
func (j *joiner) wantAfter(lead *ordering) want {
	w := want{slots: j.want.slots, order: j.want.order, rows: j.want.rows, grouping: j.want.grouping, stable: j.want.stable, constant: plan.SlotSet{}}
	for o := lead; o != nil; o = o.before {
		for _, slot := range o.step.slots {
			w.constant[slot] = true
		}
	}
	if lead != nil {
		w.order = w.order[lead.sorted:]
	}
	return w
}

// settledKeys counts the keys that a lead is sorted by, and those after them that are the same for all partners of one of its rows.
func (j *joiner) settledKeys(lead *ordering) int {
	w := j.wantAfter(lead)
	if open := slices.IndexFunc(w.order, func(key plan.SortKey) bool { return !w.isConstant(key) }); open >= 0 && !j.isComplete(lead) {
		return lead.sorted + open
	}
	return len(j.want.order)
}

// orderedSteps returns the ways to extend a lead that give more of the order, if any is left to
// give. If no two rows tie in one of those, it can be the next lead, and is also returned as distinct.
func (j *joiner) orderedSteps(lead *ordering) (beam []*ordering, distinct *ordering) {
	w := j.wantAfter(lead)
	for _, m := range j.members {
		if !lead.admits(m) || m.optional && lead == nil {
			continue
		}
		s := j.newStep(m, lead.set()&m.neighbours, w)
		if s.hash = nil; len(w.order) > 0 && s.loop.sorted == 0 {
			continue
		}
		s.loop = m.withTiesBroken(s.loop, w, m.conditionsAfter(lead.set()))
		next := j.after(lead, s)
		next.sorted += s.loop.sorted
		if beam = append(beam, &next); s.loop.sorted < len(w.order) && m.differsIn(w.order[:s.loop.sorted], m.conditionsAfter(lead.set())) {
			distinct = &next
		}
	}
	return beam, distinct
}

// withTiesBroken sorts a table's rows by the further keys of the order that are its own, if that lets it be a lead.
// For ORDER BY team.name, team.id, player.id, an index on name then serves as well as one on (name, id).
func (m *member) withTiesBroken(a access, w want, conditions []*plan.Expr) access {
	own := slices.IndexFunc(w.order, func(key plan.SortKey) bool { return m.partOf(key).Column < 0 })
	if w.rows == 0 || own <= a.sorted || m.differsIn(w.order[:a.sorted], conditions) || !m.differsIn(w.order[:own], conditions) {
		return a
	}
	order, carry, tied := w.order[:own], w.slots.Among(m.slots), a
	a.planned, a.build = sorted(a.planned, order, carry), func() plan.Node { return sorted(tied.built(), order, carry).node }
	return a
}

func (j *joiner) isComplete(o *ordering) bool {
	return bits.OnesCount64(uint64(o.set())) == len(j.members)
}

// costOfStarting is the least that an ordering costs before its first row. A nil one costs nothing.
func (o *ordering) costOfStarting() float64 {
	switch {
	case o == nil:
		return 0
	case o.hashed && !o.step.looksUp():
		return o.before.costOfStarting() + o.step.hash.buildCost()
	}
	return o.before.costOfStarting() + o.step.loop.upfront
}

// firstAfter returns the first relation of an ordering that is not in the set, or nil.
func (o *ordering) firstAfter(set relationSet) (first *member) {
	for ; o != nil; o = o.before {
		if !o.step.bit.within(set) {
			first = o.step.member
		}
	}
	return first
}

// isLike reports whether two orderings are one plan, which the search has reached in two ways.
func (o *ordering) isLike(other *ordering) bool {
	return o.hasOrderOf(other) && o.sorted == other.sorted && o.cost == other.cost
}

// hasOrderOf reports whether two orderings join the same relations in the same order.
func (o *ordering) hasOrderOf(other *ordering) bool {
	return o == nil || o.step.member == other.step.member && o.before.hasOrderOf(other.before)
}
