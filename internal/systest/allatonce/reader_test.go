//go:build linux

package allatonce

import (
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett"
)

// readFor returns the work of a reader that stops in the middle of a scan for up to this
// long, as a slow report does. Its cursor meanwhile keeps Badger's logs and tables from being
// deleted. The scan, and then the whole snapshot, must be those of one committed state.
func readFor(longest time.Duration) prepareFunc {
	return func(ctx context.Context, w *worker, _ int) error {
		before, err := readPosition(ctx, w.db)
		if err != nil {
			return err
		}
		return w.db.View(ctx, func(tx *sett.Tx) error {
			at, err := readPosition(ctx, tx)
			if err != nil {
				return err
			}
			for name, n := range at {
				if n < before[name] {
					return fmt.Errorf("%w: a snapshot has step %d of %s, and an earlier one had %d", errWrong, n, name, before[name])
				}
				tell(event{Kind: seen, Feature: name, Step: n})
			}
			var scanned []row
			for next, err := range query(ctx, tx, "SELECT * FROM accounts ORDER BY id") {
				if err != nil {
					return err
				}
				if scanned = append(scanned, rowOf(next.Values()...)); len(scanned) == accounts/2 {
					time.Sleep(upTo(w.random, longest))
				}
			}
			if err := compare("a slow scan", scanned, small.model(at[small.name]).tables["accounts"]); err != nil {
				return err
			}
			_, err = verify(ctx, tx, false)
			return err
		})
	}
}
