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

func (r *reading) fullScanCost() float64 { return r.planner.tableRows(r.table) }

// isProbed reports whether an access is to be priced again once its parameters are known. Values that
// come from other rows or from subqueries cost more to look at, and are left to a fallback.
func (r *reading) isProbed(a access) bool {
	varies := false
	for _, x := range a.paths {
		if !x.isNarrowedBy((*plan.Expr).IsFixed) || x.prefixes != nil && x.fixedCost > r.fullScanCost() {
			return false
		}
		varies = varies || x.statistics != nil && (!x.isNarrowedBy(isConstant) || x.scan.Pattern != nil)
	}
	return varies
}

// choice returns the access that picks one of options each time that it runs. Its estimates are those of best.
func (r *reading) choice(options []access, best access) access {
	w := r.want
	if w.rows > 0 && slices.ContainsFunc(options, func(a access) bool { return a.sorted == len(w.order) }) && best.sorted < len(w.order) {
		// A LIMIT may end that option early, so the others must give its order too.
		best.cost += sortCost(best.rows, w.rows)
		best.sorted, best.upfront = len(w.order), best.cost
	}
	order := w.order[:best.sorted]
	best.exact = nil
	best.build = func() plan.Node {
		choice := &plan.Choice{Estimate: plan.Estimate(best.rows)}
		for _, a := range options {
			option, perRow := plan.Option{Node: a.build(), Fixed: a.cost}, 0.0
			if a.sorted < len(order) {
				option.Node = &plan.Sort{
					Estimate: plan.Estimate(a.rows), Input: option.Node, Keys: order, Carry: w.slots.Among(r.slots), Presorted: a.sorted, Top: r.alone && w.rows > 0,
				}
				perRow = 1
			} else if len(order) > 0 && w.rows > 0 {
				option.Wanted = w.rows + min(w.skipped, a.rows/2)
			}
			for _, x := range a.paths {
				if r.isProbed(a) {
					option.Fixed -= x.keys * x.perKey
					option.Probes = append(option.Probes, plan.Probe{Scan: x.scan, Prefixes: x.prefixes, PerKey: x.perKey + perRow, Statistics: x.statistics, Guess: x.guess})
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
