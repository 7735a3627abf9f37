package planner

import (
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file leaves the choice of a table's path to the executor, where that depends on values that the planner cannot see.
//
// For status = ?, an index is best if the status is rare and a full scan if it is common. The plan holds
// both, each with a formula for its cost, and the executor looks the value up in the statistics.

// alternatives returns best and the other accesses that some values would make cheaper than it.
func (r *reading) alternatives(all []access, best access) (options []access) {
	if best.paths[0].scan.Index.Ranked && (r.want.counting || r.want.skipped > 0) {
		return nil
	}
	varies := r.isProbed
	for _, a := range all {
		switch {
		case slices.Equal(a.paths, best.paths):
		case a.paths[0].first:
			continue
		case !varies(a) && !varies(best):
			continue
		case !varies(a) && a.sorted < best.sorted, len(a.paths) > 1 && best.bounded:
			continue
		case best.readsPartOf(a) && (a.sorted <= best.sorted || r.want.rows == 0):
			continue
		}
		options = append(options, a)
	}
	return options
}

// readsPartOf reports whether, for any values, an access reads no more keys than another and fetches no more rows.
func (a access) readsPartOf(other access) bool {
	if len(a.paths) > 1 || len(other.paths) > 1 {
		return false
	}
	x, y := a.paths[0], other.paths[0]
	return x.prefixes == nil && x.covering && y.scan.Index.Where == "" && isSubset(y.scan.Narrowed, x.scan.Narrowed)
}

// isProbed reports whether an access is to be priced again once its parameters are known. Values that
// come from other rows or from subqueries cost more to look at, and are left to a fallback.
func (r *reading) isProbed(a access) bool {
	varies := false
	for _, x := range a.paths {
		if !x.isNarrowedBy((*plan.Expr).IsFixed) || x.prefixes != nil && (x.fixedCost > r.planner.tableRows(r.table) || len(x.sampledPrefixes()) == 0) {
			return false
		}
		varies = varies || x.statistics != nil && (!x.isNarrowedBy(isConstant) || x.scan.Pattern != nil)
	}
	return varies
}

// probe returns the way to estimate the path's keys, each of which costs so much more than reading it.
func (x *path) probe(perRow float64) plan.Probe {
	probe := plan.Probe{Scan: x.scan, Prefixes: x.prefixes, PerKey: x.perKey + perRow, Statistics: x.statistics, Guess: x.guess}
	if x.prefixes != nil {
		probe.Samples = x.sampledPrefixes()
	}
	return probe
}

// choice returns the access that picks one of options each time that it runs. Its estimates are those of best.
// The options get their rivals from among all.
func (r *reading) choice(options, all []access, best access) access {
	w := r.want
	if w.rows > 0 && slices.ContainsFunc(options, func(a access) bool { return a.sorted == len(w.order) }) && best.sorted < len(w.order) {
		// A LIMIT may end that option early, so the others must give its order too.
		best.cost += sortCost(best.rows, w.rows)
		best.sorted, best.upfront = len(w.order), best.cost
	}
	if r.alone && w.rows > 0 && slices.ContainsFunc(all, func(a access) bool { return a.sorted > 0 }) {
		best.planned = sorted(best.planned, w.order, nil)
	}
	order := w.order[:best.sorted]
	best.exact = nil
	best.build = func() plan.Node {
		choice := &plan.Choice{Estimate: plan.Estimate(best.rows)}
		// The executor need not price an option whose fixed cost is above another's total.
		slices.SortStableFunc(options, func(a, b access) int { return btoi(a.skips()) - btoi(b.skips()) })
		for _, a := range options {
			option, perRow := plan.Option{Node: r.insuredNode(a, r.rivalsOf(a, options, all), order), Fixed: a.cost}, 0.0
			if perRow = float64(btoi(a.sorted < len(order))); a.sorted > 0 && len(order) > 0 && w.rows > 0 {
				option.Wanted = w.rows + min(w.skipped, a.rows/2)
			}
			for _, x := range a.paths {
				if r.isProbed(a) {
					option.Fixed -= x.keys * x.perKey
					option.Probes = append(option.Probes, x.probe(perRow))
				} else {
					option.Fixed += x.keys * perRow
				}
			}
			choice.Options = append(choice.Options, option)
		}
		return choice
	}
	return best
}

func (a access) skips() bool {
	return slices.ContainsFunc(a.paths, func(x *path) bool { return x.prefixes != nil })
}
