package planner

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/planner/plan"
)

// This file has the condition "comes before this row in this order", whose count is the row's position.
//
// SQL's (a, b) < (1, 2) will not do for that: it has one direction for all its values, and is NULL where an order
// just puts NULL first. So the condition is an operator of its own, plan.OpPrecedes. In an index with the
// order's parts, or their exact reverse, the rows that meet it are the keys on one side of the row's key.

// firstTable returns what the conditions on it alone say of the join's first relation, or nil unless that is a table in every row.
func (t *joinTree) firstTable() *reading {
	r, others := t.relations[0], t.slots()
	if r.table == nil || r.optional {
		return nil
	}
	own := slices.DeleteFunc(slices.Clone(t.conditions), func(c *plan.Expr) bool { return readsAny(c, others[len(r.slots):]) })
	return &reading{relation: r, conditions: own, terms: termsOf(r, own)}
}

// preceding returns the condition that a row of the join comes before another of its rows, which has the given values.
func (t *joinTree) preceding(order []plan.SortKey, values []*plan.Expr) *plan.Expr {
	first := t.firstTable()
	var keys []plan.SortKey
	var others []*plan.Expr
	for i, key := range order {
		if first != nil && first.isSettled(key) || slices.ContainsFunc(order[:i], key.Equal) {
			continue
		}
		if key.NullsHigh && (first == nil || first.columnIn(key.Expr) < 0 || first.mayBeNull(first.columnIn(key.Expr))) {
			keys, others = append(keys, plan.SortKey{Expr: nullTest(plan.Is, key.Expr), Desc: key.Desc}), append(others, nullTest(plan.Is, values[i]))
		}
		keys, others = append(keys, key), append(others, values[i])
	}
	condition := precedes(keys, others)
	if first == nil {
		return condition
	}
	for _, t := range first.terms {
		if part := (catalog.KeyPart{Column: t.columns[0], Collation: t.rules[0].Collation}); t.pins(first.relation, part) {
			shared := first.keyOf(part, false)
			condition = plan.Apply(plan.OpPrecedes, append(condition.Args, compareAsSorted(plan.Is, shared, shared.Expr))...)
		}
	}
	return condition
}

// precedes is preceding for an order in which NULL is the lowest value.
func precedes(order []plan.SortKey, values []*plan.Expr) *plan.Expr {
	pairs := make([]*plan.Expr, len(order))
	for i, key := range order {
		if pairs[i] = compareAsSorted(plan.Lt, key, values[i]); key.Desc {
			pairs[i].Cmp = plan.Gt
		}
	}
	return plan.Apply(plan.OpPrecedes, pairs...)
}

// compareAsSorted compares a key with its value in another row, which needs no conversion.
func compareAsSorted(cmp plan.Cmp, key plan.SortKey, other *plan.Expr) *plan.Expr {
	return plan.NewExpr(plan.Expr{Op: plan.OpCompare, Cmp: cmp, Rule: plan.Rule{Collation: key.Collation}, Args: []*plan.Expr{key.Expr, other}})
}

// narrowByPlace bounds the parts after a scan's equalities by each condition that preceding made.
func (r *reading) narrowByPlace(scan *plan.Scan, settled map[*plan.Expr]bool) {
	for _, c := range r.conditions {
		if c.Op != plan.OpPrecedes {
			continue
		}
		pairs, shared := c.Deciding()
		sharesPrefix := !slices.ContainsFunc(scan.Index.Order[:len(scan.Equal)], func(part catalog.KeyPart) bool {
			return !slices.ContainsFunc(shared, func(pair *plan.Expr) bool { return r.partIn(pair).SortsAs(part) })
		})
		parts, bound := placeParts(scan, sharesPrefix), plan.Bound{ByKey: true}
		for i, pair := range pairs[:min(len(pairs), len(parts))] {
			upper := (pair.Cmp == plan.Lt) == (parts[i].Desc == parts[0].Desc)
			if !r.partIn(pair).SortsAs(parts[i]) || !r.precededBy(pair.Args[1]) || i > 0 && upper != bound.Upper {
				break
			}
			bound.Values, bound.Upper = append(bound.Values, pair.Args[1]), upper
		}
		if len(bound.Values) > 0 {
			bound.Exclusive = len(bound.Values) == len(pairs) // otherwise the rows that tie so far are left to a filter
			scan.Bounds, scan.Narrowed, settled[c] = append(scan.Bounds, bound), append(scan.Narrowed, c), bound.Exclusive
		}
	}
}

// partIn returns the part of an index that sorts as a comparison orders its left side.
func (r *relation) partIn(pair *plan.Expr) catalog.KeyPart {
	return r.partOf(plan.SortKey{Expr: pair.Args[0], Collation: pair.Rule.Collation})
}

// placeParts returns the parts after a scan's equalities that a bound at a row's key may hold.
//
// A unique index's key goes on after its own parts only if one of them is NULL. Otherwise a bound must end there
// too, which is right only if its row meets the equalities, so that the key at which it ends is that row's.
func placeParts(scan *plan.Scan, rowMeetsEqualities bool) []catalog.KeyPart {
	index, fixed := scan.Index, len(scan.Equal)
	if index.Unique && (fixed == len(index.Parts) || !rowMeetsEqualities) {
		return index.Parts[fixed:]
	}
	return index.Order[fixed:]
}
