package planner

import (
	"slices"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// A Slot is a place in a running statement's array of values. Operators write
// their rows to slots and expressions read them, a subquery's too, so a join
// copies nothing and a correlated subquery needs no arguments.
type Slot int

// An Op is a kind of expression.
type Op uint8

// The kinds of expression, and the fields that each uses besides Args.
const (
	OpConst  Op = iota // Value
	OpParam            // Param
	OpSlot             // Slot
	OpStore            // keeps its argument in Slot, so that it is evaluated once
	OpStored           // Slot, which an earlier part of the same expression wrote
	OpThen             // evaluates each argument, and gives the last

	OpNot
	OpAnd
	OpOr
	OpIsTrue     // never NULL
	OpCompare    // Cmp, Rule
	OpRowCompare // each argument compares one pair, and the first unequal pair decides
	OpIn         // Rule; the first argument is sought among the others
	OpCase       // condition, result, ..., else
	OpCoalesce
	OpCast   // Rule.Affinity
	OpUnmark // makes plain text of a JSON function's result
	OpCall   // Func, Rule.Collation

	OpNegate
	OpBitNot
	OpAdd
	OpSubtract
	OpMultiply
	OpDivide
	OpRemainder
	OpBitAnd
	OpBitOr
	OpShiftLeft
	OpShiftRight
	OpConcat

	OpSubquery // Query; also leaves the whole row in the slots from Slot on
	OpExists   // Query
	OpInQuery  // Query; the arguments are the row that is sought
)

// A Cmp is a comparison operator.
type Cmp string

// The comparisons.
const (
	Eq    Cmp = "="
	Ne    Cmp = "!="
	Lt    Cmp = "<"
	Le    Cmp = "<="
	Gt    Cmp = ">"
	Ge    Cmp = ">="
	Is    Cmp = "IS"
	IsNot Cmp = "IS NOT"
)

// flipped returns the operator that means the same with its operands swapped.
func (c Cmp) flipped() Cmp {
	switch c {
	case Lt:
		return Gt
	case Le:
		return Ge
	case Gt:
		return Lt
	case Ge:
		return Le
	default:
		return c
	}
}

// A Rule says how two values are compared.
type Rule struct {
	Affinity  value.Affinity
	Collation value.Collation
}

// An Expr is a bound expression: names are slots, and every comparison knows its rule.
type Expr struct {
	Op    Op
	Args  []*Expr
	Value value.Value
	Param int
	Slot  Slot
	Cmp   Cmp
	Rule  Rule
	Func  *function.Scalar
	Query *Subquery

	typing
	source   parser.Expr // for EXPLAIN; nil if the planner made the expression
	name     string      // of a column
	size     int         // nodes, counting shared ones each time
	volatile bool        // may differ between two evaluations on one row
	queries  bool        // holds a subquery
	opaque   bool        // +column, which asks that no index be used
}

// typing is what an expression brings to a comparison.
type typing struct {
	affinity  value.Affinity
	collation value.Collation
	claim     claim
	declared  string
	json      bool // it may be text that a JSON function marked as its result
}

// A claim is how strongly an expression asks for its collation.
type claim uint8

const (
	noClaim claim = iota
	columnClaim
	collateClaim
)

// A Subquery is a query inside an expression.
type Subquery struct {
	Root  Node
	Slots []Slot
	Rules []Rule // for IN, one a column

	query *query
}

// Correlated reports whether the result depends on a row outside. If not, it is computed once.
func (s *Subquery) Correlated() bool { return len(s.query.free) > 0 }

// newExpr completes e with what it inherits from its arguments.
func newExpr(e Expr) *Expr {
	e.size = 1
	e.queries = e.Query != nil
	e.volatile = e.Func != nil && e.Func.Stability == function.Volatile ||
		e.Query != nil && e.Query.Correlated() && e.Query.query.volatile
	for _, arg := range e.Args {
		e.size += arg.size
		e.volatile = e.volatile || arg.volatile
		e.queries = e.queries || arg.queries
		e.json = e.json || arg.json && e.Op != OpUnmark
		if arg.claim == collateClaim && e.claim != collateClaim {
			e.collation, e.claim = arg.collation, collateClaim
		}
	}
	return &e
}

func apply(op Op, args ...*Expr) *Expr { return newExpr(Expr{Op: op, Args: args}) }

func constant(v value.Value) *Expr { return newExpr(Expr{Op: OpConst, Value: v}) }

func slotRef(slot Slot, name string, t typing) *Expr {
	return newExpr(Expr{Op: OpSlot, Slot: slot, name: name, typing: t})
}

func (e *Expr) withTyping(t typing) *Expr {
	retyped := *e
	retyped.typing = t
	return &retyped
}

func ruleFor(l, r *Expr) Rule {
	rule := Rule{value.ComparisonAffinity(l.affinity, r.affinity), l.collation}
	if r.claim > l.claim {
		rule.Collation = r.collation
	}
	return rule
}

func compare(cmp Cmp, l, r *Expr) *Expr {
	return newExpr(Expr{Op: OpCompare, Cmp: cmp, Rule: ruleFor(l, r), Args: []*Expr{l, r}})
}

// compareRows compares two rows of one width.
func compareRows(cmp Cmp, l, r []*Expr) *Expr {
	switch {
	case len(l) == 1:
		return compare(cmp, l[0], r[0])
	case cmp == Ne:
		return apply(OpNot, compareRows(Eq, l, r))
	case cmp == IsNot:
		return apply(OpNot, compareRows(Is, l, r))
	}
	pairs := make([]*Expr, len(l))
	for i := range l {
		pairs[i] = compare(cmp, l[i], r[i])
	}
	if cmp == Eq || cmp == Is {
		return apply(OpAnd, pairs...)
	}
	return newExpr(Expr{Op: OpRowCompare, Cmp: cmp, Args: pairs})
}

func notNull(e *Expr) *Expr { return compare(IsNot, e, constant(value.Null)) }

// allOf returns the conjunction of conditions, or nil if there are none.
func allOf(conditions []*Expr) *Expr {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return apply(OpAnd, conditions...)
}

// operands flattens a nest of one operator, AND or OR. A nil e has none.
func (e *Expr) operands(op Op) []*Expr {
	if e == nil {
		return nil
	}
	if e.Op != op {
		return []*Expr{e}
	}
	var all []*Expr
	for _, arg := range e.Args {
		all = append(all, arg.operands(op)...)
	}
	return all
}

// eachSlot visits the slots that e reads from outside itself. A nil e has none.
func (e *Expr) eachSlot(visit func(Slot)) {
	if e == nil {
		return
	}
	if e.Op == OpSlot {
		visit(e.Slot)
	}
	if e.Query != nil {
		for slot := range e.Query.query.free {
			visit(slot)
		}
	}
	for _, arg := range e.Args {
		arg.eachSlot(visit)
	}
}

// isFixed reports whether e has one value throughout a statement, known before any row is read.
func (e *Expr) isFixed() bool {
	fixed := !e.volatile && !e.queries
	e.eachSlot(func(Slot) { fixed = false })
	return fixed
}

// equal reports whether two expressions always have the same value.
func (e *Expr) equal(other *Expr) bool {
	if e == nil || other == nil {
		return e == other
	}
	return e.Op == other.Op && value.Identical(e.Value, other.Value) && e.Param == other.Param &&
		e.Slot == other.Slot && e.Cmp == other.Cmp && e.Rule == other.Rule && e.Query == other.Query &&
		(e.Func == nil || e.Func.Name == other.Func.Name) && slices.EqualFunc(e.Args, other.Args, (*Expr).equal)
}

type slotSet map[Slot]bool

func (s slotSet) addAll(exprs ...*Expr) {
	for _, e := range exprs {
		e.eachSlot(func(slot Slot) { s[slot] = true })
	}
}

// among returns those of slots that are in the set.
func (s slotSet) among(slots []Slot) []Slot {
	return slices.DeleteFunc(slices.Clone(slots), func(slot Slot) bool { return !s[slot] })
}
