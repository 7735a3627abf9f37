package planner

import (
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/introspect"
	"github.com/settdb/sett/planner/plan"
)

// introspection returns the opener of what the schema's tables describe. It outlives this planner, and may run concurrently.
func (p *planner) introspection() func() introspect.Database {
	in := p.Input
	return func() introspect.Database {
		return introspect.Database{Schema: in.Schema, Path: in.Store.Path, Compat: in.Compat, ViewColumns: (&planner{Input: in}).viewColumns}
	}
}

// describesSchema reports whether this is the name of a built-in table that is computed.
func describesSchema(name string) bool {
	pragma, isPragma := pragmaOfTable(name)
	return isPragma && slices.Contains(knownPragmas(), pragma) || introspect.SchemaTable(name, nil) != nil ||
		catalog.SameName(name, indexesView) || engineView(name) != nil
}

// checkNoVirtualTable names the true cause when a dump of sqlite3 fails. Such a dump
// makes a virtual table by inserting its row into sqlite_schema, and not with CREATE.
func checkNoVirtualTable(s *parser.Insert) error {
	if !introspect.IsSchemaTable(string(s.Table.Name)) || s.Select == nil {
		return nil
	}
	var row []string
	parser.Visit(s.Select, func(cell *parser.Literal) { row = append(row, cell.Value.Text()) })
	const name, sql = 1, 4
	if len(row) > sql && strings.HasPrefix(row[sql], "CREATE VIRTUAL TABLE") {
		return sqlerr.Unsupported("virtual tables, such as " + row[name])
	}
	return nil
}

func (p *planner) viewColumns(view *catalog.View) (columns []catalog.Column, _ error) {
	_, seen, err := p.bindView(view, parser.Name(view.Name), false)
	for _, c := range seen.visible {
		columns = append(columns, catalog.Column{Name: c.name, Type: viewColumnType(c.expr.Typing)})
	}
	return columns, err
}

// viewColumnType is the declared type of the column that a view's column reads, or else a type that has its affinity.
func viewColumnType(t plan.Typing) string {
	if t.Declared != "" && value.AffinityOf(t.Declared) == t.Affinity {
		return t.Declared
	}
	return map[value.Affinity]string{
		value.AffinityBlob: "BLOB", value.AffinityText: "TEXT", value.AffinityNumeric: "NUM", value.AffinityInteger: "INT", value.AffinityReal: "REAL",
	}[t.Affinity]
}

// engineView returns the view of this name, or nil. A table or view of the user's hides it.
func engineView(name string) *plan.EngineView {
	for _, view := range []*plan.EngineView{plan.Activity, plan.Statements, plan.Nodes} {
		if catalog.SameName(name, view.Name) {
			return view
		}
	}
	return nil
}

func (p *planner) bindEngineView(view *plan.EngineView, alias parser.Name) (joinTree, names) {
	report := &plan.EngineReport{Estimate: plan.Estimate(guessedFunctionRows), View: view, Slots: p.newSlotList(len(view.Columns))}
	return treeOf(&relation{slots: report.Slots, fixed: report}), untypedNames(alias, view.Columns, report.Slots)
}

const indexesView = "sett_indexes"

var indexesColumns = []string{"name", "tbl_name", "kind", "state", "progress", "entries", "size", "lag", "reads", "last_seq"}

func (p *planner) bindIndexReport(alias parser.Name) (joinTree, names) {
	report := &plan.IndexReport{Slots: p.newSlotList(len(indexesColumns))}
	for _, table := range p.Schema.Tables() {
		if !table.IsSystem() {
			report.Indexes = append(report.Indexes, table.AllIndexes()...)
		}
	}
	report.Estimate = plan.Estimate(float64(len(report.Indexes)))
	return treeOf(&relation{slots: report.Slots, fixed: report}), untypedNames(alias, indexesColumns, report.Slots)
}

// measureIfRead has the report walk each index only if the query reads a column that needs it.
func measureIfRead(r *plan.IndexReport, slots plan.SlotSet) {
	r.CountsLag = slots[r.Slots[slices.Index(indexesColumns, "lag")]]
	r.Measures = slots[r.Slots[slices.Index(indexesColumns, "entries")]] || slots[r.Slots[slices.Index(indexesColumns, "size")]]
}
