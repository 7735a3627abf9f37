package parser

import (
	"math"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/value"
)

func (c cursor) atExpr() bool {
	token := c.Peek()
	return isName(token) || isConstant(token) || token.Type >= tokenParam || startsExpr(token.Value)
}

// startsExpr reports whether an expression can start with a symbol or a reserved word.
func startsExpr(word string) bool {
	switch word {
	case "(", "-", "+", "~", "NOT", "NULL", "CASE", "EXISTS":
		return true
	}
	return false
}

func isCurrentTime(word string) bool {
	return word == "CURRENT_TIME" || word == "CURRENT_DATE" || word == "CURRENT_TIMESTAMP"
}

// operand reads what stands to the left of an infix operator.
func (c cursor) operand() Expr {
	switch token := c.Peek(); {
	case token.Type >= tokenParam:
		return &Param{Slot: int(c.Next().Type - tokenParam)}
	case token.Type == tokenString && c.ahead(1).Value == ".":
		return c.columnRef()
	case isConstant(token), isCurrentTime(token.Value):
		return c.term()
	case c.accept("("):
		return c.parenthesized()
	case c.accept("-"):
		return c.negation(func() Expr { return c.exprFrom(precUnary) })
	case c.at("+", "~"):
		return &Unary{Op: c.Next().Value, X: c.exprFrom(precUnary)}
	case c.accept("NOT"):
		return &Unary{Op: "NOT", X: c.exprFrom(precNot)}
	case c.accept("CASE"):
		return c.caseExpr()
	case c.accept("CAST", "("):
		cast := &Cast{X: c.expr()}
		c.expect("AS")
		cast.Type = c.typeName()
		c.expect(")")
		return cast
	case c.accept("EXISTS", "("):
		exists := &Exists{Select: c.query()}
		c.expect(")")
		return exists
	case c.accept("RAISE", "("):
		return c.raise()
	case !isName(token):
		panic(c.unexpected(anExpression))
	case c.ahead(1).Value == "(":
		return c.call()
	}
	return c.columnRef()
}

// term reads a constant, or CURRENT_TIME and the like.
func (c cursor) term() Expr {
	if isCurrentTime(c.Peek().Value) {
		return &Call{Name: c.name()}
	}
	if !isConstant(c.Peek()) {
		panic(c.unexpected("a constant"))
	}
	token := c.Next()
	return &Literal{Value: constant(token.Type, token.Value)}
}

// negation reads the operand of a minus sign. A number takes the sign itself,
// also through parentheses: 9223372036854775808 is an integer only with it.
func (c cursor) negation(operand func() Expr) Expr {
	start := c.RawCursor()
	x := operand()
	if literal, ok := x.(*Literal); ok {
		tokens := c.Range(start, c.RawCursor())
		for tokens[0].Value == "(" {
			tokens = tokens[1:]
		}
		switch v := literal.Value; {
		case v.Kind() == value.KindInt && v.Int() != math.MinInt64:
			return &Literal{Value: value.Int(-v.Int())}
		case v.Kind() == value.KindReal && tokens[0].Type == tokenNumber:
			return &Literal{Value: number("-" + tokens[0].Value)}
		}
	}
	return &Unary{Op: "-", X: x}
}

// parenthesized reads a subquery, a row or an expression, after its "(".
func (c cursor) parenthesized() Expr {
	var inside Expr
	if c.atQuery() {
		inside = &Subquery{Select: c.query()}
	} else if inside = c.climb(precOr); c.accept(",") {
		c.addParent()
		inside = &Row{Items: append([]Expr{inside}, commaList(c, cursor.expr)...)}
	}
	c.expect(")")
	return inside
}

func (c cursor) caseExpr() Expr {
	e := &Case{}
	if !c.at("WHEN") {
		e.Operand = c.expr()
	}
	for c.at("WHEN") || len(e.Whens) == 0 {
		c.expect("WHEN")
		condition := c.expr()
		c.expect("THEN")
		e.Whens = append(e.Whens, When{Cond: condition, Then: c.expr()})
	}
	if c.accept("ELSE") {
		e.Else = c.expr()
	}
	c.expect("END")
	return e
}

func (c cursor) call() Expr {
	call := &Call{Name: c.name()}
	c.expect("(")
	if call.Star = c.accept("*"); !call.Star {
		call.Distinct = !c.accept("ALL") && c.accept("DISTINCT")
		if c.atExpr() {
			call.Args = commaList(c, cursor.expr)
		}
		if c.accept("ORDER", "BY") {
			call.OrderBy = commaList(c, func(c cursor) OrderTerm { return *need[OrderTerm](c) })
		}
	}
	c.expect(")")
	// Followed by anything else, FILTER and OVER are aliases.
	if c.at("FILTER") && c.ahead(1).Value == "(" {
		c.accept("FILTER", "(", "WHERE")
		call.Filter = c.expr()
		c.expect(")")
	}
	if c.at("OVER") && (c.ahead(1).Value == "(" || isName(c.ahead(1))) {
		c.Next()
		if call.Over = match[Window](c); call.Over == nil {
			call.Over = &Window{Base: c.name()}
		}
	}
	return call
}

// Parse implements participle.Parseable.
func (r *ColumnRef) Parse(lex *lexer.PeekingLexer) error {
	if !isName(lex.Peek()) {
		return participle.NextMatch
	}
	*r = *cursorOn(lex).columnRef()
	return nil
}

func (c cursor) columnRef() *ColumnRef {
	ref := &ColumnRef{}
	for ref.Schema == "" && c.ahead(1).Value == "." {
		ref.Schema, ref.Table = ref.Table, c.name()
		c.Next()
	}
	ref.Quote = openingQuote(c.Peek())
	ref.Column = c.nameOrEmpty()
	return ref
}

// typeName reads a type such as UNSIGNED BIG INT or NUMERIC(10, 2), or none.
func (c cursor) typeName() string {
	start := c.offset()
	var last *lexer.Token
	for isBareName(c.Peek()) {
		last = c.Next()
	}
	if last == nil {
		return ""
	}
	if c.accept("(") {
		if c.signedNumber(); c.accept(",") {
			c.signedNumber()
		}
		last = c.Peek()
		c.expect(")")
	}
	return c.text[start : last.Pos.Offset+len(last.Value)]
}

func (c cursor) signedNumber() string {
	sign := ""
	if c.at("+", "-") {
		sign = c.Next().Value
	}
	if c.Peek().Type != tokenNumber {
		panic(c.unexpected("a number"))
	}
	return sign + c.Next().Value
}
