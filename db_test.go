package sett_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
)

func TestStatsShowTheCacheOfLeaves(t *testing.T) {
	for size, bound := range map[string]int64{"0": 0, "64KiB": 64 << 10, "256MiB": 256 << 20} {
		db := openDB(t, ":memory:?leaf_cache="+size)
		exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, x);
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) INSERT INTO t SELECT i, zeroblob(100) FROM n`)
		for range 20 {
			wantRows(t, db, "SELECT length(x) FROM t WHERE id = 7", []any{100})
		}
		wantRows(t, db, "SELECT sum(length(x)) FROM t", []any{300_000})
		stats, on := db.Stats(), bound > 0
		if stats.LeafHits > 0 != on || stats.LeafMisses > 0 != on || stats.LeafCacheSize > 0 != on || stats.LeafCacheSize > bound {
			t.Errorf("with leaf_cache=%s: %+v", size, stats)
		}
	}
}

func TestBadInputGetsAPlainErrorAndChangesNothing(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, age INT CONSTRAINT adult CHECK (age >= 18));
		INSERT INTO users VALUES (1, 'a@example.com', 30)`)
	for statement, want := range map[string][]string{
		"SELECT *\nFORM users":                                {"line 2, column 1", "FORM", "expected"},
		"SELECT emial FROM users":                             {"no such column: emial", "did you mean email?"},
		"SELECT * FROM user":                                  {"no such table: user", "did you mean users?"},
		"SELECT lengt(email) FROM users":                      {"no such function: lengt", "did you mean length?"},
		"UPDATE users SET agee = 1":                           {"did you mean age?"},
		"PRAGMA optimiser = off":                              {"did you mean optimizer?"},
		"INSERT INTO users VALUES (2, 'b', 20), (1, 'c', 20)": {"UNIQUE", "users.id", "id = 1"},
		"INSERT INTO users VALUES (2, 'a@example.com', 20)":   {"UNIQUE", "users.email", "'a@example.com'"},
		"INSERT INTO users VALUES (2, NULL, 20)":              {"NOT NULL", "users.email"},
		"UPDATE users SET age = 7":                            {"CHECK", "adult", "users", "age = 7"},
		"INSERT INTO users VALUES ('x', 'b', 20)":             {"datatype mismatch", "users.id", "'x'"},
		"UPDATE users SET email = hex(zeroblob(40000))":       {"key too long", "users", "the limit is 32768"},
		"SELECT " + strings.Repeat("(", 100_000) + "1":        {"1000"},
		"SELECT 1" + strings.Repeat(" UNION SELECT 1", 1001):  {"compound SELECT", "1000"},
		"SELECT ?": {"missing argument"},
		"CREATE VIRTUAL TABLE t USING fts5(body)":                        {"virtual tables"},
		"CREATE INDEX by_luck ON users (random())":                       {"random()", "change by itself"},
		"SELECT 1;\nSELECT * FROM nowhere":                               {"line 2", "no such table: nowhere"},
		"CREATE TABLE latin1 (x DEFAULT 'caf\xe9')":                      {"not valid UTF-8"},
		"DROP TABLE zsets":                                               {"built in"},
		"SELECT * FROM users ZRANGE age 0 TO 'x'":                        {"must be an integer"},
		"SELECT zrank() FROM users":                                      {"ZRANGE clause"},
		"SELECT * FROM (SELECT * FROM users) ZRANGE age 0 TO 1":          {"one table"},
		"SELECT * FROM users INDEXED BY nothing_like_it":                 {"no such index"},
		"INSERT INTO users (id) VALUES (1) ON CONFLICT (age) DO NOTHING": {"does not match"},
	} {
		_, err := db.Exec(t.Context(), statement)
		wantError(t, err, want...)
	}
	wantRows(t, db, "SELECT * FROM users", []any{1, "a@example.com", 30})
	wantRows(t, db, "SELECT count(*) FROM users WHERE email IN (hex(zeroblob(40000))) OR email > 'b' || hex(zeroblob(40000))", []any{0})
}

