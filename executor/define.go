package executor

import (
	"bytes"
	"iter"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner"
)

func (m *machine) newDefine(plan *planner.Define) operator {
	var before, fill operator
	if plan.Before != nil {
		before = m.compile(plan.Before)
	}
	if plan.Fill != nil {
		fill = m.compile(plan.Fill)
	}
	return action(func() {
		if before != nil {
			before.open()
			skip(before, unlimited)
			before.close()
		}
		edit, err := m.Catalog.Edit(m.Tx)
		if !m.check(err) {
			return
		}
		m.applyDrops(plan, edit)
		for _, table := range plan.PutTables {
			if plan.Added != nil {
				table = m.withAddedColumn(plan.Added)
			}
			if stored := m.putTable(edit, table); stored != nil && fill != nil {
				m.fill(stored, fill, plan.FillSlots)
			}
		}
		for _, view := range plan.PutViews {
			m.check(edit.PutView(view))
		}
		for _, index := range plan.Rebuild {
			for key := range m.entries(m.Reader, index) {
				m.check(m.Tx.Delete(key))
			}
			m.buildIndex(index)
		}
		if plan.UserVersion != nil {
			edit.SetUserVersion(*plan.UserVersion)
		}
		if m.counts, m.affected = false, 0; m.err == nil {
			m.check(edit.Finish())
		}
	})
}

func (m *machine) applyDrops(plan *planner.Define, edit *catalog.Edit) {
	if plan.DropTable != nil {
		m.moveSequence(plan.DropTable, nil)
		m.check(edit.DropTable(plan.DropTable))
	}
	if plan.DropView != nil {
		m.check(edit.DropView(plan.DropView))
	}
}

// putTable stores a definition and builds the indexes that are new to a table with rows.
func (m *machine) putTable(edit *catalog.Edit, table *catalog.Table) *catalog.Table {
	stored, err := edit.PutTable(table)
	if !m.check(err) {
		return nil
	}
	if old := m.Schema.TableByID(table.ID); old != nil {
		m.moveSequence(old, stored)
		for i, index := range table.Indexes {
			if index.Space == 0 {
				m.buildIndex(stored.Indexes[i])
			}
		}
	}
	return stored
}

func (m *machine) fill(table *catalog.Table, input operator, slots []planner.Slot) {
	w := m.newWriter(&planner.Target{Table: table})
	defer input.close()
	var row []value.Value
	for input.open(); input.next(); {
		row = append(m.save(row[:0], slots), value.Null)
		if w.assignKeys(row); w.conform(row, "") {
			w.write(nil, row)
		}
	}
}

// entries yields the keys and records of an index, each valid until the next.
func (m *machine) entries(r kv.Reader, index *catalog.Index) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, record []byte) bool) {
		cursor := r.Scan(index.Span(), false)
		defer cursor.Close()
		for m.tick() && cursor.Next() {
			record, err := cursor.Value()
			if !m.check(err) || !yield(cursor.Key(), record) {
				return
			}
		}
		m.check(cursor.Err())
	}
}

// buildIndex sorts the entries first: they load faster so, and duplicates meet.
func (m *machine) buildIndex(index *catalog.Index) {
	table := index.Table
	sorted := m.newSorter()
	defer sorted.close()
	var columns []int
	for _, part := range index.Order {
		columns = append(columns, part.Column)
	}
	decoder, row := table.Rows.NewDecoder(columns), make([]value.Value, len(table.Fields()))
	var entry catalog.Entry
	var rows int64
	for key, record := range m.entries(m.Reader, table.Rows) {
		if m.check(decoder.Decode(key, record, row)) {
			index.Encode(&entry, row)
			m.check(checkKeySize(index, entry.Key))
			sorted.add(entry.Key, entry.Record)
			rows++
		}
	}
	var previous []byte
	for sorted.finish(); sorted.next(); previous = append(previous[:0], sorted.key...) {
		if bytes.Equal(sorted.key, previous) && m.check(index.NewRowDecoder().Decode(sorted.key, sorted.record, row)) {
			m.newWriter(&planner.Target{Table: table}).refuseDuplicate("", index, row)
			return
		}
		m.check(m.Tx.Put(sorted.key, sorted.record))
	}
	m.Session.noteChanges(table, rows) // so that the new index is measured
}

func (m *machine) analyze(plan *planner.Analyze) {
	for _, table := range plan.Tables {
		if m.err == nil && m.check(m.Catalog.Analyze(m.ctx, m.Tx, table)) {
			delete(m.Session.Changed, table.ID)
		}
	}
}
