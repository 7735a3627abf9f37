package executor

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// withAddedColumn returns the definition with the value that its new column has
// in the rows that exist, once those are known to allow it.
func (m *machine) withAddedColumn(added *plan.AddedColumn, w *writer) *catalog.Table {
	table, position := w.table.Clone(), len(w.table.Columns)-1
	column := &table.Columns[position]
	var initial value.Value
	if added.NeedsEmpty == nil {
		if initial = column.Affinity.Apply(w.defaults[position]()); !initial.IsNull() {
			column.Missing = value.AppendField(nil, 0, initial)
		}
	}
	w.generated = w.virtual // stored columns have their values, and a virtual one that nothing checks may fail
	row := make([]value.Value, len(table.Fields()))
	for key, record := range m.entries(m.Reader, w.table.Rows) {
		if m.check(added.NeedsEmpty) && m.check(w.decoder.Decode(key, record, row)) {
			row[position] = initial
			if !w.conform(row, catalog.ConflictAbort) {
				m.err = addedColumnInSQLite(m.err, column)
			}
		}
		if !added.Checked {
			break // the first row speaks for all
		}
	}
	return table
}
