package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A keptResult is the rows of a query, kept for the length of a statement.
type keptResult struct {
	memory  account
	filled  bool
	filling turnstile
	rows    []value.Value
}

func (s *keptResult) empty() {
	s.filled, s.rows = false, nil
	s.memory.release()
}

// A materialize fills a keptResult the first time that any operator which shares it opens, and reads from
// it afterwards.
type materialize struct {
	m      *machine
	slots  []plan.Slot
	input  operator
	result *keptResult
	at     int
}

func (c *compiler) newMaterialize(node *plan.Materialize) *materialize {
	defer c.runOnce()()
	m := c.m
	s := c.results[node.Result]
	if s == nil {
		s = &keptResult{memory: account{m: m, what: "a materialized query"}}
		if c.results == nil {
			c.results = map[int]*keptResult{}
		}
		c.results[node.Result] = s
		m.forget = append(m.forget, func() {
			s.filling.leave()
			s.empty()
		})
	}
	return &materialize{m: m, slots: node.Slots, input: c.compileInput(node.Input, true), result: s}
}

func (z *materialize) open() {
	if z.at = 0; z.result.filled || !z.result.filling.enter(z.m) {
		return
	}
	s := z.result
	for z.input.open(); z.input.next(); {
		s.rows = z.m.save(s.rows, z.slots)
		s.memory.hold(sizeOf(s.rows[len(s.rows)-len(z.slots):]))
	}
	z.input.close()
	s.filling.leave()
	if s.filled = true; z.m.err != nil {
		s.empty()
	}
}

func (z *materialize) next() bool {
	if !z.result.filled || z.at == len(z.result.rows) {
		return false
	}
	z.m.restore(z.slots, z.result.rows[z.at:])
	z.at += len(z.slots)
	return z.m.tick()
}

func (z *materialize) close() { z.input.close() }
