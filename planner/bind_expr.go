package planner

import (
	"errors"
	"fmt"
	"strings"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

var binaryOps = map[string]plan.Op{
	"AND": plan.OpAnd, "OR": plan.OpOr, "+": plan.OpAdd, "-": plan.OpSubtract, "*": plan.OpMultiply, "/": plan.OpDivide, "%": plan.OpRemainder,
	"&": plan.OpBitAnd, "|": plan.OpBitOr, "<<": plan.OpShiftLeft, ">>": plan.OpShiftRight, "||": plan.OpConcat,
}

// bind resolves the names in an expression of one value. A nil e gives nil.
func (p *planner) bind(e parser.Expr, s *scope) (*plan.Expr, error) {
	if e == nil {
		return nil, nil
	}
	p.expansion.depth++
	defer func() { p.expansion.depth-- }()
	if s.stored == "" { // a table's own expression cannot grow, and must bind in any statement
		if err := p.grow(1); err != nil {
			return nil, err
		}
	}
	bound, err := p.bindBare(e, s)
	if err != nil {
		return nil, err
	}
	if _, shared := e.(*parser.ColumnRef); shared {
		if err := p.grow(bound.Size - 1); err != nil {
			return nil, err
		}
		copied := *bound
		bound = &copied
	}
	bound.Source = e
	return bound, nil
}

func (p *planner) bindAll(s *scope, exprs ...parser.Expr) ([]*plan.Expr, error) {
	bound := make([]*plan.Expr, len(exprs))
	for i, e := range exprs {
		var err error
		if bound[i], err = p.bind(e, s); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

func (p *planner) bindBare(expr parser.Expr, s *scope) (*plan.Expr, error) {
	if own, err := p.bindCommandName(expr, s); own != nil || err != nil {
		return own, err
	}
	switch e := expr.(type) {
	case *parser.Literal:
		return plan.Constant(e.Value), nil
	case *parser.Param:
		if s.stored != "" {
			return nil, fmt.Errorf("parameters are not allowed in %s", s.stored)
		}
		return plan.NewExpr(plan.Expr{Op: plan.OpParam, Param: e.Slot}), nil
	case *parser.ColumnRef:
		return p.bindColumn(e, s)
	case *parser.Unary:
		return p.bindUnary(e, s)
	case *parser.Binary:
		return p.bindBinary(e, s)
	case *parser.Between:
		return p.bindBetween(e, s)
	case *parser.In:
		return p.bindIn(e, s)
	case *parser.Like:
		args := []parser.Expr{e.Pattern, e.X}
		if e.Escape != nil {
			args = append(args, e.Escape)
		}
		call, err := p.bindCall(&parser.Call{Name: parser.Name(strings.ToLower(e.Op)), Args: args}, s)
		if err != nil {
			return nil, err
		}
		return negatedIf(e.Not, call), nil
	case *parser.Case:
		return p.bindCase(e, s)
	case *parser.Cast:
		return p.bindCast(e, s)
	case *parser.Collate:
		x, err := p.bind(e.X, s)
		if err != nil {
			return nil, err
		}
		collation, err := p.collation(e.Collation)
		if s.stored != "" { // checkCollations has seen it, in the program that defined it
			err = nil
		}
		return x.WithTyping(plan.Typing{Affinity: x.Affinity, Collation: collation, Claim: plan.CollateClaim, JSON: x.JSON}), err
	case *parser.Call:
		return p.bindCall(e, s)
	case *parser.Raise:
		return p.bindRaise(e, s)
	case *parser.Exists:
		sub, err := p.bindSubquery(e.Select, s)
		if err != nil {
			return nil, err
		}
		sub.query.taken, sub.exists = 1, true
		return plan.NewExpr(plan.Expr{Op: plan.OpExists, Query: sub.Subquery}), nil
	case *parser.Subquery:
		sub, err := p.bindSubquery(e.Select, s)
		if err != nil {
			return nil, err
		}
		if len(sub.Slots) != 1 {
			return nil, fmt.Errorf("sub-select returns %d columns - expected 1", len(sub.Slots))
		}
		return p.firstRowOf(sub), nil
	default:
		return nil, errors.New("row value misused: one value is expected here")
	}
}

func negatedIf(not bool, e *plan.Expr) *plan.Expr {
	if not {
		return plan.Apply(plan.OpNot, e)
	}
	return e
}

func (p *planner) bindUnary(e *parser.Unary, s *scope) (*plan.Expr, error) {
	x, err := p.bind(e.X, s)
	if err != nil {
		return nil, err
	}
	switch e.Op {
	case "+":
		plain := x.WithTyping(plan.Typing{Collation: x.Collation, Claim: x.Claim, JSON: x.JSON, IsRowid: x.IsRowid})
		plain.Opaque = true
		return plain, nil
	case "-":
		return plan.Apply(plan.OpNegate, x), nil
	case "~":
		return plan.Apply(plan.OpBitNot, x), nil
	default:
		return plan.Apply(plan.OpNot, x), nil
	}
}

func (p *planner) bindBinary(e *parser.Binary, s *scope) (*plan.Expr, error) {
	if op, ok := binaryOps[e.Op]; ok {
		args, err := p.bindAll(s, e.L, e.R)
		if err != nil {
			return nil, err
		}
		return plan.Apply(op, args...), nil
	}
	if e.Op == "->" || e.Op == "->>" {
		return p.bindCall(&parser.Call{Name: parser.Name(e.Op), Args: []parser.Expr{e.L, e.R}}, s)
	}
	l, err := p.bindRow(e.L, s)
	if err != nil {
		return nil, err
	}
	cmp := plan.Cmp(e.Op)
	r, err := p.bindRowLike(l, e.R, s)
	if err != nil {
		return nil, err
	}
	if ref, ok := e.R.(*parser.ColumnRef); ok && (cmp == plan.Is || cmp == plan.IsNot) && r.items[0].Op == plan.OpConst {
		if truth, ok := truthWord(ref); ok {
			return negatedIf(cmp == plan.IsNot, plan.Apply(plan.OpIsTrue, negatedIf(!truth, l.items[0]))), nil
		}
	}
	return after(append(l.setup, r.setup...), compareRows(cmp, l.items, r.items)), nil
}

func (p *planner) bindCase(e *parser.Case, s *scope) (_ *plan.Expr, err error) {
	var operand row
	if e.Operand != nil {
		if operand, err = p.bindReusedRow(e.Operand, s); err != nil {
			return nil, err
		}
	}
	var args []*plan.Expr
	for _, arm := range e.Whens {
		var condition *plan.Expr
		if e.Operand != nil {
			condition, err = p.compareWith(operand, plan.Eq, arm.Cond, s)
		} else {
			condition, err = p.bind(arm.Cond, s)
		}
		if err != nil {
			return nil, err
		}
		result, err := p.bind(arm.Then, s)
		if err != nil {
			return nil, err
		}
		args = append(args, condition, result)
	}
	otherwise := plan.Constant(value.Null)
	if e.Else != nil {
		if otherwise, err = p.bind(e.Else, s); err != nil {
			return nil, err
		}
	}
	return after(operand.setup, plan.Apply(plan.OpCase, append(args, otherwise)...)), nil
}

func (p *planner) bindCast(e *parser.Cast, s *scope) (*plan.Expr, error) {
	x, err := p.bind(e.X, s)
	if err != nil {
		return nil, err
	}
	to := value.AffinityNumeric
	if e.Type != "" {
		to = value.AffinityOf(e.Type)
	}
	t := plan.Typing{Affinity: to, Collation: x.Collation, Claim: x.Claim, IsRowid: x.IsRowid}
	return plan.NewExpr(plan.Expr{Op: plan.OpCast, Rule: plan.Rule{Affinity: to}, Args: []*plan.Expr{x}, Typing: t}), nil
}

func (p *planner) bindSubquery(sel *parser.Select, s *scope) (*subquery, error) {
	if s.stored != "" {
		return nil, fmt.Errorf("subqueries are not allowed in %s", s.stored)
	}
	q, err := p.bindSelect(sel, s)
	if err != nil {
		return nil, err
	}
	return p.subquery(q), nil
}

// A subquery pairs a plan's subquery with the bound query that its operators will be chosen for.
type subquery struct {
	*plan.Subquery
	query     *query
	exists    bool       // all that matters is whether it has a row
	semiJoins []semiJoin // nil until they are sought

	// These are set once it has been planned.
	whole      planned
	lookupCost float64 // of one use of its Lookup
	err        error
}

func (p *planner) subquery(q *query) *subquery {
	sub := &subquery{Subquery: &plan.Subquery{Slots: q.slots, Free: q.free, Volatile: q.volatile}, query: q}
	p.subqueries = append(p.subqueries, sub)
	return sub
}

// firstRowOf is the expression whose value is the first of a subquery's first row.
func (p *planner) firstRowOf(sub *subquery) *plan.Expr {
	sub.query.taken = 1
	first := sub.query.lastBlock().outputs[0]
	t := plan.Typing{Affinity: first.Affinity, Declared: first.Declared}
	return plan.NewExpr(plan.Expr{Op: plan.OpSubquery, Query: sub.Subquery, Slot: p.newSlots(len(sub.Slots)), Typing: t})
}
