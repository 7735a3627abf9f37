package executor

import (
	"bytes"
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner"
)

// An integrityCheck computes each row's entries as a write would, and looks for
// those that are missing, wrong, or left without a row.
type integrityCheck struct {
	m       *machine
	plan    *planner.IntegrityCheck
	writers []*writer
	faults  []string
	entry   catalog.Entry
}

func (m *machine) newIntegrityCheck(plan *planner.IntegrityCheck) *integrityCheck {
	c := &integrityCheck{m: m, plan: plan}
	for _, target := range plan.Targets {
		c.writers = append(c.writers, m.newWriter(target))
	}
	return c
}

func (c *integrityCheck) open() {
	for _, w := range c.writers {
		c.checkRows(w)
		for _, index := range w.table.Indexes {
			c.checkEntries(w, index)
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

func (c *integrityCheck) close() { c.faults = nil }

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
	for key, record := range c.m.entries(c.m.Reader, table.Rows) {
		if w.decoder.Decode(key, record, row) != nil {
			c.report("row %x of %s cannot be decoded", key, table.Name)
			continue
		}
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
		for _, index := range table.Indexes {
			index.Encode(&c.entry, row)
			if stored, found := c.m.get(c.m.Reader, c.entry.Key); !found {
				c.report("%s is missing from index %s", describeRow(table, row), index.Name)
			} else if !bytes.Equal(stored, c.entry.Record) {
				c.report("%s has a wrong entry in index %s", describeRow(table, row), index.Name)
			}
		}
	}
}

func (c *integrityCheck) checkEntries(w *writer, index *catalog.Index) {
	const countEvery = 29 // keys; a prime, so that the probes fall at all places in the buckets
	table, decoder := w.table, index.NewRowDecoder()
	held := make([]value.Value, len(table.Fields()))
	var position int64
	for key, record := range c.m.entries(c.m.Reader, index) {
		if index.Ranked && position%countEvery == 0 {
			c.checkCount(index, key, position)
		}
		position++
		if decoder.Decode(key, record, held) != nil {
			c.report("entry %x of index %s cannot be decoded", key, index.Name)
			continue
		}
		owner := rowKey(table, held)
		stored, found := c.m.get(c.m.Reader, owner)
		if !found {
			c.report("index %s has an entry for %s, which does not exist", index.Name, describeRow(table, held))
		} else if w.decoder.Decode(owner, stored, held) == nil {
			if index.EncodeKey(&c.entry, held); !bytes.Equal(key, c.entry.Key) {
				c.report("index %s has a stale entry for %s", index.Name, describeRow(table, held))
			}
		}
	}
	if index.Ranked {
		c.checkCount(index, index.Span().End, position)
	}
}

func (c *integrityCheck) checkCount(index *catalog.Index, end []byte, keys int64) {
	if counted := c.m.count(c.m.Reader, index, kv.Range{Start: index.Prefix(), End: end}); counted != keys {
		c.report("ranked index %s counts %d entries where there are %d", index.Name, counted, keys)
	}
}
