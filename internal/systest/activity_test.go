package systest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
	"github.com/settdb/sett/internal/sqlerr"
)

const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

func sessionOf(t *testing.T, r runner) int64 {
	t.Helper()
	return query(t, r, "SELECT session FROM sett_activity WHERE self")[0][0].(int64)
}

// awaitSession returns the number of a session that meets a condition, once there is one.
func awaitSession(t *testing.T, db *sett.DB, condition string, args ...any) int64 {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if rows := query(t, db, "SELECT session FROM sett_activity WHERE NOT self AND "+condition, args...); len(rows) > 0 {
			return rows[0][0].(int64)
		}
	}
	t.Fatalf("no session has %s %v: %v", condition, args, query(t, db, "SELECT * FROM sett_activity"))
	return 0
}

func cancelSession(t *testing.T, r runner, session int64) {
	t.Helper()
	exec(t, r, fmt.Sprint("PRAGMA cancel_session = ", session))
}

func execInBackground(t *testing.T, r runner, script string) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := r.Exec(t.Context(), script)
		ended <- err
	}()
	return ended
}

func wantInterrupted(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, sett.ErrInterrupted) {
		t.Errorf("%s: got %v, want ErrInterrupted", what, err)
	}
}

func TestActivityShowsWhoHoldsTheTurnAndWhoWaits(t *testing.T) {
	db := openDB(t, ":memory:?busy_timeout=1m")
	holder, waiter, idler := openConn(t, db), openConn(t, db), openConn(t, db)
	numbers := fmt.Sprintf("(%d, %d, %d)", sessionOf(t, holder), sessionOf(t, waiter), sessionOf(t, idler))
	exec(t, idler, "CREATE TABLE t (x)")
	started := time.Now()
	exec(t, holder, "BEGIN; INSERT INTO t VALUES (?)", "secret")
	written := execInBackground(t, waiter, "DELETE FROM t")
	awaitSession(t, db, "state = 'waiting' AND age > 0.02 AND turn_age > 0.02")

	wantRows(t, db, "SELECT process, state, statement, turn, transaction_age > 0.02 FROM sett_activity WHERE session IN "+numbers+" ORDER BY state",
		[]any{os.Getpid(), "idle", "CREATE TABLE t (x)", nil, nil},
		[]any{os.Getpid(), "idle in transaction", "INSERT INTO t VALUES (?)", "holds", 1},
		[]any{os.Getpid(), "waiting", "DELETE FROM t", "waits", nil})
	wantRows(t, db, "SELECT state FROM sett_activity WHERE self", []any{"running"})
	ages := query(t, db, "SELECT turn_age, transaction_age FROM sett_activity WHERE turn = 'holds'")[0]
	if turn, tx := ages[0].(float64), ages[1].(float64); turn < 0.02 || turn > tx || tx > time.Since(started).Seconds() {
		t.Errorf("after %v, the turn and the transaction have the ages %v", time.Since(started), ages)
	}
	if n := db.Stats().TurnWaiters; n < 1 {
		t.Errorf("Stats has %d waiters", n)
	}

	exec(t, holder, "COMMIT")
	if err := <-written; err != nil {
		t.Fatal(err)
	}
	wantRows(t, db, "SELECT DISTINCT state, turn FROM sett_activity WHERE session IN "+numbers, []any{"idle", nil})
	wantRows(t, db, "SELECT calls, waiting > 0.02, time >= waiting FROM sett_statements WHERE statement = 'DELETE FROM t'", []any{1, 1, 1})
	if s := db.Stats(); s.TurnWaits < 1 || s.LongestTurnWait < 10*time.Millisecond || s.TurnWaitTime < s.LongestTurnWait {
		t.Errorf("after a wait of 20 ms, Stats are %+v", s)
	}
}

