package engine

import (
	"context"
	"errors"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

var errVacuumInTransaction = errors.New("cannot VACUUM from within a transaction")

// vacuum runs VACUUM: it erases what dropped columns and indexes have left, and then frees the disk space.
func (c *Conn) vacuum(ctx context.Context) error {
	switch {
	case c.db.config.ReadOnly:
		return errOpenedReadOnly
	case c.settings.QueryOnly:
		return errQueryOnly
	case c.tx != nil:
		return errVacuumInTransaction
	}
	w := c.db.engine.workers
	err := w.eraseDropped(ctx)
	if errors.Is(err, sqlerr.ErrFull) { // rewriting rows takes room, which the vacuum may make
		if err = w.vacuumStore(ctx); err == nil {
			err = w.eraseDropped(ctx)
		}
	}
	if err != nil {
		return err
	}
	return w.vacuumStore(ctx)
}

// eraseDropped removes the values of dropped columns from the rows, and the keys of dropped indexes
// from the statistics. It takes the writers' turn only for short batches, and only where there is
// something to remove. The store's files keep the old versions until its next vacuum.
func (w *workers) eraseDropped(ctx context.Context) error {
	var tables []*catalog.Table
	var sampled []catalog.Space
	if err := w.view(func(r kv.Reader, schema *catalog.Schema) (err error) {
		tables = schema.TablesWithDroppedColumns()
		sampled, err = w.catalog.SamplingDroppedIndexes(r, schema)
		return err
	}); err != nil {
		return err
	}
	for _, table := range tables {
		if err := w.eraseColumns(ctx, table); err != nil {
			return err
		}
	}
	for _, id := range sampled {
		if err := w.update(ctx, func(tx kv.Tx) error { return w.catalog.EraseSamples(tx, id) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *workers) eraseColumns(ctx context.Context, table *catalog.Table) error {
	for rest := table.Rows.Extent(); rest.Start != nil; {
		var keys [][]byte
		err := w.view(func(r kv.Reader, _ *catalog.Schema) (err error) {
			keys, err = catalog.FindDroppedFields(ctx, r, table, &rest)
			return err
		})
		if err == nil && len(keys) > 0 {
			err = w.update(ctx, func(tx kv.Tx) error { return catalog.EraseFields(tx, table, keys) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
