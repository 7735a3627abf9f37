package parser

// An Expr is a pointer to one of: Literal, Param, ColumnRef, Unary, Binary,
// Between, In, Like, Case, Cast, Collate, Row, Subquery, Exists, Call, Raise.
// Parentheses leave no node. String gives SQL that parses to the same tree.
type Expr interface {
	expr()
	String() string
}

// A ColumnRef is a bare or qualified name. It is also an unquoted TRUE or
// FALSE, and inf; the planner decides.
type ColumnRef struct {
	Schema, Table, Column Name
	Quote                 byte // the column's opening quote, or 0
}

// Unary is a prefix operator.
type Unary struct {
	Op string // - + ~ NOT
	X  Expr
}

// Binary is an infix operator. == is "=", <> is "!=", ISNULL is IS NULL, and
// IS DISTINCT FROM is "IS NOT".
type Binary struct {
	Op   string // OR AND = != < <= > >= IS "IS NOT" + - * / % || & | << >> -> ->>
	L, R Expr
}

// Between is X [NOT] BETWEEN Low AND High.
type Between struct {
	X, Low, High Expr
	Not          bool
}

// In has a List, perhaps empty, or a Select. "x IN t" is read as x IN (SELECT * FROM t).
type In struct {
	X      Expr
	Not    bool
	List   []Expr
	Select *Select
}

// Like is X [NOT] Op Pattern [ESCAPE Escape].
type Like struct {
	Op                 string // LIKE GLOB REGEXP MATCH
	X, Pattern, Escape Expr
	Not                bool
}

// Case is CASE [Operand] WHEN ... [ELSE Else] END.
type Case struct {
	Operand Expr
	Whens   []When
	Else    Expr
}

// When is one branch of a Case.
type When struct{ Cond, Then Expr }

// Cast is CAST(X AS Type).
type Cast struct {
	X    Expr
	Type string // as written
}

// Collate is X COLLATE Collation.
type Collate struct {
	X         Expr
	Collation Name
}

// A Row is a row value of two or more items.
type Row struct{ Items []Expr }

// A Subquery is a query in parentheses that stands for a value or a row value.
type Subquery struct{ Select *Select }

// Exists is EXISTS (Select).
type Exists struct{ Select *Select }

// A Call applies a scalar, aggregate or window function. It is also
// CURRENT_TIME, CURRENT_DATE and CURRENT_TIMESTAMP, with no arguments.
type Call struct {
	Name           Name
	Args           []Expr
	Star, Distinct bool
	OrderBy        []OrderTerm
	Filter         Expr
	Over           *Window // OVER w is &Window{Base: "w"}
}

func (*Literal) expr()   {}
func (*Param) expr()     {}
func (*ColumnRef) expr() {}
func (*Unary) expr()     {}
func (*Binary) expr()    {}
func (*Between) expr()   {}
func (*In) expr()        {}
func (*Like) expr()      {}
func (*Case) expr()      {}
func (*Cast) expr()      {}
func (*Collate) expr()   {}
func (*Row) expr()       {}
func (*Subquery) expr()  {}
func (*Exists) expr()    {}
func (*Call) expr()      {}
func (*Raise) expr()     {}

// Walk visits e and then its sub-expressions in the order of the text, skipping
// those under a node for which visit returns false. It does not enter a
// subquery's Select. A nil e is not visited.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	walk := func(children ...Expr) {
		for _, child := range children {
			Walk(child, visit)
		}
	}
	walkTerms := func(terms []OrderTerm) {
		for _, term := range terms {
			walk(term.Expr)
		}
	}
	switch e := e.(type) {
	case *Unary:
		walk(e.X)
	case *Binary:
		walk(e.L, e.R)
	case *Between:
		walk(e.X, e.Low, e.High)
	case *In:
		walk(e.X)
		walk(e.List...)
	case *Like:
		walk(e.X, e.Pattern, e.Escape)
	case *Case:
		walk(e.Operand)
		for _, when := range e.Whens {
			walk(when.Cond, when.Then)
		}
		walk(e.Else)
	case *Cast:
		walk(e.X)
	case *Collate:
		walk(e.X)
	case *Raise:
		walk(e.Message)
	case *Row:
		walk(e.Items...)
	case *Call:
		walk(e.Args...)
		walkTerms(e.OrderBy)
		walk(e.Filter)
		if e.Over == nil {
			return
		}
		walk(e.Over.PartitionBy...)
		walkTerms(e.Over.OrderBy)
		if frame := e.Over.Frame; frame != nil {
			walk(frame.Start.Offset)
			if frame.End != nil {
				walk(frame.End.Offset)
			}
		}
	}
}
