package parser

import (
	"github.com/settdb/sett/internal/sqltext"
	"github.com/settdb/sett/internal/value"
)

func (c cursor) create() Statement {
	kind := c.ahead(1).Value
	if kind == "TEMP" || kind == "TEMPORARY" {
		kind = c.ahead(2).Value
	}
	switch kind {
	case "VIRTUAL":
		panic(unsupported("virtual tables"))
	case "TRIGGER":
		return c.createTrigger()
	case "INDEX", "UNIQUE":
		return c.createIndex()
	case "VIEW":
		return need[CreateView](c)
	case "CHANGEFEED":
		return need[CreateChangefeed](c)
	}
	return c.createTable()
}

// CreateIndex is CREATE INDEX.
type CreateIndex struct {
	Unique      bool        `parser:"'CREATE' @'UNIQUE'? 'INDEX'"`
	IfNotExists bool        `parser:"('IF' 'NOT' @'EXISTS')?"`
	Name        TableName   `parser:"@@"`
	Table       Name        `parser:"'ON' @@"`
	Columns     []OrderTerm `parser:"'(' @@ (',' @@)* ')'"`
	// The options come in any order.
	Include []Name `parser:"( 'INCLUDE' '(' @@ (',' @@)* ')'"`
	Local   bool   `parser:"| @'LOCAL'"`
	Global  bool   `parser:"| @'GLOBAL'"`
	Ranked  bool   `parser:"| @'RANKED'"`
	Expire  []Expr `parser:"| 'EXPIRE' 'AFTER' @@"` // the seconds; one at most
	Async   bool   `parser:"| @'ASYNC' )*"`
	Where   Expr   `parser:"('WHERE' @@)?"`
}

func (c cursor) createIndex() *CreateIndex {
	index := need[CreateIndex](c)
	if index.Local && index.Global {
		panic(refusal(c.offset(), "an index cannot be both LOCAL and GLOBAL"))
	}
	if len(index.Expire) > 1 {
		panic(refusal(c.offset(), "an index can say EXPIRE AFTER only once"))
	}
	index.Columns = keyColumns(index.Columns)
	return index
}

// keyColumns applies the rules for the columns of a key or an index, where a string names a column.
func keyColumns(terms []OrderTerm) []OrderTerm {
	refuseNulls(terms)
	for i := range terms {
		column := &terms[i].Expr
		if collate, ok := (*column).(*Collate); ok {
			column = &collate.X
		}
		if literal, ok := (*column).(*Literal); ok && literal.Value.Kind() == value.KindText {
			*column = &ColumnRef{Column: Name(literal.Value.Text()), Quote: '\''}
		}
	}
	return terms
}

func refuseNulls(terms []OrderTerm) {
	for _, term := range terms {
		if term.Nulls != "" {
			panic(unsupported("NULLS " + term.Nulls + " in a key or an index"))
		}
	}
}

func (i *CreateIndex) String() string {
	return words("CREATE", sqltext.When(i.Unique, "UNIQUE"), "INDEX", sqltext.When(i.IfNotExists, "IF NOT EXISTS"), i.Name.String(),
		"ON", i.Table.String(), parens(commas(i.Columns)), clause("INCLUDE", parens(commas(i.Include))),
		sqltext.When(i.Local, "LOCAL"), sqltext.When(i.Global, "GLOBAL"), sqltext.When(i.Ranked, "RANKED"), sqltext.When(i.Async, "ASYNC"),
		clause("EXPIRE AFTER", commas(i.Expire)), clause("WHERE", optional(i.Where)))
}

// WaitForIndex waits until an ASYNC index holds all that was committed before it.
type WaitForIndex struct {
	Name TableName `parser:"'WAIT' 'FOR' 'INDEX' @@"`
}

func (w *WaitForIndex) String() string { return words("WAIT FOR INDEX", w.Name.String()) }

// CreateChangefeed is CREATE CHANGEFEED.
type CreateChangefeed struct {
	IfNotExists bool      `parser:"'CREATE' 'CHANGEFEED' ('IF' 'NOT' @'EXISTS')?"`
	Name        TableName `parser:"@@"`
	Table       Name      `parser:"'ON' @@"`
}

func (f *CreateChangefeed) String() string {
	return words("CREATE CHANGEFEED", sqltext.When(f.IfNotExists, "IF NOT EXISTS"), f.Name.String(), "ON", f.Table.String())
}

// CreateView is CREATE VIEW.
type CreateView struct {
	Temp        bool      `parser:"'CREATE' @('TEMP' | 'TEMPORARY')? 'VIEW'"`
	IfNotExists bool      `parser:"('IF' 'NOT' @'EXISTS')?"`
	Name        TableName `parser:"@@"`
	Columns     []Name    `parser:"('(' @@ (',' @@)* ')')?"`
	Select      *Select   `parser:"'AS' @@"`
}

func (v *CreateView) String() string {
	return words("CREATE", sqltext.When(v.Temp, "TEMP"), "VIEW", sqltext.When(v.IfNotExists, "IF NOT EXISTS"), v.Name.String(),
		parens(commas(v.Columns)), "AS", v.Select.String())
}

// Drop removes a table, an index, a view, a trigger or a change feed.
type Drop struct {
	Kind     string    `parser:"'DROP' @('TABLE' | 'INDEX' | 'VIEW' | 'TRIGGER' | 'CHANGEFEED')"`
	IfExists bool      `parser:"('IF' @'EXISTS')?"`
	Name     TableName `parser:"@@"`
}

func (d *Drop) String() string {
	return words("DROP", d.Kind, sqltext.When(d.IfExists, "IF EXISTS"), d.Name.String())
}

// Analyze gathers statistics, on everything if Name is nil.
type Analyze struct {
	Name *TableName `parser:"'ANALYZE' @@?"`
}

func (a *Analyze) String() string { return words("ANALYZE", optional(a.Name)) }

// Reindex rebuilds indexes, all of them if Name is nil.
type Reindex struct {
	Name *TableName `parser:"'REINDEX' @@?"`
}

func (r *Reindex) String() string { return words("REINDEX", optional(r.Name)) }
