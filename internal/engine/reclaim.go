package engine

import (
	"context"
	"errors"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// A drop takes the same short time for a table of any size, because it only marks the table's spaces as
// retired. The reclaimer then deletes their keys, a batch in each transaction, and rests between batches
// so that other writers hardly notice. No schema names a retired space, so no statement sees it half empty.

const (
	reclaimBatch = 500 // keys a transaction: other writers wait about a millisecond
	// reclaimRest is how many times as long as a batch took the reclaimer then rests. Without
	// it, turns would alternate, and every commit after a drop would wait for a batch.
	reclaimRest = 4
	// busyRest multiplies that while others write.
	busyRest = 8
)

// vacuumStore deletes now, without rests, what drops have left, and frees the space of all that is deleted.
func (w *workers) vacuumStore(ctx context.Context) error {
	for vacuumed := false; ; vacuumed = true {
		batches, err := w.reclaimRetired(ctx, 0)
		if err != nil && !errors.Is(err, sqlerr.ErrFull) {
			return err
		}
		// Deleting takes room too. On a full disk, each vacuum makes the room to delete more.
		if err != nil && vacuumed && batches == 0 {
			return err
		}
		if vacuumErr := w.store.Vacuum(ctx); vacuumErr != nil || err == nil {
			return vacuumErr
		}
	}
}

// reclaimRetired deletes the keys of retired spaces. Snapshots from before a drop
// still see them, as they do any deleted key.
func (w *workers) reclaimRetired(ctx context.Context, restFactor int) (batches int, _ error) {
	spaces, err := w.retired()
	if err != nil {
		return batches, err
	}
	othersWrote := make(chan struct{}, 1)
	defer w.store.Watch(nil, othersWrote)()
	for _, space := range spaces {
		w.store.Forget(space.Prefix())
		w.catalog.ForgetTracker(space)
		for rest := space.Span(); rest.Start != nil; {
			var took time.Duration
			if err := w.update(ctx, func(tx kv.Tx) error {
				defer func(started time.Time) { took = time.Since(started) }(time.Now())
				return catalog.ReclaimSome(tx, space, &rest, reclaimBatch)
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

func (w *workers) retired() ([]catalog.Space, error) {
	snapshot, err := w.store.Snapshot()
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	return catalog.Retired(snapshot)
}
