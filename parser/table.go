package parser

import (
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/sqltext"
)

// CreateTable has Columns, or else As.
type CreateTable struct {
	Temp         bool      `parser:"'CREATE' @('TEMP' | 'TEMPORARY')? 'TABLE'"`
	IfNotExists  bool      `parser:"('IF' 'NOT' @'EXISTS')?"`
	Name         TableName `parser:"@@"`
	As           *Select   `parser:"('AS' @@)?"`
	Columns      []ColumnDef
	Constraints  []Constraint
	Options      []string // STRICT "WITHOUT ROWID" HEAP
	Partitioning *Partitioning
}

// Partitioning spreads a table's rows by a hash of some columns.
type Partitioning struct {
	Columns []Name `parser:"'PARTITION' 'BY' 'HASH' '(' @@ (',' @@)* ')'"`
	Count   Expr   `parser:"'PARTITIONS' @@"`
}

func (p *Partitioning) String() string {
	return words("PARTITION BY HASH", parens(commas(p.Columns)), "PARTITIONS", p.Count.String())
}

// tableBody is the rest of a CreateTable without AS. Commas are optional
// between constraints, and before options.
type tableBody struct {
	Columns      []ColumnDef       `parser:"'(' @@ ((?! ',' ('CONSTRAINT' | 'PRIMARY' | 'UNIQUE' | 'CHECK' | 'FOREIGN')) ',' @@)*"`
	Constraints  []tableConstraint `parser:"(',' @@ | @@)* ')'"`
	Options      []tableOption     `parser:"@@*"`
	Partitioning *Partitioning     `parser:"@@?"`
}

type tableOption struct {
	Comma bool   `parser:"@','?"`
	Words phrase `parser:"@('STRICT' | 'HEAP' | 'WITHOUT' 'ROWID')"`
}

func (c cursor) createTable() *CreateTable {
	table := need[CreateTable](c)
	if table.As != nil {
		return table
	}
	body := need[tableBody](c)
	table.Columns = body.Columns
	for _, constraint := range body.Constraints {
		if constraint := Constraint(constraint); constraint != (Constraint{Name: constraint.Name}) {
			table.Constraints = append(table.Constraints, constraint)
		}
	}
	for i, option := range body.Options {
		c.newerSyntax = c.newerSyntax || i == 0 && option.Comma
		table.Options = append(table.Options, string(option.Words))
	}
	if slices.Contains(table.Options, "HEAP") && slices.Contains(table.Options, "WITHOUT ROWID") {
		panic(refusal(c.offset(), "a table cannot be both HEAP and WITHOUT ROWID"))
	}
	table.Partitioning = body.Partitioning
	return table
}

func (t *CreateTable) String() string {
	return words("CREATE", sqltext.When(t.Temp, "TEMP"), "TABLE", sqltext.When(t.IfNotExists, "IF NOT EXISTS"), t.Name.String(),
		parens(commas(t.Columns)+clause(",", commas(t.Constraints))), strings.Join(t.Options, ", "),
		optional(t.Partitioning), clause("AS", optional(t.As)))
}

// A ColumnDef declares a column.
type ColumnDef struct {
	Name        Name
	Type        string // as written, such as NUMERIC(10,2)
	Constraints []Constraint
}

// Parse implements participle.Parseable.
func (d *ColumnDef) Parse(lex *lexer.PeekingLexer) error {
	c := cursorOn(lex)
	if !isName(c.Peek()) {
		return participle.NextMatch
	}
	*d = ColumnDef{Name: c.objectName(), Type: c.typeName()}
	if c.at("AS") && c.follows("ALWAYS") { // GENERATED ALWAYS may be names, so they were read as a part of the type
		d.Type = withoutLastWords(d.Type, "GENERATED", "ALWAYS")
	}
	d.Constraints = c.columnConstraints()
	return nil
}

// withoutLastWords returns text without these keywords, if it ends with them.
func withoutLastWords(text string, keywords ...string) string {
	rest := text
	for _, word := range slices.Backward(keywords) {
		if !strings.HasSuffix(upper(rest), word) {
			return text
		}
		rest = TrimComments(rest[:len(rest)-len(word)])
	}
	return rest
}

// UnquotedType returns the type without its quotes, if it is one quoted word.
func (d ColumnDef) UnquotedType() string {
	if d.Type == "" {
		return ""
	}
	if kind, size := scan(d.Type); size == len(d.Type) && (kind == tokenQuoted || kind == tokenString) {
		return unquote(d.Type)
	}
	return d.Type
}

func (d ColumnDef) String() string {
	return words(d.Name.String(), d.Type, sqltext.Join(d.Constraints, " "))
}
