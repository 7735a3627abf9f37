package planner

import (
	"cmp"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// bindPick binds the ORDER BY and LIMIT of a query.
func (p *planner) bindPick(q *query, pick parser.Pick, outer *scope) error {
	if err := checkWidth(len(pick.OrderBy), "terms in ORDER BY"); err != nil {
		return err
	}
	for i, term := range pick.OrderBy {
		key, err := p.bindOrderTerm(q, term.Expr, i)
		if err != nil {
			return err
		}
		q.order = append(q.order, sortKey(key, term))
	}
	if pick.Limit == nil {
		return nil
	}
	// A limit sees the common tables around it, but no column.
	s := p.newScope(nil)
	for ; outer != nil; outer = outer.parent {
		s.common = append(s.common, outer.common...)
	}
	bounds, err := p.bindAll(s, pick.Limit.Count, pick.Limit.Offset)
	if err == nil {
		q.count, q.offset = bounds[0], bounds[1]
	}
	return err
}

func (p *planner) bindOrderTerm(q *query, term parser.Expr, nth int) (*plan.Expr, error) {
	position, err := ordinal(term, len(q.slots), "ORDER BY", nth)
	if err != nil {
		return nil, err
	}
	b := q.blocks[0]
	simple := len(q.blocks) == 1 && b.values == nil
	for i := 0; position < 0 && i < len(q.blocks); i++ {
		position = p.outputNamed(q.blocks[i], withoutCollate(term), !simple)
	}
	switch {
	case position < 0 && simple:
		b.scope.aggregates, b.scope.windowed = b.grouped, true
		return p.bind(term, b.scope)
	case position < 0:
		// outputNamed takes any failure for a mismatch, even that of passing a limit.
		return nil, cmp.Or(p.grow(0), termUnmatched(nth, term))
	case simple && !b.outputs[position].Volatile && !b.outputs[position].HasQuery:
		if err := p.growBy(b.outputs[position]); err != nil {
			return nil, err
		}
		return p.recollated(b.outputs[position], term) // an index may give this order
	default:
		return p.recollated(q.columns[position].expr, term)
	}
}

// outputNamed returns the position of the result column that term is the alias of
// or, if byExpr, is the same expression as. It is -1 if there is none.
func (p *planner) outputNamed(b *block, term parser.Expr, byExpr bool) int {
	if ref, ok := term.(*parser.ColumnRef); ok && ref.Table == "" {
		if found := named(b.scope.aliases, string(ref.Column)); len(found) > 0 {
			return slices.Index(b.outputs, found[0].expr)
		}
		if byExpr {
			if i := slices.IndexFunc(b.names, func(name string) bool { return catalog.SameName(name, string(ref.Column)) }); i >= 0 {
				return i
			}
		}
	}
	if byExpr {
		b.scope.aggregates = b.grouped
		if e, err := p.bind(term, b.scope); err == nil {
			return slices.IndexFunc(b.outputs, e.Equal)
		}
	}
	return -1
}

// ordinal returns the position of the result column that term, the nth of its clause from 0, gives the number of, or -1.
func ordinal(term parser.Expr, columns int, clause string, nth int) (int, error) {
	sign := int64(1)
	term = withoutCollate(term)
	for {
		unary, ok := term.(*parser.Unary)
		if !ok || unary.Op != "+" && unary.Op != "-" {
			break
		}
		if term = unary.X; unary.Op == "-" {
			sign = -sign
		}
	}
	literal, ok := term.(*parser.Literal)
	if !ok || literal.Value.Kind() != value.KindInt || literal.Value.Int() != int64(int32(literal.Value.Int())) {
		return -1, nil
	}
	n := sign * literal.Value.Int()
	if n < 1 || n > int64(columns) {
		return 0, termOutOfRange(clause, nth, n, columns)
	}
	return int(n - 1), nil
}

func withoutCollate(term parser.Expr) parser.Expr {
	if collate, ok := term.(*parser.Collate); ok {
		return withoutCollate(collate.X)
	}
	return term
}

// recollated returns e with the collation that term asks for, if it asks for one.
func (p *planner) recollated(e *plan.Expr, term parser.Expr) (*plan.Expr, error) {
	collate, ok := term.(*parser.Collate)
	if !ok {
		return e, nil
	}
	collation, err := p.collation(collate.Collation)
	return e.WithTyping(plan.Typing{Affinity: e.Affinity, Collation: collation, Claim: plan.CollateClaim}), err
}
