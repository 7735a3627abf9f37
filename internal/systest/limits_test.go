package systest

import (
	"bytes"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/effort"
)

// numbered joins n copies of item, in which # is the copy's number and ^ the next one.
func numbered(n int, item, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(strings.ReplaceAll(item, "#", strconv.Itoa(i)), "^", strconv.Itoa(i+1))
	}
	return strings.Join(items, separator)
}

// balancedSum returns a sum of 2^height terms.
func balancedSum(height int) string {
	if height == 0 {
		return "a"
	}
	half := balancedSum(height - 1)
	return "(" + half + "+" + half + ")"
}

// An excess is a statement that passes a limit.
type excess struct {
	name, statement string
	arg             any    // for ?1, if not nil
	want            string // in the error
	megabytes       uint64 // that the refusal may allocate in all
}

func checkRefusals(t *testing.T, setup string, excesses []excess) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, a, b); INSERT INTO t VALUES (1, 2, 3);"+setup)
	for _, e := range excesses {
		t.Run(e.name, func(t *testing.T) {
			var args []any
			if e.arg != nil {
				args = []any{e.arg}
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := db.Exec(t.Context(), e.statement, args...)
			runtime.ReadMemStats(&after)
			if message := fmt.Sprint(err); !strings.Contains(message, e.want) || len(message) > 300 {
				t.Errorf("got error %.400s, want a short one with %q", message, e.want)
			}
			if megabytes := (after.TotalAlloc - before.TotalAlloc) >> 20; megabytes > e.megabytes {
				t.Errorf("allocated %d MB, want at most %d", megabytes, e.megabytes)
			}
		})
	}
	wantRows(t, db, "SELECT * FROM t", []any{1, 2, 3})
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
}

func TestOversizedTextIsRefusedInLittleMemory(t *testing.T) {
	const million, levels, items = 1_000_000, "the limit is 1000 levels", "the limit is 10000 items"
	repeat := strings.Repeat
	checkRefusals(t, "", []excess{
		{"parentheses", "SELECT " + repeat("(", million) + "1" + repeat(")", million), nil, levels, 2},
		{"NOT", "SELECT " + repeat("NOT ", million) + "1", nil, levels, 2},
		{"late NOT", "SELECT 1 IN (1" + repeat(",1", 100_000) + "), " + repeat("NOT ", million) + "1", nil, levels, 2},
		{"sum", "SELECT 1" + repeat("+1", 10*million), nil, levels, 2},
		{"subqueries", "SELECT " + repeat("(SELECT ", million), nil, levels, 2},
		{"tokens", "SELECT 1 IN (1" + repeat(",1", 10*million) + ")", nil, "the limit is 5000000 tokens", 2},
		{"words", "ZREM k" + repeat(" m", 5*million), nil, "the limit is 5000000 tokens", 2},
		{"columns", "SELECT 1" + repeat(",1", million), nil, items, 2},
		{"compound", "SELECT 1" + repeat(" UNION ALL SELECT 1", million), nil, items, 2},
		{"constraints", "CREATE TABLE u (a" + repeat(" NOT NULL", million) + ")", nil, items, 2},
		{"parameter", "SELECT ?250001", nil, "the limit of 250000", 2},
	})
}

func TestOverwideStatementsAreRefused(t *testing.T) {
	const columns, tables = "the limit is 2000", "the limit is 64"
	wide := func(item string) string { return numbered(2001, item, ",") }
	checkRefusals(t, "", []excess{
		{"table", "CREATE TABLE u (" + wide("c#") + ")", nil, columns, 32},
		{"index", "CREATE INDEX i ON t (" + wide("a+#") + ")", nil, columns, 32},
		{"result", "SELECT " + wide("#"), nil, columns, 32},
		{"VALUES", "VALUES (" + wide("#") + ")", nil, columns, 32},
		{"ORDER BY", "SELECT * FROM t ORDER BY " + wide("a+#"), nil, columns, 32},
		{"GROUP BY", "SELECT * FROM t GROUP BY " + wide("a+#"), nil, columns, 32},
		{"aggregates", "SELECT 1 IN (" + wide("sum(a+#)") + ") FROM t", nil, columns, 32},
		{"windows", "SELECT 1 IN (" + wide("sum(a+#) OVER ()") + ") FROM t", nil, columns, 32},
		{"arguments", "SELECT max(" + numbered(1001, "#", ",") + ")", nil, "it takes 2 to 1000", 32},
		{"join", "SELECT 1 FROM t " + numbered(64, "JOIN t t#", " "), nil, tables, 32},
		{"outer join", "SELECT 1 FROM t " + numbered(64, "FULL JOIN t t# USING (a)", " "), nil, tables, 32},
		{"UNION", numbered(1002, "SELECT #", " UNION "), nil, "the limit is 1000", 32},
		{"partitions", "CREATE TABLE u (a PRIMARY KEY) PARTITION BY HASH (a) PARTITIONS 1025", nil, "from 1 to 1024", 2},
	})
}

