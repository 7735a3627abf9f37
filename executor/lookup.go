package executor

import (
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
	spent             float64  // on lookups in this statement
	keys              int      // that those have read
	tried             int      // keys, when reading the subquery was last tried
	asked             keyTable // the first values that were looked up, if the answers hold for the whole statement
	present           []bool   // for each of those, whether the subquery has it
	askedBytes        int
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
	if !math.IsInf(node.Budget, 1) {
		label += " for its first values"
	}
	firstRow := func(query plan.Node) operator { return c.compileUnder(nil, query, false) }
	l := &lookup{subquery: s, sought: node.Sought, equal: c.traced(label, node.Equal, firstRow)}
	l.nulls = c.traced("Subquery, searched for NULL", node.Nulls, firstRow)
	c.m.forget = append(c.m.forget, l.forget)
	l.watch.isOver = func() bool { return l.watch.used.reads() > luckyReads(int64(l.tried)) }
	return l
}

func (l *lookup) forget() {
	l.spent, l.keys, l.tried, l.hasNulls, l.hasRows = 0, 0, 0, answer{}, answer{}
	l.asked.clear()
	l.askedBytes, l.present = 0, l.present[:0]
}

func (l *lookup) contains(row []value.Value) value.Value {
	if l.tryReading(); l.fresh || l.spent >= l.plan.Lookup.Budget {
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

// find reports whether the subquery has a row that equals this one. It remembers its first answers, since a column often has few different values.
func (l *lookup) find(row []value.Value) bool {
	const mostAskedBytes = 4 << 10
	if l.plan.Correlated() {
		return l.search(row)
	}
	if n := l.asked.find(l.set.keyOf(row)); n != none {
		return l.present[n]
	}
	found := l.search(row)
	// A rival that ran during the search may have asked for the same value.
	if key := l.set.keyOf(row); l.m.err == nil && l.askedBytes+len(key) <= mostAskedBytes && l.asked.find(key) == none {
		l.asked.add(key)
		l.askedBytes, l.present = l.askedBytes+len(key), append(l.present, found)
	}
	return found
}

func (l *lookup) search(row []value.Value) bool {
	keysBefore, before := l.m.Reader.KeysRead(), l.m.work
	l.m.restore(l.sought, row)
	found := l.hasRow(l.equal)
	l.keys += int(l.m.Reader.KeysRead() - keysBefore)
	l.spent += l.m.minus(before).plannedCost() + 1 // a lookup that reads nothing is not free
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
