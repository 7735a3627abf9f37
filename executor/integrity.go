package executor

import (
	"bytes"
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// An integrityCheck computes each row's entries as a write would, and looks for
// those that are missing, wrong, or left without a row.
type integrityCheck struct {
	m       *machine
	plan    *plan.IntegrityCheck
	writers []*writer
	stored  kv.Reader // which skips nothing that the store remembers
	faults  []string
	entry   layout.Entry
	// pending has the entries that the table's asynchronous indexes have yet to get, and nil for those to go.
	pending map[string]*layout.Entry
}

func (c *compiler) newIntegrityCheck(node *plan.IntegrityCheck) *integrityCheck {
	op := &integrityCheck{m: c.m, plan: node}
	for _, target := range node.Targets {
		op.writers = append(op.writers, c.newWriter(target))
	}
	return op
}

func (c *integrityCheck) open() {
	c.stored = c.m.Reader.Direct()
	for _, w := range c.writers {
		c.readBacklogs(w.table)
		c.checkRows(w)
		for _, index := range w.indexes[1:] {
			c.checkEntries(w, index)
		}
		for _, index := range w.indexes {
			c.m.eachCollatedDuplicate(c.stored, index.Index, func(key, _ []byte) {
				c.report("entry %x of index %s equals another under the program's collation", key, index.Name)
			})
		}
	}
	if len(c.faults) == 0 {
		c.faults = []string{"ok"}
	}
}

func (c *integrityCheck) next() bool {
	if len(c.faults) == 0 || c.m.err != nil {
		return false
	}
	c.m.values[c.plan.Slot], c.faults = value.Text(c.faults[0]), c.faults[1:]
	return true
}

func (c *integrityCheck) close() { c.faults, c.pending = nil, nil }

func (c *integrityCheck) readBacklogs(table *catalog.Table) {
	c.pending = map[string]*layout.Entry{}
	for _, index := range table.Indexes {
		if !index.Async {
			continue
		}
		for event, err := range index.Backlog(c.stored) {
			if !c.m.check(err) {
				return
			}
			if event.Old != nil {
				c.pending[string(event.Old.Key)] = nil
			}
			if event.New != nil {
				c.pending[string(event.New.Key)] = event.New
			}
		}
	}
}

// settled returns the record that a key will have once the backlog is applied.
func (c *integrityCheck) settled(key []byte) (record []byte, found bool) {
	entry, waits := c.pending[string(key)]
	switch {
	case !waits:
		return c.m.get(c.stored, key)
	case entry == nil:
		return nil, false
	default:
		return entry.Record, true
	}
}

func (c *integrityCheck) report(format string, args ...any) {
	if len(c.faults) < c.plan.MaxFaults {
		c.faults = append(c.faults, fmt.Sprintf(format, args...))
	}
}

func describeRow(table *catalog.Table, row []value.Value) string {
	var columns []int
	for _, part := range table.Rows.Parts {
		columns = append(columns, part.Column)
	}
	return fmt.Sprintf("row (%s) of %s", describeValues(table, row, columns), table.Name)
}

func (c *integrityCheck) checkRows(w *writer) {
	table := w.table
	row := make([]value.Value, len(table.Fields()))
	for key, record := range c.m.entries(c.stored, table.Rows) {
		if w.decoder.Decode(key, record, row) != nil {
			c.report("row %x of %s cannot be decoded", key, table.Name)
			continue
		}
		w.virtual.fill(row)
		if table.Rows.EncodeKey(&c.entry, row); !bytes.Equal(key, c.entry.Key) {
			c.report("%s lies under the wrong key", describeRow(table, row))
		}
		for i, column := range table.Fields() {
			if column.NotNull && row[i].IsNull() {
				c.report("%s has NULL in NOT NULL column %s", describeRow(table, row), column.Name)
			}
		}
		if i := w.mistyped(row); i >= 0 {
			c.report("%s has a value of the wrong type in column %s", describeRow(table, row), table.Fields()[i].Name)
		}
		if i := w.failedCheck(row); i >= 0 {
			c.report("%s fails CHECK %s", describeRow(table, row), w.target.Checks[i].Name)
		}
		for _, index := range w.indexes[1:] {
			if index.encode(&c.entry, row) == nil {
				continue
			}
			if stored, found := c.settled(c.entry.Key); !found {
				c.report("%s is missing from index %s", describeRow(table, row), index.Name)
			} else if !bytes.Equal(stored, c.entry.Record) {
				c.report("%s has a wrong entry in index %s", describeRow(table, row), index.Name)
			}
		}
	}
}

func (c *integrityCheck) checkEntries(w *writer, index *indexer) {
	const countEvery = 29 // keys; a prime, so that the probes fall at all places in the buckets
	table, decoder := w.table, index.NewRowDecoder()
	held := make([]value.Value, len(table.Fields()))
	var position int64
	for key, record := range c.m.entries(c.stored, index.Index) {
		if index.Ranked && position%countEvery == 0 {
			c.checkCount(index, key, position)
		}
		position++
		if _, waits := c.pending[string(key)]; waits {
			continue
		}
		if decoder.Decode(key, record, held) != nil {
			c.report("entry %x of index %s cannot be decoded", key, index.Name)
			continue
		}
		owner := rowKey(table, held)
		stored, found := c.m.get(c.stored, owner)
		if !found {
			c.report("index %s has an entry for %s, which does not exist", index.Name, describeRow(table, held))
		} else if w.decoder.Decode(owner, stored, held) == nil {
			if !index.encodeKey(&c.entry, w.virtual.fill(held)) || !bytes.Equal(key, c.entry.Key) {
				c.report("index %s has a stale entry for %s", index.Name, describeRow(table, held))
			}
		}
	}
	if index.Ranked {
		c.checkCount(index, index.Extent().End, position)
	}
}

func (c *integrityCheck) checkCount(index *indexer, end []byte, keys int64) {
	space := index.Extent().Start
	if counted, err := c.m.Reader.Count(c.m.ctx, space, kv.Range{Start: space, End: end}); c.m.check(err) && counted != keys {
		c.report("ranked index %s counts %d entries where there are %d", index.Name, counted, keys)
	}
}
