package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/planner/plan"
)

// This file chooses how to read one table.
//
// The conditions on the table become terms (term.go). The terms narrow each index to a path (path.go),
// each path gets a cost (cost.go), and the cheapest wins. For WHERE a = 1 AND b > 2, an index on (a, b)
// gives a path of one short range, and the table itself a path that reads every row. All paths give the
// same rows, because a condition that a path's ranges do not settle stays as a filter.
//
// There are refinements. Ranges may be merged for their order (order.go), an index may be skipped through
// (skip.go), and an OR may become a union (union.go). If the best path depends on a parameter's value, the
// plan keeps several (choice.go), and one that counts on a LIMIT gets a fallback (fallback.go). A table
// without statistics gets the path that would hurt least if it grew.

// An access is a priced way to read a relation. Its operators are made only if it is chosen.
type access struct {
	planned
	bounded  bool
	build    func() plan.Node
	paths    []*path      // that it reads, if it is one path or a union
	narrowed []*plan.Expr // the conditions that bound those
}

// built returns the access with its operators made.
func (a access) built() planned {
	a.node = a.build()
	return a.planned
}

// chooseAccess picks the cheapest way to read the rows of a table that meet conditions.
func (p *planner) chooseAccess(rel *relation, conditions []*plan.Expr, w want, alone bool) access {
	r := &reading{planner: p, relation: rel, conditions: conditions, want: w, alone: alone}
	if p.Naive {
		r.want.order = nil
		x := r.pathThrough(rel.indexers[0])
		p.estimate(x)
		return r.accessBy(x, p.tableRows(rel.table)*shareOfAll(conditions))
	}
	r.terms = termsOf(rel, conditions)
	semi := p.semiJoinTerms(rel, conditions) // first, so that each path is charged for the EXISTS that it tests
	return p.withSemiJoins(r, p.chooseByTerms(r), semi)
}

func (p *planner) chooseByTerms(r *reading) access {
	rel, w := r.relation, r.want
	paths := p.candidates(r)
	rows := rowsAfter(paths)
	if x := paths[0]; len(paths) == 1 && x.isOneKey() {
		return r.accessBy(x, rows)
	}
	unions := p.unions(r)
	for _, union := range unions {
		rows = min(rows, union.rows)
	}
	var all []access
	for _, x := range paths {
		all = append(all, r.accessBy(x, rows))
	}
	best := r.cheapest(all)
	for _, union := range unions {
		union.rows = rows // or the union with the loosest estimate would seem to fill a LIMIT soonest
		if all = append(all, union); r.total(union) < r.total(best) || !best.bounded && !p.isMeasured(rel.table) {
			best = union
		}
	}
	// A walk in the wanted order may end long before a full scan. If it does not, its fallback limits the loss.
	hopeful := w.rows > 0 && !best.bounded && best.sorted == 0 && w.reach()-w.rows < rows/2+guessedLimit && !r.isVolatile()
	if walks := slices.DeleteFunc(slices.Clone(all), func(a access) bool { return a.sorted == 0 }); hopeful && len(walks) > 0 {
		best = r.cheapest(walks)
	}
	if skips := p.firstOfEach(r, rows); len(skips) > 0 && r.total(skips[0]) < r.total(best) {
		best, all = skips[0], append(all, skips[1:]...)
	} else if len(skips) > 0 {
		all = append(all, skips[0])
	}
	if apart, ok := p.nullsApart(r, paths); ok && best.sorted < apart.sorted && (hopeful || r.total(apart) < r.total(best) || !best.bounded && !p.isMeasured(rel.table)) {
		return apart
	}
	if best.paths[0].first {
		return r.insure(best, all)
	}
	return r.hedged(best, all)
}

// hedged returns best, with the means to change to another of all if its estimates prove wrong.
func (r *reading) hedged(best access, all []access) access {
	if options := r.alternatives(all, best); len(options) > 1 {
		return r.choice(options, all, best)
	}
	return r.insure(best, all)
}

func (r *reading) isVolatile() bool { return anyVolatile(r.conditions) }

func (r *reading) total(a access) float64 { return r.want.total(a.planned, a.isRanked()) }

func (p *planner) isMeasured(table *catalog.Table) bool {
	return p.statistics(table).Of(table.Rows) != nil
}

func (a planned) isRanked() bool {
	return a.exact != nil && a.exact.Index.Ranked && !a.exact.IsGet() && a.exact.Check == nil
}

// candidates returns the paths worth pricing.
func (p *planner) candidates(r *reading) []*path {
	indexers := r.usableIndexers()
	var paths, others []*path
	for _, indexer := range indexers {
		x, index := r.pathThrough(indexer), indexer.Index
		if x.scan.IsGet() && !slices.ContainsFunc(x.scan.Equal, func(m plan.Match) bool { return len(m.Values) != 1 }) {
			x.sorted = max(x.sorted, len(r.want.order)*btoi(r.alone))
			paths, others = []*path{x}, nil // one key: nothing is cheaper, so no statistics are needed
			break
		}
		// Walking a whole index is of use only for its order or its counts. Anything
		// else would shuffle the rows of a plain SELECT for next to no gain.
		if indexer == indexers[0] || x.scan.IsBounded() || r.givesOrder(x) || len(x.scan.Bounds) > 0 || r.want.counting && index.Ranked {
			paths = append(paths, x)
		}
		others = append(others, r.merging(x), p.skipping(r, indexer, x), r.withoutQueries(indexer, x))
	}
	paths = append(paths, slices.DeleteFunc(others, func(x *path) bool { return x == nil })...)
	for _, x := range paths {
		p.estimate(x)
	}
	if len(paths) > 1 && !p.isMeasured(r.table) {
		paths = r.safest(paths)
	}
	return paths
}