func TestErrorsCarryTheirFields(t *testing.T) {
	db := openDB(t, ":memory:")
	_, err := db.Exec(t.Context(), "CREATE TABLE t (x CONSTRAINT once UNIQUE);\nINSERT INTO t VALUES (1), (1)")
	want := &sett.ConstraintError{Kind: "UNIQUE", Table: "t", Constraint: "once", Detail: "x = 1 is taken"}
	if got, _ := errors.AsType[*sett.ConstraintError](err); !cmp.Equal(got, want) {
		t.Errorf("got %v, want %v", err, want)
	}
	_, err = db.Exec(t.Context(), "SELECT 1;\n  SELECT 'é', )")
	if got, ok := errors.AsType[*sett.SyntaxError](err); !ok || got.Line != 2 || got.Column != 15 {
		t.Errorf("got %v, want line 2, column 15", err)
	}
	if _, err = db.Exec(t.Context(), "ATTACH 'x' AS y"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("ATTACH gave %v", err)
	}
	if err := db.QueryRow(t.Context(), "SELECT x FROM t").Scan(new(int)); !errors.Is(err, sett.ErrNoRows) {
		t.Errorf("an empty result gave %v", err)
	}
}

func TestQueryOfAStatementWithoutAResultGivesNoRows(t *testing.T) {
	db := openDB(t, ":memory:")
	for _, statement := range []string{"", "-- nothing", "PRAGMA foreign_keys = off", "CREATE TABLE t (x)"} {
		if err := db.QueryRow(t.Context(), statement).Scan(); !errors.Is(err, sett.ErrNoRows) {
			t.Errorf("%q gave %v", statement, err)
		}
	}
}

func TestOpenRefusesBadOptionsAndForeignFolders(t *testing.T) {
	foreign, relaxed := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(foreign, "notes.txt"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	openWith(t, relaxed+"?sync=off")
	for dsn, want := range map[string]string{
		"?sync=off":                  "names no folder",
		":memory:?synk=off":          "did you mean sync?",
		":memory:?sync=sometimes":    "neither full nor off",
		":memory:?memory=lots":       "not a size",
		":memory:?leaf_cache=lots":   `leaf_cache: "lots" is not a size`,
		":memory:?leaf_cache=-1":     `"-1" is not a size`,
		":memory:?leaf_cache=9EiB":   `"9EiB" is not a size`,
		":memory:?leaf_cache=":       `"" is not a size`,
		":memory:?leafcache=0":       "leaf_cache",
		":memory:?busy_timeout=-1s":  "longer than zero",
		":memory:?attach=yes":        "on or off",
		":memory:?socket=1":          "on or off",
		":memory:?lock_timeout=-1s":  "negative",
		":memory:?lock_timeout=soon": "invalid duration",
		":memory:?optimizer=maybe":   "ON or OFF",
		foreign:                      "not a Sett database",
		relaxed:                      "already open in this process with sync=off",
	} {
		_, err := sett.Open(dsn)
		wantError(t, err, want)
	}
	if entries, err := os.ReadDir(foreign); len(entries) != 1 || err != nil {
		t.Errorf("the foreign folder now holds %v (%v)", entries, err)
	}
}

func TestOneFolderOpenedTwiceIsOneStoreUntilBothClose(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "what?")
	escaped := "file:" + strings.ReplaceAll(dir, "?", "%3F")
	first, second := openDB(t, escaped), openDB(t, escaped+"/.")
	exec(t, first, "CREATE TABLE t (x); INSERT INTO t VALUES (1)")
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := first.Exec(t.Context(), "SELECT 1"); !errors.Is(err, sett.ErrClosed) {
		t.Errorf("a closed DB gave %v", err)
	}
	exec(t, second, "INSERT INTO t VALUES (2)")
	if err := second.Close(); err != nil {
		t.Fatal(err)
	}
	wantRows(t, openDB(t, escaped), "SELECT x FROM t", []any{1}, []any{2})
}

func TestArgumentsReachTheirParameters(t *testing.T) {
	db := openDB(t, ":memory:")
	for _, test := range []struct {
		statement  string
		args, want []any
	}{
		{"SELECT ?, ?, ?, ?", []any{true, uint8(2), []byte(nil), []byte{}}, []any{int64(1), int64(2), nil, []byte{}}},
		{"SELECT $2, ?1, $2", []any{"a", "'; DROP TABLE t; --"}, []any{"'; DROP TABLE t; --", "a", "'; DROP TABLE t; --"}},
		{"SELECT :b, ?, @a, :b", []any{sql.Named("a", 1.5), "x", sql.Named("b", nil)}, []any{nil, "x", 1.5, nil}},
		{"SELECT unixepoch(?)", []any{time.Unix(1e9, 0).In(time.FixedZone("", 3600))}, []any{int64(1e9)}},
	} {
		if diff := cmp.Diff([][]any{test.want}, query(t, db, test.statement, test.args...)); diff != "" {
			t.Errorf("%s: %s", test.statement, diff)
		}
	}
	exec(t, db, "CREATE TABLE t (x); INSERT INTO t VALUES (?); INSERT INTO t VALUES (?)", 1, 2)
	_, err := db.Exec(t.Context(), "DELETE FROM t; INSERT INTO t VALUES (?)", 1, 2)
	wantError(t, err, "too many arguments")
	_, err = db.Exec(t.Context(), "ZADD k 1 :m", sql.Named("m", "x"))
	wantError(t, err, "no named parameters")
	wantRows(t, db, "SELECT x FROM t", []any{1}, []any{2})
}

