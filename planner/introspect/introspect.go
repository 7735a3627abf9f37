// Package introspect produces the rows of the built-in tables that describe a schema: sqlite_schema,
// and pragma_table_info with its relatives.
//
// Programs written for SQLite read these to learn what tables exist, so the columns and their order
// are SQLite's. Nothing is stored for them. The planner puts a table-valued function in the plan, and
// when the statement runs, that function computes its rows from the schema that was planned for.
// After CREATE TABLE t (a TEXT), pragma_table_info('t') gives (0, 'a', 'TEXT', 0, NULL, 0).
//
// This package is internal to Sett and may change.
package introspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
)

// A Database is what the tables describe.
type Database struct {
	Schema *catalog.Schema
	Path   string // empty in memory
	// Compat asks for SQLite's rows, where Sett's own tell how it holds a table.
	Compat bool
	// ReadsHidden says that the query reads the hidden columns of a pragma's table.
	ReadsHidden bool
	// ViewColumns returns the names and declared types of a view's columns, which only binding its query can tell.
	ViewColumns func(*catalog.View) ([]catalog.Column, error)
}

// IsSchemaTable reports whether this is a name of sqlite_schema.
func IsSchemaTable(name string) bool {
	return catalog.SameName(name, "sqlite_schema") || catalog.SameName(name, "sqlite_master")
}

// schemaTableScope reports whether this names sqlite_schema or sqlite_temp_schema, and whose objects that lists.
func schemaTableScope(name string) (catalog.Scope, bool) {
	name = catalog.FoldName(name)
	lasting := strings.Replace(name, "_temp_", "_", 1)
	if lasting != name {
		return catalog.Temp, IsSchemaTable(lasting)
	}
	return catalog.Main, IsSchemaTable(name)
}

// SchemaTable returns sqlite_schema or sqlite_temp_schema, or nil if the name is neither.
// Each read of it calls open, perhaps on several goroutines at once.
func SchemaTable(name string, open func() Database) *function.Table {
	scope, ok := schemaTableScope(name)
	if !ok {
		return nil
	}
	return &function.Table{
		Name: catalog.FoldName(name), Columns: []string{"type", "name", "tbl_name", "rootpage", "sql"},
		Rows: func([]value.Value) ([][]value.Value, error) {
			d := open()
			return d.withListedNames(Objects(d.Schema, scope), scope), nil
		},
	}
}

func textOrNull(s string) value.Value {
	if s == "" {
		return value.Null
	}
	return value.Text(s)
}

func integer(n int) value.Value { return value.Int(int64(n)) }

// Objects returns the rows of sqlite_schema for a scope, oldest first. The column rootpage holds the object's space, or 0 for a trigger.
func Objects(schema *catalog.Schema, scope catalog.Scope) (rows [][]value.Value) {
	add := func(kind, name string, of catalog.Object, space catalog.Space, sql string) {
		if scope == catalog.Anywhere || of.Scope() == scope {
			rows = append(rows, []value.Value{value.Text(kind), value.Text(name), value.Text(of.Name), value.Int(int64(space)), textOrNull(sql)})
		}
	}
	tables := schema.Tables()
	sequenced := slices.ContainsFunc(tables, func(t *catalog.Table) bool { return t.Autoincrement })
	for _, table := range tables {
		if table.IsBuiltin() && (table.Name != catalog.SequenceTable || !sequenced) {
			continue
		}
		add(KindOf(table), table.Name, cmp.Or(schema.SourceOf(table), table).Object, table.ID, table.SQL)
		for _, index := range table.Indexes {
			add("index", index.Name, table.Object, index.Space, index.SQL)
		}
	}
	for _, view := range schema.Views() {
		add("view", view.Name, view.Object, view.ID, view.SQL)
	}
	for _, trigger := range schema.Triggers() {
		add("trigger", trigger.Name, catalog.Object{Name: trigger.Table, Owner: trigger.Owner}, trigger.ID, trigger.SQL)
	}
	slices.SortFunc(rows, func(a, b []value.Value) int { return cmp.Compare(a[3].Int(), b[3].Int()) })
	for _, row := range rows {
		if row[0].Text() == "trigger" {
			row[3] = value.Int(0)
		}
	}
	return rows
}

// KindOf returns "changefeed" or "table".
func KindOf(table *catalog.Table) string {
	if table.Source != 0 {
		return "changefeed"
	}
	return "table"
}
