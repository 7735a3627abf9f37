package planner

import (
	"fmt"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// A row is an operand of one value or several. Its items may be read once setup has run.
type row struct{ setup, items []*plan.Expr }

func after(setup []*plan.Expr, result *plan.Expr) *plan.Expr {
	if len(setup) == 0 {
		return result
	}
	return plan.Apply(plan.OpThen, append(setup, result)...)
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
		first.Source = e
		if len(sub.Slots) == 1 {
			return row{items: []*plan.Expr{first}}, nil
		}
		r := row{setup: []*plan.Expr{first}}
		for i, c := range sub.query.columns {
			r.items = append(r.items, plan.NewExpr(plan.Expr{Op: plan.OpStored, Slot: first.Slot + plan.Slot(i), Typing: c.expr.Typing}))
		}
		return r, nil
	}
	item, err := p.bind(expr, s)
	return row{items: []*plan.Expr{item}}, err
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
		if item.Size > 1 || item.HasQuery || item.Volatile {
			slot := p.newSlots(1)
			r.setup = append(r.setup, plan.NewExpr(plan.Expr{Op: plan.OpStore, Slot: slot, Args: []*plan.Expr{item}}))
			r.items[i] = plan.NewExpr(plan.Expr{Op: plan.OpStored, Slot: slot, Typing: item.Typing})
		}
	}
	return r, nil
}

func (p *planner) compareWith(x row, cmp plan.Cmp, e parser.Expr, s *scope) (*plan.Expr, error) {
	r, err := p.bindRowLike(x, e, s)
	if err != nil {
		return nil, err
	}
	return after(r.setup, compareRows(cmp, x.items, r.items)), nil
}

func (p *planner) bindBetween(e *parser.Between, s *scope) (*plan.Expr, error) {
	x, err := p.bindReusedRow(e.X, s)
	if err != nil {
		return nil, err
	}
	low, err := p.compareWith(x, plan.Ge, e.Low, s)
	if err != nil {
		return nil, err
	}
	high, err := p.compareWith(x, plan.Le, e.High, s)
	if err != nil {
		return nil, err
	}
	return negatedIf(e.Not, after(x.setup, plan.Apply(plan.OpAnd, low, high))), nil
}

func (p *planner) bindIn(e *parser.In, s *scope) (*plan.Expr, error) {
	x, err := p.bindRow(e.X, s)
	if err != nil {
		return nil, err
	}
	among := e.Select
	switch {
	case among == nil && len(e.List) == 0:
		return plan.Constant(value.Bool(e.Not)), nil
	case among == nil && len(x.items) == 1:
		items, err := p.bindAll(s, append([]parser.Expr{nil}, e.List...)...)
		if err != nil {
			return nil, err
		}
		items[0] = x.items[0]
		rule := plan.Rule{Affinity: items[0].Affinity, Collation: items[0].Collation}
		if len(items) == 2 && items[1].IsFixed() { // SQLite reads this one as x = +y
			rule.Collation = ruleFor(items[0], items[1]).Collation
		}
		return negatedIf(e.Not, plan.NewExpr(plan.Expr{Op: plan.OpIn, Rule: rule, Args: items})), nil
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
	return negatedIf(e.Not, after(x.setup, plan.NewExpr(plan.Expr{Op: plan.OpInQuery, Query: sub.Subquery, Args: x.items}))), nil
}
