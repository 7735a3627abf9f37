package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A store is the rows of a query, kept for the length of a statement.
type store struct {
	memory account
	filled bool
	rows   []value.Value
}

type materialize struct {
	m     *machine
	slots []plan.Slot
	input operator
	store *store
	at    int
}

func (m *machine) newMaterialize(node *plan.Materialize) *materialize {
	s := m.stores[node.Store]
	if s == nil {
		s = &store{memory: account{m: m, what: "a materialized query"}}
		if m.stores == nil {
			m.stores = map[int]*store{}
		}
		m.stores[node.Store] = s
		m.forget = append(m.forget, func() {
			s.filled, s.rows = false, nil
			s.memory.release()
		})
	}
	return &materialize{m: m, slots: node.Slots, input: m.compile(node.Input), store: s}
}

func (z *materialize) open() {
	if z.at = 0; z.store.filled {
		return
	}
	s := z.store
	for z.input.open(); z.input.next(); {
		s.rows = z.m.save(s.rows, z.slots)
		s.memory.hold(sizeOf(s.rows[len(s.rows)-len(z.slots):]))
	}
	z.input.close()
	s.filled = true
}

func (z *materialize) next() bool {
	if z.at == len(z.store.rows) {
		return false
	}
	z.m.restore(z.slots, z.store.rows[z.at:])
	z.at += len(z.slots)
	return z.m.tick()
}

func (z *materialize) close() { z.input.close() }
