package executor

import (
	"math"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/planner/plan"
)

// A choice prices its options when it opens, now that the parameters are known.
type choice struct {
	m        *machine
	plan     *plan.Choice
	limit    *limit
	options  []operator
	probes   [][]probe
	costs    []float64 // of running each option to its end
	operator           // the chosen one
}

func (c *compiler) newChoice(node *plan.Choice) *choice {
	op := &choice{m: c.m, plan: node, limit: c.limit, probes: make([][]probe, len(node.Options)), costs: make([]float64, len(node.Options))}
	for i, option := range node.Options {
		op.options = append(op.options, c.compile(option.Node))
		for j := range option.Probes {
			op.probes[i] = append(op.probes[i], probe{&option.Probes[j], c.newRanges(option.Probes[j].Scan)})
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
		if c.costs[i] = option.Fixed; option.Wanted == 0 && option.Fixed > least {
			continue // it cannot win, which spares looking up the many ranges of a skip scan
		}
		for _, probe := range probes {
			keys := probe.keys(c.m)
			read, c.costs[i] = read+keys, c.costs[i]+keys*probe.PerKey
		}
		if len(probes) > 0 {
			rows = min(rows, read)
		}
		least = min(least, c.costs[i])
	}
	least = math.Inf(1)
	for i, cost := range c.costs {
		if wanted := c.limit.corrected(c.plan.Options[i].Wanted); wanted > 0 && wanted < rows {
			cost *= wanted / rows
		}
		if cost < least {
			best, least = i, cost
		}
	}
	return best
}

// A probe estimates the keys that a scan would read.
type probe struct {
	*plan.Probe
	ranges *ranges
}

// keys looks the ranges up in the statistics. A ranked index knows exactly.
func (p probe) keys(m *machine) (keys float64) {
	const mostProbed = 1000
	var sum catalog.RangeSum
	probed, runs, times := 0, 1, 1.0
	if p.Prefixes != nil {
		runs, times = len(p.Samples), p.Prefixes.EstimatedRows()/float64(len(p.Samples))
	}
	for i := range runs {
		if p.Prefixes != nil {
			m.decodePrefix(p.Prefixes, p.Samples[i])
		}
		p.ranges.open()
		for r, ok := p.ranges.next(); ok; r, ok = p.ranges.next() {
			switch probed++; {
			case probed > mostProbed:
				return max(keys, p.Scan.EstimatedRows()*float64(runs)*times)
			case p.Scan.Index.Ranked && p.Prefixes == nil:
				keys += float64(m.count(p.Scan.Index.Reader(m.Reader, p.ranges.partitions), r))
			case p.Statistics == nil:
				keys += p.Guess
			default:
				p.Statistics.Add(&sum, r, p.Guess)
			}
		}
	}
	if p.Statistics != nil {
		keys += p.Statistics.Total(sum, times)
	}
	return keys
}
