package executor

import (
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A fetch completes a row of which an index gave only a part. It builds the row's key from the slots, and
// gets the other columns from the table.
type fetch struct {
	over
	source
	rows    *catalog.Index
	decoder *layout.Decoder
	row     []value.Value
	entry   layout.Entry
}

func (c *compiler) newFetch(node *plan.Fetch) *fetch {
	rows := node.Table.Rows
	return &fetch{
		over: over{c.compile(node.Input)}, source: source{c.m, c.live},
		rows: rows, decoder: rows.NewDecoder(node.Columns), row: c.m.row(node.Row, len(node.Table.Fields())),
	}
}

func (f *fetch) skip(rows int64) { skip(f.input, rows) }

func (f *fetch) next() bool {
	if !f.input.next() {
		return false
	}
	f.rows.EncodeKey(&f.entry, f.row)
	record, found := f.m.get(f.reader(), f.entry.Key)
	if !found {
		return f.m.check(errNoRow(f.rows.Table))
	}
	return f.m.check(f.decoder.Decode(f.entry.Key, record, f.row))
}

func errNoRow(table *catalog.Table) error {
	return fmt.Errorf("%w: an index of %s has an entry without a row; run PRAGMA integrity_check", sqlerr.ErrCorrupt, table.Name)
}
