package planner

import (
	"math"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file plans rank() and row_number() for a few rows, without a walk over all the rows before them.
//
// If a ranked index can tell any row's place (standing.go), the rows can be picked first, as if the query had no
// window. There are three ways to ask for few: a LIMIT, a condition of the reader on a key, such as id = 5, and one
// on the place itself, such as n BETWEEN 100 AND 109. Rows that lie next to each other in the index need only one count.

// afterRanks returns c in terms of a block whose windows can be counted, if c may pick few of its rows. Otherwise it returns nil.
func (q *query) afterRanks(b *block, c *plan.Expr) *plan.Expr {
	if !b.isPlain(q) || b.standings() == nil {
		return nil
	}
	inner := substituted(c, q.slots, b.outputs)
	picks := b.placeTerm(inner) != nil
	if !readsAny(inner, b.windowSlots()) {
		picks = slices.ContainsFunc(b.from.relations, func(r *relation) bool { return r.seeksUniquePart(inner) })
	}
	if !picks {
		return nil
	}
	return inner
}

// seeksUniquePart reports whether c gives values to a part of one of the relation's unique keys.
func (r *relation) seeksUniquePart(c *plan.Expr) bool {
	t := termOf(r, c)
	return t != nil && t.isMatch() && slices.ContainsFunc(r.indexers, func(x *plan.Indexer) bool {
		return x.Index.Unique && slices.ContainsFunc(x.Index.Parts, func(part catalog.KeyPart) bool { return t.fits(0, r, part) })
	})
}

// placeTerm returns c as a comparison of a window function's result with a value that is known beforehand, or nil.
// Its column is a position among the block's window slots.
func (b *block) placeTerm(c *plan.Expr) *term {
	t := termOf(&relation{slots: b.windowSlots()}, c)
	if t == nil || c.Op != plan.OpCompare || t.cmp == plan.IsNot || !t.values[0].IsFixed() || t.rules[0].Affinity == value.AffinityText {
		return nil
	}
	return t
}

// A rankedPick is how a block whose windows can be counted picks its rows.
type rankedPick struct {
	standings []standing
	// onRows and onPlaces are the block's afterWindows: those that read no window function, and the others.
	onRows, onPlaces []*plan.Expr
	want             want
	ordered          bool // want's order implies the query's
}

// pickForRanks reports false if the query does not ask for few rows, or finds them at the top.
func (q *query) pickForRanks(b *block) (pick rankedPick, ok bool) {
	if pick.standings = b.standings(); pick.standings == nil {
		return pick, false
	}
	for _, c := range b.afterWindows {
		if readsAny(c, b.windowSlots()) {
			pick.onPlaces = append(pick.onPlaces, c)
		} else {
			pick.onRows = append(pick.onRows, c)
		}
	}
	first, w := pick.standings[0], &pick.want
	own := slices.Concat(first.varying, first.order)
	asked := withoutPlaces(q.order, pick.standings)
	late := slices.Concat(q.slots, b.windowSlots(), b.from.slots()[len(b.from.relations[0].slots):])
	w.order, pick.ordered = asked, len(knownEarly(asked, late)) == len(asked)
	if !pick.ordered || len(asked) == 0 {
		w.order = own
	}
	switch {
	case len(pick.onRows) > 0:
		return pick, true
	case len(pick.onPlaces) > 0:
		w.order, w.rows, w.skipped, pick.ordered = own, guessedLimit, math.Inf(1), commonPrefix(asked, own) == len(asked)
		return pick, len(pick.standings) == 1 && len(first.varying) == 0
	}
	if w.rows, w.skipped = q.wantedRows(); q.kept > 0 {
		w.rows, w.skipped = q.kept, q.skipped
	}
	fromTop := w.skipped == 0 && len(pick.standings) == 1 && commonPrefix(q.order, windowOrder(first.window)) == len(q.order)
	return pick, w.rows > 0 && pick.ordered && !fromTop
}

// withoutPlaces returns an order in which each window function has given way to the keys that it rises with, where it has any.
func withoutPlaces(order []plan.SortKey, standings []standing) (plain []plan.SortKey) {
	for _, key := range order {
		keys := []plan.SortKey{key}
		for _, s := range standings {
			at := slices.IndexFunc(s.window.Calls, func(c *plan.WindowCall) bool { return key.Expr.Op == plan.OpSlot && key.Expr.Slot == c.Slot })
			mixesPartitions := slices.ContainsFunc(s.varying, func(varying plan.SortKey) bool {
				return !slices.ContainsFunc(plain, func(k plan.SortKey) bool { return k.Expr.Equal(varying.Expr) && k.Collation == varying.Collation })
			})
			if at >= 0 && !mixesPartitions {
				keys = slices.Clone(s.order[:s.keysOf(s.window.Calls[at])])
				for i := range keys {
					keys[i].Desc = keys[i].Desc != key.Desc
				}
			}
		}
		plain = append(plain, keys...)
	}
	return plain
}

// planRanks plans a block up to and including its windows by counting, and reports whether that is possible and pays.
// The steps after it read the slots in read.
func (p *planner) planRanks(q *query, b *block, read plan.SlotSet) (_ planned, ok bool, err error) {
	if p.Naive {
		return planned{}, false, nil
	}
	pick, ok := q.pickForRanks(b)
	if !ok {
		return planned{}, false, nil
	}
	w := pick.want
	w.slots = want{slots: read}.slotsWith(nil)
	for _, s := range pick.standings {
		w.slots.AddAll(plan.KeyExprs(s.order)...)
	}
	from, lookups := b.from.withoutLookups(w.slots)
	if len(pick.onRows) > 0 { // which may read a lookup, and so start the join from there
		from, lookups = joinTree{b.from.relations, slices.Concat(b.from.conditions, pick.onRows)}, nil
	}
	result, err := p.planJoin(from, w)
	if err != nil {
		return result, false, err
	}
	picked, walk := w.rows, result.exact
	if len(pick.onRows) > 0 {
		result, picked, walk = sorted(result, w.order, w.slots.Among(from.slots())), result.rows, nil
	}
	apart := slices.DeleteFunc(slices.Clone(pick.standings), func(s standing) bool { return s.isReadBy(walk) })
	counting := costRank * float64(len(apart))
	tooMany := picked > guessedLimit && picked*counting > p.tableRows(from.relations[0].table)
	if result.sorted < len(w.order) || tooMany || len(pick.onRows) == 0 && len(pick.onPlaces) > 0 && len(apart) > 0 {
		return result, false, nil
	}
	if result.isRanked() && w.skipped > 0 {
		result.exact.ByRank = true
	}
	for _, s := range pick.standings {
		ranking := p.ranking(s, result, s.isReadBy(walk))
		if result.node = ranking; ranking.Consecutive {
			b.boundPlaces(ranking, pick.onPlaces)
		}
	}
	result.cost, result.exact, result.sorted = result.cost+result.rows*counting, nil, len(q.order)*btoi(pick.ordered)
	result, err = p.joinLookups(result.filtered(pick.onPlaces), lookups, w.slots)
	return result, true, err
}

// ranking returns the operator that adds a window's results to rows.
func (p *planner) ranking(s standing, rows planned, consecutive bool) *plan.Ranking {
	node := &plan.Ranking{Window: *s.window, Consecutive: consecutive}
	node.Estimate, node.Input = plan.Estimate(rows.rows), rows.node
	calls := func(name string) bool {
		return slices.ContainsFunc(node.Calls, func(c *plan.WindowCall) bool { return c.Name == name })
	}
	if calls("rank") {
		node.Ahead = s.count(s.peerKeys, p.newSlots(1))
	}
	if calls("row_number") || consecutive { // the rank of the next peers is the number of their first row
		node.Earlier = s.count(len(s.order), p.newSlots(1))
	}
	return node
}

// boundPlaces tells a ranking which of its rows cannot meet the conditions.
func (b *block) boundPlaces(ranking *plan.Ranking, conditions []*plan.Expr) {
	for _, c := range conditions {
		t := b.placeTerm(c)
		if t.cmp != plan.Lt && t.cmp != plan.Le {
			ranking.From = t.values[0]
		}
		if t.cmp != plan.Gt && t.cmp != plan.Ge {
			ranking.To, ranking.Bounded = t.values[0], b.windowSlots()[t.columns[0]]
		}
	}
}
