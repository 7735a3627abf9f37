package planner

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file draws conclusions from equalities.
//
// If x = y, a condition on x holds of y too. Where y is a column of another table, that table can use the
// condition: boat.id = trip.boat AND trip.boat > 9 gains boat.id > 9. Where y is a constant or a parameter, the
// new condition reads no row, so x = ?1 AND x < ?2 reads nothing unless ?1 < ?2.

// mostSpread bounds the conditions that one join gains, since a chain of equalities hands each to every table.
const mostSpread = 64

// An implication says that a condition on a relation holds once an equality has joined it to another.
type implication struct {
	condition, equality *plan.Expr
	added               bool // the query does not have the condition itself
}

// confineConditions turns a condition on two relations into one on either, where an equality gives the one a stand-in
// for all that it reads of the other. So boat.name = 'Ada' OR trip.boat = 7 comes to read only the boat.
func confineConditions(tree *joinTree) {
	for i, c := range tree.conditions {
		if c.Op != plan.OpOr || c.Volatile || mayFail(c) || !tree.spans(c) || tree.hasHint() {
			continue
		}
		for _, equality := range tree.conditions {
			for _, side := range equality.Args[:2*btoi(equality.Op == plan.OpCompare)] {
				other := partnerOf(side.Slot, equality)
				if other == nil || !readsAny(c, []plan.Slot{side.Slot}) || !carries(equality, c, side.Slot) {
					continue
				}
				if confined := substituted(c, []plan.Slot{side.Slot}, []*plan.Expr{other}); !tree.spans(confined) {
					tree.conditions[i] = confined
				}
			}
		}
	}
}

// spreadConditions copies the conditions on each side of a join's equality to the other.
func spreadConditions(tree *joinTree) {
	if len(tree.relations) == 1 {
		return
	}
	slots, room := tree.slots(), mostSpread
	for i := 0; i < len(tree.conditions) && room > 0; i++ { // the copies are spread in their turn
		c := tree.conditions[i]
		column, ok := soleColumn(c, slots)
		if !ok || c.Cmp == plan.Ne || c.Cmp == plan.IsNot || c.Op == plan.OpCall || c.HasQuery && c.Op != plan.OpCompare {
			continue
		}
		source := tree.relations[slices.IndexFunc(tree.relations, func(r *relation) bool { return slices.Contains(r.slots, column) })]
		for _, r := range tree.relations {
			conditions := &tree.conditions
			if r.optional {
				conditions = &r.on
			}
			for _, equality := range *conditions {
				own := partnerOf(column, equality)
				if r == source || own == nil || !slices.Contains(r.slots, own.Slot) || r.only != nil || !carries(equality, c, column) {
					continue
				}
				twin := substituted(c, []plan.Slot{column}, []*plan.Expr{own})
				at := slices.IndexFunc(*conditions, twin.Equal)
				if at >= 0 {
					twin = (*conditions)[at]
				} else {
					*conditions, room = append(slices.Clip(*conditions), twin), room-1
				}
				// An outer join may give its row of NULLs before c has been tested.
				if !source.optional {
					r.implications = append(r.implications, implication{twin, equality, at < 0})
				}
			}
		}
	}
}

// pinUniqueColumns drops v.x = t.x beside v.x = 5 and t.x = 5, where x is unique in v. So v's one row comes
// first, and t is read by the constant, for which the statistics have a better estimate.
func pinUniqueColumns(tree *joinTree) {
	for _, r := range tree.relations {
		conditions := &tree.conditions
		if r.optional {
			conditions = &r.on
		}
		for _, known := range r.implications {
			if r.table != nil && known.added && !known.condition.HasQuery && r.givesOneRow([]*plan.Expr{known.condition}) {
				*conditions = without(*conditions, known.equality)
			}
		}
	}
}

