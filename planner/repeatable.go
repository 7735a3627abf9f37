package planner

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file decides whether rows from two plans of one join may be mixed, as a union or a fallback does.
//
// SQL leaves some results open: which rows a LIMIT keeps, how a window numbers rows that tie, and whether
// GROUP BY shows 'a' or 'A' under NOCASE. Two plans may settle those differently. Either is right, but a
// result that is partly from each could hold one group twice.

// isRepeatable reports whether every plan of the join gives identical rows. A nil tree's does.
func (t *joinTree) isRepeatable() bool {
	return t == nil || !t.isVolatile() && !slices.ContainsFunc(t.relations, func(r *relation) bool {
		return r.derived != nil && !r.isShared() && !r.derived.isRepeatable() || !r.nested.isRepeatable() || !r.full.isRepeatable()
	})
}

func (q *query) isRepeatable() bool {
	if q.count != nil || q.dropsRepeats() && !areExact(q.allColumns()) {
		return false
	}
	return !slices.ContainsFunc(q.blocks, func(b *block) bool {
		return len(b.windows) > 0 || !areExact(b.distinct) || b.grouped && !b.hasRepeatableGroups() || !b.from.isRepeatable()
	})
}

func (b *block) hasRepeatableGroups() bool {
	read := plan.SlotSet{}
	read.AddAll(slices.Concat(b.outputs, b.having)...)
	return areExact(b.groupBy) && !b.readsBareColumn(read) && !slices.ContainsFunc(b.calls, func(c *plan.AggregateCall) bool {
		// A sum of reals depends on their order.
		return c.Func.Name != "count" && (!isExtreme(c) || !areExact([]plan.SortKey{{Expr: c.Args[0], Collation: c.Collation}}))
	})
}

// areExact reports whether values that are equal in the keys are identical. Without an affinity, 1 equals 1.0.
func areExact(keys []plan.SortKey) bool {
	return !slices.ContainsFunc(keys, func(key plan.SortKey) bool {
		return key.Collation != value.Binary || key.Expr.Affinity != value.AffinityText && !key.Expr.Affinity.IsNumeric()
	})
}