func TestActivityListsEachProcessAndForgetsClosedSessions(t *testing.T) {
	dsn, other := filepath.Join(t.TempDir(), "db")+"?attach=on", ownertest.Start(t)
	db := openDB(t, dsn)
	if err := other.Open(dsn); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- other.Exec(dsn, endless+"SELECT count(*) FROM n") }()
	cancelSession(t, db, awaitSession(t, db, "process = ? AND state = 'running' AND statement LIKE 'WITH%'", other.ID()))
	wantError(t, <-ended, sett.ErrInterrupted.Error())
	if !ownertest.IsRerun() { // where the client keeps its idle sessions
		wantRows(t, db, fmt.Sprint("SELECT count(*) FROM sett_activity WHERE process = ", os.Getpid()), []any{1})
	}
}

func TestCancelEndsWhateverASessionIsDoing(t *testing.T) {
	db := openDB(t, ":memory:?busy_timeout=1m")
	exec(t, db, "CREATE TABLE t (x); CREATE CHANGEFEED changes ON t")
	for _, c := range []struct{ script, state string }{
		{endless + "SELECT count(*) FROM n", "running"},
		{endless + "INSERT INTO t SELECT i FROM n WHERE i < 10", "running"},
		{endless + "SELECT count(*) FROM n; INSERT INTO t VALUES (1)", "running"},
		{"BZPOPMIN empty 0", "blocked"},
		{"INSERT INTO t VALUES (2)", "waiting"},
	} {
		conn, holder := openConn(t, db), openConn(t, db)
		if c.state == "waiting" {
			exec(t, holder, "BEGIN")
		}
		number, ended := sessionOf(t, conn), execInBackground(t, conn, c.script)
		cancelSession(t, db, awaitSession(t, db, "session = ? AND state = ? AND statement NOT LIKE '%self'", number, c.state))
		wantInterrupted(t, c.script, <-ended)
		holder.Close()
		wantRows(t, conn, "SELECT count(*) FROM t", []any{0})
	}

	claimed := make(chan error)
	go func() {
		_, err := db.Queue("jobs").Claim(t.Context(), time.Minute)
		claimed <- err
	}()
	cancelSession(t, db, awaitSession(t, db, "state = 'blocked' AND statement = '-- claiming a job'"))
	wantInterrupted(t, "Claim", <-claimed)

	conn := openConn(t, db)
	number, rows := sessionOf(t, conn), must(conn.Query(t.Context(), endless+"SELECT i FROM n"))
	cancelSession(t, db, number)
	var last error
	for _, err := range rows.All() {
		last = err
	}
	wantInterrupted(t, "open rows", last)

	cancelSession(t, db, number) // which has nothing to end, and must not end the next statement
	wantRows(t, conn, endless+"SELECT count(*) FROM (SELECT i FROM n LIMIT 100)", []any{100})
}

func TestCancelFreesTheSnapshotsOfForgottenRows(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t AS "+endless+"SELECT i FROM n LIMIT 1000")
	conn := openConn(t, db)
	number := sessionOf(t, conn)
	forgotten := []*sett.Rows{must(conn.Query(t.Context(), "SELECT * FROM t")), must(conn.Query(t.Context(), "SELECT -i FROM t"))}
	if open := db.Stats().Snapshots; open < 2 {
		t.Fatalf("two results have %d snapshots", open)
	}
	cancelSession(t, db, number)
	awaitSession(t, db, "session = ? AND state = 'cancelled'", number)
	for began := time.Now(); db.Stats().Snapshots != 0; time.Sleep(time.Millisecond) { // background work may have one for a moment
		if time.Since(began) > time.Minute {
			t.Fatalf("%d snapshots are still open", db.Stats().Snapshots)
		}
	}
	for _, rows := range forgotten {
		var last error
		for _, err := range rows.All() {
			last = err
		}
		wantInterrupted(t, "forgotten rows", last)
	}
	wantRows(t, conn, "SELECT count(*) FROM t", []any{1000})
}

