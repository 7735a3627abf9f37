package planner

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file leaves out work whose result nobody reads: a view's column, an aggregate, the ORDER BY of a
// query that is only asked whether it has rows, and a LEFT JOIN that neither adds rows nor is read.

// pruned returns a query that gives NULL for the columns that are not needed, where those play no part in which rows it gives.
func (q *query) pruned(needed plan.SlotSet) *query {
	if q.recursion != nil || q.dropsRepeats() {
		return q
	}
	sortedBy := plan.SlotSet{}
	sortedBy.AddAll(plan.KeyExprs(q.order)...)
	q = q.clone()
	for _, b := range q.blocks {
		if b.values != nil || len(b.distinct) > 0 {
			continue
		}
		b.outputs = slices.Clone(b.outputs)
		for i, slot := range q.slots {
			if !needed[slot] && !sortedBy[slot] && !b.outputs[i].Volatile {
				b.outputs[i] = plan.Constant(value.Null)
			}
		}
	}
	return q
}

// existence returns a query that has a row if and only if q does.
func (q *query) existence() *query {
	if q.recursion != nil {
		return q
	}
	q = q.clone()
	q.order = nil
	for _, b := range q.blocks {
		if !b.grouped && len(b.windows) == 0 { // or the order could show in their values
			b.from = b.from.unsorted()
		}
	}
	if q.offset == nil && !slices.Contains(q.ops, "INTERSECT") && !slices.Contains(q.ops, "EXCEPT") {
		q.ops = slices.Repeat([]string{"UNION ALL"}, len(q.ops))
		for _, b := range q.blocks {
			b.distinct = nil
		}
	}
	return q.pruned(nil)
}

// unsorted returns a join whose derived tables give their rows in any order.
func (t *joinTree) unsorted() joinTree {
	relations := slices.Clone(t.relations)
	for i, r := range relations {
		if r.derived != nil && !r.isShared() {
			relations[i] = changed(r, func(r *relation) { r.derived = r.derived.unsorted() })
		}
	}
	return joinTree{relations, t.conditions}
}

// unsorted returns the query without its ORDER BY, unless that decides which rows it gives.
func (q *query) unsorted() *query {
	if q.count != nil || q.recursion != nil {
		return q
	}
	return changed(q, func(q *query) { q.order = nil })
}

// withoutUnreadCalls returns a block without the aggregates that are not among the slots read after grouping.
func withoutUnreadCalls(b *block, read plan.SlotSet) *block {
	// A min or max chooses the row that gives a bare column, and whether a key shows as 'a' or as 'A'.
	showsRow := b.readsBareColumn(read) || !areExact(b.groupBy)
	return changed(b, func(b *block) {
		b.calls = slices.DeleteFunc(slices.Clone(b.calls), func(c *plan.AggregateCall) bool {
			return !read[c.Slot] && (!showsRow || !isExtreme(c)) && !anyVolatile(c.Exprs())
		})
	})
}

// readsBareColumn reports whether the slots read after grouping include a column that is no key of the groups.
func (b *block) readsBareColumn(read plan.SlotSet) bool {
	return slices.ContainsFunc(read.Among(b.from.slots()), func(slot plan.Slot) bool {
		return !slices.ContainsFunc(b.groupBy, func(key plan.SortKey) bool { return key.Expr.Op == plan.OpSlot && key.Expr.Slot == slot })
	})
}

// dropUnreadJoins removes each LEFT JOIN of a table or a query that nothing reads, if it
// finds at most one row, or if the operators above ignore repeated rows.
func dropUnreadJoins(tree *joinTree, w want) {
	for i, r := range slices.Backward(tree.relations) {
		if !r.optional || r.table == nil && r.derived == nil || r.only != nil || len(w.slots.Among(r.slots)) > 0 || new(treeOf(r)).isVolatile() {
			continue
		}
		rest := joinTree{slices.Delete(slices.Clone(tree.relations), i, i+1), tree.conditions}
		read := slices.ContainsFunc(rest.exprs(), func(e *plan.Expr) bool { return readsAny(e, r.slots) })
		if !read && (r.givesOneRow(r.on) || len(w.distinct) > 0 && !anyVolatile(plan.KeyExprs(w.distinct)) && !rest.isVolatile()) {
			*tree = rest
		}
	}
}
