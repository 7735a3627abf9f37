package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file lets two plans of one join run by turns.
//
// They use the same slots, and an operator expects to find there what it left: a loop join needs its left
// row until the right side has ended. So a plan that runs between the steps of another keeps its own copy of all the slots.

// privateSlots is such a copy. It starts with what the machine's slots hold at the first turn.
type privateSlots struct{ own, others []value.Value }

// enter starts a turn.
func (p *privateSlots) enter(m *machine) {
	p.others = append(p.others[:0], m.values...)
	copy(m.values, p.own)
}

// leave ends the turn, and puts back what the slots held before it.
func (p *privateSlots) leave(m *machine) {
	p.own = append(p.own[:0], m.values...)
	copy(m.values, p.others)
	clear(p.others)
}

// close gives an operator a last turn in which to close, since a scan then empties the slots that it has lent.
func (p *privateSlots) close(m *machine, op operator) {
	p.enter(m)
	op.close()
	p.leave(m)
	clear(p.own)
	p.own = p.own[:0]
}

// An isolated operator runs its input in private slots. Only the carried ones pass through.
type isolated struct {
	m     *machine
	input operator
	carry []plan.Slot
	slots privateSlots
}

func (s *isolated) keep(rows int64) { keep(s.input, rows) }

func (s *isolated) open() {
	s.slots.enter(s.m)
	s.input.open()
	s.slots.leave(s.m)
}

func (s *isolated) next() bool {
	s.slots.enter(s.m)
	more := s.input.next()
	s.slots.leave(s.m)
	for _, slot := range s.carry {
		s.m.values[slot] = s.slots.own[slot]
	}
	return more
}

func (s *isolated) close() { s.slots.close(s.m, s.input) }