func TestStatementsThatExpandWithoutBoundAreRefused(t *testing.T) {
	const growth, doubling = "the limit of 500000 terms", "c^(a) AS SELECT a FROM c# UNION ALL SELECT a FROM c#"
	doublings := numbered(60, strings.Replace(doubling, "AS ", "AS (", 1)+")", ",") + " SELECT * FROM c60"
	views := "CREATE VIEW c0(a) AS SELECT 1;" + numbered(40, "CREATE VIEW "+doubling, ";")
	large := balancedSum(12)
	checkRefusals(t, views, []excess{
		{"views", "SELECT * FROM c40", nil, growth, 256},
		{"common tables", "WITH c0(a) AS (SELECT 1)," + doublings, nil, growth, 256},
		{"large common tables", "WITH c0(a) AS (SELECT " + large + " FROM t)," + doublings, nil, growth, 256},
		{"aliases", "SELECT a AS x0 FROM t WHERE " + numbered(60, "(SELECT x#+x# AS x^ WHERE ", "") + "1" + strings.Repeat(")", 60), nil, growth, 32},
		{"positions", "SELECT " + large + " FROM t ORDER BY " + numbered(2000, "1", ","), nil, growth, 32},
		{"windows", "SELECT " + numbered(2000, "sum(a) OVER w", ",") + " FROM t WINDOW w AS (ORDER BY " + large + ")", nil, growth, 256},
		{"compound order", "SELECT " + strings.Repeat("(SELECT 1 UNION SELECT 2 ORDER BY ", 60) + "1" + strings.Repeat(")", 60), nil, growth, 256},
		{"query depth", "WITH c0 AS (SELECT 1)," + numbered(1001, "c^ AS (SELECT * FROM c#)", ",") + " SELECT * FROM c1001", nil, "1000 levels of queries", 32},
		{
			"expression depth", "WITH c0 AS (SELECT 1)," + numbered(11, "c^ AS (SELECT "+strings.Repeat("~", 990)+"(SELECT * FROM c#))", ",") + " SELECT * FROM c11",
			nil, "10000 of expressions", 32,
		},
	})
}

func TestOversizedValuesAreRefusedBeforeTheyAreBuilt(t *testing.T) {
	const size = "the limit is 1000000000 bytes"
	text, nested := strings.Repeat("x", 2_100_000), strings.Repeat("[", 1000)+strings.Repeat("]", 1000)
	each := func(item, separator string) string { return numbered(480, item, separator) }
	checkRefusals(t, "CREATE TABLE wide ("+each("c#", ",")+"); CREATE INDEX by_a ON t (a) INCLUDE (b)", []excess{
		{"zeroblob", "SELECT zeroblob(100000000000)", nil, size, 2},
		{"randomblob", "SELECT randomblob(100000000000)", nil, size, 2},
		{"replace", "SELECT replace(?1, 'x', ?1)", text, size, 2},
		{"||", "SELECT " + each("?1", "||"), text, size, 2},
		{"concat", "SELECT concat(" + each("?1", ",") + ")", text, size, 2},
		{"concat_ws", "SELECT concat_ws(?1, " + each("#", ",") + ")", text, size, 2},
		{"printf of text", "SELECT printf('" + each("%s", "") + "', " + each("?1", ",") + ")", text, size, 2},
		{"printf widths", "SELECT printf('%900000000s%-900000000d')", nil, size, 2},
		{"printf zeros", "SELECT printf('%,.600000000d%0100000000f%.900000000c')", nil, size, 2},
		{"json_array", "SELECT json_array(" + each("?1", ",") + ")", text, size, 2},
		{"escapes", "SELECT json_array(" + numbered(80, "?1", ",") + ")", strings.Repeat("\x01", len(text)), size, 2},
		{"json_pretty", "SELECT json_pretty('" + nested + "', ?1)", text, size, 2},
		{"row", "INSERT INTO wide VALUES (" + each("?1", ",") + ")", text, "the limit is 1000000000", 2},
		{"key", "UPDATE t SET a = ?1", text, "the limit is 32768", 16},
		{"member", "ZADD k 1 ?1", text, "the limit is 32768", 16},
		{"included columns", "UPDATE t SET b = ?1", text, "the limit is 65536", 16},
		{"JSON depth", "SELECT json(?1)", strings.Repeat("[", 10_000_000), "the limit is 1000 levels", 2},
		{"JSON path", "SELECT json_set('{}', ?1, 1)", "$" + strings.Repeat(".a", 1_000_000), "the limit is 1000 levels", 2},
	})
}

