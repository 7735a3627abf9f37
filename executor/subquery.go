package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner"
)

// A subquery runs for each row if it is correlated, and else once in a statement.
type subquery struct {
	m     *machine
	plan  *planner.Subquery
	root  operator
	fresh bool // row or set holds the result
	row   []value.Value
	found bool
	set   *rowSet
}

func (m *machine) subquery(plan *planner.Subquery) *subquery {
	if s := m.subqueries[plan]; s != nil {
		return s
	}
	label := "Subquery, run once"
	if plan.Correlated() {
		label = "Subquery, correlated"
	}
	s := &subquery{m: m, plan: plan}
	s.root = m.traced(heading{label, plan.Root}, func() operator { return m.compile(plan.Root) })
	if plan.Rules != nil {
		s.set = m.newRowSet(plan.Rules)
	}
	if m.subqueries == nil {
		m.subqueries = map[*planner.Subquery]*subquery{}
	}
	m.subqueries[plan] = s
	m.forget = append(m.forget, func() {
		s.fresh = false
		clear(s.row)
	})
	return s
}

// firstRow returns nil if there is none.
func (s *subquery) firstRow() []value.Value {
	if !s.fresh {
		s.root.open()
		if s.found = s.root.next(); s.found {
			s.row = s.m.save(s.row[:0], s.plan.Slots)
		}
		s.root.close()
		s.fresh = !s.plan.Correlated()
	}
	if !s.found {
		return nil
	}
	return s.row
}

func (s *subquery) allRows() *rowSet {
	if !s.fresh {
		s.set.clear()
		for s.root.open(); s.root.next(); {
			s.row = s.m.save(s.row[:0], s.plan.Slots)
			s.set.insert(s.row)
		}
		s.root.close()
		s.fresh = !s.plan.Correlated()
	}
	return s.set
}

func (m *machine) evalFirstRow(e *planner.Expr) eval {
	sub, result := m.subquery(e.Query), m.row(e.Slot, len(e.Query.Slots))
	return func() value.Value {
		if row := sub.firstRow(); row != nil {
			for i, v := range row {
				result[i] = unmarked(v)
			}
		} else {
			clear(result)
		}
		return result[0]
	}
}

func (m *machine) evalInQuery(e *planner.Expr) eval {
	sub, sought := m.subquery(e.Query), m.evals(e.Args)
	row := make([]value.Value, len(sought))
	return func() value.Value { return sub.allRows().contains(evalInto(row, sought)) }
}
