package parser_test

import (
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/settdb/sett/parser"
)

func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func checkRefused(t *testing.T, text, want string) {
	t.Helper()
	if _, err := parser.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.60s...: got %v, want %q", text, err, want)
	}
}

type nesting struct{ head, open, middle, close string }

func (n nesting) to(depth int) string {
	return n.head + strings.Repeat(n.open, depth) + n.middle + strings.Repeat(n.close, depth)
}

var nestings = []nesting{
	{"SELECT ", "(", "a", ")"},
	{"SELECT ", "(a, ", "a", ")"},
	{"SELECT ", "(", "a", ", a)"},
	{"SELECT ", "(", "a", " OR a)"},
	{"SELECT ", "NOT ", "a", ""},
	{"SELECT ", "- ", "a", ""},
	{"SELECT ", "", "a", " + a"},
	{"SELECT ", "", "a", " COLLATE x"},
	{"SELECT ", "a BETWEEN ", "a", " AND a"},
	{"SELECT ", "CASE WHEN ", "a", " THEN a END"},
	{"SELECT ", "f(", "a", ")"},
	{"SELECT ", "f() OVER (ORDER BY ", "a", ")"},
	{"SELECT ", "(SELECT ", "a", ")"},
	{"SELECT ", "(VALUES (", "a", "))"},
	{"SELECT * FROM ", "(", "t", ")"},
	{"SELECT * FROM ", "(t JOIN ", "t", ")"},
	{"SELECT * FROM ", "(SELECT * FROM ", "t", ")"},
	{"", "WITH a AS (", "SELECT 1", ") SELECT 1"},
}

func TestNestingIsBounded(t *testing.T) {
	for _, n := range nestings {
		deepest := (parser.MaxDepth - 1) / max(1, strings.Count(n.open, "("))
		mustParse(t, mustParse(t, n.to(deepest)).Statement.String())
		checkRefused(t, n.to(parser.MaxDepth+1), "the limit is 1000 levels")
		checkRefused(t, n.to(20*parser.MaxDepth), "the limit is 1000 levels")
	}
}

func TestDeepNestingIsRefusedBeforeItsTokensAreStored(t *testing.T) {
	for _, n := range append(nestings, nesting{"SELECT 1 = ", "", "a", " * -a"}, nesting{"SELECT ", "~", "a", ""}) {
		text := n.to(300_000)
		if bytes := allocated(func() { checkRefused(t, text, "the limit is 1000 levels") }); bytes > 1<<20 {
			t.Errorf("%s: allocated %d bytes", n.to(2), bytes)
		}
	}
}

func TestAWideExpressionIsNotADeepOne(t *testing.T) {
	product := "a" + strings.Repeat(" * -a", 30)
	mustParse(t, "SELECT "+product+strings.Repeat(" + "+product, 900))
	mustParse(t, "SELECT a"+strings.Repeat(" OR a"+strings.Repeat(" AND a IS NOT NULL", 15), 900))
	mustParse(t, "SELECT CASE"+strings.Repeat(" WHEN a = 1 THEN CASE WHEN a THEN -a END", 11_000)+" END")
}

func TestHeightAddsUpAcrossSubqueries(t *testing.T) {
	chain := strings.Repeat(" + a", 400)
	mustParse(t, "SELECT (SELECT a"+chain+")"+chain+", (SELECT a"+chain+")"+chain)
	checkRefused(t, "SELECT (SELECT (SELECT a"+chain+")"+chain+")"+chain, "the limit is 1000 levels")
}

func TestNestingCostsLinearWork(t *testing.T) {
	for _, n := range nestings {
		work := func(depth int) float64 { return testing.AllocsPerRun(1, func() { mustParse(t, n.to(depth)) }) }
		if shallow, deep := work(100), work(200); deep > 2.2*shallow {
			t.Errorf("%s: %.0f allocations at depth 100, %.0f at 200", n.to(2), shallow, deep)
		}
	}
}

func TestAMistakeDeepInsideIsFound(t *testing.T) {
	checkRefused(t, nesting{"SELECT * FROM ", "(", "t JOIN", ")"}.to(200), `column 221: found ")", expected a name or "("`)
}

func TestAMistakeLateInALongStatementIsFound(t *testing.T) {
	rows := strings.Repeat("(1, 'abc'),\n", 10_000)
	checkRefused(t, "INSERT INTO t VALUES "+rows+"(1 2)", `line 10001, column 4: found "2", expected ")"`)
	checkRefused(t, "INSERT INTO t VALUES "+rows+"(1, 2) ON 3", `line 10001, column 11: found "3", which was not expected here`)
}

