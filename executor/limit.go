package executor

import (
	"math"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

const unlimited = math.MaxInt64

// A limit gives a slice of its input, for LIMIT, OFFSET and the positions of ZRANGE. It tells the input
// how many rows it will take and how many to skip, so that a sort can hold fewer and a ranked index can
// seek past them.
type limit struct {
	m       *machine
	plan    *plan.Limit
	input   operator
	drained bool // all its rows are wanted

	count, offset     eval
	first, last, size eval
	center, radius    eval
	before            eval

	left, rank int64
	end        int64 // the rows that this run may take of the input
}

func (c *compiler) newLimit(node *plan.Limit) *limit {
	l := &limit{m: c.m, plan: node, drained: c.drained && !c.naive}
	l.input, l.count, l.offset = c.compileUnder(l, node.Input, false), c.eval(node.Count), c.eval(node.Offset)
	if at := node.Positions; at != nil {
		l.first, l.last, l.size = c.eval(at.First), c.eval(at.Last), c.eval(at.Size)
		l.center, l.radius = c.eval(at.Center), c.eval(at.Radius)
	}
	if node.Rank != nil {
		l.before = c.eval(node.Rank.Before)
	}
	return l
}

// compileUnder compiles the input of a limit, or a query to which no limit around it applies if l is nil.
func (c *compiler) compileUnder(l *limit, node plan.Node, drained bool) operator {
	defer func(outer *limit) { c.limit = outer }(c.limit)
	c.limit = l
	return c.compileInput(node, drained)
}

// corrected turns a number of wanted rows that rests on the planner's guess for LIMIT ? into one for the real value. A nil limit leaves it.
func (l *limit) corrected(wanted float64) float64 {
	if l == nil || l.plan.Guessed == 0 || wanted == 0 {
		return wanted
	}
	return max(1, wanted*float64(l.end)/l.plan.Guessed)
}

// integer reads a value that must be one, as "5" and 5.0 are.
func (m *machine) integer(v value.Value, what string) int64 {
	n := value.AffinityInteger.Apply(v)
	if n.Kind() != value.KindInt {
		m.failf("datatype mismatch: %s must be an integer, not %s", what, brief(v))
	}
	return n.Int()
}

// plus adds two numbers that are not negative, and stops at unlimited.
func plus(a, b int64) int64 { return a + min(b, unlimited-a) }

func (l *limit) open() {
	start, end := l.positions()
	if l.offset != nil {
		start = plus(start, max(0, l.m.integer(l.offset(), "OFFSET")))
	}
	if l.count != nil {
		if count := l.m.integer(l.count(), "LIMIT"); count >= 0 {
			end = min(end, plus(start, count))
		}
	}
	if l.left, l.rank = max(0, end-start), start; l.left == 0 || l.m.err != nil {
		l.left = 0
		return
	}
	if l.before != nil {
		l.rank = plus(start, l.before().Int())
	}
	l.end = end
	keep(l.input, end)
	l.input.open()
	if skip(l.input, start); l.drained {
		need(l.input, l.left)
	}
}

// positions returns the rows that a ZRANGE clause picks, from start up to but not including end.
func (l *limit) positions() (start, end int64) {
	switch {
	case l.center != nil:
		radius := l.m.integer(l.radius(), "the number after BY")
		if radius < 0 {
			l.m.failf("the number after BY must not be negative, but is %d", radius)
			return 0, 0
		}
		center := l.center()
		if center.IsNull() {
			return 0, 0
		}
		return max(0, center.Int()-radius), plus(center.Int()+1, radius)
	case l.first == nil:
		return 0, unlimited
	}
	first, last := l.m.integer(l.first(), "a ZRANGE position"), l.m.integer(l.last(), "a ZRANGE position")
	if l.m.err != nil {
		return 0, 0
	}
	var size int64
	if first < 0 || last < -1 {
		size = l.size().Int()
	}
	if first < 0 {
		first = max(0, size+first)
	}
	switch {
	case last == -1:
		return first, unlimited
	case last < 0:
		return first, max(0, size+last+1)
	default:
		return first, plus(last, 1)
	}
}

func (l *limit) next() bool {
	if l.left == 0 || !l.input.next() {
		return false
	}
	if l.plan.Rank != nil {
		l.m.values[l.plan.Rank.Slot] = value.Int(l.rank)
	}
	l.left--
	l.rank++
	return true
}

func (l *limit) close() { l.input.close() }
