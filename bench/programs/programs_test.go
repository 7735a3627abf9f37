// Package programs runs libraries that were written for SQLite on Sett, with their own SQL.
package programs

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/settdb/sett"
	_ "github.com/settdb/sett/sqlite3"
)

// onEachDriver runs a test on a new database with SQLite's defaults, and on one with Sett's. The pool has no
// limit, so the workers do use many connections at once. The context ends only if the test is stuck.
func onEachDriver(t *testing.T, test func(context.Context, *testing.T, *sql.DB)) {
	t.Helper()
	for _, driver := range []string{"sett-sqlite3", "sett"} {
		t.Run(driver, func(t *testing.T) {
			db, err := sql.Open(driver, filepath.Join(t.TempDir(), "jobs.db")+"?_journal=WAL&_timeout=60000&_fk=true&_txlock=immediate")
			check(t, err)
			defer func() { check(t, db.Close()) }()
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			defer cancel()
			test(ctx, t, db)
			wantText(t, db, "PRAGMA integrity_check", "ok")
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	var got string
	if check(t, db.QueryRow(query).Scan(&got)); got != want {
		t.Errorf("%s\ngives %s, want %s", query, got, want)
	}
}

// await returns once a query gives true.
func await(ctx context.Context, t *testing.T, db *sql.DB, query string) {
	t.Helper()
	for done := false; !done; time.Sleep(20 * time.Millisecond) {
		if err := db.QueryRowContext(ctx, query).Scan(&done); err != nil {
			t.Fatalf("waiting for %s: %v", query, err)
		}
	}
}
