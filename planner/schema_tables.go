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
		of := ""
		if len(args) > 0 {
			of = args[0].Text()
		}
		return pragma.rows(&planner{Input: in}, of)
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
