package planner

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/planner/plan"
)

// This file works out which order an index can give, so that a LIMIT can stop the read.
//
// An index on (a, b) is in the order of a and then b, forwards or backwards. With a = 1 it is in the order
// of b. With a IN (1, 2) it is two such runs, which can be merged. NULL sorts lowest in an index, so for
// NULLS LAST the NULLs are read apart from the other values.

// orderOf returns how many leading keys of the wanted order are given by reading entries that are sorted
// by parts, and in which direction to read. If unique, no two entries are equal in all the parts.
func (r *reading) orderOf(parts []catalog.KeyPart, unique bool) (sorted int, reverse bool) {
	parts = slices.DeleteFunc(slices.Clone(parts), r.isPinned)
	var passed []catalog.KeyPart
	for i, key := range r.want.order {
		if len(parts) == 0 && unique && r.alone {
			return len(r.want.order), reverse // no two rows tie this far
		}
		part := r.partOf(key)
		if r.isSettled(key) || slices.ContainsFunc(passed, part.SortsAs) {
			continue
		}
		if len(parts) == 0 || !parts[0].SortsAs(part) || key.NullsHigh && r.mayBeNull(part.Column) || len(passed) > 0 && reverse != (key.Desc != parts[0].Desc) {
			if len(passed) == 0 {
				return 0, false
			}
			return i, reverse
		}
		passed, reverse, parts = append(passed, part), key.Desc != parts[0].Desc, parts[1:]
	}
	return len(r.want.order), reverse
}

// partOf returns the part of an index that sorts as key does. Its column is -1 if key is not one of the table's.
func (r *relation) partOf(key plan.SortKey) catalog.KeyPart {
	return catalog.KeyPart{Column: r.columnIn(key.Expr), Collation: key.Collation}
}

func (r *reading) isPinned(part catalog.KeyPart) bool {
	return slices.ContainsFunc(r.terms, func(t *term) bool { return t.pins(r.relation, part) })
}

// isSettled reports whether all the rows are equal in key.
func (r *reading) isSettled(key plan.SortKey) bool {
	return r.want.isConstant(key) || r.isPinned(r.partOf(key))
}

func (w want) isConstant(key plan.SortKey) bool {
	constant := !key.Expr.Volatile
	key.Expr.EachSlot(func(slot plan.Slot) { constant = constant && w.constant[slot] })
	return constant
}

func (r *reading) mayBeNull(column int) bool {
	return !r.fields[column].NotNull && !slices.ContainsFunc(r.terms, func(t *term) bool { return t.columns[0] == column && t.cmp != plan.Is })
}

// merging returns a path that merges the ranges of x, if that gives more of the wanted order. Otherwise it returns nil.
func (r *reading) merging(x *path) *path {
	index, fixed := x.scan.Index, len(x.scan.Equal)
	if r.want.rows == 0 || x.sorted == len(r.want.order) || fixed == 0 || x.scan.IsGet() || index.Async {
		return nil
	}
	parts := index.Order
	if index.Unique {
		parts = index.Parts // its keys may end here
	}
	parts = parts[fixed:]
	unique := !slices.ContainsFunc(r.table.Rows.Parts, func(part catalog.KeyPart) bool { return !slices.ContainsFunc(parts, part.SortsAs) })
	merged, scan := *x, *x.scan
	if merged.sorted, scan.Reverse = r.orderOf(parts, unique); merged.sorted <= x.sorted {
		return nil
	}
	merged.scan, merged.merged = &scan, true
	return &merged
}

// nullsApart serves an order that puts NULL above all values of one key with two reads: one of the NULLs, and one of
// the rest. If rows differ in an earlier key the two are merged, and otherwise one follows the other.
func (p *planner) nullsApart(r *reading, paths []*path) (_ access, ok bool) {
	order := r.want.order
	leading := slices.IndexFunc(order, func(key plan.SortKey) bool { return !r.isSettled(key) })
	at := slices.IndexFunc(order, func(key plan.SortKey) bool {
		column := r.partOf(key).Column
		return key.NullsHigh && !r.isSettled(key) && r.isIndexed(column) && r.mayBeNull(column)
	})
	merged := at > leading
	if at < 0 || merged && (r.want.rows == 0 || !p.mayTry() || !slices.ContainsFunc(paths, func(x *path) bool { return x.sorted == at })) {
		return access{}, false
	}
	p.effort += effortOfJoin * btoi(merged)
	read := func(cmp plan.Cmp) (a access, narrowed bool) {
		test := nullTest(cmp, order[at].Expr)
		test.Rule.Collation = order[at].Collation
		a = p.chooseAccess(r.relation, append(slices.Clip(r.conditions), test), r.want, r.alone)
		return a, slices.Contains(a.narrowed, test)
	}
	values, _ := read(plan.IsNot)
	nulls, narrowed := read(plan.Is)
	// A merge starts by finding the first NULL, which must not take a search.
	if values.sorted <= at || merged && !narrowed {
		return access{}, false
	}
	order, carry := order[:values.sorted], r.want.slots.Among(r.slots)
	priced := sorted(nulls.planned, order, carry)
	both := planned{rows: values.rows + nulls.rows, cost: values.cost + priced.cost, upfront: values.upfront, sorted: len(order)}
	if merged || order[at].Desc {
		both.upfront += priced.upfront
	}
	return access{planned: both, bounded: values.bounded && nulls.bounded, build: func() plan.Node {
		inputs := []plan.Node{values.build(), sorted(nulls.built(), order, carry).node}
		if merged {
			return &plan.Merge{Estimate: plan.Estimate(both.rows), Inputs: inputs, Keys: order, Carry: carry}
		}
		if order[at].Desc {
			slices.Reverse(inputs)
		}
		return &plan.Concat{Estimate: plan.Estimate(both.rows), Label: "NULLs apart", Inputs: inputs}
	}}, true
}

// commonPrefix returns how many leading keys two orders share.
func commonPrefix(a, b []plan.SortKey) (n int) {
	for n < min(len(a), len(b)) && a[n].Equal(b[n]) && !a[n].Expr.Volatile {
		n++
	}
	return n
}

// knownEarly returns the leading keys that can be computed before the results in late are, and as often as need be.
func knownEarly(order []plan.SortKey, late []plan.Slot) []plan.SortKey {
	if end := slices.IndexFunc(order, func(key plan.SortKey) bool { return key.Expr.Volatile || readsAny(key.Expr, late) }); end >= 0 {
		return order[:end]
	}
	return order
}

func readsAny(e *plan.Expr, slots []plan.Slot) (reads bool) {
	e.EachSlot(func(slot plan.Slot) { reads = reads || slices.Contains(slots, slot) })
	return reads
}
