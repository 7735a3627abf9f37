//go:build linux

package allatonce

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/settdb/sett"
)

// script returns a step that runs some SQL, in which $n is the step's number.
func script(text string) stepFunc {
	return func(ctx context.Context, tx *sett.Tx, n int) error {
		_, err := tx.Exec(ctx, text, sql.Named("n", n))
		return err
	}
}

// execute returns a preparation that runs some SQL outside a transaction.
func execute(text string) prepareFunc {
	return func(ctx context.Context, w *worker, _ int) error {
		_, err := w.db.Exec(ctx, text)
		return err
	}
}

// every returns a preparation that is made only for each step whose number is a multiple of period.
func every(period int, prepare prepareFunc) prepareFunc {
	return func(ctx context.Context, w *worker, n int) error {
		if n%period != 0 {
			return nil
		}
		return prepare(ctx, w, n)
	}
}

// series is a subquery whose column i holds the numbers from first to last.
func series(first, last int) string {
	return fmt.Sprintf("(WITH RECURSIVE s(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM s WHERE i < %d) SELECT i FROM s)", first, last)
}

// filler returns a text of this size, which differs from seed to seed. SQL has it as a function too.
func filler(seed, size int) string {
	word := fmt.Sprint(seed, " ")
	return strings.Repeat(word, size/len(word)+1)[:size]
}
