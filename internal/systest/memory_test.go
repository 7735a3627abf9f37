package systest

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSortsAndGroupsSpillWhileOtherOperatorsNameTheLimit(t *testing.T) {
	const rows = 6000
	dir, scratch := t.TempDir(), t.TempDir()
	roomy, tight := openDB(t, dir+"?sync=off"), openDB(t, dir+"?sync=off&memory=64KiB")
	exec(t, roomy, "CREATE TABLE t (id INTEGER PRIMARY KEY, k TEXT)")
	exec(t, roomy, series+"INSERT INTO t SELECT i, printf('key %05d', i * 7919 % 3000) FROM n", rows)

	spilling := []string{
		"SELECT * FROM t ORDER BY k DESC",
		"SELECT k, count(*), sum(id), max(id) FROM t GROUP BY k",
		"SELECT k FROM t EXCEPT SELECT k FROM t WHERE id % 3 = 0",
		"UPDATE t SET k = k RETURNING *",
	}
	t.Setenv("TMPDIR", scratch)
	for _, statement := range spilling {
		want := query(t, roomy, statement)
		if diff := cmp.Diff(want, query(t, tight, statement)); diff != "" || len(want) < rows/3 {
			t.Errorf("%s gives %d rows, and others when it spills:\n%s", statement, len(want), diff)
		}
	}
	if left, err := os.ReadDir(scratch); len(left) > 0 || err != nil {
		t.Errorf("temporary files are left: %v %v", left, err)
	}

	// Without a temporary folder they fail, so they did use it. A top-N sort has no need.
	t.Setenv("TMPDIR", scratch+"/absent")
	for _, statement := range spilling {
		_, err := tight.Exec(t.Context(), statement)
		wantError(t, err, "temporary file")
	}
	wantRows(t, tight, "SELECT id FROM t ORDER BY k, id DESC LIMIT 2", []any{6000}, []any{3000})

	for _, statement := range []string{
		"SELECT DISTINCT k FROM t",
		"SELECT count(DISTINCT k) FROM t",
		"SELECT * FROM t a JOIN t b ON a.k = b.k",
		"SELECT * FROM t WHERE k IN (SELECT k FROM t)",
		"SELECT sum(id) OVER () FROM t",
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT count(*) FROM n",
	} {
		_, err := tight.Exec(t.Context(), statement)
		wantError(t, err, "memory limit of 65536 bytes")
	}
}

func TestJoinLooksRowsUpWhenItsHashTableDoesNotFit(t *testing.T) {
	const rows = 3000
	db := openDB(t, ":memory:?memory=64KiB")
	exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, other INTEGER)")
	exec(t, db, series+"INSERT INTO t SELECT i, 2 * i FROM n", rows)
	const join = "SELECT count(*), count(b.other) FROM t a LEFT JOIN t b ON b.id = a.other"
	wantPlan(t, explain(t, db, join), "Hash join")
	wantRows(t, db, join, []any{rows, rows / 2})
	const correlated = "SELECT count(*) FROM t a WHERE id <= 10 AND EXISTS (SELECT 1 FROM t WHERE other = a.id)"
	wantPlan(t, explain(t, db, correlated), "built once")
	wantRows(t, db, correlated, []any{5})
}

func TestJoinBuiltOnceIsBuiltAnewForEachRunOfItsStatement(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, other INTEGER)")
	exec(t, db, series+"INSERT INTO t SELECT i, 2 * i FROM n", 20)
	const statement = "SELECT count(*) FROM t a WHERE EXISTS (SELECT 1 FROM t WHERE other = a.id)"
	wantRows(t, db, statement, []any{10})
	exec(t, db, "UPDATE t SET other = 19 WHERE id = 20")
	wantRows(t, db, statement, []any{11})
}
