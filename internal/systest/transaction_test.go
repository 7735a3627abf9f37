package systest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
)

func TestEightWritersLoseNoUpdateAndOverbookNoSeat(t *testing.T) {
	const writers, rounds, seats = 8, 100, 333
	ctx, db := t.Context(), openDB(t, t.TempDir())
	exec(t, db, "CREATE TABLE counter (n INTEGER); INSERT INTO counter VALUES (0); CREATE TABLE bookings (id INTEGER PRIMARY KEY, who INTEGER)")
	var booked atomic.Int64
	var group sync.WaitGroup
	for who := range writers {
		group.Go(func() {
			for range rounds {
				_, err := db.Exec(ctx, "UPDATE counter SET n = n + 1")
				// Read, decide, write: the pattern that conflicts or overbooks under weaker isolation.
				err = errors.Join(err, db.Update(ctx, func(tx *sett.Tx) error {
					var n, taken int
					err := tx.QueryRow(ctx, "SELECT n, (SELECT count(*) FROM bookings) FROM counter").Scan(&n, &taken)
					if err == nil && taken < seats {
						booked.Add(1)
						_, err = tx.Exec(ctx, "INSERT INTO bookings (who) VALUES (?)", who)
					}
					_, addErr := tx.Exec(ctx, "UPDATE counter SET n = ?", n+1)
					return errors.Join(err, addErr)
				}))
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	wantRows(t, db, "SELECT n, (SELECT count(*) FROM bookings) FROM counter", []any{2 * writers * rounds, seats})
	if booked.Load() != seats {
		t.Errorf("%d bookings were confirmed for %d seats", booked.Load(), seats)
	}
}

func TestUpdateRollsBackOnErrorOrPanicAndFreesTheTurn(t *testing.T) {
	ctx, db := t.Context(), openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (x UNIQUE)")
	refusal := errors.New("no")
	var escaped *sett.Tx
	if err := db.Update(ctx, func(tx *sett.Tx) error {
		escaped = tx
		exec(t, tx, "INSERT INTO t VALUES (1)")
		return refusal
	}); !errors.Is(err, refusal) {
		t.Errorf("Update gave %v", err)
	}
	func() {
		defer func() {
			if recover() == nil {
				t.Error("the panic was swallowed")
			}
		}()
		_ = db.Update(ctx, func(tx *sett.Tx) error {
			exec(t, tx, "INSERT INTO t VALUES (2)")
			panic("boom")
		})
	}()
	if _, err := escaped.Exec(ctx, "INSERT INTO t VALUES (3)"); !errors.Is(err, sett.ErrTxDone) {
		t.Errorf("a finished transaction gave %v", err)
	}
	// Once OR ROLLBACK has ended the transaction, later statements must not commit by themselves.
	if err := db.Update(ctx, func(tx *sett.Tx) error {
		_, err := tx.Exec(ctx, "COMMIT")
		wantError(t, err, "begun from Go")
		_, _ = tx.Exec(ctx, "INSERT OR ROLLBACK INTO t VALUES (4), (4)")
		_, _ = tx.Exec(ctx, "INSERT INTO t VALUES (5)")
		return nil
	}); !errors.Is(err, sett.ErrTxDone) {
		t.Errorf("Update gave %v", err)
	}
	_, err := db.Exec(ctx, "BEGIN; INSERT INTO t VALUES (6)")
	wantError(t, err, "rolled back")
	exec(t, db, "INSERT INTO t VALUES (7)")
	wantRows(t, db, "SELECT x FROM t", []any{7})
}

func TestViewSeesOneSnapshotAndCannotWrite(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (x); INSERT INTO t VALUES (1)")
	if err := db.View(t.Context(), func(tx *sett.Tx) error {
		exec(t, db, "DROP TABLE t")
		wantRows(t, tx, "SELECT x FROM t", []any{1})
		_, err := tx.Exec(t.Context(), "DELETE FROM t")
		return err
	}); !errors.Is(err, sett.ErrReadOnly) {
		t.Errorf("View gave %v", err)
	}
}

func TestWriterBehindAnIdleTransactionIsToldWhy(t *testing.T) {
	ownertest.InProcessOnly(t, "its idle transaction would be rolled back")
	db := openDB(t, ":memory:?busy_timeout=300ms")
	idle := openConn(t, db)
	exec(t, idle, "CREATE TABLE t (x); BEGIN")
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := db.Exec(ctx, "INSERT INTO t VALUES (1)"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a writer with a deadline got %v", err)
	}
	_, err := db.Exec(t.Context(), "INSERT INTO t VALUES (1)")
	if wantError(t, err, "left open"); !errors.Is(err, sett.ErrBusy) {
		t.Errorf("a patient writer got %v", err)
	}
}

func TestOpenRowsDoNotSeeLaterWritesOrHoldWritersUp(t *testing.T) {
	db := openDB(t, ":memory:?busy_timeout=50ms")
	conn := openConn(t, db)
	exec(t, conn, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
	visit := func(statement string, writer runner) (seen int) {
		rows, err := conn.Query(t.Context(), statement)
		if err != nil {
			t.Fatal(err)
		}
		for _, err := range rows.All() {
			if seen++; err != nil {
				t.Fatal(err)
			}
			exec(t, writer, "INSERT INTO t DEFAULT VALUES")
		}
		return seen
	}
	if seen := visit("INSERT INTO t VALUES (1), (2) RETURNING id", db); seen != 2 {
		t.Errorf("RETURNING gave %d rows", seen)
	}
	exec(t, conn, "BEGIN")
	if seen := visit("SELECT id FROM t", conn); seen != 4 {
		t.Errorf("the query gave %d rows", seen)
	}
	exec(t, conn, "COMMIT")
	wantRows(t, db, "SELECT count(*) FROM t", []any{8})
}

func TestCancellingStopsAnEndlessStatementAndUndoesIt(t *testing.T) {
	conn := openConn(t, openDB(t, ":memory:"))
	exec(t, conn, "CREATE TABLE t (x); BEGIN; INSERT INTO t VALUES (0)")
	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
	for _, statement := range []string{"SELECT count(*) FROM n", "SELECT i FROM n ORDER BY -i", "INSERT INTO t SELECT i FROM n"} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := conn.Exec(ctx, endless+statement); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s gave %v", statement, err)
		}
		cancel()
	}
	exec(t, conn, "COMMIT")
	wantRows(t, conn, "SELECT x FROM t", []any{0})
}

func TestRollbackWorksAfterItsContextHasEnded(t *testing.T) {
	conn := openConn(t, openDB(t, ":memory:"))
	exec(t, conn, "BEGIN")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := conn.Exec(ctx, "ROLLBACK"); err != nil || conn.InTransaction() {
		t.Errorf("ROLLBACK gave %v", err)
	}
}

func TestCloseStopsAStatementThatReadsNoKey(t *testing.T) {
	db := openDB(t, ":memory:")
	rows := must(db.Query(t.Context(), "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i = 1"))
	var last error
	for _, last = range rows.All() {
		db.Close()
	}
	if !errors.Is(last, sett.ErrClosed) {
		t.Errorf("the query ended with %v", last)
	}
}
