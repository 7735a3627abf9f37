package planner

import (
	"fmt"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// A row is an operand of one value or several. Its items may be read once setup has run.
type row struct{ setup, items []*Expr }

func after(setup []*Expr, result *Expr) *Expr {
	if len(setup) == 0 {
		return result
	}
	return apply(OpThen, append(setup, result)...)
}

func (p *planner) bindRow(expr parser.Expr, s *scope) (row, error) {
	switch e := expr.(type) {
	case *parser.Row:
		items, err := p.bindAll(s, e.Items...)
		return row{items: items}, err
	case *parser.Subquery:
		sub, err := p.bindSubquery(e.Select, s)
		if err != nil {
			return row{}, err
		}
		first := p.firstRowOf(sub)
		first.source = e
		if len(sub.Slots) == 1 {
			return row{items: []*Expr{first}}, nil
		}
		r := row{setup: []*Expr{first}}
		for i, c := range sub.query.columns {
			r.items = append(r.items, newExpr(Expr{Op: OpStored, Slot: first.Slot + Slot(i), typing: c.expr.typing}))
		}
		return r, nil
	}
	item, err := p.bind(expr, s)
	return row{items: []*Expr{item}}, err
}

// bindRowLike binds a row that must be as wide as another.
func (p *planner) bindRowLike(other row, e parser.Expr, s *scope) (row, error) {
	r, err := p.bindRow(e, s)
	if err == nil && len(r.items) != len(other.items) {
		err = fmt.Errorf("row value misused: %d values are compared with %d", len(other.items), len(r.items))
	}
	return r, err
}

// bindReusedRow binds a row that is compared several times, but must be evaluated once.
func (p *planner) bindReusedRow(e parser.Expr, s *scope) (row, error) {
	r, err := p.bindRow(e, s)
	if err != nil {
		return r, err
	}
	for i, item := range r.items {
		if item.size > 1 || item.queries || item.volatile {
			slot := p.newSlots(1)
			r.setup = append(r.setup, newExpr(Expr{Op: OpStore, Slot: slot, Args: []*Expr{item}}))
			r.items[i] = newExpr(Expr{Op: OpStored, Slot: slot, typing: item.typing})
		}
	}
	return r, nil
}

func (p *planner) compareWith(x row, cmp Cmp, e parser.Expr, s *scope) (*Expr, error) {
	r, err := p.bindRowLike(x, e, s)
	if err != nil {
		return nil, err
	}
	return after(r.setup, compareRows(cmp, x.items, r.items)), nil
}

func (p *planner) bindBetween(e *parser.Between, s *scope) (*Expr, error) {
	x, err := p.bindReusedRow(e.X, s)
	if err != nil {
		return nil, err
	}
	low, err := p.compareWith(x, Ge, e.Low, s)
	if err != nil {
		return nil, err
	}
	high, err := p.compareWith(x, Le, e.High, s)
	if err != nil {
		return nil, err
	}
	return negatedIf(e.Not, after(x.setup, apply(OpAnd, low, high))), nil
}

func (p *planner) bindIn(e *parser.In, s *scope) (*Expr, error) {
	x, err := p.bindRow(e.X, s)
	if err != nil {
		return nil, err
	}
	among := e.Select
	switch {
	case among == nil && len(e.List) == 0:
		return constant(value.Bool(e.Not)), nil
	case among == nil && len(x.items) == 1:
		items, err := p.bindAll(s, append([]parser.Expr{nil}, e.List...)...)
		if err != nil {
			return nil, err
		}
		items[0] = x.items[0]
		rule := Rule{items[0].affinity, items[0].collation}
		if len(items) == 2 && items[1].isFixed() { // SQLite reads this one as x = +y
			rule.Collation = ruleFor(items[0], items[1]).Collation
		}
		return negatedIf(e.Not, newExpr(Expr{Op: OpIn, Rule: rule, Args: items})), nil
	case among == nil:
		among = &parser.Select{Core: &parser.Core{}}
		for _, item := range e.List {
			listed, ok := item.(*parser.Row)
			if !ok || len(listed.Items) != len(x.items) {
				return nil, fmt.Errorf("row value misused: %s is not a row of %d values", item, len(x.items))
			}
			among.Core.Values = append(among.Core.Values, listed.Items)
		}
	}
	sub, err := p.bindSubquery(among, s)
	if err != nil {
		return nil, err
	}
	if len(sub.Slots) != len(x.items) {
		return nil, fmt.Errorf("sub-select returns %d columns - expected %d", len(sub.Slots), len(x.items))
	}
	for i, item := range x.items {
		sub.Rules = append(sub.Rules, ruleFor(item, sub.query.lastBlock().outputs[i]))
	}
	return negatedIf(e.Not, after(x.setup, newExpr(Expr{Op: OpInQuery, Query: sub, Args: x.items}))), nil
}
