package planner

import (
	"maps"
	"slices"
)

// A hashing is a way to find a relation's rows through a hash table.
type hashing struct {
	input access // the rows that meet the relation's own conditions
	keys  []JoinKey
	rest  []*Expr
}

func (j *joiner) newHashing(m *member, conditions []*Expr) *hashing {
	h, own := j.splitForHashing(conditions, func(e *Expr) relationSet { return j.needs(e) }, m.bit)
	h.input = j.read(m, own, want{slots: j.want.slots})
	return h
}

// splitForHashing sorts conditions into keys, the rest, and those that read only the relations hashed.
func (p *planner) splitForHashing(conditions []*Expr, needs func(*Expr) relationSet, hashed relationSet) (h *hashing, own []*Expr) {
	h = &hashing{}
	for _, c := range conditions {
		if needs(c).within(hashed) && !c.volatile {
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
func joinKey(c *Expr, needs func(*Expr) relationSet, right relationSet) (JoinKey, bool) {
	if c.Op != OpCompare || c.Cmp != Eq && c.Cmp != Is || c.volatile {
		return JoinKey{}, false
	}
	key := JoinKey{c.Args[0], c.Args[1], c.Rule, c.Cmp == Is}
	if needs(key.Left) == right {
		key.Left, key.Right = key.Right, key.Left
	}
	return key, needs(key.Right) == right && needs(key.Left)&right == 0
}

// The two sides that sidesOf tells apart.
const leftSide, rightSide relationSet = 1, 2

// sidesOf returns a test of whether an expression reads the slots right, any others, or both.
func sidesOf(right []Slot) func(*Expr) relationSet {
	return func(e *Expr) (sides relationSet) {
		e.eachSlot(func(slot Slot) {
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

func (h *hashing) join(kind JoinKind, left Node, carried []Slot, rows float64) *HashJoin {
	return &HashJoin{
		estimate: estimate{rows}, Kind: kind, Left: left, Right: h.input.build(),
		Keys: h.keys, Condition: allOf(h.rest), RightSlots: carried,
	}
}

// hedge lets a join do without its hash table where the estimates were wrong.
func (h *hashing) hedge(join *HashJoin, direct access) {
	join.Direct, join.Patience = direct.build(), 1+int(h.buildCost()*patienceShare/max(direct.cost, 1))
}

// readTable is chooseAccess, except that a query which runs many times, and would
// scan a table for an equality each time, hashes the table once.
func (p *planner) readTable(r *relation, conditions []*Expr, w want, alone bool) access {
	direct := p.chooseAccess(r, conditions, w, alone)
	if !p.repeats || direct.bounded || r.only != nil {
		return direct
	}
	h, own := p.splitForHashing(conditions, sidesOf(r.slots), rightSide)
	if len(h.keys) == 0 {
		return direct
	}
	needed := maps.Clone(w.slots)
	needed.addAll(conditions...)
	h.input = p.chooseAccess(r, own, want{slots: needed, order: w.order}, alone)
	rows := direct.rows
	priced := planned{rows: rows, cost: h.cost(guessedRuns, rows) / guessedRuns, sorted: min(direct.sorted, h.input.sorted)}
	return access{priced, true, func() Node {
		join := h.join(InnerJoin, oneRow(), needed.among(r.slots), rows)
		join.Kept = true
		h.hedge(join, direct)
		return join
	}}
}

// readQuery does the same for the rows of a query, if they are the same at each run.
func (p *planner) readQuery(m *member, conditions []*Expr) access {
	filter := func(conditions []*Expr) access {
		rows := m.whole.rows * shareOfAll(conditions)
		return access{
			planned: planned{rows: rows, cost: m.whole.cost},
			build:   func() Node { return filtered(m.whole.node, conditions, rows) },
		}
	}
	direct := filter(conditions)
	h, own := p.splitForHashing(conditions, sidesOf(m.slots), rightSide)
	if _, same := m.whole.node.(*Materialize); !same || !p.repeats || len(h.keys) == 0 {
		return direct
	}
	h.input = filter(own)
	direct.build = func() Node {
		join := h.join(InnerJoin, oneRow(), m.slots, direct.rows)
		join.Kept = true
		return join
	}
	return direct
}
