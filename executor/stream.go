package executor

import (
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/planner/plan"
)

// The operators here hold no more than one row at a time, or only its key.

type values struct {
	m    *machine
	plan *plan.Values
	rows [][]eval // nil for a constant, which a long list is mostly made of
	at   int
}

func (c *compiler) newValues(node *plan.Values) *values {
	v := &values{m: c.m, plan: node, rows: make([][]eval, len(node.Rows))}
	for i, row := range node.Rows {
		for j, e := range row {
			if e.Op == plan.OpConst {
				continue
			}
			if v.rows[i] == nil {
				v.rows[i] = make([]eval, len(row))
			}
			v.rows[i][j] = c.eval(e)
		}
	}
	return v
}

func (v *values) open()  { v.at = 0 }
func (v *values) close() {}

func (v *values) next() bool {
	if v.at == len(v.rows) {
		return false
	}
	for j, e := range v.plan.Rows[v.at] {
		if e.Op == plan.OpConst {
			v.m.values[v.plan.Slots[j]] = e.Value
		} else {
			v.m.values[v.plan.Slots[j]] = v.rows[v.at][j]()
		}
	}
	v.at++
	return v.m.tick()
}

type generate struct {
	m    *machine
	plan *plan.Generate
	args []eval
	rows function.Cursor
}

func (g *generate) open() {
	var err error
	g.rows, err = g.plan.Func.Open(evalInto(nil, g.args))
	g.m.check(err)
}

func (g *generate) close() { g.rows = nil }

func (g *generate) next() bool {
	if !g.m.tick() {
		return false
	}
	row, err := g.rows.Next()
	if !g.m.check(err) || row == nil {
		return false
	}
	g.m.restore(g.plan.Slots, row)
	return true
}

type project struct {
	over
	m     *machine
	exprs []eval
	slots []plan.Slot
	pure  bool // nothing can tell whether exprs are evaluated for a row that is skipped
}

func (p *project) keep(rows int64) { keep(p.input, rows) }

func (p *project) need(rows int64) { need(p.input, rows) }

func (p *project) skip(rows int64) {
	if p.pure {
		skip(p.input, rows)
		return
	}
	discard(p, rows)
}

func (p *project) next() bool {
	if !p.input.next() {
		return false
	}
	for i, e := range p.exprs {
		p.m.values[p.slots[i]] = e()
	}
	return p.m.err == nil
}

type distinct struct {
	over
	keyer keyer
	key   []byte
	seen  keySet
}

func (d *distinct) next() bool {
	for d.input.next() {
		if d.key = d.keyer(d.key[:0]); d.seen.insert(d.key) {
			return true
		}
	}
	return false
}

func (d *distinct) close() {
	d.input.close()
	d.seen.clear()
}

type concat struct {
	inputs []operator
	at     int
}

func (c *compiler) newConcat(node *plan.Concat) *concat {
	op := &concat{}
	for _, input := range node.Inputs {
		op.inputs = append(op.inputs, c.compile(input))
	}
	return op
}

func (c *concat) keep(rows int64) {
	for _, input := range c.inputs {
		keep(input, rows)
	}
}

func (c *concat) open() {
	c.at = 0
	c.inputs[0].open()
}

func (c *concat) next() bool {
	for !c.inputs[c.at].next() {
		if c.at == len(c.inputs)-1 {
			return false
		}
		c.inputs[c.at].close()
		c.at++
		c.inputs[c.at].open()
	}
	return true
}

func (c *concat) close() { c.inputs[c.at].close() }
