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

// An outliner makes the outline of one plan.
type outliner struct {
	counts bool // it has met a range whose keys are worth counting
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
		return o.of(n.Input, above+costGet)
	case *plan.Filter:
		return through(n.Input, costGet*float64(btoi(n.Condition.HasQuery)))
	case *plan.Project:
		return o.of(n.Input, above)
	case *plan.Limit:
		return through(n.Input, 0)
	case *plan.Materialize:
		return o.of(n.Input, above)
	case *plan.Window:
		return o.of(n.Input, above+1)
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
		return through(n.Left, n.RightCost)
	case *plan.HashJoin:
		if n.Direct != nil {
			return through(n.Left, n.DirectCost)
		}
		return &plan.Concat{Inputs: []plan.Node{through(n.Left, costHashProbe), o.of(n.Right, costHashBuild)}}
	case *plan.Branch:
		return changed(n, func(n *plan.Branch) { n.Then, n.Else = o.of(n.Then, above), o.of(n.Else, above) })
	case *plan.Choice:
		return changed(n, func(n *plan.Choice) {
			n.Options = slices.Clone(n.Options)
			for i := range n.Options {
				n.Options[i].Node = o.of(n.Options[i].Node, above)
			}
		})
	case *plan.Fallback:
		var own outliner
		if first := own.of(n.First, above); own.counts {
			o.counts = true
			return first
		}
		return o.of(n.Rivals[0].Node, above)
	}
	return charge(node.EstimatedRows() * (1 + above))
}

func (o *outliner) ofScan(scan *plan.Scan, above float64) plan.Node {
	if len(scan.Narrowed) == 0 && !scan.IsBounded() {
		return charge(costSeek + scan.EstimatedRows()*(1+above))
	}
	o.counts = true
	keysOnly := changed(scan, func(s *plan.Scan) { s.Columns, s.Check = nil, nil })
	return &plan.Meter{Input: keysOnly, Cost: max(leastCharge, above+costGet*float64(btoi(scan.Check != nil)))}
}

// charge returns an outline that takes a cost on trust.
func charge(cost float64) plan.Node { return &plan.Meter{Input: plan.OneRow(), Cost: cost} }
