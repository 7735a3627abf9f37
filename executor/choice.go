package executor

import (
	"math"

	"github.com/settdb/sett/planner"
)

// A choice prices its options when it opens, now that the parameters are known.
type choice struct {
	m        *machine
	plan     *planner.Choice
	options  []operator
	probes   []*ranges
	operator // the chosen one
}

func (m *machine) newChoice(plan *planner.Choice) *choice {
	c := &choice{m: m, plan: plan, probes: make([]*ranges, len(plan.Options))}
	for i, option := range plan.Options {
		c.options = append(c.options, m.compile(option.Node))
		if option.Probe != nil {
			c.probes[i] = m.newRanges(option.Probe)
		}
	}
	c.operator = c.options[0]
	return c
}

func (c *choice) open() {
	c.operator = c.options[c.cheapest()]
	c.operator.open()
}

func (c *choice) skip(rows int64) { skip(c.operator, rows) }

func (c *choice) cheapest() (best int) {
	least := math.Inf(1)
	for i, option := range c.plan.Options {
		if cost := option.Fixed + option.PerKey*c.keys(i); cost < least {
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
