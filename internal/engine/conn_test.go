package engine

import (
	"fmt"
	"slices"
	"testing"

	"github.com/settdb/sett/internal/session"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, db *DB) session.Session {
	s := db.Connect()
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func execText(t *testing.T, s session.Session, text string) error {
	_, err := s.Exec(t.Context(), must(s.Prepare(t.Context(), text)), nil)
	return err
}

// textOf returns the first column of a query, with a line for each row.
func textOf(t *testing.T, s session.Session, query string) string {
	t.Helper()
	return firstColumn(t, must(s.Query(t.Context(), must(s.Prepare(t.Context(), query)), nil)))
}

func firstColumn(t *testing.T, rows *session.Rows) (lines string) {
	t.Helper()
	for rows.Next() {
		lines += fmt.Sprintln(rows.Value(0).Any())
	}
	check(t, rows.Err())
	return lines
}

func TestDescribeClassifiesByTheSyntaxTree(t *testing.T) {
	s := connect(t, mustOpen(t, ":memory:"))
	for text, want := range map[string]session.Kind{
		"-- nothing":                             session.Other,
		"WITH c AS (SELECT 1) SELECT * FROM c":   session.Other,
		"WITH c AS (SELECT 1) DELETE FROM t":     session.ChangesRows,
		"replace into t values (1)":              session.ChangesRows,
		"UPDATE t SET a = 1":                     session.ChangesRows,
		"EXPLAIN DELETE FROM t":                  session.Explain,
		"CREATE /* x */ UNIQUE INDEX i ON t (a)": session.BuildsIndex,
		"REINDEX":                                session.BuildsIndex,
		"SELECT 1; SELECT 2":                     session.Script,
	} {
		if got := must(s.Prepare(t.Context(), text)).Describe(); got != want {
			t.Errorf("%s is of kind %d, want %d", text, got, want)
		}
	}
}

func TestACommandTakesItsWordsAsTheyAre(t *testing.T) {
	s := connect(t, mustOpen(t, ":memory:"))
	run := func(words ...string) string { return firstColumn(t, must(s.Command(t.Context(), words))) }
	run("zadd", "a set", "1", "?", "2", `it's "$1"; --`)
	if got, want := run("ZRANGE", "a set", "0", "-1"), "?\nit's \"$1\"; --\n"; got != want {
		t.Errorf("the members are %q, want %q", got, want)
	}
	if got := run("BZPOPMIN", "empty", "a set", "0"); got != "a set\n" {
		t.Errorf("the pop took from %q", got)
	}
	for _, words := range [][]string{nil, {"SELECT", "1"}, {"ZADD", "a set"}} {
		if _, err := s.Command(t.Context(), words); err == nil {
			t.Errorf("%q ran", words)
		}
	}
}

func TestANestedTransactionRollsBackAlone(t *testing.T) {
	s, ctx := connect(t, mustOpen(t, ":memory:")), t.Context()
	if s.Begin(ctx, session.Nested) == nil || s.End(ctx, session.Commit) == nil {
		t.Error("nesting or committing worked without a transaction")
	}
	check(t, s.Begin(ctx, session.ReadWrite))
	for member, outcome := range map[string]session.Outcome{"kept": session.Commit, "undone": session.Rollback} {
		check(t, s.Begin(ctx, session.Nested))
		check(t, execText(t, s, "ZADD z 1 "+member))
		check(t, s.End(ctx, outcome))
	}
	check(t, s.End(ctx, session.Commit))
	if got := textOf(t, s, "ZRANGE z 0 -1"); got != "kept\n" || s.Status() != (session.Status{}) {
		t.Errorf("the set holds %q, and the status is %+v", got, s.Status())
	}
}

func TestAPopThatTimesOutHasTheColumnsOfOneThatPops(t *testing.T) {
	s := connect(t, mustOpen(t, ":memory:"))
	rows := must(s.Command(t.Context(), []string{"BZPOPMIN", "empty", "0.001"}))
	want := []session.Column{{Name: "key", Type: "TEXT"}, {Name: "member", Type: "TEXT"}, {Name: "score", Type: "REAL"}}
	if rows.Next() || !slices.Equal(rows.Columns, want) {
		t.Errorf("it has a row, or the columns %v", rows.Columns)
	}
}

func TestAnOnlineBuildIsPlannedOnce(t *testing.T) {
	db := mustOpen(t, ":memory:")
	s := connect(t, db)
	check(t, execText(t, s, `CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) SELECT i FROM n`))
	before := db.Counters()
	check(t, execText(t, s, "CREATE INDEX by_i ON t (i)"))
	if after := db.Counters(); after.CacheMisses != before.CacheMisses+1 || after.CacheHits != before.CacheHits {
		t.Errorf("the counters went from %+v to %+v", before, after)
	}
	if got := textOf(t, s, "PRAGMA integrity_check") + textOf(t, s, "SELECT count(*) FROM t INDEXED BY by_i WHERE i > 5"); got != "ok\n1995\n" {
		t.Errorf("the check and the count are %q", got)
	}
}
