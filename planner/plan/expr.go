package plan

import (
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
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
	OpPrecedes   // the same for the pairs that Deciding gives, but each has its own Cmp, and NULL is the lowest value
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
	OpFits     // Query, which is that of an IN; true if it does not fail, and its rows take only a small share of the memory limit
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

// Flipped returns the operator that means the same with its operands swapped.
func (c Cmp) Flipped() Cmp {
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

	// The rest is for the planner and EXPLAIN. The executor does not read it.
	Typing
	Source   fmt.Stringer // the syntax, for EXPLAIN; nil if the planner made the expression
	Name     string       // of a column
	Size     int          // nodes, counting shared ones each time
	Volatile bool         // may differ between two evaluations on one row
	HasQuery bool         // holds a subquery
	Opaque   bool         // +column, which asks that no index be used
}

// Typing is what an expression brings to a comparison. Its affinity is the type that values are converted
// to where they can be, and its collation is the order of text. The planner derives each comparison's Rule
// from these.
type Typing struct {
	Affinity  value.Affinity
	Collation value.Collation
	Claim     Claim
	Declared  string
	JSON      bool // it may be text that a JSON function marked as its result
	IsRowid   bool // so that, as in SQLite, it leaves a compound's collation to the next SELECT
}

// A Claim is how strongly an expression asks for its collation. In a comparison the stronger claim wins.
type Claim uint8

// The claims, weakest first: none, a column's declaration, and an explicit COLLATE.
const (
	NoClaim Claim = iota
	ColumnClaim
	CollateClaim
)

// A Subquery is a query inside an expression.
type Subquery struct {
	Root  Node
	Slots []Slot
	Rules []Rule // for IN, one a column
	// Lookup, if set, is another way to answer IN.
	Lookup *Lookup
	// Free is the slots that it reads from the queries around it.
	Free SlotSet
	// Volatile says that it calls a function such as random().
	Volatile bool
	// Implied says that the statement does not hold it. The planner derived it from a correlated one, so it must read the same state.
	// It serves only to rule rows out early, so its errors are not the statement's.
	Implied bool
}

// Correlated reports whether the result depends on a row outside. If not, it is computed once.
func (s *Subquery) Correlated() bool { return len(s.Free) > 0 }

// NewExpr completes e with what it inherits from its arguments.
func NewExpr(e Expr) *Expr {
	e.Size = 1
	e.HasQuery = e.Query != nil
	e.Volatile = e.Func != nil && e.Func.Stability == function.Volatile ||
		e.Query != nil && e.Query.Correlated() && e.Query.Volatile
	for _, arg := range e.Args {
		e.Size += arg.Size
		e.Volatile = e.Volatile || arg.Volatile
		e.HasQuery = e.HasQuery || arg.HasQuery
		e.JSON = e.JSON || arg.JSON && e.Op != OpUnmark
		if arg.Claim == CollateClaim && e.Claim != CollateClaim {
			e.Collation, e.Claim = arg.Collation, CollateClaim
		}
	}
	return &e
}

// Apply returns the expression that applies an operator to arguments.
func Apply(op Op, args ...*Expr) *Expr { return NewExpr(Expr{Op: op, Args: args}) }

// Constant returns the expression that is always v.
func Constant(v value.Value) *Expr { return NewExpr(Expr{Op: OpConst, Value: v}) }

// SlotRef returns the expression that reads a slot. The name is for EXPLAIN.
func SlotRef(slot Slot, name string, t Typing) *Expr {
	return NewExpr(Expr{Op: OpSlot, Slot: slot, Name: name, Typing: t})
}

// WithTyping returns a copy of e with another typing.
func (e *Expr) WithTyping(t Typing) *Expr {
	retyped := *e
	retyped.Typing = t
	return &retyped
}

// Operands flattens a nest of one operator, AND or OR. A nil e has none.
func (e *Expr) Operands(op Op) []*Expr {
	if e == nil {
		return nil
	}
	if e.Op != op {
		return []*Expr{e}
	}
	var all []*Expr
	for _, arg := range e.Args {
		all = append(all, arg.Operands(op)...)
	}
	return all
}

// Deciding splits the arguments of an OpPrecedes. The first pairs compare by < or >, and if all are equal the result is false.
// Any others are for the planner: each is x IS x, for an x in which the two rows are known to be equal.
func (e *Expr) Deciding() (pairs, shared []*Expr) {
	if end := slices.IndexFunc(e.Args, func(pair *Expr) bool { return pair.Cmp == Is }); end >= 0 {
		return e.Args[:end], e.Args[end:]
	}
	return e.Args, nil
}

// EachSlot visits the slots that e reads from outside itself. A nil e has none.
func (e *Expr) EachSlot(visit func(Slot)) {
	if e == nil {
		return
	}
	if e.Op == OpSlot {
		visit(e.Slot)
	}
	if e.Query != nil {
		for slot := range e.Query.Free {
			visit(slot)
		}
	}
	for _, arg := range e.Args {
		arg.EachSlot(visit)
	}
}

// IsFixed reports whether e has one value throughout a statement, known before any row is read.
func (e *Expr) IsFixed() bool {
	fixed := !e.Volatile && !e.HasQuery
	e.EachSlot(func(Slot) { fixed = false })
	return fixed
}

// Equal reports whether two expressions always have the same value.
func (e *Expr) Equal(other *Expr) bool {
	if e == nil || other == nil {
		return e == other
	}
	return e.Op == other.Op && value.Identical(e.Value, other.Value) && e.Param == other.Param &&
		e.Slot == other.Slot && e.Cmp == other.Cmp && e.Rule == other.Rule && e.Query == other.Query &&
		(e.Func == nil || e.Func.Name == other.Func.Name) && slices.EqualFunc(e.Args, other.Args, (*Expr).Equal)
}

// A SlotSet is a set of slots.
type SlotSet map[Slot]bool

// AddAll adds the slots that the expressions read.
func (s SlotSet) AddAll(exprs ...*Expr) {
	for _, e := range exprs {
		e.EachSlot(func(slot Slot) { s[slot] = true })
	}
}

// Among returns those of slots that are in the set.
func (s SlotSet) Among(slots []Slot) []Slot {
	return slices.DeleteFunc(slices.Clone(slots), func(slot Slot) bool { return !s[slot] })
}

// AgreesWith reports whether the rule compares a column's values as they are.
func (r Rule) AgreesWith(affinity value.Affinity, collation value.Collation) bool {
	return r.Collation == collation &&
		(!r.Affinity.IsNumeric() || affinity.IsNumeric()) && (r.Affinity != value.AffinityText || affinity == value.AffinityText)
}
