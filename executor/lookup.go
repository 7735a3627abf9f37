package executor

import (
	"fmt"
	"math"
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A lookup answers x IN (SELECT ...) through an index, for as long as that is cheaper than hashing the subquery.
//
// IN has three results. It is true if a row equals x. Otherwise it is NULL if the subquery has a NULL, or if
// x is NULL and the subquery has any row, and else it is false. Each of those is a question for one row.
type lookup struct {
	*subquery
	sought            []plan.Slot
	equal, nulls      operator
	runs, keys        int // spent in this statement
	tried             int // keys, when reading the subquery was last tried
	watch             watch
	hasNulls, hasRows answer
}

// An answer is whether a query has a row, once that is known.
type answer struct{ known, yes bool }

func (c *compiler) newLookup(s *subquery) *lookup {
	if !s.plan.Correlated() {
		defer c.runOnce()()
	}
	node := s.plan.Lookup
	label := "Subquery, looked up"
	if node.Runs < math.MaxInt {
		label += fmt.Sprintf(" for its first %d values", node.Runs)
	}
	firstRow := func(query plan.Node) operator { return c.compileUnder(nil, query, false) }
	l := &lookup{subquery: s, sought: node.Sought, equal: c.traced(label, node.Equal, firstRow)}
	l.nulls = c.traced("Subquery, searched for NULL", node.Nulls, firstRow)
	c.m.forget = append(c.m.forget, func() { l.runs, l.keys, l.tried, l.hasNulls, l.hasRows = 0, 0, 0, answer{}, answer{} })
	l.watch.isOver = func() bool { return l.watch.used.reads() > luckyReads(int64(l.tried)) }
	return l
}

func (l *lookup) contains(row []value.Value) value.Value {
	if l.tryReading(); l.fresh || l.runs == l.plan.Lookup.Runs || l.keys >= l.plan.Lookup.Keys {
		return l.allRows().contains(row)
	}
	var undecided bool
	if slices.ContainsFunc(row, value.Value.IsNull) {
		undecided = l.ask(&l.hasRows, l.root)
	} else {
		if l.find(row) {
			return value.Bool(true)
		}
		undecided = l.ask(&l.hasNulls, l.nulls)
	}
	switch {
	case !undecided:
		return value.Bool(false)
	case len(row) == 1:
		return value.Null
	default: // the other columns may still tell the rows apart
		return l.allRows().contains(row)
	}
}

// tryReading starts to read the subquery whole, each time that the lookups have grown fourfold, since it may be far smaller than estimated.
func (l *lookup) tryReading() {
	const firstTry = 128
	if l.fresh || l.keys < max(firstTry, 4*l.tried) || l.plan.Correlated() {
		return
	}
	l.tried, l.watch.used = l.keys, work{}
	l.m.enter(&l.watch)
	l.allRows()
	l.m.leave(&l.watch)
}

func (l *lookup) find(row []value.Value) bool {
	before := l.m.Reader.KeysRead()
	l.m.restore(l.sought, row)
	found := l.hasRow(l.equal)
	l.runs, l.keys = l.runs+1, l.keys+int(l.m.Reader.KeysRead()-before)
	return found
}

func (l *lookup) ask(a *answer, query operator) bool {
	if !a.known {
		a.yes = l.hasRow(query)
		a.known = !l.plan.Correlated() && l.m.err == nil
	}
	return a.yes
}

func (l *lookup) hasRow(query operator) bool {
	if !l.running.enter(l.m) {
		return false
	}
	defer l.running.leave()
	return hasRow(query)
}

func hasRow(query operator) bool {
	defer query.close()
	query.open()
	return query.next()
}
