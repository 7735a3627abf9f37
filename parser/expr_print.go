package parser

import (
	"strings"

	"github.com/settdb/sett/internal/sqltext"
)

// operandFrom prints e, in parentheses if it binds less tightly than loosest.
func operandFrom(loosest precedence, e Expr) string {
	binds := precUnary
	switch e := e.(type) {
	case nil:
		return ""
	case *Binary:
		binds = infixPrecedence(e.Op)
	case *Between, *In, *Like:
		binds = precEquality
	case *Collate:
		binds = precCollate
	case *Unary:
		if e.Op == "NOT" {
			binds = precNot
		}
	}
	if binds < loosest {
		return parens(e.String())
	}
	return e.String()
}

// String keeps what an unqualified name means if no column has it: "x" is then
// a string and a bare TRUE is 1. Backticks quote without either effect.
func (r *ColumnRef) String() string {
	switch word := upper(string(r.Column)); {
	case r.Table != "":
		return qualifier(r.Schema) + qualifier(r.Table) + r.Column.String()
	case r.Quote == '"':
		return quote(string(r.Column), '"')
	case r.Column.needsQuotes(), r.Quote != 0 && (word == "TRUE" || word == "FALSE" || word == "INF"):
		return quote(string(r.Column), '`')
	}
	return string(r.Column)
}

func (u *Unary) String() string {
	if u.Op == "NOT" {
		return "NOT " + operandFrom(precNot, u.X)
	}
	x := operandFrom(precUnary, u.X)
	return u.Op + sqltext.When(u.Op == "-" && strings.HasPrefix(x, "-"), " ") + x // -- would start a comment
}

func (b *Binary) String() string {
	binds := infixPrecedence(b.Op)
	return words(operandFrom(binds, b.L), b.Op, operandFrom(binds+1, b.R))
}

func (b *Between) String() string {
	return words(operandFrom(precEquality, b.X), sqltext.When(b.Not, "NOT"),
		"BETWEEN", operandFrom(precNot, b.Low), "AND", operandFrom(precComparison, b.High))
}

func (in *In) String() string {
	return words(operandFrom(precEquality, in.X), sqltext.When(in.Not, "NOT"), "IN", "("+commas(in.List)+optional(in.Select)+")")
}

func (l *Like) String() string {
	return words(operandFrom(precEquality, l.X), sqltext.When(l.Not, "NOT"), l.Op,
		operandFrom(precComparison, l.Pattern), clause("ESCAPE", operandFrom(precComparison, l.Escape)))
}

func (c *Case) String() string {
	return words("CASE", optional(c.Operand), sqltext.Join(c.Whens, " "), clause("ELSE", optional(c.Else)), "END")
}

func (w When) String() string { return words("WHEN", w.Cond.String(), "THEN", w.Then.String()) }

func (c *Cast) String() string { return "CAST" + parens(words(c.X.String(), "AS", c.Type)) }

func (c *Collate) String() string {
	return words(operandFrom(precCollate, c.X), "COLLATE", c.Collation.String())
}

func (r *Row) String() string      { return parens(commas(r.Items)) }
func (s *Subquery) String() string { return parens(s.Select.String()) }
func (e *Exists) String() string   { return "EXISTS " + parens(e.Select.String()) }

func (c *Call) String() string {
	inside := words(sqltext.When(c.Star, "*"), sqltext.When(c.Distinct, "DISTINCT"), commas(c.Args), clause("ORDER BY", commas(c.OrderBy)))
	after := clause("FILTER", parens(clause("WHERE", optional(c.Filter))))
	if over := c.Over; over != nil {
		window := over.String()
		if base := optional(over.Base); window == parens(base) {
			window = base
		}
		after = words(after, "OVER", window)
	}
	name := c.Name.String()
	switch word := upper(string(c.Name)); {
	case isCurrentTime(word) && inside == "" && after == "":
		return string(c.Name)
	case word == "IF": // is a keyword only before a table's name
		name = string(c.Name)
	}
	return words(name+"("+inside+")", after)
}
