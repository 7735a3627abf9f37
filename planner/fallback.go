package planner

import (
	"cmp"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file insures a plan that counts on a LIMIT to end it early.
//
// Estimates assume that the rows which pass a filter are spread evenly. A walk in the order of id then finds
// ten overdue jobs at once, and beats reading them all from an index and sorting. But there may be none, or
// they may all lie at the far end. So such a plan gets the other as its fallback, and its scans get meters.
// The executor changes plans when the meters show that the first has cost more than the second would.

const (
	// mostUninsured is how many times the other plan's cost a plan may lose, if it can have no fallback.
	mostUninsured = 10
	// leastPerKey keeps the counting of a fallback's keys to a fraction of the first plan's work.
	leastPerKey = 3
)

// stopsEarly reports whether the operators above are likely to take only the first of a source's rows.
func (w want) stopsEarly(source planned) bool {
	return w.rows > 0 && (source.sorted > 0 || len(w.order) == 0) && source.cost-source.upfront > negligibleCost
}

// insure gives chosen a fallback from among all, if one of the options that it may run counts on a LIMIT. The
// fallback is an access whose ranges settle a condition that the option has to filter by. If there is none, it
// is one that gives no order and is much cheaper to read to its end.
func (r *reading) insure(chosen access, options, all []access) access {
	var atStake []*plan.Expr
	var worst float64
	for _, a := range options {
		for _, x := range a.paths {
			if r.want.stopsEarly(a.planned) && a.sorted >= chosen.sorted && len(x.residual) > 0 {
				atStake, worst = append(atStake, x.residual...), max(worst, a.cost)
			}
		}
	}
	safe := slices.DeleteFunc(slices.Clone(all), func(a access) bool {
		return !a.bounded || a.paths[0].merged || len(a.paths) > 1 && a.sorted > 0 ||
			!slices.ContainsFunc(a.narrowed, func(c *plan.Expr) bool { return slices.Contains(atStake, c) })
	})
	if len(safe) == 0 {
		safe = slices.DeleteFunc(all, func(a access) bool { return a.cost >= worst/2 || a.sorted > 0 || chosen.sorted == 0 })
	}
	if len(safe) == 0 || r.isVolatile() {
		return chosen
	}
	first, second := chosen, slices.MinFunc(safe, func(a, b access) int { return cmp.Compare(a.cost, b.cost) })
	chosen.exact = nil
	chosen.build = func() plan.Node { return r.planner.insured(r.want, first.built(), second.built(), r.slots) }
	return chosen
}

// insured returns the operators that try first, and fall back on second. Both give rows in the given slots.
func (p *planner) insured(w want, first, second planned, slots []plan.Slot) plan.Node {
	f := &plan.Fallback{Estimate: plan.Estimate(first.rows), Slots: w.slots.Among(slots), Drivers: drivers(second.node)}
	safe := sorted(second, w.order[:first.sorted], f.Slots)
	f.First, f.Second, f.Fixed = metered(first.node, f, 1), safe.node, safe.cost
	if len(f.Drivers) > 0 {
		// All but the fixed part of the cost is taken to grow with the keys that the drivers turn out to have.
		var keys, seeks float64
		f.Fixed, f.PerRange = second.upfront, costSeek
		for _, scan := range f.Drivers {
			f.Fixed = max(f.Fixed, p.costOfRanges(scan))
			keys, seeks = keys+scan.EstimatedRows(), seeks+costSeek*float64(btoi(!scan.IsGet()))
		}
		f.PerKey = max(leastPerKey, (safe.cost-second.upfront-seeks)/max(keys, 1))
	}
	return f
}

// drivers returns the scans whose rows all the rest of a plan's work starts from, or nil if they are not known.
func drivers(node plan.Node) []*plan.Scan {
	switch n := node.(type) {
	case *plan.Scan:
		if n.IsBounded() {
			return []*plan.Scan{n}
		}
	case *plan.Filter:
		return drivers(n.Input)
	case *plan.Fetch:
		return drivers(n.Input)
	case *plan.Compute:
		return drivers(n.Input)
	case *plan.Project:
		return drivers(n.Input)
	case *plan.Aggregate:
		return drivers(n.Input)
	case *plan.LoopJoin:
		return drivers(n.Left)
	case *plan.HashJoin:
		return drivers(n.Left)
	case *plan.Choice:
		if at := slices.IndexFunc(n.Options, func(o plan.Option) bool { return len(o.Probes) > 0 }); at >= 0 {
			return drivers(n.Options[at].Node)
		}
	case *plan.Concat:
		var all []*plan.Scan
		for _, input := range n.Inputs {
			own := drivers(input)
			if own == nil {
				return nil
			}
			all = append(all, own...)
		}
		return all
	}
	return nil
}

// metered returns a copy of a plan whose scans charge f so much for each row. It leaves alone whatever
// may keep its rows for a later run, since a meter can end a scan before it is complete.
func metered(node plan.Node, f *plan.Fallback, cost float64) plan.Node {
	inside := func(input plan.Node) plan.Node { return metered(input, f, cost) }
	all := func(inputs []plan.Node) (copies []plan.Node) {
		for _, input := range inputs {
			copies = append(copies, inside(input))
		}
		return copies
	}
	switch n := node.(type) {
	case *plan.Scan:
		if n.IsGet() || n.Check != nil {
			cost += costGet
		}
		return &plan.Meter{Estimate: n.Estimate, Input: n, Of: f, Cost: cost}
	case *plan.MergeRanges, *plan.Meter:
		return &plan.Meter{Estimate: plan.Estimate(n.EstimatedRows()), Input: n, Of: f, Cost: cost}
	case *plan.Fetch:
		return changed(n, func(n *plan.Fetch) { n.Input = metered(n.Input, f, cost+costGet) })
	case *plan.Filter:
		if n.Condition.HasQuery {
			cost += costSeek
		}
		return changed(n, func(n *plan.Filter) { n.Input = inside(n.Input) })
	case *plan.Compute:
		return changed(n, func(n *plan.Compute) { n.Input = inside(n.Input) })
	case *plan.Project:
		return changed(n, func(n *plan.Project) { n.Input = inside(n.Input) })
	case *plan.Sort:
		if n.Presorted > 0 {
			return changed(n, func(n *plan.Sort) { n.Input = inside(n.Input) })
		}
	case *plan.Aggregate:
		return changed(n, func(n *plan.Aggregate) { n.Input = inside(n.Input) })
	case *plan.LoopJoin:
		return changed(n, func(n *plan.LoopJoin) { n.Left, n.Right = metered(n.Left, f, cost+costGet), metered(n.Right, f, 1) })
	case *plan.HashJoin:
		return changed(n, func(n *plan.HashJoin) { n.Left = metered(n.Left, f, cost+costHashProbe) })
	case *plan.Concat:
		return changed(n, func(n *plan.Concat) { n.Inputs = all(n.Inputs) })
	case *plan.Merge:
		return changed(n, func(n *plan.Merge) { n.Inputs = all(n.Inputs) })
	case *plan.Choice:
		return changed(n, func(n *plan.Choice) {
			n.Options = slices.Clone(n.Options)
			for i := range n.Options {
				n.Options[i].Node = inside(n.Options[i].Node)
			}
		})
	case *plan.Fallback: // its meters know it by its address, so it cannot be copied
		return &plan.Meter{Estimate: n.Estimate, Input: n, Of: f, Cost: cost}
	}
	return node
}
