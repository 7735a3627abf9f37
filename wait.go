package sett

import (
	"context"
	"time"
)

// An attempt is one try of a blocking call. If it is not done, again is when to try once more
// even if nothing has changed, or zero.
type attempt func() (done bool, again time.Time, err error)

// awaitInLine calls try until it is done. If the first try is not, the waiter joins its lines.
func (db *DB) awaitInLine(ctx context.Context, w *waiter, try attempt) error {
	if done, _, err := try(); done || err != nil {
		return err
	}
	w.join()
	defer w.leave(nil)
	return db.await(ctx, w.wake, try)
}

// awaitKeys calls try until it is done, again after each commit that puts a key with one of the prefixes.
func (db *DB) awaitKeys(ctx context.Context, prefixes [][]byte, try attempt) error {
	changed := make(chan struct{}, 1)
	for _, prefix := range prefixes {
		defer db.engine.store.Watch(prefix, changed)()
	}
	return db.await(ctx, changed, try)
}

// await calls try at once and at each signal, until it is done. It holds neither the writers' turn nor
// a snapshot in between. The signals must be on already, so that no commit slips between a try and the wait.
func (db *DB) await(ctx context.Context, wake <-chan struct{}, try attempt) error {
	for {
		done, again, err := try()
		if done || err != nil {
			return err
		}
		var due <-chan time.Time
		if !again.IsZero() {
			due = time.After(time.Until(again))
		}
		select {
		case <-wake:
		case <-due:
		case <-db.closing:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