func TestScanConvertsOrSaysWhyNot(t *testing.T) {
	ctx, db := t.Context(), openDB(t, ":memory:")
	type label string
	type record struct {
		Small    int8
		Label    label
		Yes      bool
		Real     float32
		Bytes    []byte
		Nil, Set *uint
		Null     sql.NullString
		Any      any
		Time     time.Time
	}
	var got record
	err := db.QueryRow(ctx, "SELECT '7', 12, 1, 2, 'b', NULL, 3, NULL, 1.5, '2020-01-02 03:04:05'").
		Scan(&got.Small, &got.Label, &got.Yes, &got.Real, &got.Bytes, &got.Nil, &got.Set, &got.Null, &got.Any, &got.Time)
	want := record{7, "12", true, 2, []byte("b"), nil, new(uint(3)), sql.NullString{}, 1.5, time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	var when sql.NullTime
	if err := db.QueryRow(ctx, "SELECT ?", want.Time).Scan(&when); err != nil || !when.Valid || !when.Time.Equal(want.Time) {
		t.Errorf("a time came back as %v (%v)", when, err)
	}
	wantError(t, db.QueryRow(ctx, "SELECT 300 AS n").Scan(new(int8)), "column n", "does not fit")
	wantError(t, db.QueryRow(ctx, "SELECT NULL").Scan(new(string)), "is NULL")
	wantError(t, db.QueryRow(ctx, "SELECT 1").Scan(1), "points at nothing")
	wantError(t, db.QueryRow(ctx, "SELECT 1, 2").Scan(new(int)), "2 columns")
}

func TestReadOnlyModeWritesAndCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	exec(t, openDB(t, dir), "CREATE TABLE t AS SELECT 1 AS v")
	db := openDB(t, dir+"?mode=ro")
	for _, write := range []string{"INSERT INTO t VALUES (2)", "DROP TABLE t", "CREATE INDEX i ON t (v)", "ZADD s 1 a", "VACUUM", "ANALYZE"} {
		_, err := db.Exec(t.Context(), write)
		wantIs(t, err, sett.ErrReadOnly)
	}
	wantRows(t, db, "SELECT v FROM t", []any{1})
	absent := filepath.Join(dir, "absent")
	if _, err := sett.Open(absent + "?mode=ro"); err == nil {
		t.Error("opened a database that does not exist")
	}
	_, err := os.Stat(absent)
	wantIs(t, err, os.ErrNotExist)
}

func TestARowHoldsItsQuerysError(t *testing.T) {
	db := openDB(t, ":memory:")
	wantError(t, db.QueryRow(t.Context(), "SELECT nope").Err(), "no such column")
	wantIs(t, db.QueryRow(t.Context(), "SELECT 1 WHERE false").Err(), sett.ErrNoRows)
	wantIs(t, db.QueryRow(t.Context(), "SELECT 1").Err(), nil)
}

func TestACallOnADBLeavesNothingToTheNext(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY)")
	first := db.QueryRow(t.Context(), "SELECT ?", "kept")
	for range 20 {
		wantIs(t, db.QueryRow(t.Context(), "PRAGMA query_only = on").Err(), sett.ErrNoRows)
		check(t, db.QueryRow(t.Context(), "INSERT INTO t DEFAULT VALUES RETURNING id").Err())
		check(t, db.QueryRow(t.Context(), "SELECT ?", "other").Err())
		wantRows(t, db, "SELECT last_insert_rowid(), total_changes()", []any{0, 0})
	}
	if got := first.Values(); !cmp.Equal(got, []any{"kept"}) {
		t.Errorf("the first row now holds %v", got)
	}
}
