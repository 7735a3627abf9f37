package parser

// A precedence says how tightly an operator binds. All infix operators
// associate to the left.
type precedence int

const (
	precOr precedence = iota + 1
	precAnd
	precNot
	precEquality
	precComparison
	precBitwise
	precSum
	precProduct
	precConcat
	precCollate
	precUnary
)

// infixPrecedence returns 0 unless op is, or starts, an infix or postfix operator.
func infixPrecedence(op string) precedence {
	switch op {
	case "OR":
		return precOr
	case "AND":
		return precAnd
	case "=", "!=", "IS", "IS NOT", "ISNULL", "NOTNULL", "NOT", "BETWEEN", "IN", "LIKE", "GLOB", "REGEXP", "MATCH":
		return precEquality
	case "<", "<=", ">", ">=":
		return precComparison
	case "&", "|", "<<", ">>":
		return precBitwise
	case "+", "-":
		return precSum
	case "*", "/", "%":
		return precProduct
	case "||", "->", "->>":
		return precConcat
	case "COLLATE":
		return precCollate
	}
	return 0
}

func (c cursor) expr() Expr { return c.exprFrom(precOr) }

// exprFrom reads an expression whose operators bind at least as tightly as loosest.
func (c cursor) exprFrom(loosest precedence) Expr {
	defer c.ascend(c.descend())
	return c.climb(loosest)
}

func (c cursor) climb(loosest precedence) Expr {
	left := c.operand()
	for infixPrecedence(c.Peek().Value) >= loosest {
		c.addParent()
		left = c.infix(left)
	}
	return left
}

// infix reads an operator and whatever it has on its right.
func (c cursor) infix(left Expr) Expr {
	op := c.Next().Value
	tighter := infixPrecedence(op) + 1
	not := op == "NOT"
	if not {
		op = c.expect("BETWEEN", "GLOB", "IN", "LIKE", "MATCH", "NULL", "REGEXP")
	}
	switch op {
	case "ISNULL":
		return &Binary{Op: "IS", L: left, R: &Literal{}}
	case "NOTNULL", "NULL":
		return &Binary{Op: "IS NOT", L: left, R: &Literal{}}
	case "IS":
		not = c.accept("NOT")
		if distinct := c.accept("DISTINCT", "FROM"); not != distinct {
			op = "IS NOT"
		}
	case "BETWEEN":
		low := c.exprFrom(precNot)
		c.expect("AND")
		return &Between{X: left, Low: low, High: c.exprFrom(tighter), Not: not}
	case "IN":
		return c.in(left, not)
	case "LIKE", "GLOB", "REGEXP", "MATCH":
		like := &Like{Op: op, X: left, Pattern: c.exprFrom(tighter), Not: not}
		if c.accept("ESCAPE") {
			like.Escape = c.exprFrom(tighter)
		}
		return like
	case "COLLATE":
		return &Collate{X: left, Collation: c.name()}
	}
	return &Binary{Op: op, L: left, R: c.exprFrom(tighter)}
}

func (c cursor) in(left Expr, not bool) Expr {
	in := &In{X: left, Not: not}
	switch {
	case !c.accept("("):
		in.Select = c.tableAsQuery()
		return in
	case c.atQuery():
		in.Select = c.query()
	case !c.at(")"):
		in.List = commaList(c, cursor.expr)
		// As in SQLite, x IN ((SELECT ...)) looks at all of the query's rows.
		if subquery, ok := in.List[0].(*Subquery); ok && len(in.List) == 1 {
			in.List, in.Select = nil, subquery.Select
		}
	}
	c.expect(")")
	return in
}

// tableAsQuery reads a table or a table-valued function as SELECT * FROM it.
func (c cursor) tableAsQuery() *Select {
	source := Source{Table: new(c.tableName())}
	if source.IsCall = c.accept("("); source.IsCall {
		if !c.at(")") {
			source.Args = commaList(c, cursor.expr)
		}
		c.expect(")")
	}
	return &Select{Core: &Core{Columns: []ResultColumn{{Star: true}}, From: &From{First: source}}}
}
