//go:build linux || darwin

package live_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
	"github.com/settdb/sett/internal/session"
)

func TestMain(m *testing.M) {
	ownertest.Main()
	if orders, isWriter := os.LookupEnv(writerVariable); isWriter {
		runWriter(orders)
	}
	m.Run()
}

const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "

// A runner is a DB, a Conn or a Tx.
type runner interface {
	Exec(ctx context.Context, script string, args ...any) (sett.Result, error)
	QueryRow(ctx context.Context, statement string, args ...any) sett.Row
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIs(t testing.TB, err, target error, words ...string) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
	wantError(t, err, words...)
}

func wantError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one with %q", err, word)
		}
	}
}

func open(t testing.TB, dsn string, options ...sett.Option) *sett.DB {
	t.Helper()
	db, err := sett.Open(dsn, options...)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func asShell() sett.Option { return session.AsShell(false).(sett.Option) }

// An owned is a database with one table, t (x), that another process owns.
type owned struct {
	*ownertest.Process
	dir, dsn string
}

func ownedWith(t testing.TB, options string) owned {
	t.Helper()
	o := owned{Process: ownertest.Start(t), dir: t.TempDir()}
	o.dsn = o.dir + "?" + options
	check(t, o.Open(o.dsn))
	check(t, o.Exec(o.dsn, "CREATE TABLE t (x)"))
	return o
}

// attached returns such a database, and this process's handle on it.
func attached(t *testing.T) (owned, *sett.DB) {
	t.Helper()
	t.Parallel()
	o := ownedWith(t, "")
	return o, open(t, o.dir+"?attach=on")
}

func connect(t testing.TB, db *sett.DB) *sett.Conn {
	conn := db.Conn()
	t.Cleanup(func() { check(t, conn.Close()) })
	return conn
}

// ownerOf returns the id of the process that owns a database, or zero for this one.
func ownerOf(t testing.TB, db *sett.DB) int {
	t.Helper()
	conn := connect(t, db)
	run(t, conn, "SELECT 1")
	return session.Of(conn).Status().Owner
}

func run(t testing.TB, r runner, script string, args ...any) {
	t.Helper()
	if _, err := r.Exec(t.Context(), script, args...); err != nil {
		t.Fatalf("%s: %v", script, err)
	}
}

func try(t testing.TB, r runner, script string) error {
	_, err := r.Exec(t.Context(), script)
	return err
}

// wantRow compares a query's first row with its printed form.
func wantRow(t testing.TB, r runner, query, want string) {
	t.Helper()
	row := r.QueryRow(t.Context(), query)
	if got := strings.Trim(fmt.Sprint(row.Values()), "[]"); row.Err() != nil || got != want {
		t.Fatalf("%s: got %q (%v), want %q", query, got, row.Err(), want)
	}
}

// inBackground returns a function that waits for the work, and gives its error.
func inBackground(work func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return func() error { return <-done }
}

// pause gives a call in the background time to reach the owner and wait there. No result depends on whether it has.
func pause() { time.Sleep(50 * time.Millisecond) }

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}
