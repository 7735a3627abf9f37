package executor

import (
	"math"

	"github.com/settdb/sett/planner/plan"
)

// A choice prices its options when it opens, now that the parameters are known.
type choice struct {
	m         *machine
	plan      *plan.Choice
	options   []operator
	probes    []*ranges
	estimates []float64 // of the keys that each option would read
	operator            // the chosen one
}

func (c *compiler) newChoice(node *plan.Choice) *choice {
	op := &choice{m: c.m, plan: node, probes: make([]*ranges, len(node.Options)), estimates: make([]float64, len(node.Options))}
	for i, option := range node.Options {
		op.options = append(op.options, c.compile(option.Node))
		if option.Probe != nil {
			op.probes[i] = c.newRanges(option.Probe)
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
	for i, probe := range c.probes {
		if c.estimates[i] = c.keys(i); probe != nil {
			rows = min(rows, c.estimates[i])
		}
	}
	for i, option := range c.plan.Options {
		cost := option.Fixed + option.PerKey*c.estimates[i]
		if option.Wanted > 0 && option.Wanted < rows {
			cost *= option.Wanted / rows
		}
		if cost < least {
			best, least = i, cost
		}
	}
	return best
}

// keys estimates how many an option would read. A ranked index knows exactly.
func (c *choice) keys(i int) (keys float64) {
	const mostProbed = 1000
	probe, option := c.probes[i], &c.plan.Options[i]
	if probe == nil {
		return 0
	}
	probe.open()
	for range mostProbed {
		r, ok := probe.next()
		switch {
		case !ok:
			return keys
		case option.Probe.Index.Ranked:
			keys += float64(c.m.count(probe.reader(c.m.Reader), r))
		default:
			keys += option.Statistics.Estimate(r, option.Guess)
		}
	}
	return max(keys, option.Probe.EstimatedRows())
}
