package systest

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

// Each statement calls work() for each step of one kind of loop, and would do so thousands of times.
var longStatements = map[string]string{
	"scan":             "SELECT count(*) FROM t WHERE work(n)",
	"index lookups":    "SELECT sum(work(b.n)) FROM t a JOIN t b ON b.id = a.n",
	"sort's input":     "SELECT id FROM t ORDER BY work(n)",
	"sort's output":    "SELECT work(n) FROM (SELECT n FROM t ORDER BY -n LIMIT 2000)",
	"hash join":        "SELECT count(*) FROM t a JOIN t b ON a.n % 2 = b.n % 2 AND work(a.id + b.id)",
	"groups":           "SELECT work(count(*)) FROM t GROUP BY n",
	"window":           "SELECT work(sum(n) OVER (ORDER BY id)) FROM t",
	"set operation":    "SELECT work(n) FROM (SELECT n FROM t UNION SELECT -n FROM t)",
	"materialized":     "WITH m AS MATERIALIZED (SELECT n FROM t) SELECT sum(work(n)) FROM m",
	"table function":   "SELECT work(value) FROM json_each((SELECT json_group_array(n) FROM t))",
	"recursion":        "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT work(i) + 1 FROM c WHERE i < 1e6) SELECT count(*) FROM c",
	"insert":           "INSERT OR FAIL INTO t (n) SELECT work(n) FROM t",
	"update":           "UPDATE t SET n = work(n) + 1 RETURNING n",
	"delete":           "DELETE FROM t WHERE work(n)",
	"cascade":          "UPDATE parent SET id = 2",
	"create table as":  "CREATE TABLE made AS SELECT work(n) FROM t",
	"index build":      "CREATE INDEX made ON t (work(n))",
	"integrity check":  "PRAGMA integrity_check",
	"explained update": "EXPLAIN ANALYZE UPDATE t SET n = work(n) + 1",
}

var longSchema = `CREATE TABLE t (id INTEGER PRIMARY KEY, n); INSERT INTO t SELECT i, 2001 - i FROM ` + numbers(1, 2000) + `;
	CREATE TABLE parent (id INTEGER PRIMARY KEY); INSERT INTO parent VALUES (1);
	CREATE TABLE child (parent REFERENCES parent ON UPDATE CASCADE CHECK (work(parent))); INSERT INTO child SELECT 1 FROM t`

func TestInterruptedStatementStopsWithinAFewRowsAndRollsBack(t *testing.T) {
	t.Run("buffered", func(t *testing.T) { interruptLongStatements(t, 0) })
	t.Run("spilled", func(t *testing.T) { interruptLongStatements(t, smallBuffer) })
}

func interruptLongStatements(t *testing.T, spillBytes int) {
	const interruptAt, mostLater = 500, 16
	var calls int
	var interrupt func()
	work := sett.WithPureFunction("work", func(n int64) int64 {
		if calls++; calls == interruptAt && interrupt != nil {
			interrupt()
		}
		return n
	})
	// This handle keeps the store open, so nothing but the statement's own checks can stop it.
	dsn := t.TempDir() + "?sync=off"
	witness := must(openSpilling(dsn, spillBytes, work))
	defer witness.Close()
	exec(t, witness, longSchema)
	const state = "SELECT count(*), sum(n), (SELECT sum(parent) FROM child), (SELECT count(*) FROM sqlite_schema) FROM t"

	for _, how := range interruptions {
		for name, statement := range longStatements {
			for _, begin := range []string{"", "BEGIN"} {
				db := must(sett.Open(dsn, work))
				conn := db.Conn()
				exec(t, conn, begin)
				ctx, cancel := context.WithCancel(t.Context())
				calls, interrupt = 0, func() { how.do(db, cancel) }
				_, err := conn.Exec(ctx, statement)
				if later := calls - interruptAt; !errors.Is(err, how.want) || later > mostLater {
					t.Errorf("%s, %s %s: got %v, after %d more rows", how.name, begin, name, err, later)
				}
				if cancel(); begin != "" && how.name == "cancel" {
					exec(t, conn, "COMMIT")
				}
				mustDo(errors.Join(conn.Close(), db.Close()))
				wantRows(t, witness, state, []any{2000, 2001000, 2000, 3})
			}
		}
	}
	interrupt = nil
	wantRows(t, witness, "PRAGMA integrity_check", []any{"ok"})
	waitForNoStrayKeys(t, witness)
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
