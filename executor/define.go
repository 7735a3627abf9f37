package executor

import (
	"iter"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

func (c *compiler) newDefine(node *plan.Define) operator {
	m := c.m
	var before, fill, violations operator
	if node.Before != nil {
		before = c.compile(node.Before)
	}
	if node.Fill != nil {
		fill = c.compile(node.Fill)
	}
	if node.Violations != nil {
		violations = c.compileInput(node.Violations, false)
	}
	var added *writer
	if node.Added != nil {
		added = c.newWriter(node.Added.Target)
	}
	var indexers []*indexer
	for _, x := range node.Build {
		indexers = append(indexers, c.newIndexer(x))
	}
	sweep := c.newSweep(node.Sweep)
	return action(func() {
		if sweep != nil {
			sweep.takeAll()
			m.saveCounters()
			view, frozen := m.Tx.View(), m.Reader
			m.Reader = view
			defer func() { m.Reader = frozen; view.Close() }()
		}
		if node.Parent != nil {
			m.releaseChildren(*node.Parent, before)
		}
		if violations != nil && hasRow(violations) {
			m.check(node.Violated)
		}
		edit, err := m.Catalog.Edit(m.Tx)
		if !m.check(err) {
			return
		}
		m.applyDrops(node, edit)
		for _, table := range node.PutTables {
			if node.Added != nil {
				table = m.withAddedColumn(node.Added, added)
			}
			switch {
			case len(indexers) > 0:
				m.addIndex(edit, table, *indexers[0])
			case fill != nil:
				m.fill(m.putTable(edit, table), fill, node.FillSlots)
			default:
				m.putTable(edit, table)
			}
		}
		if node.CreateFeed != nil {
			m.createFeed(edit, node.CreateFeed)
		}
		for _, dropped := range node.PutDroppedFeeds {
			m.check(edit.PutDroppedFeed(dropped))
		}
		for _, view := range node.PutViews {
			m.check(edit.PutView(view))
		}
		for _, trigger := range node.PutTriggers {
			m.check(edit.PutTrigger(trigger))
		}
		if len(node.PutTables) == 0 {
			for _, index := range indexers {
				m.buildIndex(index)
			}
		}
		for which, n := range node.SetNumbers {
			edit.SetNumber(which, n)
		}
		if m.counts, m.affected = false, 0; m.err == nil {
			m.check(edit.Finish())
		}
	})
}

func (m *machine) applyDrops(node *plan.Define, edit *catalog.Edit) {
	if node.DropTable != nil {
		m.dropTable(edit, node.DropTable)
	}
	if node.DropView != nil {
		m.check(edit.DropView(node.DropView))
	}
	if node.DropTrigger != nil {
		m.check(edit.DropTrigger(node.DropTrigger))
	}
}

// putTable returns the definition as it is stored, or nil after an error.
func (m *machine) putTable(edit *catalog.Edit, table *catalog.Table) *catalog.Table {
	m.check(table.CheckNoKeyToJobs())
	m.checkSetsMayExpire(table)
	stored, err := edit.PutTable(table)
	if !m.check(err) {
		return nil
	}
	if old := m.Schema.TableByID(table.ID); old != nil && old.Name != stored.Name {
		m.moveSequence(old, stored)
		m.Session.Drops.noteRename(old)
	}
	return stored
}

// addIndex stores a definition whose last index is new, and builds that inside the transaction.
func (m *machine) addIndex(edit *catalog.Edit, table *catalog.Table, x indexer) {
	if stored := m.putTable(edit, table); stored != nil {
		x.Index = stored.Indexes[len(stored.Indexes)-1]
		m.buildIndex(&x)
	}
}

// buildIndex replaces an index's entries with those of the table's rows, inside the transaction.
func (m *machine) buildIndex(x *indexer) {
	for key := range m.entries(m.Reader, x.Index) {
		m.replaceEntry(m.Tx, x.Index, &layout.Entry{Key: key}, nil)
	}
	var progress catalog.Build
	m.sortEntries(m.Reader, x, &progress, func(key, record []byte) {
		m.replaceEntry(m.Tx, x.Index, nil, &layout.Entry{Key: key, Record: record})
	})
	m.eachCollatedDuplicate(m.Tx, x.Index, func(key, record []byte) { m.refuseEntry(m.Tx, x, key, record) })
	m.noteIndexed(x.Table, progress.Scanned.Load())
}

// noteIndexed has a new index measured, without making the table's other statistics worthless.
func (m *machine) noteIndexed(table *catalog.Table, rows int64) {
	m.Session.noteChanges(table, m.Catalog.Tracker(table.ID).ChangesForIndex(rows, m.Session.Changed[table.ID]))
}

func (m *machine) fill(table *catalog.Table, input operator, slots []plan.Slot) {
	if table == nil {
		return
	}
	w := m.plainWriter(table)
	defer input.close()
	var row []value.Value
	for input.open(); input.next(); {
		row = append(m.save(row[:0], slots), value.Null)
		if w.assignKeys(row); w.conform(row, catalog.ConflictDefault) {
			w.write(nil, row)
		}
	}
}

// entries yields the keys and records of an index, each valid until the next.
func (m *machine) entries(r kv.Reader, index *catalog.Index) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, record []byte) bool) {
		cursor := r.Scan(index.Extent(), false)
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

func (m *machine) analyze(node *plan.Analyze) {
	for _, table := range node.Tables {
		if m.err == nil && m.check(m.Catalog.Analyze(m.ctx, m.Tx, table)) {
			delete(m.Session.Changed, table.ID)
		}
	}
}
