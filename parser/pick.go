package parser

import (
	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/sqltext"
)

// Pick is the tail of a SELECT, UPDATE or DELETE that orders and limits its rows.
type Pick struct {
	OrderBy []OrderTerm `parser:"( 'ORDER' 'BY' @@ (',' @@)*"`
	ZRange  *ZRange     `parser:"| @@ )?"`
	Limit   *Limit      `parser:"@@?"`
}

func (p Pick) String() string {
	return words(clause("ORDER BY", commas(p.OrderBy)), optional(p.ZRange), optional(p.Limit))
}

// An OrderTerm is an item of ORDER BY, or a column of a key or an index.
type OrderTerm struct {
	Expr  Expr   `parser:"@@"`
	Desc  bool   `parser:"('ASC' | @'DESC')?"`
	Nulls string `parser:"('NULLS' @('FIRST' | 'LAST'))?"`
}

func (t OrderTerm) String() string {
	return words(t.Expr.String(), sqltext.When(t.Desc, "DESC"), clause("NULLS", t.Nulls))
}

// Limit is LIMIT Count [OFFSET Offset], which LIMIT Offset, Count also means.
type Limit struct{ Count, Offset Expr }

// Parse implements participle.Parseable.
func (l *Limit) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if !c.accept("LIMIT") {
		return participle.NextMatch
	}
	if l.Count = c.expr(); c.accept("OFFSET") {
		l.Offset = c.expr()
	} else if c.accept(",") {
		l.Offset, l.Count = l.Count, c.expr()
	}
	return nil
}

func (l *Limit) String() string {
	return words("LIMIT", l.Count.String(), clause("OFFSET", optional(l.Offset)))
}

// ZRange picks rows by their place in an order. It has Column or Order, and From and To or Around and By.
type ZRange struct {
	Column  *ColumnRef  `parser:"'ZRANGE' ( @@"`
	Order   []OrderTerm `parser:"         | '(' @@ (',' @@)* ')' )"`
	Around  Expr        `parser:"( 'AROUND' '(' @@ ')'"`
	By      Expr        `parser:"  'BY' @@"`
	From    ZBound      `parser:"| @@"`
	To      ZBound      `parser:"  'TO' @@"`
	ByScore bool        `parser:"  @('BYSCORE' | 'BYLEX')? )"`
	Rev     bool        `parser:"@'REV'?"`
}

type zrangeRule ZRange

// Parse implements participle.Parseable.
func (z *ZRange) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if !c.at("ZRANGE") {
		return participle.NextMatch
	}
	offset := c.offset()
	*z = ZRange(*need[zrangeRule](c))
	c.newerSyntax = c.newerSyntax || z.Order != nil
	switch {
	case z.Around != nil && c.at("LIMIT"):
		panic(refusal(c.offset(), "ZRANGE with AROUND takes no LIMIT"))
	case c.at("ORDER"):
		panic(refusal(c.offset(), "ZRANGE stands in place of ORDER BY, so a statement cannot have both"))
	case z.Rev && c.at("BYSCORE", "BYLEX"):
		panic(refusal(c.offset(), "%s must come before REV", c.Peek().Value))
	case z.ByScore:
	case z.From.Exclusive || z.To.Exclusive:
		panic(refusal(offset, "EXCLUSIVE needs BYSCORE: positions are always inclusive"))
	case z.From.Infinity != 0 || z.To.Infinity != 0:
		panic(refusal(offset, "-inf and +inf need BYSCORE: positions are integers"))
	}
	return nil
}

func (z *ZRange) String() string {
	order := parens(commas(z.Order))
	if z.Column != nil {
		order = z.Column.String()
	}
	if z.Around != nil {
		return words("ZRANGE", order, "AROUND", parens(z.Around.String()), "BY", z.By.String(), sqltext.When(z.Rev, "REV"))
	}
	return words("ZRANGE", order, z.From.String(), "TO", z.To.String(), sqltext.When(z.ByScore, "BYSCORE"), sqltext.When(z.Rev, "REV"))
}

// A ZBound is one end of a ZRange.
type ZBound struct {
	Expr      Expr // nil if Infinity is set
	Infinity  int  // -1 or +1 for a whole bound of -inf or +inf
	Exclusive bool
}

// Parse implements participle.Parseable.
func (b *ZBound) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	b.Expr = c.expr()
	if b.Infinity = infinity(b.Expr); b.Infinity != 0 {
		b.Expr = nil
	}
	b.Exclusive = c.accept("EXCLUSIVE")
	return nil
}

// infinity returns -1 for -inf, +1 for +inf and otherwise 0.
func infinity(e Expr) int {
	signed, ok := e.(*Unary)
	if !ok {
		return 0
	}
	name, ok := signed.X.(*ColumnRef)
	if !ok || name.Table != "" || name.Quote != 0 || upper(string(name.Column)) != "INF" {
		return 0
	}
	return map[string]int{"-": -1, "+": +1}[signed.Op]
}

func (b ZBound) String() string {
	return words(optional(b.Expr), sqltext.When(b.Infinity < 0, "-inf"), sqltext.When(b.Infinity > 0, "+inf"), sqltext.When(b.Exclusive, "EXCLUSIVE"))
}