func TestPathologicalPatternsAreRefused(t *testing.T) {
	const length, steps = "the limit is 50000 bytes", "the limit is 30000000 steps"
	text, run := strings.Repeat("a", 1_000_000), strings.Repeat("a", 10_000)
	checkRefusals(t, "ZADD k 1 "+text[:30_000], []excess{
		{"long LIKE", "SELECT 'a' LIKE ?1", text, length, 2},
		{"long GLOB", "SELECT 'a' GLOB ?1", text, length, 2},
		{"long MATCH", "ZSCAN k 0 MATCH ?1", text, length, 2},
		{"long trim", "SELECT trim('a', ?1)", text, length, 2},
		{"slow LIKE", "SELECT ?1 LIKE '%" + run + "b'", text, steps, 2},
		{"slow GLOB", "SELECT ?1 GLOB '*[" + strings.ToUpper(run) + "]'", text, steps, 2},
		{"slow MATCH", "ZSCAN k 0 MATCH *" + run + "b", nil, steps, 2},
		{"slow trim", "SELECT trim(?1, '" + strings.ToUpper(run) + "a')", text, steps, 2},
	})
}

func TestStatementsAtTheLimitsRun(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE wide ("+numbered(2000, "c#", ",")+"); INSERT INTO wide VALUES ("+numbered(2000, "#", ",")+")")
	for statement, want := range map[string]int{
		"SELECT 1" + strings.Repeat("+1", 999):                                              1000,
		"SELECT c1999 FROM (SELECT * FROM wide ORDER BY " + numbered(2000, "c#", ",") + ")": 1999,
		"SELECT count(*) FROM (" + numbered(10_000, "SELECT #", " UNION ALL ") + ")":        10_000,
		"SELECT count(*) FROM wide " + numbered(63, "JOIN (SELECT 1) t#", " "):              1,
		"SELECT 49999 IN (" + numbered(50_000, "#", ",") + ")":                              1,
		"SELECT printf('%.50000c', 'a') LIKE '" + strings.Repeat("_", 50_000) + "'":         1,
		"SELECT printf('%.1000000c', 'a') LIKE '%" + strings.Repeat("a", 62) + "b'":         0,
	} {
		if got, err := tryQuery(t.Context(), db, statement); err != nil || got[0][0] != int64(want) {
			t.Errorf("%.50s... gives %v, %v; want %d", statement, got, err, want)
		}
	}
}

func TestJSONTreeHoldsOneRowAtATime(t *testing.T) {
	// All of its rows together would take a gigabyte.
	document := strings.Repeat("[", 999) + `"` + strings.Repeat("x", 1<<20) + `"` + strings.Repeat("]", 999)
	db := openDB(t, ":memory:")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := query(t, db, "SELECT fullkey FROM json_tree(?) LIMIT 1 OFFSET 2", document)
	runtime.ReadMemStats(&after)
	if megabytes := (after.TotalAlloc - before.TotalAlloc) >> 20; megabytes > 16 || got[0][0] != "$[0][0]" {
		t.Errorf("got %v with %d MB", got, megabytes)
	}
}

func TestAValueOfAHundredMegabytesIsStored(t *testing.T) {
	if !effort.Long() {
		t.Skip("it writes hundreds of megabytes: set SETT_LONG=1")
	}
	want := bytes.Repeat([]byte("0123456789\x00"), 100<<20/11+1) // no two chunks start alike
	for name, dsn := range map[string]string{"in memory": ":memory:", "on disk": t.TempDir() + "?sync=off"} {
		t.Run(name, func(t *testing.T) {
			db := openDB(t, dsn)
			exec(t, db, "CREATE TABLE files (id INTEGER PRIMARY KEY, body BLOB)")
			exec(t, db, "INSERT INTO files VALUES (1, ?)", want)
			exec(t, db, "BEGIN; UPDATE files SET body = x'00'; ROLLBACK")
			if got := query(t, db, "SELECT body FROM files")[0][0].([]byte); !bytes.Equal(got, want) {
				t.Errorf("got other bytes, %d of %d", len(got), len(want))
			}
		})
	}
}
