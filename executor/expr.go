package executor

import (
	"slices"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file compiles expressions to closures.
//
// a + 1 becomes a closure that calls two others: one reads a's slot, and one gives the constant. A closure
// returns no error. One that fails records its error in the machine, and the statement stops at the next
// check.

// An eval gives an expression's value for the row that is in the slots.
type eval func() value.Value

var arithmetic = map[plan.Op]func(a, b value.Value) value.Value{
	plan.OpAdd: value.Add, plan.OpSubtract: value.Subtract, plan.OpMultiply: value.Multiply,
	plan.OpDivide: value.Divide, plan.OpRemainder: value.Remainder,
	plan.OpBitAnd: value.BitAnd, plan.OpBitOr: value.BitOr,
	plan.OpShiftLeft: value.ShiftLeft, plan.OpShiftRight: value.ShiftRight,
}

func (c *compiler) evals(exprs []*plan.Expr) []eval {
	compiled := make([]eval, len(exprs))
	for i, e := range exprs {
		compiled[i] = c.eval(e)
	}
	return compiled
}

// evalInto evaluates each expression into dst, which it reuses.
func evalInto(dst []value.Value, exprs []eval) []value.Value {
	dst = dst[:0]
	for _, e := range exprs {
		dst = append(dst, e())
	}
	return dst
}

// eval compiles an expression. A nil one gives nil.
func (c *compiler) eval(e *plan.Expr) eval {
	m := c.m
	if e == nil {
		return nil
	}
	switch e.Op {
	case plan.OpConst:
		return func() value.Value { return e.Value }
	case plan.OpParam:
		param := e.Param
		return func() value.Value { return m.Args[param] }
	case plan.OpSlot, plan.OpStored:
		slot := &m.values[e.Slot]
		return func() value.Value { return *slot }
	case plan.OpIsTrue:
		holds := c.test(e.Args[0])
		return func() value.Value { return value.Bool(holds()) }
	case plan.OpCompare:
		return c.evalCompare(e)
	case plan.OpPrecedes:
		return c.evalPrecedes(e)
	case plan.OpRowCompare:
		return c.evalRowCompare(e)
	case plan.OpIn:
		return c.evalIn(e)
	case plan.OpCase:
		return c.evalCase(e)
	case plan.OpConcat:
		return c.evalConcat(e)
	case plan.OpSubquery:
		return c.evalFirstRow(e)
	case plan.OpExists:
		return c.evalExists(e)
	case plan.OpFits:
		return c.evalFits(e)
	case plan.OpInQuery:
		return c.evalInQuery(e)
	default:
		return c.evalOperator(e, c.evals(e.Args))
	}
}

func (c *compiler) evalOperator(e *plan.Expr, args []eval) eval {
	m := c.m
	switch e.Op {
	case plan.OpStore:
		return func() value.Value {
			m.values[e.Slot] = args[0]()
			return m.values[e.Slot]
		}
	case plan.OpThen:
		return func() (last value.Value) {
			for _, arg := range args {
				last = arg()
			}
			return last
		}
	case plan.OpNot:
		return func() value.Value { return not(args[0]()) }
	case plan.OpAnd:
		return evalJunction(args, false)
	case plan.OpOr:
		return evalJunction(args, true)
	case plan.OpCoalesce:
		return func() value.Value {
			for _, arg := range args {
				if v := arg(); !v.IsNull() {
					return v
				}
			}
			return value.Null
		}
	case plan.OpCast:
		return func() value.Value { return value.Cast(args[0](), e.Rule.Affinity) }
	case plan.OpUnmark:
		return func() value.Value { return unmarked(args[0]()) }
	case plan.OpCall:
		return c.evalCall(e, args)
	case plan.OpNegate:
		return func() value.Value { return value.Negate(args[0]()) }
	case plan.OpBitNot:
		return func() value.Value { return value.BitNot(args[0]()) }
	default:
		operate, l, r := arithmetic[e.Op], args[0], args[1]
		return func() value.Value { return operate(l(), r()) }
	}
}

// unmarked makes plain text of a JSON function's result, as leaving a query does.
func unmarked(v value.Value) value.Value {
	if v.IsJSON() {
		return value.Text(v.Text())
	}
	return v
}

func not(v value.Value) value.Value {
	if v.IsNull() {
		return v
	}
	return value.Bool(!v.Truth())
}

// evalJunction is OR if a true operand decides it, and AND if a false one does.
func evalJunction(args []eval, deciding bool) eval {
	return func() value.Value {
		result := value.Bool(!deciding)
		for _, arg := range args {
			if v := arg(); v.IsNull() {
				result = value.Null
			} else if v.Truth() == deciding {
				return value.Bool(deciding)
			}
		}
		return result
	}
}

// evalConcat takes a || b || c as a whole, so that it is measured first and copied once.
func (c *compiler) evalConcat(e *plan.Expr) eval {
	m := c.m
	var operands []*plan.Expr
	for ; e.Op == plan.OpConcat; e = e.Args[0] {
		operands = append(operands, e.Args[1])
	}
	operands = append(operands, e)
	slices.Reverse(operands)
	args, values := c.evals(operands), make([]value.Value, len(operands))
	return func() value.Value {
		v, err := value.Concat(evalInto(values, args)...)
		m.check(err)
		clear(values)
		return v
	}
}

func (c *compiler) evalCase(e *plan.Expr) eval {
	var conditions []test
	var results []eval
	for i := 0; i+1 < len(e.Args); i += 2 {
		conditions, results = append(conditions, c.test(e.Args[i])), append(results, c.eval(e.Args[i+1]))
	}
	otherwise := c.eval(e.Args[len(e.Args)-1])
	return func() value.Value {
		for i, holds := range conditions {
			if holds() {
				return results[i]()
			}
		}
		return otherwise()
	}
}

func (c *compiler) evalCall(e *plan.Expr, args []eval) eval {
	m := c.m
	values, env, collation := make([]value.Value, len(args)), &m.funcs, m.bind(e.Rule.Collation)
	if c.timeless {
		env = &function.Env{}
	}
	return func() value.Value {
		evalInto(values, args)
		if m.err != nil {
			return value.Null
		}
		env.Collation = collation
		env.LastInsertID, env.Changes, env.TotalChanges = m.Session.LastInsertID, m.Session.Changes, m.Session.TotalChanges
		v, err := e.Func.Call(env, values)
		m.check(err)
		clear(values)
		return v
	}
}

// A keyer appends the key by which the current row sorts.
type keyer func(dst []byte) []byte

func (c *compiler) keyer(keys []plan.SortKey) keyer {
	keys = slices.Clone(keys)
	exprs := make([]eval, len(keys))
	for i, key := range keys {
		exprs[i], keys[i].Collation = c.eval(key.Expr), c.m.bind(key.Collation)
	}
	return func(dst []byte) []byte {
		for i := range keys {
			dst = appendSortKey(dst, exprs[i](), &keys[i])
		}
		return dst
	}
}

func appendSortKey(dst []byte, v value.Value, key *plan.SortKey) []byte {
	switch {
	case !key.NullsHigh || !v.IsNull():
		return value.AppendKey(dst, v, key.Collation, key.Desc)
	case key.Desc:
		return append(dst, 0x00) // no value's key starts with either byte
	default:
		return append(dst, 0xff)
	}
}
