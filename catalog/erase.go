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

// TablesWithDroppedColumns lists the tables, temporary ones included, whose rows may hold values to erase.
func (s *Schema) TablesWithDroppedColumns() []*Table {
	return slices.DeleteFunc(slices.Collect(s.tables.Under(nil)), func(t *Table) bool { return !t.hasDroppedColumns() })
}

// hasDroppedColumns needs no mark in the definition, and so knows of release 1's drops too: each id
// up to LastID went to a column or a foreign key. After DROP CONSTRAINT it may hold with nothing to erase, which costs one read.
func (t *Table) hasDroppedColumns() bool { return t.LastID > len(t.Columns)+len(t.ForeignKeys) }

// FindDroppedFields returns the keys of a batch of rows to rewrite, and moves rest.Start past them, or to nil at the end.
func FindDroppedFields(ctx context.Context, r kv.Reader, table *Table, rest *kv.Range) (keys [][]byte, _ error) {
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

// EraseFields takes the values of dropped columns out of the rows with these keys.
// It reads each row again, since others may have changed it after it was found.
func EraseFields(tx kv.Tx, table *Table, keys [][]byte) error {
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

// SamplingDroppedIndexes lists the tables whose statistics, stored or in memory, hold keys of an index that is gone.
func (c *Catalog) SamplingDroppedIndexes(r kv.Reader, schema *Schema) (tables []Space, _ error) {
	records, err := readRecords[storedTracker](r, layout.Statistics)
	stored := map[Space]*Statistics{}
	for _, record := range records {
		stored[record.Table] = record.Statistics
	}
	for table := range schema.tables.Under(nil) {
		for _, s := range []*Statistics{stored[table.ID], c.Tracker(table.ID).Statistics()} {
			if s.withoutDroppedIndexes(table) != s {
				tables = append(tables, table.ID)
			}
		}
	}
	return slices.Compact(tables), err
}

// EraseSamples takes the keys of dropped indexes out of a table's statistics, in memory and as stored.
func (c *Catalog) EraseSamples(tx kv.Tx, id Space) error {
	schema, err := c.Schema(tx)
	if err != nil {
		return err
	}
	if table := schema.TableByID(id); table != nil {
		latest := &c.Tracker(id).statistics
		s := latest.Load()
		latest.CompareAndSwap(s, s.withoutDroppedIndexes(table))
	}
	return c.SaveTracker(tx, id)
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
