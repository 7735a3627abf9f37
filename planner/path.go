package planner

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/planner/plan"
)

// This file works out what one index can do for a query.
//
// An index is sorted by its first part, then its second, and so on. So equalities on its first parts and a
// range on the next select adjacent keys. With an index on (a, b, c), the condition a = 1 AND b > 2 AND c
// = 3 reads the keys from (1, 2) to the end of a = 1. That settles the first two conditions, meaning that
// every key in the range meets them. The third is residual: a filter must test it.
//
// A path also records whether its keys come in the wanted order, and whether its entries hold all the
// columns that are needed. If they do not, each entry costs a fetch of its row.

// A path is one way to read the rows of a table that meet some conditions.
type path struct {
	scan     *plan.Scan
	residual []*plan.Expr // the conditions that the scan does not settle
	covering bool         // the index holds every column that is needed
	sorted   int
	merged   bool           // its ranges are read side by side (order.go)
	prefixes *plan.Prefixes // the outer half, if it is a skip scan (skip.go)
	first    bool           // it gives only one row for each prefix
	// tiesReversed says that its prefixes come in the opposite direction to the keys of each.
	tiesReversed bool

	ranges, keys      float64
	guess             float64 // keys in one range, before any sample is seen
	fixedCost, perKey float64
	upfront           float64 // the part of fixedCost that comes before the first row
	statistics        *catalog.IndexStatistics
}

// isNarrowedBy reports whether all the expressions that the query gives the path's ranges pass a test.
func (x *path) isNarrowedBy(test func(*plan.Expr) bool) bool {
	if x.prefixes == nil {
		return x.scan.Every(test)
	}
	rest := *x.scan
	rest.Equal = rest.Equal[len(x.prefixes.Slots):]
	return rest.Every(test) && x.prefixes.Scan.Every(test)
}

// isOneKey reports whether the path is a single get.
func (x *path) isOneKey() bool { return x.scan.IsGet() && x.ranges == 1 }

// A reading is a request to read one table: the conditions on its rows, and what the operators above want
// of them.
type reading struct {
	planner *planner
	*relation
	conditions []*plan.Expr
	terms      []*term
	want       want
	alone      bool // no later join multiplies its rows
}

// pathThrough narrows an index as far as the terms allow: equalities on its first
// parts, then a range on the next. The very first parts may be fixed already.
func (r *reading) pathThrough(indexer *plan.Indexer, fixed ...plan.Match) *path {
	index := indexer.Index
	scan := &plan.Scan{Index: index, Row: r.slots[0], Alias: r.alias, Equal: fixed, WithExpired: r.withExpired}
	settled := map[*plan.Expr]bool{}
	for _, c := range r.conditions {
		settled[c] = indexer.Where != nil && r.implied(c, indexer.Where.Operands(plan.OpAnd))
	}
	parts := index.Order
	if index.Unique {
		parts = index.Parts // its keys may end here
	}
	for parts = parts[len(fixed):]; len(parts) > 0; parts = parts[1:] {
		t := r.bestMatch(parts[0])
		if t == nil || t.multiplies(scan.Equal) {
			break
		}
		scan.Equal, scan.Narrowed = append(scan.Equal, t.match()), append(scan.Narrowed, t.condition)
		settled[t.condition] = t.settles()
	}
	r.narrow(scan, parts, settled)
	r.narrowByPlace(scan, settled)
	if index.Local {
		scan.Partition = r.partitionMatches(scan)
	}
	if index.Async {
		scan.Check = indexer
	}

	x := &path{scan: scan}
	x.residual = slices.DeleteFunc(slices.Clone(r.conditions), func(c *plan.Expr) bool { return settled[c] })
	x.covering = index.Async || !slices.ContainsFunc(r.columnsFor(x.residual), func(column int) bool { return !index.Holds(column) })
	x.sorted, scan.Reverse = r.orderOf(index.Order, true)
	x.perKey = r.costPerKey(x)
	return x
}

func (r *reading) partitionMatches(scan *plan.Scan) (matches []plan.PartitionMatch) {
	for _, part := range r.table.PartitionKey {
		t := r.bestMatch(part)
		if t == nil {
			return nil
		}
		matches = append(matches, plan.PartitionMatch{Match: t.match(), Equal: slices.IndexFunc(scan.Index.Order[:len(scan.Equal)], part.SortsAs)})
	}
	return matches
}

// bestMatch returns the equality that leaves a part the fewest values, or nil.
func (r *reading) bestMatch(part catalog.KeyPart) (best *term) {
	for _, t := range r.terms {
		if t.isMatch() && t.fits(0, r.relation, part) && (best == nil || t.isNarrowerThan(best)) {
			best = t
		}
	}
	return best
}

