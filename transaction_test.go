package sett_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	process "os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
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

const victimDSN = "SETT_TEST_VICTIM_DSN"

// TestMain turns the test binary into a process that prints each commit until it is killed.
func TestMain(m *testing.M) {
	dsn := os.Getenv(victimDSN)
	if dsn == "" {
		os.Exit(m.Run())
	}
	db, err := sett.Open(dsn)
	failures := make(chan error)
	for range 4 {
		go func() {
			for err := err; ; {
				var id int
				if err == nil {
					err = db.QueryRow(context.Background(), "INSERT INTO log (tag) VALUES (random()), (random()) RETURNING id").Scan(&id)
				}
				if err != nil {
					failures <- err
					return
				}
				fmt.Println(id)
			}
		}()
	}
	panic(<-failures)
}

func TestKilledProcessKeepsEveryAcknowledgedCommit(t *testing.T) {
	dir := t.TempDir()
	db := openDB(t, dir)
	exec(t, db, "CREATE TABLE log (id INTEGER PRIMARY KEY, tag); CREATE INDEX by_tag ON log (tag)")
	for round, options := range []string{"", "?sync=off", "", "?sync=off"} {
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
		victim := process.CommandContext(t.Context(), os.Args[0])
		victim.Env, victim.Stderr = append(os.Environ(), victimDSN+"="+dir+options), os.Stderr
		output, err := victim.StdoutPipe()
		if err = errors.Join(err, victim.Start()); err != nil {
			t.Fatal(err)
		}
		var acknowledged []int
		killAt := 50 + 111*round
		for lines := bufio.NewScanner(output); lines.Scan(); {
			id, _ := strconv.Atoi(lines.Text())
			if acknowledged = append(acknowledged, id); len(acknowledged) != killAt {
				continue
			}
			if _, err := sett.Open(dir); !errors.Is(err, sett.ErrLocked) {
				t.Errorf("opening the victim's folder gave %v", err)
			}
			if err := victim.Process.Kill(); err != nil {
				t.Fatal(err)
			}
		}
		if err := victim.Wait(); len(acknowledged) < killAt {
			t.Fatalf("the victim ended by itself: %v", err)
		}
		db = openDB(t, dir)
		for _, id := range acknowledged {
			wantRows(t, db, fmt.Sprintf("SELECT count(*) FROM log WHERE id IN (%d, %d)", id, id+1), []any{2})
		}
		wantRows(t, db, "SELECT count(*) % 2, max(id) - count(*) FROM log", []any{0, 0})
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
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
