//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/settdb/sett"
)

// A worker takes the steps of one feature.
type worker struct {
	feature
	db     *sett.DB
	random *rand.Rand
	// backups is the folder for them, which no strike reaches.
	backups string
	// source says how db was opened.
	source database
	// inDoubt says that the commit of the present step has failed, and may have taken effect all the same.
	inDoubt bool
	// sent is when the first try of the present step began that may have taken effect.
	sent time.Time
}

// take takes step n. After an error it may be called again with the same number.
func (w *worker) take(ctx context.Context, n int) error {
	if w.prepare != nil {
		if err := w.prepare(ctx, w, n); err != nil {
			return fmt.Errorf("%s, preparing step %d: %w", w.name, n, err)
		}
	}
	if w.waivesSync {
		ctx = sett.WithoutSync(ctx)
	}
	transact := update
	if w.transact != nil {
		transact = w.transact
	}
	if !w.inDoubt {
		w.sent = time.Now()
	}
	committing, err := transact(ctx, w, n)
	if err != nil {
		// ErrFull and ErrSessionLost promise that nothing has changed.
		w.inDoubt = w.inDoubt || committing && !errors.Is(err, sett.ErrFull) && !errors.Is(err, sett.ErrSessionLost)
		return fmt.Errorf("%s, step %d: %w", w.name, n, err)
	}
	w.inDoubt = false
	return nil
}

// acknowledgement is the event for a step that has just been taken.
func (w *worker) acknowledgement(n int) event {
	return event{Kind: acknowledged, Feature: w.name, Step: n, Sent: w.sent, Answered: time.Now()}
}

// update takes step n in a transaction of DB.Update, and reports whether that came as far as its commit.
func update(ctx context.Context, w *worker, n int) (committing bool, err error) {
	err = w.db.Update(ctx, func(tx *sett.Tx) error {
		err := w.write(ctx, tx, n)
		committing = err == nil
		return err
	})
	return committing, err
}

func (w *worker) write(ctx context.Context, tx *sett.Tx, n int) error {
	var last int
	switch err := tx.QueryRow(ctx, "SELECT step FROM progress WHERE feature = ?", w.name).Scan(&last); {
	case err != nil:
		return err
	case last == n && w.inDoubt:
		return nil
	case last != n-1:
		return fmt.Errorf("%w: the database is at step %d", errWrong, last)
	}
	if w.step != nil {
		if err := w.step(ctx, tx, n); err != nil {
			return err
		}
	}
	_, err := tx.Exec(ctx, "UPDATE progress SET step = ? WHERE feature = ?; UPDATE commits SET n = n + 1", n, w.name)
	return err
}

// upTo returns a time from zero to limit.
func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit) + 1))
}

// oneIn is true once in so many calls.
func oneIn(random *rand.Rand, calls int) bool { return random.IntN(calls) == 0 }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
