package sett

import (
	"context"
	"time"

	"github.com/settdb/sett/catalog"
)

// await calls try until it is done, holding neither the writers' turn nor a snapshot
// in between. It tries again when a commit adds or moves a member of one of the
// sorted sets, or at the time that try returned, unless that is zero.
func (db *DB) await(ctx context.Context, sets []string, try func() (done bool, again time.Time, err error)) error {
	// Watching starts before the first try, so no commit can slip between a try and the wait.
	changed := make(chan struct{}, 1)
	for _, set := range sets {
		defer db.engine.store.Watch(catalog.SetPrefix(set), changed)()
	}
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
		case <-changed:
		case <-due:
		case <-db.closing:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
