package parser

import (
	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/sqltext"
)

// A ForeignKey is a REFERENCES clause.
type ForeignKey struct {
	Columns            []Name // none on a column
	Parent             Name
	ParentColumns      []Name
	OnDelete, OnUpdate string // "SET NULL" "SET DEFAULT" CASCADE RESTRICT "NO ACTION"
	Deferred           bool   // DEFERRABLE INITIALLY DEFERRED
}

type foreignKeyRule struct {
	Parent        Name   `parser:"'REFERENCES' @@"`
	ParentColumns []Name `parser:"('(' @@ (',' @@)* ')')?"`
	Options       []struct {
		Match  Name   `parser:"  'MATCH' @@"`
		Event  string `parser:"| 'ON' @('DELETE' | 'UPDATE' | 'INSERT')"`
		Action phrase `parser:"  @('SET' ('NULL' | 'DEFAULT') | 'CASCADE' | 'RESTRICT' | 'NO' 'ACTION')"`
	} `parser:"@@*"`
}

// Parse implements participle.Parseable.
func (k *ForeignKey) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if !c.at("REFERENCES") {
		return participle.NextMatch
	}
	*k = *c.references()
	return nil
}

func (c cursor) references() *ForeignKey {
	rule := need[foreignKeyRule](c)
	key := &ForeignKey{Parent: rule.Parent, ParentColumns: rule.ParentColumns}
	for _, option := range rule.Options {
		switch {
		case option.Event == "DELETE":
			key.OnDelete = string(option.Action)
		case option.Event == "UPDATE":
			key.OnUpdate = string(option.Action)
		case upper(string(option.Match)) != "SIMPLE": // in SQLite no MATCH has any effect, nor has ON INSERT
			c.newerSyntax = true
		}
	}
	return key
}

type deferral struct {
	Not      bool `parser:"@'NOT'? 'DEFERRABLE'"`
	Deferred bool `parser:"('INITIALLY' (@'DEFERRED' | 'IMMEDIATE'))?"`
}

func (c cursor) atDeferral() bool {
	return c.at("DEFERRABLE") || c.at("NOT") && c.ahead(1).Value == "DEFERRABLE"
}

func (c cursor) deferred() bool {
	rule := need[deferral](c)
	return rule.Deferred && !rule.Not
}

func (k *ForeignKey) String() string {
	return words(clause("FOREIGN KEY", parens(commas(k.Columns))), "REFERENCES", k.Parent.String(), parens(commas(k.ParentColumns)),
		clause("ON DELETE", k.OnDelete), clause("ON UPDATE", k.OnUpdate), sqltext.When(k.Deferred, "DEFERRABLE INITIALLY DEFERRED"))
}