func TestParameterNumbersAreBounded(t *testing.T) {
	if got := len(mustParse(t, "SELECT ?250000").Params); got != parser.MaxParams {
		t.Errorf("got %d slots", got)
	}
	for _, params := range []string{"?0", "$250001", "?99999999999999999999", "?250000, ?", "?250000, :a"} {
		checkRefused(t, "SELECT "+params, "the limit of 250000")
	}
}

func TestTooManyTokensAreRefusedBeforeTheyAreStored(t *testing.T) {
	if testing.Short() {
		t.Skip("scans megabytes")
	}
	for _, list := range []repetition{{"SELECT 1 IN (1", ",1", ")"}, {"VALUES (1)", ",(1)", ""}} {
		text := list.times(parser.MaxTokens)
		if bytes := allocated(func() { checkRefused(t, text, "the limit is 5000000 tokens") }); bytes > len(text) {
			t.Errorf("%s: allocated %d bytes", list.head, bytes)
		}
	}
}

type repetition struct{ head, item, tail string }

func (r repetition) times(n int) string { return r.head + strings.Repeat(r.item, n) + r.tail }

func TestListsAreBounded(t *testing.T) {
	for _, list := range []repetition{
		{"SELECT a", ",a", ""},
		{"SELECT f(a", ",a", ")"},
		{"SELECT 1 IN (SELECT a", ",a", ")"},
		{"SELECT 1 IN (WITH a(a", ",a", ") AS (VALUES (1)) SELECT 1)"},
		{"SELECT 1 ORDER BY a", ",(a)", ""},
		{"SELECT * FROM t", " JOIN t", ""},
		{"SELECT 1,2", " UNION ALL SELECT 1,2", ""},
		{"VALUES (1)", " EXCEPT VALUES (1)", ""},
		{"VALUES (a", ",a", ")"},
		{"WITH a AS (VALUES (1))", ",a AS (VALUES (1))", " SELECT 1"},
		{"INSERT INTO t (a", ",a", ") VALUES (1)"},
		{"INSERT INTO t VALUES (1) RETURNING a", ",a", ""},
		{"INSERT INTO t VALUES (1)", " ON CONFLICT (a) DO NOTHING", ""},
		{"INSERT INTO t VALUES (1) ON CONFLICT DO UPDATE SET a=1", ",a=1", ""},
		{"CREATE TABLE t (a", ",a NOT NULL", ")"},
		{"CREATE TABLE t (a", " NULL", ")"},
		{"CREATE TABLE t (a", " CHECK (f(a,a))", ")"},
		{"CREATE TABLE t (a)", " STRICT", ""},
		{"CREATE INDEX i ON t (a)", " RANKED", ""},
		{"ALTER TABLE t ADD a", " COLLATE b", ""},
	} {
		mustParse(t, list.times(parser.MaxListItems-10))
		checkRefused(t, list.times(parser.MaxListItems), "the limit is 10000 items")
	}
}

func TestBulkListsAreFreeOfTheListLimit(t *testing.T) {
	for _, list := range []repetition{
		{"SELECT a NOT IN (1", ",1", ")"},
		{"SELECT (a,b) IN ((1,2)", ",(1,2)", ")"},
		{"INSERT INTO t VALUES (1,?)", ",(1,?)", " RETURNING a,b"},
		{"SELECT CASE a", " WHEN 1 THEN NULL", " END"},
		{"CREATE VIEW v AS SELECT CASE a", " WHEN 1 THEN NULL", " END"},
		{"ZREM k", " ,", ""},
	} {
		mustParse(t, list.times(2*parser.MaxListItems))
	}
}

func TestAStatementIsBoundedInBytes(t *testing.T) {
	untouched := make([]byte, parser.MaxSize+1) // so it takes address space, but no memory
	checkRefused(t, unsafe.String(&untouched[0], len(untouched)), "the limit is 1000000000 bytes")
}

func TestALargeInsertParses(t *testing.T) {
	if testing.Short() {
		t.Skip("parses megabytes")
	}
	const rows, row = 200_000, "(1, -2, 3.5, 'a', NULL, x'00', 7, 8, 9, 10)"
	insert := mustParse(t, "INSERT INTO t VALUES "+strings.Repeat(row+", ", rows-1)+row).Statement.(*parser.Insert)
	if got := insert.Select.Core.Values; len(got) != rows || len(got[rows-1]) != 10 {
		t.Errorf("got %d rows", len(got))
	}
}