// withoutImplied returns the conditions without those that an equality among them makes needless to test.
func (r *relation) withoutImplied(conditions []*plan.Expr) []*plan.Expr {
	rest := conditions
	for _, known := range r.implications {
		if slices.Contains(conditions, known.equality) {
			rest = without(rest, known.condition)
		}
	}
	// A partial index may need one of them.
	if slices.ContainsFunc(r.indexers, func(x *plan.Indexer) bool { return r.implied(x.Where, conditions) && !r.implied(x.Where, rest) }) {
		return conditions
	}
	return rest
}

// soleColumn returns the one slot among slots that c reads, if c can safely be tested on any value of it.
func soleColumn(c *plan.Expr, slots []plan.Slot) (column plan.Slot, ok bool) {
	read := plan.SlotSet{}
	read.AddAll(c)
	if own := read.Among(slots); len(own) == 1 && !c.Volatile && !mayFail(c) {
		return own[0], true
	}
	return 0, false
}

// partnerOf returns the column that c finds equal to another, or nil.
func partnerOf(column plan.Slot, c *plan.Expr) *plan.Expr {
	if c.Op != plan.OpCompare || c.Cmp != plan.Eq || slices.ContainsFunc(c.Args, func(e *plan.Expr) bool { return e.Op != plan.OpSlot || e.Opaque }) {
		return nil
	}
	if at := slices.IndexFunc(c.Args, func(e *plan.Expr) bool { return e.Slot == column }); at >= 0 {
		return c.Args[1-at]
	}
	return nil
}

// carries reports whether c cannot tell apart two values of a column that an equality finds equal.
func carries(equality, c *plan.Expr, column plan.Slot) bool {
	own, sides := equality.Rule, equality.Args
	// Values that are equal without being converted are also equal as numbers. As texts, 1 and 1.0 are not.
	equalAsNumbers := own.Affinity.IsNumeric() || own.Affinity != value.AffinityText && own.Collation == value.Binary
	bothText := sides[0].Affinity == value.AffinityText && sides[1].Affinity == value.AffinityText
	return judgesOnly(c, []plan.Slot{column}, func(e *plan.Expr, other plan.Rule) bool {
		return e.Op == plan.OpSlot && (own == other || own.Collation == other.Collation &&
			(equalAsNumbers && other.Affinity.IsNumeric() || bothText && other.Affinity == value.AffinityText))
	})
}

// fixedValues reads c as x = ?1 or x IN (?1, ?2), whose values are known before any row is read. It returns none for another condition.
func fixedValues(c *plan.Expr) (column plan.Slot, values []*plan.Expr) {
	if c.Op != plan.OpIn && (c.Op != plan.OpCompare || c.Cmp != plan.Eq) || c.Args[0].Op != plan.OpSlot ||
		slices.ContainsFunc(c.Args[1:], func(e *plan.Expr) bool { return !e.IsFixed() }) {
		return 0, nil
	}
	return c.Args[0].Slot, c.Args[1:]
}

// compareConstants adds ?1 < ?2 to x = ?1 AND x < ?2. That reads no row, so conditions that contradict each other read none.
func compareConstants(tree *joinTree) {
	known := map[plan.Slot]*plan.Expr{}
	for _, c := range tree.conditions {
		if column, values := fixedValues(c); len(values) == 1 {
			known[column] = c
		}
	}
	if len(known) == 0 || len(tree.conditions) == 1 {
		return
	}
	slots := tree.slots()
	for _, c := range tree.conditions {
		column, ok := soleColumn(c, slots)
		equality := known[column]
		if !ok || equality == nil || equality.Equal(c) || c.Cmp == plan.IsNot || c.Op == plan.OpCall || !carries(equality, c, column) {
			continue
		}
		if test := substituted(c, []plan.Slot{column}, equality.Args[1:]); test.IsFixed() && !slices.ContainsFunc(tree.conditions, test.Equal) {
			tree.conditions = append(tree.conditions, test)
		}
	}
}
