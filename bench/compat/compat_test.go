// Package compat runs Go's database tools on Sett and on SQLite's drivers, and compares what they see.
package compat

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	_ "github.com/mattn/go-sqlite3"
	_ "modernc.org/sqlite"

	_ "github.com/settdb/sett"
	_ "github.com/settdb/sett/sqlite3"
	_ "github.com/settdb/sett/sqlite3/sqlite"
)

// The drivers' registered names.
const (
	sett    = "sett"
	mattn   = "sqlite3"
	modernc = "sqlite"
)

// A trial is one run of a scenario on one driver.
type trial struct {
	*testing.T
	driver string
	path   string
	seen   []string
}

// like runs a scenario on a peer, on Sett's own driver and on the peer's stand-in, which must all see the same.
func like(t *testing.T, peer string, scenario func(*trial)) {
	t.Helper()
	compare(t, scenario, peer, sett, standIn(peer))
}

// standsIn is like for what holds only under SQLite's defaults.
func standsIn(t *testing.T, peer string, scenario func(*trial)) {
	t.Helper()
	compare(t, scenario, peer, standIn(peer))
}

func standsInForBoth(t *testing.T, scenario func(*trial)) {
	t.Helper()
	standsIn(t, mattn, scenario)
	standsIn(t, modernc, scenario)
}

func standIn(peer string) string { return "sett-" + peer }

func compare(t *testing.T, scenario func(*trial), peer string, ours ...string) {
	t.Helper()
	seen := map[string][]string{}
	for _, driver := range append([]string{peer}, ours...) {
		passed := t.Run(driver, func(t *testing.T) {
			run := &trial{T: t, driver: driver, path: filepath.Join(t.TempDir(), "test.db")}
			scenario(run)
			seen[driver] = run.seen
		})
		if !passed {
			return
		}
	}
	if len(seen[peer]) == 0 {
		t.Fatal("the scenario saw nothing")
	}
	for _, driver := range ours {
		if diff := cmp.Diff(seen[peer], seen[driver]); diff != "" {
			t.Errorf("(-%s +%s):\n%s", peer, driver, diff)
		}
	}
}

func likeBoth(t *testing.T, scenario func(*trial)) {
	t.Helper()
	like(t, mattn, scenario)
	like(t, modernc, scenario)
}

func (t *trial) see(label string, values ...any) {
	t.seen = append(t.seen, fmt.Sprintf("%s: %+v", label, values))
}

func (t *trial) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) open(dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open(t.driver, dsn)
	t.check(err)
	t.Cleanup(func() { t.check(db.Close()) })
	return db
}

func (t *trial) exec(db *sql.DB, script string, args ...any) sql.Result {
	t.Helper()
	result, err := db.Exec(script, args...)
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return result
}

// seeRows notes a query's columns, and each value with its Go type.
func (t *trial) seeRows(db *sql.DB, query string, args ...any) {
	t.Helper()
	rows, err := db.Query(query, args...)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	t.check(err)
	t.see(query, columns)
	for rows.Next() {
		row := make([]any, len(columns))
		for i := range row {
			row[i] = &row[i]
		}
		t.check(rows.Scan(row...))
		for i, v := range row {
			row[i] = fmt.Sprintf("%T(%v)", v, v)
		}
		t.see("row", row...)
	}
	t.check(rows.Err())
}
