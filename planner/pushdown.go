package planner

import (
	"maps"
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file moves conditions down to the tables, where an index may serve them.
//
// In SELECT * FROM (SELECT k, sum(n) FROM t GROUP BY k) WHERE k = 5, the rows of t with another k cannot
// matter, so k = 5 moves inside. That is right only if the condition keeps or drops whole groups, and the
// same holds for DISTINCT, for a window's partitions and for UNION. Under NOCASE, 'a' and 'A' are one
// group, so k = 'a' COLLATE BINARY must stay outside. Nothing moves past a LIMIT.

// judgesOnly reports whether c reads the given slots only to compare operands that isKey accepts under the comparison's rule.
func judgesOnly(c *plan.Expr, slots []plan.Slot, isKey func(*plan.Expr, plan.Rule) bool) bool {
	var ruleOf func(operand int) plan.Rule
	switch {
	case !readsAny(c, slots):
		return true
	case c.Op == plan.OpAnd, c.Op == plan.OpOr, c.Op == plan.OpNot, c.Op == plan.OpIsTrue, c.Op == plan.OpRowCompare:
		return !slices.ContainsFunc(c.Args, func(arg *plan.Expr) bool { return !judgesOnly(arg, slots, isKey) })
	case c.Op == plan.OpCompare, c.Op == plan.OpIn:
		ruleOf = func(int) plan.Rule { return c.Rule }
	case c.Op == plan.OpInQuery && !queryReadsAny(c, slots):
		ruleOf = func(i int) plan.Rule { return c.Query.Rules[i] }
	case c.Op == plan.OpCall: // no function can tell apart texts that are equal byte for byte
		ruleOf = func(int) plan.Rule { return plan.Rule{Affinity: value.AffinityText, Collation: value.Binary} }
	default:
		return false
	}
	for i, arg := range c.Args {
		if readsAny(arg, slots) && !isKey(arg, ruleOf(i)) {
			return false
		}
	}
	return true
}

// queryReadsAny reports whether a subquery in e reads one of the slots.
func queryReadsAny(e *plan.Expr, slots []plan.Slot) bool {
	return e.HasQuery && (e.Query != nil && len(e.Query.Free.Among(slots)) > 0 ||
		slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return queryReadsAny(arg, slots) }))
}

// havingToWhere returns a block in which each condition of HAVING that judges only the keys of the groups is tested on the rows.
func havingToWhere(b *block) *block {
	if len(b.groupBy) == 0 || len(b.having) == 0 {
		return b
	}
	own := slices.Concat(b.from.slots(), b.callSlots())
	isKey := func(e *plan.Expr, rule plan.Rule) bool {
		return slices.ContainsFunc(b.groupBy, func(key plan.SortKey) bool {
			return key.Expr.Equal(e) && rule.AgreesWith(key.Expr.Affinity, key.Collation)
		})
	}
	return changed(b, func(moved *block) {
		moved.having = nil
		for _, c := range withoutHints(b.having) {
			if !c.Volatile && judgesOnly(c, own, isKey) {
				moved.from.conditions = append(slices.Clip(moved.from.conditions), c)
			} else {
				moved.having = append(moved.having, c)
			}
		}
	})
}

// pushIntoQueries moves into a derived table the conditions that read no other relation.
func pushIntoQueries(tree *joinTree) {
	for _, r := range tree.relations {
		if r.derived == nil || r.isShared() {
			continue
		}
		conditions := &tree.conditions
		if r.optional {
			conditions = &r.on
		}
		others := slices.DeleteFunc(tree.slots(), func(slot plan.Slot) bool { return slices.Contains(r.slots, slot) })
		r.derived, *conditions = r.derived.restricted(*conditions, func(c *plan.Expr) bool { return !readsAny(c, others) })
	}
}

