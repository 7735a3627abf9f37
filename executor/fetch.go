package executor

import (
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/planner/plan"
)

// A fetch completes a row of which an index gave only a part. It builds the row's key from the slots, and
// gets the other columns from the table.
type fetch struct {
	input operator
	source
	selection
	entry layout.Entry
	ahead *prefetcher // or nil
}

func (c *compiler) newFetch(node *plan.Fetch) *fetch {
	f := &fetch{input: c.compile(node.Input), source: source{c.m, c.live}, selection: c.newSelection(node.Table.Rows, node.Row, node.Columns)}
	f.ahead = newPrefetcher(f.input, node.Table)
	return f
}

func (f *fetch) open() {
	f.bind()
	f.ahead.open()
	f.input.open()
}

func (f *fetch) lend(reads []plan.Slot, _ *groupHint) { f.lendOnly(reads) }

func (f *fetch) skip(rows int64) {
	if f.terms == nil {
		skip(f.input, rows)
		return
	}
	discard(f, rows)
}

func (f *fetch) next() bool {
	for f.input.next() {
		f.ahead.step(f.reader())
		f.index.EncodeKey(&f.entry, f.row)
		record, found := f.m.get(f.reader(), f.entry.Key)
		if !found {
			f.m.check(errNoRow(f.index.Table))
		} else if f.load(f.m, f.entry.Key, record) {
			return true
		}
	}
	f.endLoan()
	return false
}

func (f *fetch) close() {
	f.endLoan()
	f.input.close()
}

func errNoRow(table *catalog.Table) error {
	return fmt.Errorf("%w: an index of %s has an entry without a row; run PRAGMA integrity_check", sqlerr.ErrCorrupt, table.Name)
}
