package executor

import (
	"bytes"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A sort is ORDER BY. If its input is already in the order of the first keys, it sorts a batch of rows at a
// time, and ends each batch where those keys change. So it reads little more than is taken from it.
type sort struct {
	m         *machine
	input     operator
	lead      keyer // the keys that the input is already in the order of
	rest      keyer
	presorted bool
	rows      *rowSorter
	key, last []byte

	read      int64         // rows so far
	ahead     bool          // the first row of the next batch has been read
	lookahead []value.Value // that row, while the slots hold another
}

func (c *compiler) newSort(node *plan.Sort) *sort {
	return &sort{
		m: c.m, input: c.compileInput(node.Input, c.drained || node.Presorted == 0),
		lead: c.keyer(node.Keys[:node.Presorted]), rest: c.keyer(node.Keys[node.Presorted:]),
		presorted: node.Presorted > 0, rows: c.m.newRowSorter(node.Carry),
	}
}

func (s *sort) keep(rows int64) { s.rows.top = rows }

func (s *sort) open() {
	s.input.open()
	if s.read, s.ahead = 0, s.input.next(); s.ahead {
		s.key = s.lead(s.key[:0])
	}
	s.sortBatch()
}

// sortBatch starts with the row in the slots, whose leading keys are in key.
func (s *sort) sortBatch() {
	const longestBatch = 256 // unless more rows tie
	enough := s.rows.top
	if enough == unlimited {
		enough = s.read + min(s.read, longestBatch)
	}
	for s.ahead {
		s.last = append(s.last[:0], s.key...)
		s.key = s.rest(s.key)
		s.rows.add(s.key)
		if s.read, s.ahead = s.read+1, s.input.next(); !s.ahead {
			break
		}
		if s.key = s.lead(s.key[:0]); s.presorted && s.read >= enough && !bytes.Equal(s.key, s.last) {
			s.lookahead = s.m.save(s.lookahead[:0], s.rows.slots)
			break // all later rows sort later
		}
	}
	if s.ahead = s.ahead && s.read < s.rows.top; !s.ahead {
		s.input.close()
	}
	s.rows.finish()
}

func (s *sort) next() bool {
	for !s.rows.next() {
		if !s.ahead || s.m.err != nil {
			return false
		}
		s.rows.close()
		s.m.restore(s.rows.slots, s.lookahead)
		s.sortBatch()
	}
	return true
}

func (s *sort) close() {
	s.input.close()
	s.rows.close()
	clear(s.lookahead)
}

// A setOperation sorts both sides together, so that equal rows meet.
type setOperation struct {
	op          string
	left, right operator
	keyer       keyer
	rows        *rowSorter
	key, record []byte
	more        bool // rows is on a record that has not been looked at
}

// The last byte of a key says which side its row came from.
const (
	fromLeft = 1 << iota
	fromRight
)

func (c *compiler) newSetOperation(node *plan.SetOperation) *setOperation {
	return &setOperation{
		op: node.Op, left: c.compileInput(node.Left, true), right: c.compileInput(node.Right, true),
		keyer: c.keyer(node.Keys), rows: c.m.newRowSorter(node.Slots),
	}
}

func (s *setOperation) open() {
	s.key = s.key[:0]
	for i, input := range []operator{s.left, s.right} {
		for input.open(); input.next(); {
			s.key = append(s.keyer(s.key[:0]), fromLeft<<i)
			s.rows.add(s.key)
		}
		if input.close(); len(s.key) == 0 && s.op != "UNION" {
			break // the left side has no row
		}
	}
	s.rows.finish()
	s.more = s.rows.sorter.next()
}

func (s *setOperation) next() bool {
	for s.more {
		s.key = append(s.key[:0], s.rows.key[:len(s.rows.key)-1]...)
		var sides byte
		for ; s.more && bytes.HasPrefix(s.rows.key, s.key); s.more = s.rows.sorter.next() {
			// Of equal rows, SQLite gives the first of the right side in a UNION, and else of the left.
			if side := s.rows.key[len(s.key)]; sides == 0 || sides&side == 0 && s.op == "UNION" {
				s.record = append(s.record[:0], s.rows.record...)
			}
			sides |= s.rows.key[len(s.key)]
		}
		if s.op == "UNION" || s.op == "INTERSECT" && sides == fromLeft|fromRight || s.op == "EXCEPT" && sides == fromLeft {
			return s.rows.load(s.record)
		}
	}
	return false
}

func (s *setOperation) close() {
	s.left.close()
	s.right.close()
	s.rows.close()
}
