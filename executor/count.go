package executor

import (
	"sync/atomic"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// count returns the number of a ranked index's keys in r.
func (m *machine) count(reader layout.Reader, r kv.Range) int64 {
	if isEmpty(r) {
		return 0
	}
	m.seeks += int64(reader.Seeks())
	n, err := reader.Count(m.ctx, r)
	m.check(err)
	return n
}

type count struct {
	source
	plan   *plan.Count
	ranges *ranges
	reads  *atomic.Int64
	done   bool
}

func (c *compiler) newCount(node *plan.Count) *count {
	return &count{source: source{c.m, c.live}, plan: node, ranges: c.newRanges(node.Scan)}
}

func (c *count) open()  { c.done = false }
func (c *count) close() {}

func (c *count) next() bool {
	if c.done {
		return false
	}
	c.done = true
	var total int64
	c.ranges.open()
	c.m.countRead(&c.reads, c.plan.Scan.Index)
	for r, ok := c.ranges.next(); ok && c.m.tick(); r, ok = c.ranges.next() {
		total += c.m.count(c.ranges.reader(c.reader()), r)
	}
	for _, slot := range c.plan.Slots {
		c.m.values[slot] = value.Int(total)
	}
	return c.m.err == nil
}
