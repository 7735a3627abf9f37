package executor

import (
	"math"

	"github.com/settdb/sett/planner/plan"
)

// A choice prices its options when it opens, now that the parameters are known.
type choice struct {
	m        *machine
	plan     *plan.Choice
	options  []operator
	probes   [][]*ranges
	costs    []float64 // of running each option to its end
	operator           // the chosen one
}

func (c *compiler) newChoice(node *plan.Choice) *choice {
	op := &choice{m: c.m, plan: node, probes: make([][]*ranges, len(node.Options)), costs: make([]float64, len(node.Options))}
	for i, option := range node.Options {
		op.options = append(op.options, c.compile(option.Node))
		for _, probe := range option.Probes {
			op.probes[i] = append(op.probes[i], c.newRanges(probe.Scan))
		}
	}
	op.operator = op.options[0]
	return op
}

func (c *choice) open() {
	c.operator = c.options[c.cheapest()]
	c.operator.open()
}

func (c *choice) skip(rows int64) { skip(c.operator, rows) }

func (c *choice) keep(rows int64) {
	for _, option := range c.options {
		keep(option, rows)
	}
}

func (c *choice) lend(reads []plan.Slot, hint *groupHint) {
	for _, option := range c.options {
		lend(option, reads, hint)
	}
}

func (c *choice) cheapest() (best int) {
	least, rows := math.Inf(1), math.Inf(1) // no more rows pass than any option reads
	for i, probes := range c.probes {
		option, read := &c.plan.Options[i], 0.0
		c.costs[i] = option.Fixed
		for j, probe := range probes {
			keys := c.keys(probe, &option.Probes[j])
			read, c.costs[i] = read+keys, c.costs[i]+keys*option.Probes[j].PerKey
		}
		if len(probes) > 0 {
			rows = min(rows, read)
		}
	}
	for i, cost := range c.costs {
		option := &c.plan.Options[i]
		if option.Wanted > 0 && option.Wanted < rows {
			cost *= option.Wanted / rows
		}
		if cost < least {
			best, least = i, cost
		}
	}
	return best
}

// keys estimates how many a scan would read. A ranked index knows exactly.
func (c *choice) keys(ranges *ranges, probe *plan.Probe) (keys float64) {
	const mostProbed = 1000
	ranges.open()
	for range mostProbed {
		r, ok := ranges.next()
		switch {
		case !ok:
			return keys
		case probe.Scan.Index.Ranked:
			keys += float64(c.m.count(ranges.reader(c.m.Reader), r))
		case probe.Statistics == nil:
			keys += probe.Guess
		default:
			keys += probe.Statistics.Estimate(r, probe.Guess)
		}
	}
	return max(keys, probe.Scan.EstimatedRows())
}
