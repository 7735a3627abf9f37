package catalog

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// DROP COLUMN rewrites no row: the column's values stay in the records, under an id that no column
// has any more, and so they reach every backup. VACUUM takes them out. It changes nothing that a
// query can see, so it works on the stored records, and indexes and feeds hear nothing of it.
//
// Only a table's rows need rewriting. A column cannot be dropped while an index holds it, and a
// dropped index goes as a whole, with its outbox. What stays of that is its sampled keys.

// One transaction rewrites at most this many rows, and stops once it has passed this many bytes.
const (
	eraseRows  = 500
	eraseBytes = 1 << 20
)

// EraseDropped removes the values of dropped columns from the rows, and the keys of dropped indexes
// from the statistics. It takes the writers' turn only for short batches, and only where there is
// something to remove. The store's files keep the old versions until its next vacuum.
func (c *Catalog) EraseDropped(ctx context.Context) error {
	var tables []*Table
	var sampled []Space
	if err := c.read(func(r kv.Reader, schema *Schema) (err error) {
		tables = slices.Collect(schema.tables.Under(nil))
		sampled, err = c.samplingDroppedIndexes(r, schema)
		return err
	}); err != nil {
		return err
	}
	for _, table := range tables {
		if !table.hasDroppedColumns() {
			continue
		}
		if err := c.eraseColumns(ctx, table); err != nil {
			return err
		}
	}
	for _, id := range sampled {
		if err := c.update(ctx, func(tx kv.Tx) error { return c.eraseSamples(tx, id) }); err != nil {
			return err
		}
	}
	return nil
}

// read calls look with the latest snapshot and its schema.
func (c *Catalog) read(look func(kv.Reader, *Schema) error) error {
	snapshot, err := c.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	schema, err := c.Schema(snapshot)
	if err != nil {
		return err
	}
	return look(snapshot, schema)
}

// hasDroppedColumns needs no mark in the definition, and so knows of release 1's drops too: each id
// up to LastID went to a column or a foreign key, and a foreign key only ever goes with its column.
func (t *Table) hasDroppedColumns() bool { return t.LastID > len(t.Columns)+len(t.ForeignKeys) }

func (c *Catalog) eraseColumns(ctx context.Context, table *Table) error {
	for rest := table.Rows.Extent(); rest.Start != nil; {
		var keys [][]byte
		err := c.read(func(r kv.Reader, _ *Schema) (err error) {
			keys, err = findDroppedFields(ctx, r, table, &rest)
			return err
		})
		if err == nil && len(keys) > 0 {
			err = c.update(ctx, func(tx kv.Tx) error { return eraseFields(tx, table, keys) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findDroppedFields returns the keys of a batch of rows to rewrite, and moves rest.Start past them, or to nil at the end.
func findDroppedFields(ctx context.Context, r kv.Reader, table *Table, rest *kv.Range) (keys [][]byte, _ error) {
	cursor := r.Scan(*rest, false)
	defer cursor.Close()
	for size := 0; ctx.Err() == nil && cursor.Next(); {
		if len(keys) == eraseRows || size >= eraseBytes {
			rest.Start = bytes.Clone(cursor.Key())
			return keys, nil
		}
		record, err := cursor.Value()
		if err != nil {
			return nil, err
		}
		if _, changed, err := table.withoutDroppedFields(record); err != nil {
			return nil, err
		} else if changed {
			keys, size = append(keys, bytes.Clone(cursor.Key())), size+len(record)
		}
	}
	rest.Start = nil
	return keys, errors.Join(ctx.Err(), cursor.Err())
}

// eraseFields reads each row again, since others may have changed it after it was found.
func eraseFields(tx kv.Tx, table *Table, keys [][]byte) error {
	for _, key := range keys {
		record, _, err := tx.Get(key)
		if err != nil {
			return err
		}
		kept, changed, err := table.withoutDroppedFields(record)
		if changed {
			err = tx.Put(key, kept)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withoutDroppedFields takes the fields of dropped columns out of a row's record. It is safe with a
// definition that is out of date: ids are never used again, and it keeps those above LastID.
func (t *Table) withoutDroppedFields(record []byte) (kept []byte, changed bool, err error) {
	var field value.Field
	for id, nextID := -1, 0; len(record) > 0; {
		if record, err = field.Read(record); err != nil {
			return nil, false, err
		}
		id += 1 + field.Skipped
		_, isColumn := slices.BinarySearchFunc(t.Columns, id, func(c Column, id int) int { return c.ID - id })
		if isRowid := id == 0; !isColumn && !isRowid && id <= t.LastID {
			changed = true
			continue
		}
		kept, nextID = value.AppendField(kept, id-nextID, field.Value()), id+1
	}
	return kept, changed, nil
}

// samplingDroppedIndexes lists the tables whose statistics, stored or in memory, hold keys of an index that is gone.
func (c *Catalog) samplingDroppedIndexes(r kv.Reader, schema *Schema) (tables []Space, _ error) {
	records, err := readRecords[storedTally](r, layout.Statistics)
	stored := map[Space]*Statistics{}
	for _, record := range records {
		stored[record.Table] = record.Statistics
	}
	for table := range schema.tables.Under(nil) {
		for _, s := range []*Statistics{stored[table.ID], c.Tally(table.ID).Statistics()} {
			if s.withoutDroppedIndexes(table) != s {
				tables = append(tables, table.ID)
			}
		}
	}
	return slices.Compact(tables), err
}

func (c *Catalog) eraseSamples(tx kv.Tx, id Space) error {
	schema, err := c.Schema(tx)
	if err != nil {
		return err
	}
	if table := schema.TableByID(id); table != nil {
		latest := &c.Tally(id).statistics
		s := latest.Load()
		latest.CompareAndSwap(s, s.withoutDroppedIndexes(table))
	}
	return c.saveTally(tx, id)
}

// withoutDroppedIndexes returns s itself if it describes only indexes that the table has.
func (s *Statistics) withoutDroppedIndexes(table *Table) *Statistics {
	if s == nil {
		return nil
	}
	kept := *s
	kept.Indexes = maps.Clone(s.Indexes)
	maps.DeleteFunc(kept.Indexes, func(space Space, _ *IndexStatistics) bool {
		return !slices.ContainsFunc(table.AllIndexes(), func(x *Index) bool { return x.Space == space })
	})
	if len(kept.Indexes) == len(s.Indexes) {
		return s
	}
	return &kept
}
