package sett

import (
	"context"
	"time"

	"github.com/settdb/sett/catalog"
)

// await is awaitKeys for a commit that adds or moves a member of one of the sorted sets.
func (db *DB) await(ctx context.Context, sets []string, try func() (done bool, again time.Time, err error)) error {
	prefixes := make([][]byte, len(sets))
	for i, set := range sets {
		prefixes[i] = catalog.SetPrefix(set)
	}
	return db.awaitKeys(ctx, prefixes, try)
}

// awaitKeys calls try until it is done, holding neither the writers' turn nor a snapshot
// in between. It tries again when a commit puts a key with one of the prefixes, or at
// the time that try returned, unless that is zero.
func (db *DB) awaitKeys(ctx context.Context, prefixes [][]byte, try func() (done bool, again time.Time, err error)) error {
	// Watching starts before the first try, so no commit can slip between a try and the wait.
	changed := make(chan struct{}, 1)
	for _, prefix := range prefixes {
		defer db.engine.store.Watch(prefix, changed)()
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
