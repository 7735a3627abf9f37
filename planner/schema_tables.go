package planner

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/introspect"
	"github.com/settdb/sett/planner/plan"
)

// schemaFunction returns the built-in table of this name that describes the schema, or nil.
func (p *planner) schemaFunction(name string) *function.Table {
	in := p.Input // the function outlives this planner, and may run concurrently
	return introspect.Table(name, func() introspect.Database {
		return introspect.Database{Schema: in.Schema, Path: in.Store.Path, ViewColumns: (&planner{Input: in}).viewColumns}
	})
}

func (p *planner) viewColumns(view *catalog.View) (columns []catalog.Column, _ error) {
	_, seen, err := p.bindView(view, parser.Name(view.Name), false)
	for _, c := range seen.visible {
		columns = append(columns, catalog.Column{Name: c.name, Type: c.expr.Declared})
	}
	return columns, err
}

const indexesView = "sett_indexes"

var indexesColumns = []string{"name", "tbl_name", "kind", "state", "progress", "entries", "size", "lag", "reads", "last_seq"}

func (p *planner) bindIndexReport(alias parser.Name) (joinTree, names) {
	report := &plan.IndexReport{Slots: p.newSlotList(len(indexesColumns))}
	for _, table := range p.Schema.Tables() {
		if table.Name != catalog.SequenceTable {
			report.Indexes = append(report.Indexes, table.AllIndexes()...)
		}
	}
	report.Estimate = plan.Estimate(float64(len(report.Indexes)))
	return treeOf(&relation{slots: report.Slots, fixed: report}), untypedNames(alias, indexesColumns, report.Slots)
}

// measureIfRead has the report walk each index only if the query reads a column that needs it.
func measureIfRead(r *plan.IndexReport, slots plan.SlotSet) {
	r.Measures = slots[r.Slots[slices.Index(indexesColumns, "entries")]] || slots[r.Slots[slices.Index(indexesColumns, "size")]]
}
