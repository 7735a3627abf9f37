package planner

import (
	"math"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file plans skip scans, which pay where an index's first parts have few different values.
//
// A skip scan is a loop. Its outer half seeks from each value of those parts to the next, and its inner
// half is an ordinary path that takes them as equalities. With an index on (port, day), WHERE day = 7
// looks up (port, 7) for each port, and SELECT DISTINCT port reads only the first match of each port.

// leastSkipped is how many keys a prefix must have on average, for seeking past them to be worth pricing.
const leastSkipped = 8

// skipThrough returns the path that runs once for each value of an index's first n parts, among those
// that the plain path x reads. It returns nil unless the statistics show that those values are few.
func (p *planner) skipThrough(r *reading, indexer *plan.Indexer, x *path, n int) *path {
	index := indexer.Index
	statistics := p.statistics(r.table).Of(index)
	if statistics == nil || index.Async || n > len(index.Parts) || statistics.Keys < leastSkipped*statistics.Distinct[n-1] {
		return nil
	}
	slots := p.newSlotList(n)
	var fixed []plan.Match
	for _, slot := range slots {
		fixed = append(fixed, plan.Match{Values: []*plan.Expr{plan.SlotRef(slot, "prefix", plan.Typing{})}, MatchNull: true})
	}
	// What the outer half settles stays settled, unless it narrows parts beyond the prefix.
	inner := *r
	inner.conditions = slices.DeleteFunc(slices.Clone(r.conditions), func(c *plan.Expr) bool {
		return len(x.scan.Equal) < n && c.Op != plan.OpRowCompare && c.Op != plan.OpPrecedes && slices.Contains(x.scan.Narrowed, c) && !slices.Contains(x.residual, c)
	})
	y, outer := inner.pathThrough(indexer, fixed...), *x.scan
	p.estimate(x)
	prefixes := max(1, float64(statistics.Distinct[n-1])*x.keys/float64(statistics.Keys))
	y.prefixes = &plan.Prefixes{Estimate: plan.Estimate(math.Ceil(prefixes)), Scan: &outer, Slots: slots}
	return y
}

// skipping returns a path that skips to a condition on a later part than the plain path x reaches, or nil.
func (p *planner) skipping(r *reading, indexer *plan.Indexer, x *path) *path {
	parts := indexer.Index.Parts
	for n := len(x.scan.Equal) + 1; n < len(parts); n++ {
		if slices.ContainsFunc(r.terms, func(t *term) bool { return t.cmp != plan.IsNot && t.fits(0, r.relation, parts[n]) }) {
			return p.skipThrough(r, indexer, x, n)
		}
	}
	return nil
}

func (x *path) skipsToMatch() bool {
	return x.prefixes != nil && len(x.scan.Equal) > len(x.prefixes.Slots)
}

// firstOfEach returns the ways to read only one row for each value of want.distinct, the cheapest first.
func (p *planner) firstOfEach(r *reading, rows float64) (all []access) {
	if len(r.want.distinct) == 0 || !r.alone || r.isVolatile() {
		return nil
	}
	for _, indexer := range r.usableIndexers() {
		n := r.partsHolding(r.want.distinct, indexer.Index)
		if n == 0 {
			continue
		}
		x := r.pathThrough(indexer)
		y := p.skipThrough(r, indexer, x, max(n, len(x.scan.Equal)))
		if y == nil {
			continue
		}
		p.estimate(y)
		found := min(rows, y.prefixes.EstimatedRows())
		y.first, y.keys = true, min(y.keys, y.keys*y.prefixes.EstimatedRows()/max(rows, 1))
		all = append(all, r.accessBy(y, found))
	}
	r.sortByTotal(all)
	return all
}

// tiesReversed returns a walk in the same order as a, which reads each run of rows that tie from its other end. It
// reports false unless those runs are long. The rows that pass a filter often lie together, among the oldest or the newest.
func (r *reading) tiesReversed(a access) (_ access, ok bool) {
	x := a.paths[0]
	n := r.partsHolding(r.want.order, x.scan.Index)
	if len(a.paths) > 1 || x.merged || x.prefixes != nil || !r.isSorted(x) || n <= len(x.scan.Equal) {
		return a, false
	}
	indexer := r.indexers[slices.IndexFunc(r.indexers, func(indexer *plan.Indexer) bool { return indexer.Index == x.scan.Index })]
	y := r.planner.skipThrough(r, indexer, x, n)
	if y == nil || y.scan.IsGet() {
		return a, false
	}
	y.sorted, y.scan.Reverse, y.tiesReversed = x.sorted, !x.scan.Reverse, true
	r.planner.estimate(y)
	return r.accessBy(y, a.rows), true
}

// partsHolding returns how many of an index's first parts it takes to fix all the keys, or 0 if they cannot.
func (r *reading) partsHolding(keys []plan.SortKey, index *catalog.Index) (n int) {
	for _, key := range keys {
		at := slices.IndexFunc(index.Parts, r.partOf(key).SortsAs)
		if at < 0 && !r.isSettled(key) {
			return 0
		}
		n = max(n, at+1)
	}
	return n
}

// forEachPrefix completes a skip scan, given the operators of its inner half.
func (x *path) forEachPrefix(inner plan.Node, rows float64) plan.Node {
	if x.first {
		inner = firstRow(inner)
	}
	x.prefixes.Scan.Reverse = x.scan.Reverse != x.tiesReversed
	return &plan.LoopJoin{Estimate: plan.Estimate(rows), Left: x.prefixes, Right: inner}
}

func firstRow(input plan.Node) plan.Node {
	return &plan.Limit{Estimate: 1, Input: input, Count: plan.Constant(value.Int(1))}
}

// sampledPrefixes returns the different values that the samples have in a skip scan's prefix, as starts of keys.
func (x *path) sampledPrefixes() (prefixes [][]byte) {
	index := x.scan.Index
	for _, sample := range x.statistics.Samples {
		end := len(index.Prefix())
		for _, part := range index.Order[:len(x.prefixes.Slots)] {
			size, err := value.KeySize(sample[end:], part.Desc)
			if err != nil {
				return nil // the sample was cut short
			}
			end += size
		}
		prefixes = append(prefixes, sample[:end:end])
	}
	return slices.CompactFunc(prefixes, slices.Equal)
}