// givesOrder reports whether the path gives a key of the wanted order in which the rows differ.
func (r *reading) givesOrder(x *path) bool { return r.variesIn(r.want.order[:x.sorted]) }

func (r *reading) variesIn(order []plan.SortKey) bool {
	return slices.ContainsFunc(order, func(key plan.SortKey) bool { return !r.isSettled(key) })
}

// withoutQueries returns the path through x's index that needs no subquery to be read first, or nil if x needs none.
func (r *reading) withoutQueries(indexer *plan.Indexer, x *path) *path {
	if !slices.ContainsFunc(x.scan.Narrowed, hasUncorrelated) || !r.planner.isMeasured(r.table) {
		return nil
	}
	plain := *r
	plain.terms = slices.DeleteFunc(slices.Clone(r.terms), func(t *term) bool { return hasUncorrelated(t.condition) })
	if y := plain.pathThrough(indexer); y.scan.IsBounded() || r.want.rows > 0 && (indexer.Index.HoldsRows() || r.givesOrder(y)) {
		return y
	}
	return nil
}

// usableIndexers returns the index of a hint, or else all that hold every row that is
// sought. Only a hint brings in an asynchronous one, so no answer is stale by surprise.
func (r *reading) usableIndexers() []*plan.Indexer {
	usable := slices.DeleteFunc(slices.Clone(r.indexers), func(x *plan.Indexer) bool {
		return x.Index.Async && x.Index != r.only || !r.implied(x.Where, r.conditions)
	})
	if i := slices.IndexFunc(usable, func(x *plan.Indexer) bool { return x.Index == r.only }); i >= 0 {
		return usable[i : i+1]
	}
	return usable
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// safest keeps the paths that would hurt least if a table that is small now grew large.
func (r *reading) safest(paths []*path) []*path {
	merit := func(x *path) int {
		if len(x.scan.Equal) > 0 {
			return 4 + 2*len(x.scan.Equal) + btoi(r.isSorted(x))
		}
		return 2*btoi(x.scan.IsBounded()) + btoi(r.isSorted(x) || r.want.counting && x.scan.Index.Ranked)
	}
	best := merit(slices.MaxFunc(paths, func(a, b *path) int { return merit(a) - merit(b) }))
	return slices.DeleteFunc(paths, func(x *path) bool { return merit(x) < best })
}

func (r *reading) isSorted(x *path) bool { return x.sorted > 0 && x.sorted == len(r.want.order) }

// rowsAfter estimates the rows that meet all conditions, by the path that leaves least to guess.
func rowsAfter(paths []*path) float64 {
	x := slices.MinFunc(paths, func(a, b *path) int {
		// A skip scan to an equality is priced as if every prefix had a match, so it tells least.
		return cmp.Or(btoi(a.skipsToMatch())-btoi(b.skipsToMatch()), len(a.residual)-len(b.residual), cmp.Compare(a.keys, b.keys))
	})
	rows := x.keys * shareOfAll(x.residual)
	for _, other := range paths {
		rows = min(rows, other.keys)
	}
	return rows
}

func (x *path) price(rows float64) planned {
	priced := planned{rows: rows, cost: x.fixedCost + x.keys*x.perKey, upfront: x.upfront, sorted: x.sorted}
	if len(x.residual) == 0 && !x.merged && x.prefixes == nil {
		priced.exact = x.scan
	}
	return priced
}

func (r *reading) cheapest(all []access) access {
	return slices.MinFunc(all, func(a, b access) int { return cmp.Compare(r.total(a), r.total(b)) })
}

func (r *reading) sortByTotal(all []access) {
	slices.SortStableFunc(all, func(a, b access) int { return cmp.Compare(r.total(a), r.total(b)) })
}

func (r *reading) accessBy(x *path, rows float64) access {
	if !x.covering && !x.scan.Index.HoldsRows() {
		// Each row that it gives is fetched, however few entries were guessed to pass their filter.
		x.perKey = max(x.perKey, 1+min(1, rows/max(x.keys, 1))*costGet)
	}
	return access{planned: x.price(rows), bounded: x.scan.IsBounded(), paths: []*path{x}, narrowed: x.scan.Narrowed, build: func() plan.Node {
		if r.only != nil && r.only != x.scan.Index && !r.planner.Naive {
			r.planner.refusal = fmt.Errorf("INDEXED BY %s: the query's conditions do not imply the index's WHERE", r.only.Name)
		}
		return r.build(x, rows)
	}}
}