// The memory of a snapshot that has been closed serves the next, which may be another session's.
func TestCancelSparesTheRowsOfOtherSessions(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t AS "+endless+"SELECT i FROM n LIMIT 1000")
	cancelled, other, canceller := openConn(t, db), openConn(t, db), openConn(t, db)
	for range 20 {
		number := sessionOf(t, cancelled)
		rows := must(other.Query(t.Context(), "SELECT * FROM t"))
		cancelSession(t, canceller, number)
		for _, err := range rows.All() {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestCancelUnderAScanInterruptsIt(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t AS "+endless+"SELECT i FROM n LIMIT 1000")
	conn := openConn(t, db)
	number := sessionOf(t, conn)
	for range 20 {
		ended := execInBackground(t, conn, "SELECT a.i FROM t a, t b, t c, t d WHERE a.i + b.i + c.i + d.i > 0")
		cancelSession(t, db, awaitSession(t, db, "session = ? AND state = 'running'", number))
		wantInterrupted(t, "a scan", <-ended)
	}
}

func TestCancelRollsBackATransactionAndFailsItUntilItsEnd(t *testing.T) {
	db := openDB(t, ":memory:?busy_timeout=1m")
	exec(t, db, "CREATE TABLE t (x)")
	for _, running := range []bool{false, true} {
		for _, end := range []string{"COMMIT", "ROLLBACK"} {
			conn := openConn(t, db)
			exec(t, conn, "BEGIN; INSERT INTO t VALUES ('lost')")
			written := execInBackground(t, db, "INSERT INTO t VALUES ('kept')")
			if running {
				ended := execInBackground(t, conn, endless+"SELECT count(*) FROM n")
				cancelSession(t, db, awaitSession(t, db, "turn = 'holds' AND statement LIKE 'WITH%'"))
				wantInterrupted(t, "the running statement", <-ended)
			} else {
				cancelSession(t, db, awaitSession(t, db, "turn = 'holds' AND state = 'idle in transaction'"))
			}
			if err := <-written; err != nil {
				t.Fatal(err)
			}
			wantRows(t, db, "SELECT turn FROM sett_activity WHERE state = 'cancelled'", []any{nil})
			for _, statement := range []string{"INSERT INTO t VALUES ('lost')", "SELECT * FROM t", "SAVEPOINT s"} {
				wantInterrupted(t, statement, <-execInBackground(t, conn, statement))
			}
			if end == "COMMIT" {
				wantInterrupted(t, end, <-execInBackground(t, conn, end))
			} else {
				exec(t, conn, end)
			}
			wantRows(t, conn, "DELETE FROM t RETURNING x", []any{"kept"})
		}
	}

	for name, transact := range map[string]func(context.Context, func(*sett.Tx) error) error{"Update": db.Update, "View": db.View} {
		wantInterrupted(t, name, transact(t.Context(), func(tx *sett.Tx) error {
			cancelSession(t, db, sessionOf(t, tx))
			exec(t, db, "DELETE FROM t")
			return nil
		}))
	}
}

// The program's pool must not swap the cancelled connection for a fresh one, on which the next write would commit.
func TestCancelReachesADeferredTransactionInAPool(t *testing.T) {
	db := openDB(t, ":memory:?compat=sqlite")
	pool := db.SQL()
	defer pool.Close()
	pool.SetMaxOpenConns(1)
	must(pool.ExecContext(t.Context(), `CREATE TABLE t (at); CREATE TABLE gone (at); CREATE INDEX by_time ON t (at) EXPIRE AFTER 0;
		CREATE TRIGGER notes AFTER DELETE ON t BEGIN INSERT INTO gone VALUES (old.at); END;
		INSERT INTO t VALUES (unixepoch('subsec') + 0.1); BEGIN; SELECT * FROM t`))
	cancelSession(t, db, awaitSession(t, db, "state = 'idle in transaction' AND statement = 'SELECT * FROM t'"))
	// Until the cancel, that transaction kept the sweeper out.
	for deadline := time.Now().Add(time.Minute); len(query(t, db, "SELECT * FROM gone")) == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the expired row was not removed")
		}
	}
	for range 2 {
		_, err := pool.ExecContext(t.Context(), "DELETE FROM gone")
		if e, _ := errors.AsType[sqlerr.SQLiteError](err); e.Code != 9 || !errors.Is(err, sett.ErrInterrupted) {
			t.Errorf("got %v with the code %d, want SQLITE_INTERRUPT", err, e.Code)
		}
	}
	must(pool.ExecContext(t.Context(), "ROLLBACK; DELETE FROM gone"))
}

func TestTheSweeperIsShownAndCannotBeCancelled(t *testing.T) {
	ownertest.InProcessOnly(t, "it registers a function")
	resume := make(chan struct{})
	db := openWith(t, ":memory:", sett.WithFunction("pause", func() int { <-resume; return 0 }))
	defer close(resume)
	exec(t, db, `CREATE TABLE t (at); CREATE INDEX by_time ON t (at) EXPIRE AFTER 0;
		CREATE TRIGGER pauses AFTER DELETE ON t BEGIN SELECT pause(); END; INSERT INTO t VALUES (unixepoch('subsec') + 0.02)`)
	sweeper := awaitSession(t, db, "turn = 'holds' AND statement LIKE '--%expired%'")
	wantError(t, <-execInBackground(t, db, fmt.Sprint("PRAGMA cancel_session = ", sweeper)), "background work")
}

func TestCancelIsRefused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "db")
	db := openDB(t, dir)
	holder := openConn(t, db)
	exec(t, holder, "BEGIN; CREATE TABLE t (x)")
	cancel := fmt.Sprint("PRAGMA cancel_session = ", sessionOf(t, holder))
	for script, r := range map[string]runner{
		cancel: openDB(t, dir+"?mode=ro"), "PRAGMA query_only = on; " + cancel: db, "BEGIN READ ONLY; " + cancel: db,
	} {
		if _, err := r.Exec(t.Context(), script); !errors.Is(err, sett.ErrReadOnly) {
			t.Errorf("%s: got %v, want ErrReadOnly", script, err)
		}
	}
	for statement, want := range map[string]string{
		"PRAGMA cancel_session": "takes a session's number", "PRAGMA cancel_session = ann": `not "ann"`, "PRAGMA cancel_session(123456)": "no such session: 123456",
	} {
		wantError(t, <-execInBackground(t, db, statement), want)
	}
	exec(t, holder, "COMMIT")
	wantError(t, <-execInBackground(t, db, "DELETE FROM sett_activity"), "may not be modified")
}

