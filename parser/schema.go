package parser

import "github.com/settdb/sett/internal/value"

func (c cursor) create() Statement {
	kind := c.ahead(1).Value
	if kind == "TEMP" || kind == "TEMPORARY" {
		kind = c.ahead(2).Value
	}
	refuseObject(kind)
	switch kind {
	case "INDEX", "UNIQUE":
		return c.createIndex()
	case "VIEW":
		return need[CreateView](c)
	}
	return c.createTable()
}

// refuseObject names the kinds of schema object that Sett lacks.
func refuseObject(kind string) {
	switch kind {
	case "TRIGGER":
		panic(unsupported("triggers"))
	case "VIRTUAL":
		panic(unsupported("virtual tables"))
	case "CHANGEFEED":
		panic(unsupported("CHANGEFEED"))
	}
}

// CreateIndex is CREATE INDEX.
type CreateIndex struct {
	Unique      bool        `parser:"'CREATE' @'UNIQUE'? 'INDEX'"`
	IfNotExists bool        `parser:"('IF' 'NOT' @'EXISTS')?"`
	Name        TableName   `parser:"@@"`
	Table       Name        `parser:"'ON' @@"`
	Columns     []OrderTerm `parser:"'(' @@ (',' @@)* ')'"`
	Ranked      bool        `parser:"@'RANKED'?"`
}

func (c cursor) createIndex() *CreateIndex {
	index := need[CreateIndex](c)
	switch {
	case c.at("INCLUDE", "LOCAL", "GLOBAL", "ASYNC"):
		panic(unsupported(c.Peek().Value + " on an index"))
	case c.at("WHERE"):
		panic(unsupported("partial indexes"))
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
	return words("CREATE", when(i.Unique, "UNIQUE"), "INDEX", when(i.IfNotExists, "IF NOT EXISTS"), i.Name.String(),
		"ON", i.Table.String(), parens(commas(i.Columns)), when(i.Ranked, "RANKED"))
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
	return words("CREATE", when(v.Temp, "TEMP"), "VIEW", when(v.IfNotExists, "IF NOT EXISTS"), v.Name.String(),
		parens(commas(v.Columns)), "AS", v.Select.String())
}

// Drop removes a table, an index or a view.
type Drop struct {
	Kind     string    `parser:"'DROP' @('TABLE' | 'INDEX' | 'VIEW')"`
	IfExists bool      `parser:"('IF' @'EXISTS')?"`
	Name     TableName `parser:"@@"`
}

func (d *Drop) String() string {
	return words("DROP", d.Kind, when(d.IfExists, "IF EXISTS"), d.Name.String())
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
