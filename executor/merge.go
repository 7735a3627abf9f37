package executor

import (
	"bytes"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A merger combines sorted inputs into one sorted stream, so that a LIMIT above it stops them all.
//
// It holds the next row of each input, and gives the least. Merging 1, 4 with 2, 3 gives 1, and only when
// asked again reads 4 to compare it with 2. An input is never read further than the rows given so far need.
type merger struct {
	m      *machine
	plan   *plan.Merge
	keyer  keyer
	inputs []mergeInput
	given  *mergeInput // the input that gave the last row, unless this is a set operation
	last   []byte      // the key of the last row that a set operation considered, which is never empty
}

type mergeInput struct {
	operator
	key  []byte
	row  []value.Value
	more bool // key and row hold a row
}

func (c *compiler) newMerge(node *plan.Merge) *merger {
	g := &merger{m: c.m, plan: node}
	for _, input := range node.Inputs {
		op := c.compileInput(input, false)
		if node.SharedSlots {
			op = &isolated{m: c.m, input: op, carry: node.Carry}
		}
		g.inputs = append(g.inputs, mergeInput{operator: op})
	}
	g.keyer = c.keyer(node.Keys)
	return g
}

// keep cannot pass through a set operation, which drops rows.
func (g *merger) keep(rows int64) {
	for i := 0; i < len(g.inputs) && g.plan.Op == ""; i++ {
		keep(g.inputs[i].operator, rows)
	}
}

func (g *merger) open() {
	g.given, g.last = nil, g.last[:0]
	for i := range g.inputs {
		in := &g.inputs[i]
		in.more = false
		// INTERSECT and EXCEPT give nothing if their left side is empty.
		if i == 0 || g.inputs[0].more || g.plan.Op == "" || g.plan.Op == "UNION" {
			in.open()
			g.advance(in)
		}
	}
}

func (g *merger) advance(in *mergeInput) {
	if in.more = in.next(); in.more {
		in.key, in.row = g.keyer(in.key[:0]), g.m.save(in.row[:0], g.plan.Carry)
	}
}

// least returns the first input with the least row, or nil if all have ended.
func (g *merger) least() (least *mergeInput) {
	for i := range g.inputs {
		if in := &g.inputs[i]; in.more && (least == nil || bytes.Compare(in.key, least.key) < 0) {
			least = in
		}
	}
	return least
}

func (g *merger) next() bool {
	if g.plan.Op != "" {
		return g.nextOfSet()
	}
	if g.given != nil {
		g.advance(g.given)
	}
	g.given = g.least()
	return g.given != nil && g.give(g.given)
}

func (g *merger) nextOfSet() bool {
	left, right, op := &g.inputs[0], &g.inputs[1], g.plan.Op
	atLast := func(in *mergeInput) bool { return in.more && bytes.Equal(in.key, g.last) }
	for g.m.tick() {
		for i := range g.inputs {
			for atLast(&g.inputs[i]) {
				g.advance(&g.inputs[i])
			}
		}
		least := g.least()
		if least == nil || op != "UNION" && !left.more || op == "INTERSECT" && !right.more {
			break
		}
		g.last = append(g.last[:0], least.key...)
		// Of equal rows, SQLite gives the first of the right side in a UNION, and else of the left.
		switch {
		case op == "UNION" && atLast(right):
			return g.give(right)
		case atLast(left) && atLast(right) == (op == "INTERSECT"):
			return g.give(left)
		}
	}
	return false
}

func (g *merger) give(in *mergeInput) bool {
	g.m.restore(g.plan.Carry, in.row)
	return g.m.err == nil
}

func (g *merger) close() {
	for i := range g.inputs {
		g.inputs[i].close()
		clear(g.inputs[i].row)
	}
}
