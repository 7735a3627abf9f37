package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// A schemaPragma describes the named table or index, as the pragma of SQLite does.
type schemaPragma struct {
	columns []string
	rows    func(p *planner, name string) ([][]value.Value, error)
}

var schemaPragmas map[string]schemaPragma

// They are set here because binding a view's columns may, in turn, look them up.
func init() {
	schemaPragmas = map[string]schemaPragma{
		"table_info":       {[]string{"cid", "name", "type", "notnull", "dflt_value", "pk"}, (*planner).tableInfo},
		"index_list":       {[]string{"seq", "name", "unique", "origin", "partial"}, (*planner).indexList},
		"index_info":       {[]string{"seqno", "cid", "name"}, (*planner).indexInfo},
		"foreign_key_list": {[]string{"id", "seq", "table", "from", "to", "on_update", "on_delete", "match"}, (*planner).foreignKeyList},
	}
}

func isSchemaTable(name string) bool {
	return catalog.SameName(name, "sqlite_schema") || catalog.SameName(name, "sqlite_master")
}

// schemaFunction returns the built-in table of this name that describes the schema, or nil.
func (p *planner) schemaFunction(name string) *function.Table {
	name = catalog.FoldName(name)
	in := p.Input // the function outlives this planner, and may run concurrently
	if lasting := strings.Replace(name, "_temp_", "_", 1); isSchemaTable(lasting) {
		scope := catalog.Main
		if lasting != name {
			scope = catalog.Temp
		}
		return &function.Table{
			Name: name, Columns: []string{"type", "name", "tbl_name", "rootpage", "sql"},
			Rows: func([]value.Value) ([][]value.Value, error) { return (&planner{Input: in}).schemaRows(scope), nil },
		}
	}
	pragma, ok := schemaPragmas[strings.TrimPrefix(name, "pragma_")]
	if !ok || !strings.HasPrefix(name, "pragma_") {
		return nil
	}
	return &function.Table{Name: name, Columns: pragma.columns, Rows: func(args []value.Value) ([][]value.Value, error) {
		if len(args) == 0 {
			return nil, nil
		}
		return pragma.rows(&planner{Input: in}, args[0].Text())
	}}
}

const indexesView = "sett_indexes"

var indexesColumns = []string{"name", "tbl_name", "kind", "state", "progress", "entries", "size", "lag", "reads", "last_seq"}

func (p *planner) bindIndexReport(alias parser.Name) (joinTree, names) {
	report := &IndexReport{Slots: p.newSlotList(len(indexesColumns))}
	for _, table := range p.Schema.Tables() {
		if table.Name != catalog.SequenceTable {
			report.Indexes = append(report.Indexes, table.AllIndexes()...)
		}
	}
	report.rows = float64(len(report.Indexes))
	return treeOf(&relation{slots: report.Slots, fixed: report}), untypedNames(alias, indexesColumns, report.Slots)
}

func (r *IndexReport) need(slots slotSet) {
	r.Measures = slots[r.Slots[slices.Index(indexesColumns, "entries")]] || slots[r.Slots[slices.Index(indexesColumns, "size")]]
}

func textOrNull(s string) value.Value {
	if s == "" {
		return value.Null
	}
	return value.Text(s)
}

func integer(n int) value.Value { return value.Int(int64(n)) }

// schemaRows lists a scope's objects, oldest first. In place of a root page stands the space.
func (p *planner) schemaRows(scope catalog.Scope) (rows [][]value.Value) {
	add := func(kind, name string, of catalog.Object, space catalog.Space, sql string) {
		if scope == catalog.Anywhere || of.Scope() == scope {
			rows = append(rows, []value.Value{value.Text(kind), value.Text(name), value.Text(of.Name), value.Int(int64(space)), textOrNull(sql)})
		}
	}
	tables := p.Schema.Tables()
	sequenced := slices.ContainsFunc(tables, func(t *catalog.Table) bool { return t.Autoincrement })
	for _, table := range tables {
		if table.IsBuiltin() && (table.Name != catalog.SequenceTable || !sequenced) {
			continue
		}
		add(kindOfTable(table), table.Name, cmp.Or(p.Schema.SourceOf(table), table).Object, table.ID, table.SQL)
		for _, index := range table.Indexes {
			add("index", index.Name, table.Object, index.Space, index.SQL)
		}
	}
	for _, view := range p.Schema.Views() {
		add("view", view.Name, view.Object, view.ID, view.SQL)
	}
	slices.SortFunc(rows, func(a, b []value.Value) int { return cmp.Compare(a[3].Int(), b[3].Int()) })
	return rows
}

func (p *planner) tableInfo(name string) (rows [][]value.Value, _ error) {
	if view := p.Schema.View(catalog.Anywhere, name); view != nil {
		_, seen, err := p.bindView(view, parser.Name(view.Name), false)
		for i, c := range seen.visible {
			rows = append(rows, []value.Value{integer(i), value.Text(c.name), value.Text(c.expr.declared), integer(0), value.Null, integer(0)})
		}
		return rows, err
	}
	table := p.Schema.Table(catalog.Anywhere, name)
	if table == nil {
		return nil, nil
	}
	var key []catalog.KeyPart
	if index := table.PrimaryKey(); index != nil {
		key = index.Parts
	}
	for i, c := range table.Columns {
		place := 1 + slices.IndexFunc(key, func(part catalog.KeyPart) bool { return part.Column == i })
		rows = append(rows, []value.Value{
			integer(i), value.Text(c.Name), value.Text(c.Type), value.Bool(c.NotNull), textOrNull(c.Default), integer(place),
		})
	}
	return rows, nil
}

func (p *planner) indexList(name string) (rows [][]value.Value, _ error) {
	if table := p.Schema.Table(catalog.Anywhere, name); table != nil {
		for _, index := range slices.Backward(table.Indexes) {
			rows = append(rows, []value.Value{
				integer(len(rows)), value.Text(index.Name), value.Bool(index.Unique), value.Text(string(index.Origin)), value.Bool(index.Where != ""),
			})
		}
	}
	return rows, nil
}

func (p *planner) indexInfo(name string) (rows [][]value.Value, _ error) {
	if index := p.Schema.Index(catalog.Anywhere, name); index != nil {
		for i, part := range index.Parts {
			row := []value.Value{integer(i), integer(-2), value.Null} // an expression
			if part.Expr == "" {
				row[1], row[2] = integer(part.Column), value.Text(index.Table.Columns[part.Column].Name)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (p *planner) foreignKeyList(name string) (rows [][]value.Value, _ error) {
	table := p.Schema.Table(catalog.Anywhere, name)
	if table == nil {
		return nil, nil
	}
	for i, key := range slices.Backward(table.ForeignKeys) {
		for seq, column := range key.Columns {
			to := value.Null
			if len(key.ParentColumns) > 0 {
				to = value.Text(key.ParentColumns[seq])
			}
			rows = append(rows, []value.Value{
				integer(len(table.ForeignKeys) - 1 - i), integer(seq), value.Text(key.Parent), value.Text(table.Columns[column].Name), to,
				value.Text(cmp.Or(key.OnUpdate, "NO ACTION")), value.Text(cmp.Or(key.OnDelete, "NO ACTION")), value.Text("NONE"),
			})
		}
	}
	return rows, nil
}
