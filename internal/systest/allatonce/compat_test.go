//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/sqlite3"
)

// compat keeps its last 20 steps in a table with a text key, through a connection that has SQLite's defaults.
var compat = feature{
	name: "compat", pause: 10 * time.Millisecond,
	schema:   "PRAGMA compat = sqlite; CREATE TABLE logins (token TEXT PRIMARY KEY, step INTEGER, account REFERENCES accounts)",
	transact: writeDeferred,
	model: func(n int) state {
		return state{tables: results{"logins": rowsFor(max(1, n-19), n, func(i int) row { return rowOf(fmt.Sprint("t", i), i, -1) })}}
	},
}

// writeDeferred reads before it writes. The other features commit so often that this is
// mostly refused as busy, and it then writes first, which must never be refused.
func writeDeferred(ctx context.Context, w *worker, n int) (committing bool, err error) {
	for _, begin := range []string{"BEGIN", "SAVEPOINT s", "BEGIN; UPDATE commits SET n = n"} {
		if committing, err = tryDeferred(ctx, w, n, begin); !hasCode(err, sqlite3.ErrBusySnapshot) {
			break
		}
	}
	return committing, err
}

// tryDeferred counts its commit in the client, so a write that was let through on a stale snapshot would lose other features' counts.
func tryDeferred(ctx context.Context, w *worker, n int, begin string) (committing bool, err error) {
	conn := w.db.Conn()
	defer func() { err = errors.Join(err, conn.Close()) }()
	if _, err := conn.Exec(ctx, "PRAGMA compat = sqlite;"+begin); err != nil {
		return false, err
	}
	var last, commits int
	if err := conn.QueryRow(ctx, "SELECT step, n FROM progress, commits WHERE feature = ?", w.name).Scan(&last, &commits); err != nil {
		return false, err
	}
	switch {
	case last == n && w.inDoubt:
		// As any other step does, it takes the turn, so that its commit waits until the earlier one is durable.
		_, err = conn.Exec(ctx, "UPDATE commits SET n = n")
	case last == n-1:
		err = logIn(ctx, conn, n, commits)
	default:
		err = fmt.Errorf("%w: the database is at step %d", errWrong, last)
	}
	if err != nil {
		return false, err
	}
	_, err = conn.Exec(ctx, "COMMIT")
	return true, err
}

// logIn refers to an account that does not exist, since foreign keys are off.
func logIn(ctx context.Context, conn *sett.Conn, n, commits int) error {
	const insert = "INSERT INTO logins VALUES ('t' || $1, $1, -1)"
	_, err := conn.Exec(ctx, insert+`; DELETE FROM logins WHERE step <= $2;
		UPDATE progress SET step = $3 WHERE feature = 'compat'; UPDATE commits SET n = $4`, n, n-20, n, commits+1)
	if err != nil {
		return err
	}
	switch _, err := conn.Exec(ctx, insert, n); {
	case err == nil:
		return fmt.Errorf("%w: a key was taken twice", errWrong)
	case !hasCode(err, sqlite3.ErrConstraintPrimaryKey):
		return err
	}
	return nil
}

func hasCode(err error, code sqlite3.ErrNoExtended) bool {
	e, ok := errors.AsType[sqlite3.Error](err)
	return ok && e.ExtendedCode == code
}
