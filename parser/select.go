package parser

import (
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/sqltext"
)

// A Select is a query.
type Select struct {
	With     *With          `parser:"@@?"`
	Core     *Core          `parser:"@@"`
	Compound []CompoundTerm `parser:"@@*"`
	Pick     Pick           `parser:"@@"`
}

type selectRule Select

// Parse implements participle.Parseable.
func (s *Select) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if !c.atQuery() {
		return participle.NextMatch
	}
	*s = *c.query()
	return nil
}

func (c cursor) atQuery() bool { return c.at("SELECT", "VALUES", "WITH") }

func (c cursor) query() *Select { return (*Select)(need[selectRule](c)) }

func (s *Select) String() string {
	return words(optional(s.With), s.Core.String(), sqltext.Join(s.Compound, " "), s.Pick.String())
}

// A CompoundTerm combines a Core with all that stands before it.
type CompoundTerm struct {
	Op   string // UNION "UNION ALL" INTERSECT EXCEPT
	Core *Core
}

// Parse implements participle.Parseable.
func (t *CompoundTerm) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if !c.at("UNION", "INTERSECT", "EXCEPT") {
		return participle.NextMatch
	}
	if t.Op = c.Next().Value; t.Op == "UNION" && c.accept("ALL") {
		t.Op = "UNION ALL"
	}
	t.Core = c.core()
	return nil
}

func (t CompoundTerm) String() string { return words(t.Op, t.Core.String()) }

// Core is either VALUES or a SELECT without its tail.
type Core struct {
	Values   [][]Expr       // rows of equal length
	Distinct bool           `parser:"'SELECT' (@'DISTINCT' | 'ALL')?"`
	Columns  []ResultColumn `parser:"@@ (',' @@)*"`
	From     *From          `parser:"('FROM' @@)?"`
	Where    Expr           `parser:"('WHERE' @@)?"`
	GroupBy  []Expr         `parser:"('GROUP' 'BY' @@ (',' @@)*)?"`
	Having   Expr           `parser:"('HAVING' @@)?"`
	Windows  []NamedWindow  `parser:"('WINDOW' @@ (',' @@)*)?"`
}

type coreRule Core

// Parse implements participle.Parseable.
func (core *Core) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if !c.at("SELECT", "VALUES") {
		return participle.NextMatch
	}
	*core = *c.core()
	return nil
}

func (c cursor) core() *Core {
	if !c.accept("VALUES") {
		return (*Core)(need[coreRule](c))
	}
	rows := [][]Expr{c.valuesRow(0)}
	for width := len(rows[0]); c.accept(","); {
		offset, row := c.offset(), c.valuesRow(width)
		if len(row) != width {
			panic(refusal(offset, "all VALUES must have the same number of terms: found %d, expected %d", len(row), width))
		}
		rows = append(rows, row)
	}
	if c.at("ORDER", "ZRANGE", "LIMIT") {
		panic(refusal(c.offset(), "%s cannot follow VALUES", c.Peek().Value))
	}
	return &Core{Values: rows}
}

func (c cursor) valuesRow(likelyWidth int) []Expr {
	if c.Peek().Type == tokenConstantRow {
		return constantRow(c.Next().Value, likelyWidth)
	}
	c.expect("(")
	row := commaList(c, cursor.expr)
	c.expect(")")
	return row
}

func (core *Core) String() string {
	if len(core.Values) > 0 {
		rows := make([]string, len(core.Values))
		for i, row := range core.Values {
			rows[i] = parens(commas(row))
		}
		return "VALUES " + strings.Join(rows, ", ")
	}
	return words("SELECT", sqltext.When(core.Distinct, "DISTINCT"), commas(core.Columns),
		clause("FROM", optional(core.From)), clause("WHERE", optional(core.Where)),
		clause("GROUP BY", commas(core.GroupBy)), clause("HAVING", optional(core.Having)),
		clause("WINDOW", commas(core.Windows)))
}

// A ResultColumn is an item of a select list or of RETURNING.
type ResultColumn struct {
	Star  bool
	Table Name // of t.*
	Expr  Expr
	Alias *Name  // nil if absent; AS "" is legal
	Text  string // the expression as written, which names the column
}

// Parse implements participle.Parseable.
func (r *ResultColumn) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if isName(c.Peek()) && c.ahead(1).Value == "." && c.ahead(2).Value == "*" {
		r.Table = c.name()
		c.Next()
	}
	if r.Star = c.accept("*"); r.Star {
		return nil
	}
	start := c.offset()
	r.Expr = c.expr()
	r.Text = c.since(start)
	if c.acceptAlias() {
		r.Alias = new(c.nameOrEmpty())
	}
	return nil
}

func (r ResultColumn) String() string {
	if r.Star {
		return qualifier(r.Table) + "*"
	}
	return words(r.Expr.String(), clause("AS", optional(r.Alias)))
}

// With holds the common table expressions of a statement.
type With struct {
	Recursive bool          `parser:"'WITH' @'RECURSIVE'?"`
	Tables    []CommonTable `parser:"@@ (',' @@)*"`
}

func (w *With) String() string {
	return words("WITH", sqltext.When(w.Recursive, "RECURSIVE"), commas(w.Tables))
}

// A CommonTable is a named query of a WITH clause.
type CommonTable struct {
	Name         Name    `parser:"@@"`
	Columns      []Name  `parser:"('(' @@ (',' @@)* ')')? 'AS'"`
	Materialized string  `parser:"@('MATERIALIZED' | 'NOT' 'MATERIALIZED')?"` // MATERIALIZED "NOT MATERIALIZED"
	Select       *Select `parser:"'(' @@ ')'"`
}

type commonTableRule CommonTable

// Parse implements participle.Parseable.
func (t *CommonTable) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	defer c.ascend(c.descend())
	*t = CommonTable(*need[commonTableRule](c))
	t.Materialized = strings.Replace(t.Materialized, "NOT", "NOT ", 1) // participle joins words without a space
	return nil
}

func (t CommonTable) String() string {
	return words(t.Name.String(), parens(commas(t.Columns)), "AS", t.Materialized, parens(t.Select.String()))
}
