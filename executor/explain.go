package executor

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// adviceKeys is the size of a full scan from which EXPLAIN ANALYZE names an index that would spare it.
const adviceKeys = 1000

// A trace stands around an operator under EXPLAIN, and measures it with all that is below it.
type trace struct {
	m        *machine
	heading  string // set in a trace that only introduces its one child, such as a subquery
	node     plan.Node
	inner    operator
	children []*trace

	runs, rows, keys, seeks, written int64
	cache                            kv.CacheUse
	elapsed                          time.Duration
}

// traced compiles an operator, inside a trace if the plan is being explained.
// The trace's line shows heading in place of the node, if that is not empty.
func (c *compiler) traced(heading string, node plan.Node, compile func(plan.Node) operator) operator {
	parent := c.tracing
	if parent == nil {
		return compile(node)
	}
	t := &trace{m: c.m, heading: heading, node: node}
	parent.children = append(parent.children, t)
	c.tracing = t
	t.inner = compile(node)
	c.tracing = parent
	return t
}

// untraced returns the operator that is inside op, if that is a trace.
func untraced(op operator) operator {
	if t, ok := op.(*trace); ok {
		return t.inner
	}
	return op
}

func (t *trace) measure() (stop func()) {
	started, keys, seeks, written := time.Now(), t.m.Reader.KeysRead(), t.m.seeks, t.m.written
	cache := t.m.Reader.CacheUse()
	return func() {
		t.addCacheUse(cache)
		t.elapsed += time.Since(started)
		t.keys += t.m.Reader.KeysRead() - keys
		t.seeks += t.m.seeks - seeks
		t.written += t.m.written - written
	}
}

// addCacheUse adds what the reader has counted since before.
func (t *trace) addCacheUse(before kv.CacheUse) {
	now := t.m.Reader.CacheUse()
	t.cache.Hits += now.Hits - before.Hits
	t.cache.Misses += now.Misses - before.Misses
}

func (t *trace) open() {
	defer t.measure()()
	t.runs++
	t.inner.open()
}

func (t *trace) next() bool {
	defer t.measure()()
	ok := t.inner.next()
	if ok {
		t.rows++
	}
	return ok
}

func (t *trace) skip(rows int64) {
	defer t.measure()()
	skip(t.inner, rows)
}

func (t *trace) keep(rows int64) { keep(t.inner, rows) }
func (t *trace) close()          { t.inner.close() }

// Explain gives a row of text for each operator of the plan. With analyze it first runs
// the plan, writes too, and drops its rows.
func (p *Program) Explain(ctx context.Context, env Env, analyze bool) *Run {
	top := &trace{}
	r := newRun(p, top)
	if analyze {
		keys, cache := env.Reader.KeysRead(), env.Reader.CacheUse()
		for r.start(ctx, &env); r.Next(); {
			continue
		}
		// What a write does at its end counts too.
		root := top.children[0]
		root.keys, root.seeks, root.written = env.Reader.KeysRead()-keys, r.seeks, r.written
		root.cache = kv.CacheUse{}
		root.addCacheUse(cache)
	} else {
		r.reset(ctx, env)
	}
	lines := top.children[0].describe(nil, 0, analyze)
	r.root.close()
	r.showLines(lines)
	return r
}

func (t *trace) describe(lines []string, depth int, analyzed bool) []string {
	switch op := t.inner.(type) {
	case *activation: // a choice among its steps reads its parameters
		op.reader = t.m.Reader
		op.exchange()
		defer op.exchange()
	case *project:
		if len(t.children) == 1 {
			return t.children[0].describe(lines, depth, analyzed)
		}
	case *choice:
		return t.children[op.cheapest()].describe(lines, depth, analyzed)
	}
	figures := fmt.Sprintf("estimated rows=%.0f", math.Ceil(t.node.EstimatedRows()))
	if analyzed {
		figures += fmt.Sprintf(", actual rows=%d, keys read=%d, seeks=%d", t.rows, t.keys, t.seeks)
		if t.written > 0 {
			figures += fmt.Sprintf(", keys written=%d", t.written)
		}
		figures += fmt.Sprintf(", time=%s", t.elapsed.Round(time.Microsecond))
		if t.runs != 1 {
			figures += fmt.Sprintf(", runs=%d", t.runs)
		}
		// These come last, so that the figures before them keep their places for a program that reads the line.
		if t.cache != (kv.CacheUse{}) {
			figures += fmt.Sprintf(", cache hits=%d, cache misses=%d", t.cache.Hits, t.cache.Misses)
		}
	}
	line := fmt.Sprintf("%s%s  (%s)", strings.Repeat("  ", depth), cmp.Or(t.heading, t.node.String()), figures)
	if scan, ok := t.node.(*plan.Scan); ok && t.heading == "" && scan.Advice != "" && t.keys >= adviceKeys {
		line += "  would be served by: " + scan.Advice
	}
	lines = append(lines, line)
	for _, child := range t.children {
		lines = child.describe(lines, depth+1, analyzed)
	}
	return lines
}

// showLines makes lines the run's result, in place of the plan's own.
func (r *Run) showLines(lines []string) {
	if r.buffered != nil {
		r.buffered.close()
	}
	r.values, r.slots = make([]value.Value, 1), []plan.Slot{0}
	r.buffered = r.newRowSorter(r.slots)
	for _, line := range lines {
		r.values[0] = value.Text(line)
		r.buffered.add(nil)
	}
	r.buffered.finish()
}
