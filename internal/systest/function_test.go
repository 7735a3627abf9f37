package systest

import (
	"database/sql"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
)

func openWith(t *testing.T, dsn string, options ...sett.Option) *sett.DB {
	t.Helper()
	db, err := sett.Open(dsn, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestFunctionsConvertArgumentsAndResults(t *testing.T) {
	db := openWith(t, ":memory:",
		sett.WithFunction("Twice", func(n int8) int { return 2 * int(n) }),
		sett.WithFunction("joined", func(between string, parts ...string) string { return strings.Join(parts, between) }),
		sett.WithFunction("missing", func(p *int, n sql.NullInt64, b []byte, v any) bool {
			return p == nil && !n.Valid && b == nil && v == nil
		}),
		sett.WithFunction("next_day", func(at time.Time) time.Time { return at.AddDate(0, 0, 1) }),
		sett.WithFunction("absent", func() *string { return nil }),
		sett.WithPureFunction("regexp", regexp.MatchString))
	wantRows(t, db, "SELECT twice(4), TWICE('5'), twice(NULL), joined('-'), joined('-', 1, 'b'), absent()", []any{8, 10, nil, "", "1-b", nil})
	wantRows(t, db, "SELECT missing(NULL, NULL, NULL, NULL), missing(1, NULL, NULL, NULL)", []any{1, 0})
	wantRows(t, db, "SELECT date(next_day('2024-02-28'))", []any{"2024-02-29"})
	wantRows(t, db, "SELECT 'abc' REGEXP '^a.c$', 'abc' NOT REGEXP 'b'", []any{1, 0})
	for statement, want := range map[string]string{
		"SELECT twice(300)": "300 does not fit", "SELECT twice('x')": "argument 1", "SELECT twice()": "twice",
		"SELECT joined()": "joined", "SELECT twise(1)": "did you mean twice", "SELECT 'a' REGEXP '('": "missing closing )",
	} {
		_, err := tryQuery(t.Context(), db, statement)
		wantError(t, err, want)
	}
	handle := db.SQL()
	defer handle.Close()
	var n int
	if err := handle.QueryRow("SELECT twice(?)", 21).Scan(&n); n != 42 {
		t.Errorf("through database/sql: %d, %v", n, err)
	}
}

func TestFailingFunctionUndoesItsStatement(t *testing.T) {
	errOdd := errors.New("odd")
	db := openWith(t, ":memory:",
		sett.WithFunction("half", func(n int) (int, error) { return n / 2, []error{nil, errOdd}[n%2] }),
		sett.WithFunction("inverse", func(n int) int { return 1 / n }))
	conn := openConn(t, db)
	exec(t, conn, "CREATE TABLE t (x); BEGIN; INSERT INTO t VALUES (4), (3)")
	if _, err := conn.Exec(t.Context(), "UPDATE t SET x = half(x)"); !errors.Is(err, errOdd) {
		t.Errorf("got %v, want the function's error", err)
	}
	_, err := conn.Exec(t.Context(), "UPDATE t SET x = inverse(x - 3)")
	wantError(t, err, "inverse()", "divide by zero")
	exec(t, conn, "COMMIT")
	wantRows(t, db, "SELECT x FROM t ORDER BY x", []any{3}, []any{4})
}

func TestImpureFunctionRunsForEachRowAndStaysOutOfIndexes(t *testing.T) {
	calls := 0
	db := openWith(t, ":memory:", sett.WithFunction("next", func(int) int { calls++; return calls }))
	exec(t, db, "CREATE TABLE t (x); INSERT INTO t VALUES (0), (0)")
	wantRows(t, db, "SELECT next(0) FROM t", []any{1}, []any{2})
	_, err := db.Exec(t.Context(), "CREATE INDEX i ON t (next(x))")
	wantError(t, err, "non-deterministic")
}

// A plan that is tried and given up must not have made some of the calls already.
func TestImpureFunctionInASubqueryRunsOnceForEachRow(t *testing.T) {
	calls := 0
	db := openWith(t, ":memory:", sett.WithFunction("counted", func(n int) int { calls++; return n }))
	exec(t, db, `CREATE TABLE job (id INTEGER PRIMARY KEY, due INT); CREATE INDEX by_due ON job (due);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) INSERT INTO job SELECT i, 3000 - i FROM n; ANALYZE`)
	wantRows(t, db, "SELECT id FROM job WHERE id NOT IN (SELECT -counted(id) FROM job) AND due < (SELECT 2) ORDER BY id LIMIT 5", []any{2999}, []any{3000})
	if calls != 3000 {
		t.Errorf("made %d calls for 3000 rows", calls)
	}
}

func TestIndexOnAFunctionNeedsItOnlyForWrites(t *testing.T) {
	for _, form := range []string{"", "ASYNC"} {
		dir := filepath.Join(t.TempDir(), "db") + "?sync=off"
		with := openWith(t, dir, sett.WithPureFunction("fold", strings.ToLower))
		exec(t, with, "CREATE TABLE t (name TEXT); INSERT INTO t VALUES ('ÄB'); CREATE INDEX folded ON t (fold(name)) "+form)
		exec(t, with, "INSERT INTO t VALUES ('Äb'), ('c'); WAIT FOR INDEX folded")
		const count = "SELECT count(*) FROM t INDEXED BY folded WHERE fold(name) = 'äb'"
		wantRows(t, with, count, []any{2})
		wantRows(t, with, "PRAGMA integrity_check", []any{"ok"})

		without := openWith(t, dir)
		wantRows(t, without, "SELECT count(name) FROM t", []any{3})
		_, err := tryQuery(t.Context(), without, count) // whose plan the store has cached
		wantError(t, err, "no such function: fold")
		_, err = without.Exec(t.Context(), "INSERT INTO t VALUES ('d')")
		wantError(t, err, "no such function: fold", "register")
		exec(t, without, "DROP INDEX folded; INSERT INTO t VALUES ('d')")
	}
}

func TestOpenRefusesWhatCannotBeAFunction(t *testing.T) {
	for want, option := range map[string]sett.Option{
		"no name":               sett.WithFunction("", strings.ToLower),
		"built-in":              sett.WithFunction("LOWER", strings.ToLower),
		"not a Go function":     sett.WithFunction("f", nil),
		"does not return":       sett.WithFunction("f", func() error { return nil }),
		"converts to a chan in": sett.WithFunction("f", func(...chan int) int { return 0 }),
	} {
		_, err := sett.Open(":memory:", option)
		wantError(t, err, want)
	}
}