// narrow bounds the first of parts, if there is one.
func (r *reading) narrow(scan *plan.Scan, parts []catalog.KeyPart, settled map[*plan.Expr]bool) {
	for _, t := range r.terms {
		switch {
		case t.cmp == plan.IsNot && r.neverNull(t.columns[0], scan):
			settled[t.condition] = true
		case len(parts) == 0 || t.isMatch() || !t.fits(0, r.relation, parts[0]):
		case t.pattern == nil:
			bound, exact := t.bound(r.relation, parts)
			settled[t.condition] = settled[t.condition] || exact
			scan.Bounds = append(scan.Bounds, bound)
			if t.cmp != plan.IsNot || len(r.terms) == 1 {
				scan.Narrowed = append(scan.Narrowed, t.condition)
			}
		case scan.Pattern == nil:
			scan.Pattern, scan.Narrowed = t.pattern, append(scan.Narrowed, t.condition)
		}
	}
}

func (r *reading) neverNull(column int, scan *plan.Scan) bool {
	for i, match := range scan.Equal {
		if scan.Index.Order[i].Column == column && !match.MatchNull {
			return true
		}
	}
	return r.fields[column].NotNull
}

// columnsFor returns the positions of the columns that are needed above or by these conditions.
func (r *reading) columnsFor(conditions []*plan.Expr) (columns []int) {
	read := plan.SlotSet{}
	read.AddAll(conditions...)
	for i, slot := range r.slots {
		if read[slot] || r.want.slots[slot] {
			columns = append(columns, i)
		}
	}
	return columns
}

// split separates the residual conditions that the index entry alone can decide.
func (r *reading) split(x *path) (onEntry, onRow []*plan.Expr) {
	for _, c := range x.residual {
		held := true
		c.EachSlot(func(slot plan.Slot) {
			column := slices.Index(r.slots, slot)
			held = held && (column < 0 || x.scan.Index.Holds(column))
		})
		if held {
			onEntry = append(onEntry, c)
		} else {
			onRow = append(onRow, c)
		}
	}
	return onEntry, onRow
}

// costPerKey is what each key that a path reads adds to its fixed cost.
func (r *reading) costPerKey(x *path) float64 {
	switch {
	case x.scan.Index.HoldsRows():
		return 1
	case x.scan.Check != nil:
		return 1 + costGet
	case x.covering:
		return 0.9 // entries are shorter than rows
	}
	onEntry, _ := r.split(x)
	return 1 + shareOfAll(onEntry)*costGet
}

// build makes a path's operators: the scan, a filter on the entries, the fetch, and a filter on the rows.
func (r *reading) build(x *path, rows float64) plan.Node {
	x.scan.Guard = r.guard(x.scan)
	if x.prefixes != nil {
		x.prefixes.Scan.Guard = r.guardOfSkipping(x)
		inner := *x
		inner.prefixes, inner.keys = nil, x.keys/x.prefixes.EstimatedRows()
		return x.forEachPrefix(r.build(&inner, rows/x.prefixes.EstimatedRows()), rows)
	}
	scan, index := x.scan, x.scan.Index
	var read plan.Node = scan
	if x.merged {
		read = &plan.MergeRanges{Estimate: plan.Estimate(x.keys), Scan: scan}
	}
	scan.Estimate, scan.IndexOnly = plan.Estimate(x.keys), x.covering && !index.HoldsRows() && !index.Async
	scan.Columns = r.columnsFor(x.residual)
	if index.HoldsRows() && !scan.IsBounded() {
		scan.Advice = r.advice()
	}
	if index.HoldsRows() || index.Async {
		return r.completed(read, &scan.Columns, x.residual, rows)
	}
	if x.covering {
		return filtered(read, x.residual, rows)
	}
	fetch := &plan.Fetch{Table: r.table, Row: scan.Row}
	fetch.Columns = slices.DeleteFunc(slices.Clone(scan.Columns), index.Holds)
	scan.Columns = slices.DeleteFunc(scan.Columns, func(column int) bool { return !index.Holds(column) })
	scan.Columns = append(scan.Columns, r.table.Locator()...)
	onEntry, onRow := r.split(x)
	fetch.Estimate = plan.Estimate(max(rows, x.keys*shareOfAll(onEntry)))
	fetch.Input = filtered(read, onEntry, fetch.EstimatedRows())
	return r.completed(fetch, &fetch.Columns, onRow, rows)
}

// filtered tests the conditions with subqueries last, since they cost most.
func filtered(input plan.Node, conditions []*plan.Expr, rows float64) plan.Node {
	if len(conditions) == 0 {
		return input
	}
	var cheap, costly []*plan.Expr
	for _, c := range conditions {
		if c.HasQuery {
			costly = append(costly, c)
		} else {
			cheap = append(cheap, c)
		}
	}
	return &plan.Filter{Estimate: plan.Estimate(rows), Input: input, Condition: allOf(append(cheap, costly...))}
}
