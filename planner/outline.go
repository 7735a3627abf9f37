package planner

import (
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file makes a plan's outline, with which the executor finds out what the plan would cost without running it.
//
// Estimates go most wrong in the number of rows that a plan starts from. So the outline really reads those
// index ranges, and has a meter charge for each entry what the operators above are expected to do with it.
// For a lookup on trip.day, a fetch and a join to boat, it is the lookup alone, with a charge of two gets.

// leastCharge keeps the reading of an outline to a fraction of the work that it is weighed against.
const leastCharge = 8

// lookupShare turns the planner's cost of a lookup, which is mostly seeks, into the executor's.
const lookupShare = float64(plan.SeekWeight) / costGet

// An outliner makes the outline of one plan.
type outliner struct {
	counts  bool    // it has met a range whose keys are worth counting
	scanned float64 // the rows of the whole tables that the plan reads in any case
}

// hasRanges reports whether a plan starts from index ranges, and not only from whole tables.
func hasRanges(node plan.Node) bool {
	var o outliner
	o.of(node, 0)
	return o.counts
}

// of returns the outline of an operator, each of whose rows causes so much work above it.
func (o *outliner) of(node plan.Node, above float64) plan.Node {
	// through is for an input whose rows each cost own, and give the operator's.
	through := func(input plan.Node, own float64) plan.Node {
		return o.of(input, own+above*node.EstimatedRows()/max(input.EstimatedRows(), 1))
	}
	all := func(inputs ...plan.Node) plan.Node {
		concat := &plan.Concat{}
		for _, input := range inputs {
			concat.Inputs = append(concat.Inputs, o.of(input, above))
		}
		return concat
	}
	switch n := node.(type) {
	case *plan.Scan:
		return o.ofScan(n, above)
	case *plan.MergeRanges:
		return o.ofScan(n.Scan, above)
	case *plan.Fetch:
		return o.of(n.Input, above+plan.SeekWeight)
	case *plan.Filter:
		return through(n.Input, plan.SeekWeight*float64(btoi(n.Condition.HasQuery)))
	case *plan.Compute:
		return o.of(n.Input, above)
	case *plan.Project:
		return o.of(n.Input, above)
	case *plan.Limit:
		return through(n.Input, 0)
	case *plan.Materialize:
		return o.of(n.Input, above)
	case *plan.Window:
		return o.of(n.Input, above+1)
	case *plan.Ranking:
		return o.of(n.Input, above+1+costRank*float64(btoi(!n.Consecutive)))
	case *plan.Sort:
		return o.of(n.Input, above+1)
	case *plan.Distinct:
		return through(n.Input, costHashProbe)
	case *plan.Aggregate:
		return through(n.Input, costHashProbe)
	case *plan.Concat:
		return all(n.Inputs...)
	case *plan.Merge:
		return all(n.Inputs...)
	case *plan.SetOperation:
		return all(n.Left, n.Right)
	case *plan.LoopJoin:
		if _, skips := n.Left.(*plan.Prefixes); skips || n.SingleLeft {
			// As a left join it has a row, at which it can pause, also where it finds nothing.
			return &plan.LoopJoin{Kind: plan.LeftJoin, Left: n.Left, Right: o.of(n.Right, above)}
		}
		return through(n.Left, n.RightCost*lookupShare)
	case *plan.HashJoin:
		if n.Direct != nil {
			return through(n.Left, n.DirectCost*lookupShare)
		}
		// The hash table is built only if the left side has a row.
		building := &plan.LoopJoin{Left: firstRow(n.Left), Right: o.of(n.Right, costHashBuild)}
		return &plan.Concat{Inputs: []plan.Node{through(n.Left, costHashProbe), building}}
	case *plan.Branch:
		defer func(scanned float64) { o.scanned = scanned }(o.scanned)
		return changed(n, func(n *plan.Branch) { n.Then, n.Else = o.of(n.Then, above), o.of(n.Else, above) })
	case *plan.Choice:
		defer func(scanned float64) { o.scanned = scanned }(o.scanned)
		return changed(n, func(n *plan.Choice) {
			n.Options = slices.Clone(n.Options)
			for i := range n.Options {
				n.Options[i].Node = o.of(n.Options[i].Node, above)
			}
		})
	case *plan.Fallback:
		var own outliner
		first, at := own.of(n.First, above), slices.IndexFunc(n.Rivals, func(r plan.Rival) bool { return r.Wanted == 0 })
		if !own.counts && at >= 0 {
			return o.of(n.Rivals[at].Node, above)
		}
		o.counts, o.scanned = o.counts || own.counts, o.scanned+own.scanned
		return first
	}
	return charge(node.EstimatedRows() * (1 + above))
}

func (o *outliner) ofScan(scan *plan.Scan, above float64) plan.Node {
	if len(scan.Narrowed) == 0 && !scan.IsBounded() {
		o.scanned += scan.EstimatedRows()
		return charge(plan.SeekWeight + scan.EstimatedRows()*(1+above))
	}
	o.counts = true
	keysOnly := changed(scan, func(s *plan.Scan) { s.Columns, s.Check = nil, nil })
	return &plan.Meter{Input: keysOnly, Cost: max(leastCharge, above+plan.SeekWeight*float64(btoi(scan.Check != nil)))}
}

// charge returns an outline that takes a cost on trust.
func charge(cost float64) plan.Node { return &plan.Meter{Input: plan.OneRow(), Cost: cost} }

// withoutLastFilter splits a plan into the rows that reach its last filter, and that filter's condition. It returns nil for that if there is none.
func withoutLastFilter(node plan.Node) (plan.Node, *plan.Expr) {
	switch n := node.(type) {
	case *plan.Filter:
		return n.Input, n.Condition
	case *plan.LoopJoin:
		if right, condition := withoutLastFilter(n.Right); condition != nil && n.Kind == plan.InnerJoin {
			return changed(n, func(n *plan.LoopJoin) { n.Right = right }), condition
		}
	}
	return node, nil
}
