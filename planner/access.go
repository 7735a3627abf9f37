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
// There are three refinements. An OR may become a union of one path for each branch. If the best path
// depends on a parameter's value, the plan keeps several, and the executor chooses. And a table without
// statistics gets the path that would hurt least if it grew.

// maxUnionBranches bounds the OR that becomes a union, whose every branch tests those before it.
const maxUnionBranches = 32

// An access is a priced way to read a relation. Its operators are made only if it is chosen.
type access struct {
	planned
	bounded bool
	build   func() plan.Node
}

// chooseAccess picks the cheapest way to read the rows of a table that meet conditions.
func (p *planner) chooseAccess(rel *relation, conditions []*plan.Expr, w want, alone bool) access {
	r := &reading{relation: rel, conditions: conditions, want: w, alone: alone}
	if p.Naive {
		r.want.order = nil
		return p.accessBy(r, r.pathThrough(rel.indexers[0]), p.tableRows(rel.table)*shareOfAll(conditions))
	}
	r.terms = termsOf(rel, conditions)
	paths := p.candidates(r)
	rows := rowsAfter(paths)
	best := p.cheapest(r, paths, rows)
	chosen := p.accessBy(r, best, rows)
	if best.scan.IsGet() && best.ranges == 1 {
		return chosen
	}
	for _, c := range conditions {
		union, ok := p.unionFor(r, c)
		if ok && (w.total(union.planned, false) < w.total(chosen.planned, chosen.isRanked()) || !chosen.bounded && !p.isMeasured(rel.table)) {
			return union
		}
	}
	if options := r.alternatives(paths, best); len(options) > 1 {
		if chosen.exact = nil; r.orderCompetes(options) {
			if !r.isSorted(best) {
				chosen.cost += sortCost(rows, w.rows)
			}
			chosen.sorted = len(w.order)
		}
		chosen.build = func() plan.Node { return r.choice(options, rows) }
	}
	return chosen
}

func (p *planner) isMeasured(table *catalog.Table) bool {
	return p.statistics(table).Of(table.Rows) != nil
}

func (a planned) isRanked() bool {
	return a.exact != nil && a.exact.Index.Ranked && !a.exact.IsGet() && a.exact.Check == nil
}

// candidates returns the paths worth pricing.
func (p *planner) candidates(r *reading) []*path {
	indexers := r.usableIndexers()
	var paths []*path
	for _, indexer := range indexers {
		x, index := r.pathThrough(indexer), indexer.Index
		if x.scan.IsGet() && !slices.ContainsFunc(x.scan.Equal, func(m plan.Match) bool { return len(m.Values) != 1 }) {
			x.sorted = max(x.sorted, len(r.want.order)*btoi(r.alone))
			paths = []*path{x} // one key: nothing is cheaper, so no statistics are needed
			break
		}
		// Walking a whole index is of use only for its order or its counts. Anything
		// else would shuffle the rows of a plain SELECT for next to no gain.
		if indexer == indexers[0] || x.scan.IsBounded() || x.sorted > 0 || len(x.scan.Bounds) > 0 || r.want.counting && index.Ranked {
			paths = append(paths, x)
		}
	}
	for _, x := range paths {
		p.estimate(x)
	}
	if len(paths) > 1 && !p.isMeasured(r.table) {
		paths = r.safest(paths)
	}
	return paths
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
		return cmp.Or(len(a.residual)-len(b.residual), cmp.Compare(a.keys, b.keys))
	})
	rows := x.keys * shareOfAll(x.residual)
	for _, other := range paths {
		rows = min(rows, other.keys)
	}
	return rows
}

func (r *reading) price(x *path, rows float64) planned {
	priced := planned{rows: rows, cost: x.fixedCost + x.keys*r.costPerKey(x), sorted: x.sorted}
	if len(x.residual) == 0 {
		priced.exact = x.scan
	}
	return priced
}

func (p *planner) cheapest(r *reading, paths []*path, rows float64) *path {
	total := func(x *path) float64 {
		priced := r.price(x, rows)
		return r.want.total(priced, priced.isRanked())
	}
	return slices.MinFunc(paths, func(a, b *path) int { return cmp.Compare(total(a), total(b)) })
}

func (p *planner) accessBy(r *reading, x *path, rows float64) access {
	p.estimate(x)
	return access{r.price(x, rows), x.scan.IsBounded(), func() plan.Node {
		if r.only != nil && r.only != x.scan.Index && !p.Naive {
			p.refusal = fmt.Errorf("INDEXED BY %s: the query's conditions do not imply the index's WHERE", r.only.Name)
		}
		return r.build(x, rows)
	}}
}

