package planner

import (
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file binds the order of a ZRANGE clause's set.
//
// Each row must have one position, whatever the plan. So the clause's list is followed by the row's key, in
// the direction of the list's last term. An index orders its own ties in the same way, so one with the list's
// parts, or their exact reverse, holds the set in order. The first term is the score.

// zrangeTerms returns a clause's list. As in ORDER BY, a term may be the alias or the number of a result column.
func zrangeTerms(clause *parser.ZRange, results []parser.ResultColumn) ([]parser.OrderTerm, error) {
	terms := slices.Clone(clause.Order)
	if err := checkWidth(len(terms), "terms in ZRANGE"); err != nil {
		return nil, err
	}
	for i, term := range terms {
		// How many columns a * stands for is not known here.
		numbered := slices.IndexFunc(append(slices.Clip(results), parser.ResultColumn{Star: true}), func(c parser.ResultColumn) bool { return c.Star })
		position, err := ordinal(term.Expr, numbered, "ZRANGE", i)
		if err != nil && numbered < len(results) {
			return nil, fmt.Errorf("ZRANGE cannot number a result column at or after a *: write a name in place of %s", term.Expr)
		} else if err != nil {
			return nil, err
		}
		if ref, ok := withoutCollate(term.Expr).(*parser.ColumnRef); ok && ref.Table == "" {
			position = slices.IndexFunc(results, func(c parser.ResultColumn) bool { return c.Alias != nil && same(*c.Alias, ref.Column) })
		}
		if position < 0 {
			continue
		}
		terms[i].Expr = results[position].Expr
		if collate, ok := term.Expr.(*parser.Collate); ok {
			terms[i].Expr = &parser.Collate{X: results[position].Expr, Collation: collate.Collation}
		}
	}
	return terms, nil
}

// listed binds the order that the clause spells out.
func (z zset) listed(s *scope) ([]plan.SortKey, error) {
	if column := z.clause.Column; column != nil {
		own := z.newScope(nil)
		own.names, own.stored = s.names, "ZRANGE"
		score, err := z.bind(column, own)
		if err != nil {
			return nil, err
		}
		if score.Op == plan.OpConst {
			return nil, fmt.Errorf("ZRANGE needs a column, and %s is none", column)
		}
		return ascending([]*plan.Expr{score}), nil
	}
	order, err := z.bindSortKeys(z.terms, s)
	if i := slices.IndexFunc(order, func(key plan.SortKey) bool { return key.Expr.Volatile }); i >= 0 {
		return nil, fmt.Errorf("ZRANGE needs a steady order, and %s changes each time", order[i].Expr)
	}
	return order, err
}

// restrict leaves out b's rows whose score is NULL, and returns the reading order of the others.
// For a join that must be walked, it also says why.
func (z zset) restrict(b *block) (order []plan.SortKey, walked string, err error) {
	if order, err = z.listed(b.scope); err != nil {
		return nil, "", err
	}
	score := order[0].Expr
	b.from.conditions = append(b.from.conditions, notNull(score))
	order[0].NullsHigh = false
	for i := range order {
		order[i].Desc = order[i].Desc != z.clause.Rev
	}

	// The key of the score's own table comes first, so that its index gives the order of a join too.
	sources := b.scope.sources
	scored := max(0, slices.IndexFunc(sources, func(s *source) bool { return s.isReadBy(score) }))
	desc := order[len(order)-1].Desc
	order = append(order, b.from.tieBreakers(sources[scored], order, desc)...)
	if walked = b.from.whyWalked(plan.KeyExprs(order)); sources[scored].table == nil {
		walked = "the score is not a table's"
	}
	for i, s := range sources {
		if walked != "" && i != scored {
			order = append(order, s.identity(desc)...)
		}
	}
	return order, walked, nil
}

// isReadBy reports whether e reads a value of the source's row.
func (s *source) isReadBy(e *plan.Expr) bool {
	own := plan.SlotSet{}
	own.AddAll(s.rowid)
	for _, c := range s.columns {
		own.AddAll(c.expr)
	}
	read := false
	e.EachSlot(func(slot plan.Slot) { read = read || own[slot] })
	return read
}

// identity returns an order in which a source's rows tie only if nothing tells them apart: a table's key, or else all the columns.
func (s *source) identity(desc bool) (order []plan.SortKey) {
	if s.table != nil {
		for _, part := range s.table.Rows.Parts {
			order = append(order, plan.SortKey{Expr: fieldRef(s.table, s.columns[0].expr.Slot, part.Column), Collation: part.Declared(), Desc: desc})
		}
		return order
	}
	for _, c := range s.columns {
		order = append(order, plan.SortKey{Expr: c.expr, Collation: value.Binary, Desc: desc})
	}
	return order
}

// tieBreakers returns the parts of a source's identity that can differ between two of its rows that tie in
// an order. An index need hold no more to count ranks.
func (t *joinTree) tieBreakers(s *source, order []plan.SortKey, desc bool) []plan.SortKey {
	keys := s.identity(desc)
	first := t.firstTable()
	if first == nil || s.table == nil || first.slots[0] != s.columns[0].expr.Slot {
		return keys
	}
	if first.differsIn(order, first.conditions) {
		return nil
	}
	return slices.DeleteFunc(keys, func(key plan.SortKey) bool {
		part := first.partOf(key)
		return first.isPinned(part) || slices.ContainsFunc(order, func(listed plan.SortKey) bool { return first.partOf(listed).SortsAs(part) })
	})
}
