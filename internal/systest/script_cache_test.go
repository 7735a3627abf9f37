package systest

import (
	"strings"
	"testing"
)

func TestAScriptIsPlannedOnceForEachSchemaAndSettings(t *testing.T) {
	db := openDB(t, ":memory:")
	conn := db.Conn()
	defer conn.Close()
	exec(t, conn, "CREATE TABLE t (id INTEGER PRIMARY KEY, n); CREATE TABLE copy (id, n); INSERT INTO t VALUES (1, 0)")
	wantPlannings := func(when, script string, want int64, args ...any) {
		t.Helper()
		before := db.Stats().CacheMisses
		for range 3 {
			exec(t, conn, script, args...)
		}
		if got := db.Stats().CacheMisses - before; got != want {
			t.Errorf("%s: three runs made %d plans, want %d", when, got, want)
		}
	}
	const script = "BEGIN; UPDATE t SET n = n + ? WHERE id = 1; INSERT INTO copy SELECT * FROM t WHERE id = ?; COMMIT"
	wantPlannings("at first", script, 2, 1, 1)
	wantPlannings("with other arguments", script, 0, 10, 2)
	exec(t, conn, "ALTER TABLE t ADD x DEFAULT 'new'; ALTER TABLE copy ADD x")
	wantPlannings("with a new schema", script, 2, 100, 1)
	exec(t, conn, "PRAGMA optimizer = off")
	wantPlannings("with new settings", script, 2, 1000, 2)
	wantRows(t, conn, "SELECT n, (SELECT count(*) FROM copy), (SELECT count(x) FROM copy) FROM t", []any{3333, 6, 3})

	wantPlannings("with many statements", strings.Repeat("SELECT 1;", 100), 300)
	wantPlannings("with a long text", "SELECT 1; SELECT '"+strings.Repeat("x", 20_000)+"'", 6)
}

func TestACachedScriptSeesItsOwnChangesOfTheSchema(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE log (x)")
	for i := range 3 {
		exec(t, db, `CREATE TABLE t (a, b); INSERT INTO t VALUES (?, 'b'); INSERT INTO log SELECT a FROM t;
			ALTER TABLE t DROP a; ALTER TABLE t RENAME b TO a; INSERT INTO log SELECT a FROM t;
			CREATE TEMP TABLE t AS SELECT 'temp' AS a; INSERT INTO log SELECT a FROM t; DROP TABLE main.t`, i)
	}
	wantRows(t, db, "SELECT group_concat(x, ' ') FROM log", []any{"0 b temp 1 b temp 2 b temp"})
}

func TestAScriptRunsUpToItsSyntaxErrorEachTime(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (x)")
	for range 2 {
		_, err := db.Exec(t.Context(), "INSERT INTO t VALUES (1);\nSELEC 2")
		wantError(t, err, "syntax error at line 2")
	}
	wantRows(t, db, "SELECT count(*) FROM t", []any{2})
}