// restricted returns a query that tests on its own tables those of the conditions that it can, among
// those that are eligible. The conditions that must still be tested on its rows are returned as rest.
func (q *query) restricted(conditions []*plan.Expr, eligible func(*plan.Expr) bool) (narrow *query, rest []*plan.Expr) {
	narrow = q
	for _, c := range conditions {
		moved := 0
		if eligible(c) && q.admits(c) {
			for i, b := range q.blocks {
				inner, late := q.inside(b, c), false
				if inner == nil {
					inner, late = q.afterRanks(b, c), true
				}
				if inner == nil {
					continue
				}
				if moved++; narrow == q {
					narrow = q.clone()
					narrow.free = maps.Clone(q.free)
				}
				tested := &narrow.blocks[i].from.conditions
				if late {
					tested = &narrow.blocks[i].afterWindows
				}
				*tested = append(slices.Clip(*tested), inner)
			}
		}
		if moved < len(q.blocks) {
			rest = append(rest, c)
		}
		if moved > 0 {
			c.EachSlot(func(slot plan.Slot) {
				if !slices.Contains(q.slots, slot) {
					narrow.free[slot] = true
				}
			})
		}
	}
	return narrow, rest
}

// admits reports whether the query as a whole allows c to be tested in its blocks.
func (q *query) admits(c *plan.Expr) bool {
	if q.volatile || c.Volatile || !readsAny(c, q.slots) || queryReadsAny(c, q.slots) {
		return false
	}
	// A query that reads an outer row cannot be kept for the next, which only a condition that an index may serve makes up for.
	correlated := false
	c.EachSlot(func(slot plan.Slot) { correlated = correlated || !slices.Contains(q.slots, slot) })
	if view := treeOf(&relation{slots: q.slots, derived: q}); correlated && !view.mayNarrow(c) {
		return false
	}
	return !q.dropsRepeats() || judgesOnly(c, q.slots, func(e *plan.Expr, rule plan.Rule) bool {
		column := q.columnIn(e)
		agrees := func(e *plan.Expr) bool { return rule.AgreesWith(e.Affinity, e.Collation) }
		return column >= 0 && agrees(q.columns[column].expr) && !slices.ContainsFunc(q.blocks, func(b *block) bool { return !agrees(b.outputs[column]) })
	})
}

// inside returns c in terms of one block's tables, or nil if it cannot be tested there.
func (q *query) inside(b *block, c *plan.Expr) *plan.Expr {
	const largestGrowth = 200 // or views within views could double its size at each level
	mixesRows := b.grouped || len(b.distinct) > 0 || len(b.windows) > 0
	if !b.isPlain(q) || mixesRows && !judgesOnly(c, q.slots, func(e *plan.Expr, rule plan.Rule) bool {
		column := q.columnIn(e)
		return column >= 0 && b.isDividedBy(b.outputs[column]) && rule.AgreesWith(b.outputs[column].Affinity, b.outputs[column].Collation)
	}) {
		return nil
	}
	// A column that is a subquery would be computed twice, which only the other branches of an OR can make up for.
	costly := false
	c.EachSlot(func(slot plan.Slot) {
		column := slices.Index(q.slots, slot)
		costly = costly || column >= 0 && b.outputs[column].HasQuery && c.Op != plan.OpOr
	})
	if inner := substituted(c, q.slots, b.outputs); !costly && inner.Size <= c.Size+largestGrowth {
		return inner
	}
	return nil
}

// isDividedBy reports whether rows that differ in e never share a group or a window's partition.
func (b *block) isDividedBy(e *plan.Expr) bool {
	among := func(keys []plan.SortKey) bool {
		return slices.ContainsFunc(keys, plan.SortKey{Expr: e, Collation: e.Collation}.Equal)
	}
	return (!b.grouped || among(b.groupBy)) && !slices.ContainsFunc(b.windows, func(w *plan.Window) bool { return !among(w.Partition) })
}

// substituted returns e with the matching expression in place of each of the slots. Each comparison keeps its rule.
func substituted(e *plan.Expr, slots []plan.Slot, exprs []*plan.Expr) *plan.Expr {
	if !readsAny(e, slots) {
		return e
	}
	if e.Op == plan.OpSlot {
		return changed(exprs[slices.Index(slots, e.Slot)], func(inner *plan.Expr) { inner.Opaque = inner.Opaque || e.Opaque })
	}
	inner := *e
	inner.Args = make([]*plan.Expr, len(e.Args))
	for i, arg := range e.Args {
		inner.Args[i] = substituted(arg, slots, exprs)
	}
	if e.Op == plan.OpCompare || e.Op == plan.OpIn {
		inner.Source = nil // so that EXPLAIN shows the inner names
	}
	return plan.NewExpr(inner)
}
