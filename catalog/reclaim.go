package catalog

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

const (
	reclaimBatch = 500 // keys a transaction: other writers wait about a millisecond
	// reclaimRest is how many times as long as a batch took the reclaimer then rests. Without
	// it, turns would alternate, and every commit after a drop would wait for a batch.
	reclaimRest = 4
	// busyRest multiplies that while others write.
	busyRest = 8
)

func retire(tx kv.Tx, space Space) error { return putRecord(tx, layout.Retired.KeyOf(space), space) }

// Vacuum deletes now, without rests, what drops have left, and frees the space of all that is deleted.
func (c *Catalog) Vacuum(ctx context.Context) error {
	for vacuumed := false; ; vacuumed = true {
		batches, err := c.reclaimRetired(ctx, 0)
		if err != nil && !errors.Is(err, sqlerr.ErrFull) {
			return err
		}
		// Deleting takes room too. On a full disk, each vacuum makes the room to delete more.
		if err != nil && vacuumed && batches == 0 {
			return err
		}
		if vacuumErr := c.store.Vacuum(ctx); vacuumErr != nil || err == nil {
			return vacuumErr
		}
	}
}

// reclaimRetired deletes the keys of retired spaces. Snapshots from before a drop
// still see them, as they do any deleted key.
func (c *Catalog) reclaimRetired(ctx context.Context, restFactor int) (batches int, _ error) {
	spaces, err := c.retired()
	if err != nil {
		return batches, err
	}
	othersWrote := make(chan struct{}, 1)
	defer c.store.Watch(nil, othersWrote)()
	for _, space := range spaces {
		c.store.Forget(space.Prefix())
		c.tallies.Delete(space)
		for rest := space.Span(); rest.Start != nil; {
			var took time.Duration
			if err := c.update(ctx, func(tx kv.Tx) error {
				defer func(started time.Time) { took = time.Since(started) }(time.Now())
				return reclaimSome(tx, space, &rest)
			}); err != nil {
				return batches, err
			}
			batches++
			select {
			case <-othersWrote:
				took *= busyRest
			default:
			}
			select {
			case <-ctx.Done():
				return batches, ctx.Err()
			case <-time.After(time.Duration(restFactor) * took):
			}
		}
	}
	return batches, nil
}

func (c *Catalog) retired() ([]Space, error) {
	snapshot, err := c.store.Snapshot()
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	return readRecords[Space](snapshot, layout.Retired)
}

// reclaimSome deletes a batch of keys and moves rest.Start past them, or to nil at the end.
func reclaimSome(tx kv.Tx, space Space, rest *kv.Range) error {
	cursor := tx.Scan(*rest, false)
	defer cursor.Close()
	for deleted := 0; cursor.Next(); deleted++ {
		if deleted == reclaimBatch {
			rest.Start = bytes.Clone(cursor.Key())
			return nil
		}
		if err := tx.Delete(cursor.Key()); err != nil {
			return err
		}
	}
	if err := cursor.Err(); err != nil {
		return err
	}
	rest.Start = nil
	for _, about := range []Space{layout.Statistics, layout.LastEvents, layout.Retired} {
		if err := tx.Delete(about.KeyOf(space)); err != nil {
			return err
		}
	}
	return nil
}
