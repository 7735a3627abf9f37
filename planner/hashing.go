package planner

import (
	"math/bits"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file plans hash joins, which serve an equality that no index does.
//
// For a JOIN b ON a.x = b.y AND b.z > 0 AND a.v < b.v, the conditions fall in three groups. b.z > 0 reads
// only b, and filters the rows that go into the hash table. a.x = b.y is the key. a.v < b.v is tested on
// each pair that the key finds. A condition with a function such as random() is always in the last group,
// so that it is evaluated for each pair.

// A hashing is a way to find a relation's rows through a hash table.
type hashing struct {
	input access // the rows that meet the relation's own conditions
	keys  []plan.JoinKey
	rest  []*plan.Expr
}

func (j *joiner) newHashing(m *member, conditions []*plan.Expr) *hashing {
	h, own := j.splitForHashing(conditions, func(e *plan.Expr) relationSet { return j.needs(e) }, m.bit)
	h.input = j.read(m, own, want{slots: j.want.slots})
	return h
}

// splitForHashing sorts conditions into keys, the rest, and those that read only the relations hashed.
func (p *planner) splitForHashing(conditions []*plan.Expr, needs func(*plan.Expr) relationSet, hashed relationSet) (h *hashing, own []*plan.Expr) {
	h = &hashing{}
	for _, c := range conditions {
		if needs(c).within(hashed) && !c.Volatile {
			own = append(own, c)
		} else if key, ok := joinKey(c, needs, hashed); ok && !p.Naive {
			h.keys = append(h.keys, key)
		} else {
			h.rest = append(h.rest, c)
		}
	}
	return h, own
}

// joinKey reads c as an equality between the relations right and some others.
func joinKey(c *plan.Expr, needs func(*plan.Expr) relationSet, right relationSet) (plan.JoinKey, bool) {
	if c.Op != plan.OpCompare || c.Cmp != plan.Eq && c.Cmp != plan.Is || c.Volatile {
		return plan.JoinKey{}, false
	}
	key := plan.JoinKey{Left: c.Args[0], Right: c.Args[1], Rule: c.Rule, MatchNull: c.Cmp == plan.Is}
	if needs(key.Left) == right {
		key.Left, key.Right = key.Right, key.Left
	}
	return key, needs(key.Right) == right && needs(key.Left)&right == 0
}

// The two sides that sidesOf tells apart.
const leftSide, rightSide relationSet = 1, 2

// sidesOf returns a test of whether an expression reads the slots right, any others, or both.
func sidesOf(right []plan.Slot) func(*plan.Expr) relationSet {
	return func(e *plan.Expr) (sides relationSet) {
		e.EachSlot(func(slot plan.Slot) {
			if slices.Contains(right, slot) {
				sides |= rightSide
			} else {
				sides |= leftSide
			}
		})
		return sides
	}
}

func (h *hashing) buildCost() float64 {
	cost := h.input.cost + h.input.rows*costHashBuild
	if h.input.rows > mostHashedRows {
		return cost * 100
	}
	return cost
}

func (h *hashing) cost(probes, matches float64) float64 {
	if len(h.keys) == 0 {
		matches = h.input.rows
	}
	return h.buildCost() + probes*(costHashProbe+matches*costHashMatch)
}

func (h *hashing) join(kind plan.JoinKind, left plan.Node, carried []plan.Slot, rows float64) *plan.HashJoin {
	return &plan.HashJoin{
		Estimate: plan.Estimate(rows), Kind: kind, Left: left, Right: h.input.build(),
		Keys: h.keys, Condition: allOf(h.rest), RightSlots: carried,
	}
}

// addDirectLookup lets a join serve its first rows through an index. If the estimates were too high and
// those are all the rows, it never builds its hash table.
func (h *hashing) addDirectLookup(join *plan.HashJoin, direct access) {
	budget := h.input.cost * directShare
	if h.input.rows > mostHashedRows {
		budget = h.buildCost()
	}
	join.Direct, join.DirectCost, join.DirectBudget = direct.build(), direct.cost, budget
}

// readTable is chooseAccess, except that a query which runs many times, and would
// scan a table for an equality each time, hashes the table once.
func (p *planner) readTable(r *relation, conditions []*plan.Expr, w want, alone bool) access {
	direct := p.chooseAccess(r, conditions, w, alone)
	if !p.repeats || direct.bounded || r.only != nil {
		return direct
	}
	h, own := p.splitForHashing(conditions, sidesOf(r.slots), rightSide)
	if len(h.keys) == 0 {
		return direct
	}
	needed := w.slotsWith(conditions)
	h.input = p.chooseAccess(r, own, want{slots: needed, order: w.order}, alone)
	rows := direct.rows
	priced := planned{rows: rows, cost: h.cost(guessedRuns, rows) / guessedRuns, sorted: min(direct.sorted, h.input.sorted)}
	return access{planned: priced, bounded: true, build: func() plan.Node {
		join := h.join(plan.InnerJoin, plan.OneRow(), needed.Among(r.slots), rows)
		join.Kept = true
		h.addDirectLookup(join, direct)
		return join
	}}
}

// readQuery does the same for the rows of a query, if they are the same at each run.
func (p *planner) readQuery(m *member, conditions []*plan.Expr) access {
	filter := func(conditions []*plan.Expr) access {
		rows := m.whole.rows * shareOfAll(conditions)
		return access{
			planned: planned{rows: rows, cost: m.whole.cost, upfront: m.whole.upfront},
			build:   func() plan.Node { return filtered(m.whole.node, conditions, rows) },
		}
	}
	direct := filter(conditions)
	h, own := p.splitForHashing(conditions, sidesOf(m.slots), rightSide)
	if _, same := m.whole.node.(*plan.Materialize); !same || !p.repeats || len(h.keys) == 0 {
		return direct
	}
	h.input = filter(own)
	direct.build = func() plan.Node {
		join := h.join(plan.InnerJoin, plan.OneRow(), m.slots, direct.rows)
		join.Kept = true
		return join
	}
	return direct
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

// mostMatches bounds how many rows of a hash table one row finds on average. If a key is
// a unique column of an earlier table, no row of the hash table matches two of that table's.
func (j *joiner) mostMatches(h *hashing) float64 {
	most := h.input.rows
	for _, key := range h.keys {
		if at, ok := j.owner[key.Left.Slot]; ok && key.Left.Op == plan.OpSlot && !key.MatchNull {
			equal := plan.NewExpr(plan.Expr{Op: plan.OpCompare, Cmp: plan.Eq, Rule: key.Rule, Args: []*plan.Expr{key.Left, key.Right}})
			if m := j.members[at]; m.table != nil && j.isMeasured(m.table) && m.givesOneRow([]*plan.Expr{equal}) {
				most = min(most, h.input.rows/j.tableRows(m.table))
			}
		}
	}
	return most
}
