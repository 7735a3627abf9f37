package parser

import (
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/sqltext"
)

// From is a source and those joined to it, from left to right.
type From struct {
	First Source `parser:"@@"`
	Joins []Join `parser:"@@*"`
}

func (f *From) String() string { return f.First.String() + sqltext.Join(f.Joins, "") }

// A Join adds a source to all that stands before it.
type Join struct {
	Natural bool
	Kind    string // "," INNER CROSS LEFT RIGHT FULL; a bare JOIN is INNER, and OUTER is dropped
	Source  Source `parser:"@@"`
	On      Expr   `parser:"( 'ON' @@"`
	Using   []Name `parser:"| 'USING' '(' @@ (',' @@)* ')' )?"`
}

type joinRule Join

// Parse implements participle.Parseable.
func (j *Join) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	offset, kind, natural := c.offset(), ",", false
	if !c.accept(",") {
		if !c.at("JOIN") && !c.atJoinWord() {
			return participle.NextMatch
		}
		kind, natural = c.joinOperator()
	}
	*j = Join(*need[joinRule](c))
	j.Kind, j.Natural = kind, natural
	if natural && (j.On != nil || j.Using != nil) {
		panic(refusal(offset, "a NATURAL join may not have an ON or USING clause"))
	}
	return nil
}

func (c cursor) atJoinWord() bool {
	return c.at("NATURAL", "INNER", "CROSS", "LEFT", "RIGHT", "FULL", "OUTER")
}

// joinOperator reads up to three words, which SQLite takes in any order, and JOIN.
func (c cursor) joinOperator() (kind string, natural bool) {
	offset := c.offset()
	var seen []string
	for len(seen) < 3 && c.atJoinWord() {
		seen = append(seen, c.Next().Value)
	}
	c.expect("JOIN")
	has := func(word string) bool { return slices.Contains(seen, word) }
	left, right := has("LEFT") || has("FULL"), has("RIGHT") || has("FULL")
	switch outer := left || right; {
	case outer && (has("INNER") || has("CROSS")), !outer && has("OUTER"):
		panic(refusal(offset, "unknown join type: %s", strings.Join(seen, " ")))
	case left && right:
		kind = "FULL"
	case left:
		kind = "LEFT"
	case right:
		kind = "RIGHT"
	case has("CROSS"):
		kind = "CROSS"
	default:
		kind = "INNER"
	}
	return kind, has("NATURAL")
}

// String starts with what separates the join from the source before it.
func (j Join) String() string {
	operator := ","
	if j.Kind != "," {
		operator = " " + words(sqltext.When(j.Natural, "NATURAL"), sqltext.When(j.Kind != "INNER", j.Kind), "JOIN")
	}
	return words(operator, j.Source.String(), clause("ON", optional(j.On)), clause("USING", parens(commas(j.Using))))
}

// Source is one of: Table, Table with Args (IsCall), Select, Nested.
type Source struct {
	Table  *TableName `parser:"  @@"`
	IsCall bool       `parser:"  ( @'('"`
	Args   []Expr     `parser:"    (@@ (',' @@)*)? ')' )?"`
	Select *Select    `parser:"| '(' ( @@"`
	Nested *From      `parser:"      | @@ ) ')'"`
	Alias  Name
	Hint   IndexHint
}

type sourceRule Source

// Parse implements participle.Parseable.
func (s *Source) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if c.at("(") {
		defer c.ascend(c.descend())
	}
	*s = Source(*need[sourceRule](c))
	if c.acceptAlias() {
		s.Alias = c.name()
	}
	if s.Table != nil && !s.IsCall && c.at("INDEXED", "NOT") {
		s.Hint = *need[IndexHint](c)
	}
	return nil
}

func (s Source) String() string {
	source := optional(s.Table) + sqltext.When(s.IsCall, "("+commas(s.Args)+")") + parens(optional(s.Select)+optional(s.Nested))
	return words(source, clause("AS", optional(s.Alias)), s.Hint.String())
}

// An IndexHint forces or forbids an index. The zero value leaves the planner free.
type IndexHint struct {
	IndexedBy  Name `parser:"  'INDEXED' 'BY' @@"`
	NotIndexed bool `parser:"| 'NOT' @'INDEXED'"`
}

func (h IndexHint) String() string {
	return words(clause("INDEXED BY", optional(h.IndexedBy)), sqltext.When(h.NotIndexed, "NOT INDEXED"))
}