// alternatives returns best and the paths that some parameters would make cheaper than it.
func (r *reading) alternatives(paths []*path, best *path) []*path {
	if best.scan.Index.Ranked && (r.want.counting || r.want.skipped > 0) {
		return nil
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(x *path) bool {
		return x != best && !x.dependsOnParameters() && !best.dependsOnParameters()
	})
	if !r.orderCompetes(paths) {
		paths = slices.DeleteFunc(paths, func(x *path) bool { return x.sorted < best.sorted })
	}
	// Where one path reads a part of what another reads, and fetches no more, parameters cannot help the other.
	if best.covering && best.dependsOnParameters() {
		paths = slices.DeleteFunc(paths, func(x *path) bool { return x != best && !x.scan.IsBounded() })
	}
	return paths
}

// orderCompetes reports whether two kinds of path are both in the running. One is in the wanted order, so
// a LIMIT ends it early if many rows pass. The other needs a sort, but may have few rows.
func (r *reading) orderCompetes(paths []*path) bool {
	return r.want.rows > 0 && !r.want.grouping && slices.ContainsFunc(paths, r.isSorted) &&
		slices.ContainsFunc(paths, func(x *path) bool { return !r.isSorted(x) && x.dependsOnParameters() })
}

func (x *path) dependsOnParameters() bool {
	return x.statistics != nil && x.scan.Every((*plan.Expr).IsFixed) && (!x.scan.Every(isConstant) || x.scan.Pattern != nil)
}

func (r *reading) choice(paths []*path, rows float64) plan.Node {
	choice := &plan.Choice{Estimate: plan.Estimate(rows)}
	competing := r.orderCompetes(paths)
	for _, x := range paths {
		option := plan.Option{Node: r.build(x, rows), Fixed: r.price(x, rows).cost}
		if x.dependsOnParameters() {
			option.Fixed, option.PerKey = x.fixedCost, r.costPerKey(x)
			option.Probe, option.Statistics, option.Guess = x.scan, x.statistics, x.guess
		}
		if competing && r.isSorted(x) {
			option.Wanted = r.want.rows + min(r.want.skipped, rows/2)
		} else if competing {
			option.Node = &plan.Sort{Estimate: plan.Estimate(rows), Input: option.Node, Keys: r.want.order, Carry: r.want.slots.Among(r.slots), Presorted: x.sorted, Top: r.alone}
		}
		choice.Options = append(choice.Options, option)
	}
	return choice
}

// unionFor reads each branch of an OR through an index of its own. A branch leaves
// out the rows of those before it, so no row comes twice and nothing is remembered.
func (p *planner) unionFor(r *reading, or *plan.Expr) (union access, ok bool) {
	branches := or.Operands(plan.OpOr)
	if len(branches) < 2 || len(branches) > maxUnionBranches || or.Volatile {
		return union, false
	}
	rest := slices.DeleteFunc(slices.Clone(r.conditions), func(c *plan.Expr) bool { return c == or })
	var parts []access
	for _, branch := range branches {
		own := branch.Operands(plan.OpAnd)
		part := &reading{relation: r.relation, conditions: slices.Concat(own, rest), want: want{slots: r.want.slots}}
		part.terms = termsOf(r.relation, part.conditions)
		paths := slices.DeleteFunc(p.candidates(part), func(x *path) bool {
			return !x.scan.IsBounded() || !slices.ContainsFunc(x.scan.Narrowed, func(c *plan.Expr) bool { return slices.Contains(own, c) })
		})
		if len(paths) == 0 {
			return union, false
		}
		rows := rowsAfter(paths)
		chosen := p.accessBy(part, p.cheapest(part, paths, rows), rows)
		parts = append(parts, chosen)
		union.rows, union.cost = union.rows+chosen.rows, union.cost+chosen.cost
		rest = append(rest, plan.Apply(plan.OpNot, plan.Apply(plan.OpIsTrue, branch)))
	}
	union.bounded = true
	union.build = func() plan.Node {
		concat := &plan.Concat{Estimate: plan.Estimate(union.rows), Label: "Union of ranges"}
		for _, part := range parts {
			concat.Inputs = append(concat.Inputs, part.build())
		}
		return concat
	}
	return union, true
}
