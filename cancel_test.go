package sett_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settdb/sett"
)

// An interruption ends a statement from outside.
type interruption struct {
	name string
	do   func(*sett.DB, context.CancelFunc)
	want error
}

var interruptions = []interruption{
	{"cancel", func(_ *sett.DB, cancel context.CancelFunc) { cancel() }, context.Canceled},
	{"Close", func(db *sett.DB, _ context.CancelFunc) { mustDo(db.Close()) }, sett.ErrClosed},
}

func execCall(script string) func(context.Context, *sett.DB) error {
	return func(ctx context.Context, db *sett.DB) error { return zerr(db.Exec(ctx, script)) }
}

// Each of these waits for ever, while another transaction holds the turn.
var waits = map[string]func(context.Context, *sett.DB) error{
	"write":                 execCall("INSERT INTO t VALUES (2)"),
	"BEGIN":                 execCall("BEGIN; INSERT INTO t VALUES (2); COMMIT"),
	"CREATE INDEX":          execCall("CREATE INDEX made ON t (x)"),
	"WAIT FOR INDEX":        execCall("WAIT FOR INDEX late"),
	"pop of an empty set":   execCall("BZPOPMIN empty 0"),
	"pop that needs a turn": execCall("BZPOPMIN full 0"),
	"Update": func(ctx context.Context, db *sett.DB) error {
		return db.Update(ctx, func(*sett.Tx) error { return nil })
	},
	"database/sql": func(ctx context.Context, db *sett.DB) error {
		pool := db.SQL()
		defer pool.Close()
		return zerr(pool.BeginTx(ctx, nil))
	},
	"Claim": func(ctx context.Context, db *sett.DB) error {
		queue, second := db.Queue("empty"), make(chan error)
		go func() { second <- zerr(queue.Claim(ctx, time.Hour)) }()
		return errors.Join(zerr(queue.Claim(ctx, time.Hour)), <-second)
	},
	"Changes": func(ctx context.Context, db *sett.DB) (err error) {
		for _, err = range db.Changes(ctx, "feed") {
			continue
		}
		return err
	},
}

func TestInterruptedWaitEndsAtOnce(t *testing.T) {
	for _, how := range interruptions {
		for _, shared := range []bool{false, true} {
			dsn := t.TempDir() + "?sync=off"
			// The clock of a bubble stands still while anything in it can run, so no timeout can do the waking.
			synctest.Test(t, func(t *testing.T) {
				db := openDB(t, dsn)
				if shared {
					openDB(t, dsn)
				}
				exec(t, db, "CREATE TABLE t (x); CREATE INDEX late ON t (x) ASYNC; CREATE CHANGEFEED feed ON t; INSERT INTO t VALUES (1); ZADD full 1 m")
				holder := openConn(t, db)
				exec(t, holder, "BEGIN")
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				results := map[string]chan error{}
				for name, wait := range waits {
					result := make(chan error, 1)
					go func() { result <- wait(ctx, db) }()
					results[name] = result
				}
				synctest.Wait()
				for name, result := range results {
					if len(result) > 0 {
						t.Fatalf("%s did not wait: %v", name, <-result)
					}
				}
				// A store that stays open keeps its line of writers, and they learn of the Close when their turn comes.
				if how.do(db, cancel); shared && how.name == "Close" {
					mustDo(holder.Close())
				}
				synctest.Wait()
				for name, result := range results {
					if len(result) == 0 {
						t.Errorf("%s, shared %t: %s still waits", how.name, shared, name)
					} else if err := <-result; !errors.Is(err, how.want) {
						t.Errorf("%s, shared %t: %s gave %v", how.name, shared, name, err)
					}
				}
				_ = holder.Close() // which may find the store closed
				wantRows(t, openDB(t, dsn), "SELECT x, member FROM t, zsets", []any{1, "m"})
			})
		}
	}
}
