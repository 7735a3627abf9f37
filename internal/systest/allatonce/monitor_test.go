//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett"
)

// monitor reads the views of what the other features are doing. Then it cancels a transaction of
// its own that has emptied a table, which the model of that table would miss if any of it stayed.
var monitor = feature{name: "monitor", pause: 200 * time.Millisecond, prepare: func(ctx context.Context, w *worker, _ int) error {
	var holders, absurd int
	if err := w.db.QueryRow(ctx, `SELECT (SELECT count(*) FROM sett_activity WHERE turn = 'holds'),
		(SELECT count(*) FROM sett_activity WHERE age < 0 OR (state = 'waiting') <> (turn IS 'waits')) +
		(SELECT count(*) FROM sett_statements WHERE calls < 1 OR keys_read < 0 OR waiting > time)`).Scan(&holders, &absurd); err != nil {
		return err
	}
	if holders > 1 || absurd > 0 {
		return fmt.Errorf("%w: the views show %d holders of the turn, and %d rows that cannot be", errWrong, holders, absurd)
	}
	cancelled := false
	err := w.db.Update(ctx, func(tx *sett.Tx) error {
		if _, err := tx.Exec(ctx, "DELETE FROM notes"); err != nil {
			return err
		}
		var session int64
		var holds bool
		if err := tx.QueryRow(ctx, "SELECT session, turn IS 'holds' FROM sett_activity WHERE self").Scan(&session, &holds); err != nil {
			return err
		} else if !holds {
			return fmt.Errorf("%w: sett_activity does not show that a writer holds the turn", errWrong)
		}
		_, err := w.db.Exec(ctx, fmt.Sprint("PRAGMA cancel_session = ", session))
		cancelled = err == nil
		return err
	})
	switch {
	case !cancelled:
		return err
	case err == nil:
		return fmt.Errorf("%w: a cancelled transaction has committed", errWrong)
	case errors.Is(err, sett.ErrInterrupted):
		return nil
	}
	return err
}}
