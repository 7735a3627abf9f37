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
	// Without a LIMIT, batches start small and double, in case the reader stops early all the same.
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
