package executor

import (
	"bytes"

	"github.com/settdb/sett/planner/plan"
)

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
