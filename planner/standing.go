package planner

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/planner/plan"
)

// This file finds the ranked index that holds a window's rows in its order.
//
// On an index (season, points DESC), each partition of PARTITION BY season ORDER BY points DESC is one range of keys.
// A row's rank() is then one more than the keys of that range before its points, and its row_number() one more
// than those before its own key. SQL leaves open how row_number() numbers peers; here they go by the index.

// A standing is the way in which one index tells a row's place in a window.
type standing struct {
	window *plan.Window
	// partition reads the partition of the row that is in the table's slots, in the window's order.
	partition *plan.Scan
	// order is that of the index's keys within a partition. Peers are equal in its first peerKeys.
	order    []plan.SortKey
	peerKeys int
	// varying is the keys of the partition that the conditions leave more than one value.
	varying []plan.SortKey
}

// standings returns one for each of the block's windows, or nil unless all its calls can be counted.
func (b *block) standings() (all []standing) {
	if len(b.windows) == 0 || len(b.from.relations) == 0 || b.grouped || b.zrange != nil || len(b.distinct) > 0 ||
		b.from.isVolatile() || anyVolatile(b.windowExprs()) || b.from.whyWalked(b.windowExprs()) != "" {
		return nil
	}
	for _, w := range b.windows {
		if slices.ContainsFunc(w.Calls, func(c *plan.WindowCall) bool { return c.Name != "rank" && c.Name != "row_number" }) {
			return nil
		}
		s, ok := b.from.relations[0].standingIn(w, withoutHints(b.from.conditions))
		if !ok {
			return nil
		}
		all = append(all, s)
	}
	return all
}

// standingIn looks for an index in which each partition of the table's rows that meet the conditions is one whole range.
func (r *relation) standingIn(w *plan.Window, conditions []*plan.Expr) (_ standing, ok bool) {
	known := &reading{relation: r, terms: termsOf(r, conditions)}
	s := standing{window: w, varying: slices.DeleteFunc(slices.Clone(w.Partition), known.isSettled)}

	// A range cannot be chosen by the row that is to be read from it, so blanks stand in for that row's values at first.
	var blanks, samePartition []*plan.Expr
	for _, key := range s.varying {
		column, cmp := r.columnIn(key.Expr), plan.Eq
		if column < 0 {
			return s, false
		} else if known.mayBeNull(column) {
			cmp = plan.Is
		}
		blank := plan.NewExpr(plan.Expr{Op: plan.OpStored})
		blanks, samePartition = append(blanks, blank), append(samePartition, compareAsSorted(cmp, key, blank))
	}
	// A condition that keeps or drops whole partitions holds for all of the row's.
	splitsPartition := func(c *plan.Expr) bool {
		return slices.Contains(samePartition, c) || !judgesOnly(c, r.slots, func(e *plan.Expr, rule plan.Rule) bool {
			return slices.ContainsFunc(s.varying, func(key plan.SortKey) bool {
				return key.Expr.Equal(e) && rule.AgreesWith(e.Affinity, key.Collation)
			})
		})
	}
	one := &reading{relation: r, conditions: slices.Concat(samePartition, conditions), want: want{order: w.Order}, alone: true}
	one.terms = termsOf(r, one.conditions)
	if !one.variesIn(w.Order) {
		return s, false // the rows are to be numbered as they come, which no index should change
	}
	for _, indexer := range one.usableIndexers() {
		if index := indexer.Index; !index.Ranked || index.Async {
			continue
		}
		x := one.pathThrough(indexer)
		parts := x.scan.Index.Order[len(x.scan.Equal):]
		if x.sorted < len(w.Order) || slices.ContainsFunc(x.residual, splitsPartition) || len(parts) == 0 || len(placeParts(x.scan, true)) < len(parts) ||
			slices.ContainsFunc(x.scan.Equal, func(m plan.Match) bool { return len(m.Values) != 1 }) {
			continue
		}
		for i, blank := range blanks {
			*blank = *s.varying[i].Expr
		}
		s.partition = x.scan
		for i, part := range parts {
			s.order = append(s.order, r.keyOf(part, x.scan.Reverse))
			ordered := slices.ContainsFunc(w.Order, func(key plan.SortKey) bool { return r.partOf(key).SortsAs(part) })
			if s.peerKeys == i && (ordered || one.isPinned(part)) {
				s.peerKeys++
			}
		}
		return s, true
	}
	return s, false
}

// keyOf returns the order in which a part of an index is read.
func (r *relation) keyOf(part catalog.KeyPart, reverse bool) plan.SortKey {
	key := plan.SortKey{Collation: part.Collation, Desc: part.Desc != reverse}
	if part.Column < len(r.slots) {
		key.Expr = fieldRef(r.table, r.slots[0], part.Column)
	} else {
		key.Expr = r.computed[part.Column-len(r.slots)]
	}
	return key
}

// keysOf returns how many keys of the order decide a call's result.
func (s standing) keysOf(call *plan.WindowCall) int {
	if call.Name == "rank" {
		return s.peerKeys
	}
	return len(s.order)
}

// count returns the operator that counts the rows of the current row's partition that are before it in so many keys.
func (s standing) count(keys int, into plan.Slot) *plan.Count {
	values := plan.KeyExprs(s.order[:keys])
	scan := changed(s.partition, func(scan *plan.Scan) {
		scan.Bounds = append(slices.Clip(scan.Bounds), plan.Bound{Values: values, Upper: !s.order[0].Desc, Exclusive: true, ByKey: true})
		scan.Narrowed = append(slices.Clip(scan.Narrowed), precedes(s.order[:keys], values))
	})
	return &plan.Count{Estimate: 1, Scan: scan, Slots: []plan.Slot{into}}
}

// isReadBy reports whether a scan gives the rows of each partition together, and in the standing's order.
func (s standing) isReadBy(scan *plan.Scan) bool {
	return scan != nil && scan.Index == s.partition.Index && scan.Reverse == s.partition.Reverse && !scan.IsGet()
}