// Whenever a cancel lands, a transaction is whole or absent, and its client is told which.
func TestCancelsAtRandomMomentsLeaveNothingHalfDone(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (worker, step, part)")
	var workers sync.WaitGroup
	var committed, interrupted [3]int
	for w := range committed {
		workers.Go(func() {
			for step := 0; committed[w] < 20 || interrupted[w] < 20; step++ {
				err := db.Update(t.Context(), func(tx *sett.Tx) error {
					for part := range 3 { // errors are overlooked on purpose
						_, _ = tx.Exec(t.Context(), "INSERT INTO t VALUES (?, ?, ?)", w, step, part)
						_, _ = tryQuery(t.Context(), tx, "SELECT * FROM t LIMIT 20")
						time.Sleep(time.Duration(step%2) * time.Microsecond)
					}
					return nil
				})
				if err == nil {
					committed[w]++
				} else if interrupted[w]++; !errors.Is(err, sett.ErrInterrupted) {
					t.Error(err)
					return
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { workers.Wait(); close(done) }()
	for working := true; working; {
		for _, row := range query(t, db, "SELECT session FROM sett_activity WHERE turn IS NOT NULL ORDER BY random() LIMIT 1") {
			if _, err := db.Exec(t.Context(), fmt.Sprint("PRAGMA cancel_session = ", row[0])); err != nil {
				wantError(t, err, "no such session")
			}
		}
		select {
		case <-done:
			working = false
		case <-time.After(200 * time.Microsecond):
		}
	}
	wantRows(t, db, "SELECT count(DISTINCT step), count(*) FROM t GROUP BY worker ORDER BY worker",
		[]any{committed[0], 3 * committed[0]}, []any{committed[1], 3 * committed[1]}, []any{committed[2], 3 * committed[2]})
}

func TestStatementsCountCallsAndKeysWithoutArguments(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, x); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
	const get, scan = "SELECT x FROM t WHERE id = ?", "SELECT id FROM t"
	query(t, db, get, "secret")
	exec(t, db, "SELECT 1; "+get, 1)
	keysOf := func(statement string) int64 {
		return query(t, db, "SELECT keys_read FROM sett_statements WHERE statement = ?", statement)[0][0].(int64)
	}
	before := keysOf(get)
	if err := db.Update(t.Context(), func(tx *sett.Tx) error {
		for row, err := range must(tx.Query(t.Context(), scan)).All() {
			if err != nil {
				return err
			}
			query(t, tx, get, row.Values()[0])
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	if gets, scanned := keysOf(get)-before, keysOf(scan); gets != 3 || scanned != 3 {
		t.Errorf("three gets within a scan of three rows read %d keys, and the scan %d", gets, scanned)
	}
	wantRows(t, db, "SELECT statement, calls, time > 0 FROM sett_statements WHERE statement IN ('BEGIN', 'COMMIT', '"+get+"')",
		[]any{"BEGIN", 1, 1}, []any{"COMMIT", 1, 1}, []any{get, 5, 1})
	if rows := query(t, db, "SELECT * FROM sett_statements WHERE instr(statement, ?)", "secret"); len(rows) > 0 {
		t.Errorf("an argument is shown: %v", rows)
	}

	pool := db.SQL()
	defer pool.Close()
	prepared := must(pool.PrepareContext(t.Context(), "SELECT 'prepared'"))
	defer prepared.Close()
	for i := range 1200 { // which is twice what the cache holds
		if exec(t, db, fmt.Sprint("SELECT ", i)); i%100 < 2 {
			must(prepared.ExecContext(t.Context()))
		}
	}
	wantRows(t, db, "SELECT calls FROM sett_statements WHERE statement = 'SELECT ''prepared'''", []any{24})
}

func TestOwnTablesAndViewsHideTheBuiltInViews(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE sett_activity (x); CREATE VIEW sett_statements AS SELECT x + 1 FROM sett_activity;
		CREATE TRIGGER doubles AFTER INSERT ON sett_activity BEGIN UPDATE sett_activity SET x = 2 * x; END; INSERT INTO sett_activity VALUES (3)`)
	wantRows(t, db, "SELECT * FROM sett_activity, sett_statements", []any{6, 7})
	exec(t, db, "DROP VIEW sett_statements; DROP TABLE sett_activity")
	wantRows(t, db, "SELECT count(*) FROM sett_activity WHERE self", []any{1})
}

func TestStatsShowSyncsAndSnapshots(t *testing.T) {
	db := openDB(t, filepath.Join(t.TempDir(), "db"))
	before := db.Stats()
	exec(t, db, "CREATE TABLE t (x); INSERT INTO t VALUES (1)")
	if s := db.Stats(); s.Syncs < before.Syncs+2 || s.SyncTime <= before.SyncTime || s.LongestSync <= 0 || s.LongestSync > s.SyncTime {
		t.Errorf("two commits took Stats from %+v to %+v", before, s)
	}
	old, young, started := openConn(t, db), openConn(t, db), time.Now()
	exec(t, old, "BEGIN READ ONLY")
	time.Sleep(20 * time.Millisecond)
	exec(t, young, "BEGIN READ ONLY")
	if s := db.Stats(); s.Snapshots < 2 || s.OldestSnapshot < 20*time.Millisecond || s.OldestSnapshot > time.Since(started)+time.Second {
		t.Errorf("with two snapshots, one of them 20 ms old, Stats are %+v", s)
	}
	cancelSession(t, db, sessionOf(t, old))
	exec(t, young, "COMMIT; BEGIN")
	// Background work may have one for a moment.
	for s := db.Stats(); s.Snapshots != 0 || s.OldestSnapshot != 0; s = db.Stats() {
		if time.Sleep(time.Millisecond); time.Since(started) > time.Minute {
			t.Fatalf("with no snapshot, Stats are %+v", s)
		}
	}
}
