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
	options  []operator
	probes   [][]probe
	costs    []float64 // of running each option to its end
	operator           // the chosen one
}

func (c *compiler) newChoice(node *plan.Choice) *choice {
	op := &choice{m: c.m, plan: node, probes: make([][]probe, len(node.Options)), costs: make([]float64, len(node.Options))}
	for i, option := range node.Options {
		op.options = append(op.options, c.compile(option.Node))
		for j := range option.Probes {
			op.probes[i] = append(op.probes[i], c.newProbe(&option.Probes[j]))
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
		for _, probe := range probes {
			keys := probe.keys(c.m)
			read, c.costs[i] = read+keys, c.costs[i]+keys*probe.PerKey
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

// A probe estimates the keys that a scan would read.
type probe struct {
	*plan.Probe
	ranges   *ranges
	prefixes operator // has a row for each time that the scan runs
}

func (c *compiler) newProbe(node *plan.Probe) probe {
	p := probe{Probe: node, ranges: c.newRanges(node.Scan)}
	if node.Prefixes != nil {
		p.prefixes = c.newPrefixes(node.Prefixes)
	}
	return p
}

// keys looks the ranges up in the statistics. A ranked index knows exactly.
func (p probe) keys(m *machine) float64 {
	const mostProbed = 1000
	var sum catalog.RangeSum
	keys, probed := 0.0, 0
	if p.prefixes != nil {
		p.prefixes.open()
	}
	for more := p.prefixes == nil || p.prefixes.next(); more && probed < mostProbed; more = p.prefixes != nil && p.prefixes.next() {
		p.ranges.open()
		for r, ok := p.ranges.next(); ok && probed < mostProbed; r, ok = p.ranges.next() {
			switch probed++; {
			case p.Scan.Index.Ranked:
				keys += float64(m.count(p.ranges.reader(m.Reader), r))
			case p.Statistics == nil:
				keys += p.Guess
			default:
				p.Statistics.Add(&sum, r, p.Guess)
			}
		}
	}
	if p.Statistics != nil {
		keys += p.Statistics.Total(sum, 1)
	}
	if probed == mostProbed {
		return max(keys, p.Scan.EstimatedRows())
	}
	return keys
}
