package executor

import (
	"errors"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A subquery runs for each row if it is correlated, and else once in a statement.
type subquery struct {
	m       *machine
	plan    *plan.Subquery
	root    operator
	fresh   bool // row or set holds the result
	row     []value.Value
	found   bool
	running turnstile
	set     *rowSet
	// lookup is compiled only where IN is tested, since a scan needs all the rows.
	lookup *lookup
}

func (c *compiler) subquery(node *plan.Subquery) *subquery {
	m := c.m
	if s := c.subqueries[node]; s != nil {
		return s
	}
	label := "Subquery, run once"
	if node.Correlated() {
		label = "Subquery, correlated"
	} else if !node.Implied {
		defer c.runOnce()()
	}
	s := &subquery{m: m, plan: node}
	s.root = c.traced(label, node.Root, func(root plan.Node) operator { return c.compileUnder(nil, root, node.Rules != nil) })
	if node.Volatile && !node.Correlated() { // to cut it short and start again would repeat its functions' effects
		s.root = &unwatched{over{s.root}, m}
	}
	if node.Rules != nil {
		s.set = c.newRowSet(node.Rules)
	}
	if c.subqueries == nil {
		c.subqueries = map[*plan.Subquery]*subquery{}
	}
	c.subqueries[node] = s
	m.forget = append(m.forget, func() {
		s.fresh = false
		s.running.leave()
		clear(s.row)
	})
	return s
}

// firstRow returns nil if there is none.
func (s *subquery) firstRow() []value.Value {
	if !s.fresh {
		if !s.running.enter(s.m) {
			return nil
		}
		s.root.open()
		if s.found = s.root.next(); s.found {
			s.row = s.m.save(s.row[:0], s.plan.Slots)
		}
		s.finish()
	}
	if !s.found {
		return nil
	}
	return s.row
}

func (s *subquery) allRows() *rowSet {
	if !s.fresh && s.running.enter(s.m) {
		s.set.clear()
		for s.root.open(); s.root.next(); {
			s.row = s.m.save(s.row[:0], s.plan.Slots)
			s.set.insert(s.row)
		}
		s.finish()
	}
	return s.set
}

// gaveNoValue reports whether the subquery has run for the whole statement, and gave nothing that a comparison or IN could be true of.
func (s *subquery) gaveNoValue() bool {
	switch {
	case !s.fresh:
		return false
	case s.set != nil:
		return len(s.set.withoutNull) == 0
	}
	return !s.found || s.row[0].IsNull()
}

// finish ends a run.
func (s *subquery) finish() {
	s.root.close()
	s.running.leave()
	if s.fresh = !s.plan.Correlated() && s.m.err == nil; s.m.err != nil && s.set != nil {
		s.set.clear()
	}
}

func (c *compiler) evalFirstRow(e *plan.Expr) eval {
	sub, result := c.subquery(e.Query), c.m.row(e.Slot, len(e.Query.Slots))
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

func (c *compiler) evalExists(e *plan.Expr) eval {
	s := c.subquery(e.Query)
	exists := func() bool { return s.firstRow() != nil }
	if !e.Query.Implied {
		return func() value.Value { return value.Bool(exists()) }
	}
	return c.evalImplied(exists, true)
}

// evalFits leaves the subquery's rows in its set if they fit, and otherwise does not try again in the statement.
func (c *compiler) evalFits(e *plan.Expr) eval {
	m, s, tooLarge := c.m, c.subquery(e.Query), false
	m.forget = append(m.forget, func() { tooLarge = false })
	return c.evalImplied(func() bool {
		if s.fresh || tooLarge || !s.running.enter(m) {
			return s.fresh
		}
		for s.root.open(); !tooLarge && s.root.next(); {
			s.row = m.save(s.row[:0], s.plan.Slots)
			if tooLarge = m.memory+3*int64(sizeOf(s.row)) > m.MemoryLimit/4; tooLarge {
				s.set.clear()
			} else {
				s.set.insert(s.row)
			}
		}
		s.finish()
		s.fresh = s.fresh && !tooLarge
		return s.fresh
	}, false)
}

// evalImplied compiles a test that runs an implied subquery, and gives ifFailed once that has failed.
// The subquery may read rows that the statement would never reach. If the statement does reach them, it fails then.
func (c *compiler) evalImplied(holds test, ifFailed bool) eval {
	m, failed := c.m, false
	m.forget = append(m.forget, func() { failed = false })
	return func() value.Value {
		if failed || m.err != nil {
			return value.Bool(ifFailed)
		}
		result := holds()
		if m.err != nil && !errors.Is(m.err, errCutShort) {
			m.err, failed, result = nil, true, ifFailed
		}
		return value.Bool(result)
	}
}

func (c *compiler) evalInQuery(e *plan.Expr) eval {
	sub, sought := c.subquery(e.Query), c.evals(e.Args)
	row := make([]value.Value, len(sought))
	if e.Query.Lookup != nil {
		if sub.lookup == nil {
			sub.lookup = c.newLookup(sub)
		}
		return func() value.Value { return sub.lookup.contains(evalInto(row, sought)) }
	}
	return func() value.Value { return sub.allRows().contains(evalInto(row, sought)) }
}
