package systest

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settdb/sett"
)

// The generator in bench/differential compares queries and writes under a program's collation with SQLite's.
// These tests are for what SQLite lacks.

// byNumber orders texts of digits by their value, so '07' equals '7' and comes before '10'.
func byNumber(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

var withNumber = sett.WithCollation("Number", byNumber)

func TestCollationKeepsEveryFormOfKeyUnique(t *testing.T) {
	for _, definition := range []string{
		"CREATE TABLE t (n TEXT COLLATE number PRIMARY KEY, g)",
		"CREATE TABLE t (n TEXT COLLATE number PRIMARY KEY, g) HEAP",
		"CREATE TABLE t (n TEXT COLLATE number PRIMARY KEY, g) PARTITION BY HASH (n) PARTITIONS 8",
		"CREATE TABLE t (n TEXT COLLATE number, g, UNIQUE (g DESC, n DESC))",
		"CREATE TABLE t (n TEXT COLLATE number, g); CREATE UNIQUE INDEX i ON t ((n || '') COLLATE number) RANKED WHERE g",
	} {
		db := openWith(t, ":memory:", withNumber)
		exec(t, db, definition+"; INSERT INTO t VALUES ('10', 1), ('7', 1), ('008', 1)")
		for _, duplicate := range []string{"INSERT INTO t VALUES ('07', 1)", "UPDATE t SET n = '8' WHERE n = '010'"} {
			_, err := db.Exec(t.Context(), duplicate)
			wantError(t, err, "UNIQUE")
		}
		exec(t, db, "UPDATE t SET n = '007' WHERE n = '07'; REPLACE INTO t VALUES ('8', 1); INSERT INTO t VALUES ('010', 1) ON CONFLICT DO NOTHING")
		wantRows(t, db, "SELECT n FROM t ORDER BY n", []any{"007"}, []any{"8"}, []any{"10"})
		wantRows(t, db, "SELECT n FROM t ZRANGE n 1 TO -1", []any{"8"}, []any{"10"})
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
	}
}

const manyNumbers = `CREATE TABLE t (id INTEGER PRIMARY KEY, n TEXT COLLATE number);
	WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 3000) INSERT INTO t SELECT i, i * 7 % 3001 FROM c`

func TestIndexOfALargeTableIsBuiltUnderACollation(t *testing.T) {
	db := openWith(t, ":memory:", withNumber)
	exec(t, db, manyNumbers+"; INSERT INTO t VALUES (0, '042')")
	_, err := db.Exec(t.Context(), "CREATE UNIQUE INDEX u ON t (n)")
	wantError(t, err, "UNIQUE")
	exec(t, db, "CREATE INDEX i ON t (n) RANKED WHERE n > '5'")
	wantRows(t, db, "SELECT count(*), count(DISTINCT n), min(n), max(n) FROM t WHERE n > '5' AND n < '100'", []any{95, 94, "6", "99"})
	wantRows(t, db, "SELECT count(*) FROM t GROUP BY n HAVING count(*) > 1", []any{2})
	exec(t, db, "DELETE FROM t WHERE id = 0; CREATE UNIQUE INDEX u ON t (n); REINDEX number")
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
}

func TestCollationStaysWithinTheMemoryLimit(t *testing.T) {
	db := openWith(t, ":memory:?memory=64KiB", withNumber)
	exec(t, db, manyNumbers)
	_, err := tryQuery(t.Context(), db, "SELECT n FROM t ORDER BY n")
	wantError(t, err, "memory limit")
	wantRows(t, db, "SELECT n FROM t WHERE id < 3 ORDER BY n", []any{"7"}, []any{"14"})
}

func TestMissingCollationGivesAnErrorAndHarmsNothing(t *testing.T) {
	for _, form := range []string{"INDEX i ON t (n)", "UNIQUE INDEX i ON t (n)", "INDEX i ON t (n) ASYNC", "INDEX i ON t (id) WHERE n > '8'"} {
		dir := filepath.Join(t.TempDir(), "db")
		with := openWith(t, dir, withNumber)
		exec(t, with, fmt.Sprintf("CREATE TABLE t (id INTEGER PRIMARY KEY, n TEXT COLLATE number); CREATE %s; INSERT INTO t VALUES (1, '10'), (2, '9')", form))
		with.Close()

		without := openWith(t, dir)
		for _, needs := range []string{
			"INSERT INTO t VALUES (3, '09')", "UPDATE t SET n = '1'", "SELECT n FROM t ORDER BY n", "DELETE FROM t WHERE n = '9'",
			"CREATE TABLE u (x COLLATE number)", "SELECT 1 COLLATE number",
		} {
			_, err := tryQuery(t.Context(), without, needs)
			wantError(t, err, "no such collation sequence: number")
		}
		wantRows(t, without, "SELECT upper(n) FROM t ORDER BY id", []any{"10"}, []any{"9"})
		exec(t, without, "ANALYZE; VACUUM")
		var backup bytes.Buffer
		if err := without.Backup(t.Context(), &backup); err != nil {
			t.Fatal(err)
		}
		exec(t, without, "DROP INDEX i; INSERT INTO t VALUES (3, '09'); DROP TABLE t")

		copied := filepath.Join(t.TempDir(), "copy")
		if err := sett.Restore(t.Context(), copied, &backup); err != nil {
			t.Fatal(err)
		}
		restored := openWith(t, copied, withNumber)
		wantRows(t, restored, "SELECT n FROM t ORDER BY n", []any{"9"}, []any{"10"})
		wantRows(t, restored, "PRAGMA integrity_check", []any{"ok"})
	}
}

func TestIntegrityCheckFindsWhatAChangedCollationHoldsEqual(t *testing.T) {
	dir := t.TempDir()
	before := openWith(t, dir, sett.WithCollation("number", strings.Compare))
	exec(t, before, "CREATE TABLE t (n TEXT COLLATE number UNIQUE); INSERT INTO t VALUES ('7'), ('07'), ('10')")
	after := openWith(t, dir, withNumber)
	if faults := fmt.Sprint(query(t, after, "PRAGMA integrity_check")); strings.Count(faults, "equals another") != 1 {
		t.Errorf("the check gives %s", faults)
	}
	wantRows(t, after, "SELECT max(n) FROM t", []any{"10"})
	wantRows(t, before, "SELECT max(n) FROM t", []any{"7"})
}

func TestPanicInACollationFailsOnlyItsStatement(t *testing.T) {
	db := openWith(t, ":memory:", sett.WithCollation("initial", func(a, b string) int { return int(a[0]) - int(b[0]) }))
	exec(t, db, "CREATE TABLE t (x TEXT COLLATE initial UNIQUE); INSERT INTO t VALUES ('a')")
	_, err := db.Exec(t.Context(), "INSERT INTO t VALUES ('b'), ('')")
	wantError(t, err, "collation initial: it panicked")
	wantRows(t, db, "SELECT x FROM t", []any{"a"})
	_, err = tryQuery(t.Context(), db, "SELECT 1 COLLATE nocas")
	wantError(t, err, "did you mean NOCASE")
}

// A sort or a set holds its texts as labels, which must mean the same after a trigger that uses the collation too has ended.
func TestCollationIsSharedByAStatementAndItsTriggers(t *testing.T) {
	db := openWith(t, ":memory:", withNumber)
	exec(t, db, `CREATE TABLE source (n TEXT COLLATE number); CREATE TABLE copies (n); CREATE TABLE starts (x);
		INSERT INTO source VALUES ('1'), ('2'), ('3'), ('02'), ('01');
		CREATE TRIGGER sorts AFTER INSERT ON copies BEGIN SELECT n FROM source WHERE n > new.n ORDER BY n; END;
		CREATE TRIGGER copy AFTER INSERT ON starts BEGIN
			INSERT INTO copies VALUES ('0');
			INSERT INTO copies SELECT DISTINCT n FROM source;
		END;
		INSERT INTO starts VALUES (1)`)
	wantRows(t, db, "SELECT n FROM copies ORDER BY n", []any{"0"}, []any{"1"}, []any{"2"}, []any{"3"})

	// The set of the IN lasts for the statement, though the correlated subquery begins anew after each trigger.
	exec(t, db, `CREATE TRIGGER note AFTER UPDATE ON starts BEGIN INSERT INTO copies VALUES ('0'); END;
		DROP TRIGGER sorts; DROP TRIGGER copy; INSERT INTO starts VALUES (2), (3), (4), (0);
		UPDATE starts SET x = (SELECT count(*) FROM copies WHERE n COLLATE number = 'no' || x)
			+ (('0' || x) COLLATE number IN (SELECT n || '' FROM source))`)
	wantRows(t, db, "SELECT x FROM starts ORDER BY rowid", []any{1}, []any{1}, []any{1}, []any{0}, []any{0})
}
