package parser_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// statements holds texts with how they print. Without the second, the text prints as it is.
var statements = [][2]string{
	// Tokens.
	{"\uFEFFselect/* a */1-- b\n;; -- c", "SELECT 1"},
	{"SELECT 1 /* never closed", "SELECT 1"},
	{"SELECT 0x1F, 1_000, 0xffffffffffffffff, .5, 1., 1e3, x'0aFF', 'it''s', null", "SELECT 31, 1000, -1, 0.5, 1.0, 1000.0, X'0AFF', 'it''s', NULL"},
	{"SELECT [a b], `c``d`, \"e\"\"f\", [g], [true], true, \"\", t.[h], 't'.'i', é$1", "SELECT `a b`, `c``d`, \"e\"\"f\", g, `true`, true, \"\", t.h, t.i, é$1"},
	{"SELECT ?, :a, ?5, ?, :a, $2, @b", "SELECT ?1, ?2, ?5, ?6, ?2, ?2, ?7"},

	// Keywords as names.
	{"SELECT key, action, left, indexed, replace(a, b), like(a, b), if(a, b), zrange FROM temp.view"},
	{"SELECT no action, f(x) over, f(x) filter, 1 window FROM t window", "SELECT no AS action, f(x) AS over, f(x) AS filter, 1 AS window FROM t AS window"},
	{"SELECT 1 'a b', 2 AS left, 3 AS '', 4 \"select\", current row FROM 't' 'u'", `SELECT 1 AS "a b", 2 AS left, 3 AS "", 4 AS "select", ` + "`current`" + ` AS row FROM t AS u`},

	// Expressions.
	{"SELECT (a+b)*c, a+(b*c), (a-b)-c, a-(b-c), -(-a), -(a||b), ~+a", "SELECT (a + b) * c, a + b * c, a - b - c, a - (b - c), - -a, -(a || b), ~+a"},
	{"SELECT a==b, a<>b, a ISNULL, a NOTNULL, a NOT NULL", "SELECT a = b, a != b, a IS NULL, a IS NOT NULL, a IS NOT NULL"},
	{"SELECT a IS DISTINCT FROM b, a IS NOT DISTINCT FROM b", "SELECT a IS NOT b, a IS b"},
	{"SELECT a IS (NOT b), (NOT a) = b, NOT a = b, (a OR b) AND c"},
	{"SELECT a NOT BETWEEN b AND c, a NOT LIKE b ESCAPE c, a GLOB b, a REGEXP b, a NOT MATCH b"},
	{"SELECT a IN (), a NOT IN (1, 2), a IN (SELECT 1), (a, b) IN (VALUES (1, 2))"},
	{"SELECT a IN main.t, a IN f(1), a IN ((SELECT 1))", "SELECT a IN (SELECT * FROM main.t), a IN (SELECT * FROM f(1)), a IN (SELECT 1)"},
	{"SELECT CASE a WHEN 1 THEN 2 WHEN 3 THEN 4 ELSE 5 END, CASE WHEN end THEN end END"},
	{"SELECT CAST(a AS unsigned big int), CAST(a AS NUMERIC(10, -2)), CAST(a AS)"},
	{"SELECT NOT EXISTS (SELECT 1), (WITH a AS (SELECT 1) SELECT * FROM a), a -> 'b' ->> 'c', main.t.a COLLATE nocase"},
	{"SELECT count(*), count(), count(DISTINCT a), current_time, group_concat(a, ',' ORDER BY b DESC) FILTER (WHERE c)"},
	{"SELECT ALL sum(ALL a)", "SELECT sum(a)"},

	// Windows.
	{"SELECT f() OVER (), f() OVER w, f() OVER (w ORDER BY a) WINDOW w AS (PARTITION BY a, b), v AS (w)"},
	{"SELECT f() OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING EXCLUDE NO OTHERS), f() OVER (RANGE CURRENT ROW EXCLUDE TIES)"},
	{"SELECT f() OVER (GROUPS BETWEEN 2 PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW)"},

	// Queries.
	{"SELECT DISTINCT *, t.* FROM t WHERE a GROUP BY b, c HAVING d ORDER BY e DESC NULLS LAST, f LIMIT 1 OFFSET 2"},
	{"SELECT 1 ORDER BY a ASC LIMIT 5, 10", "SELECT 1 ORDER BY a LIMIT 10 OFFSET 5"},
	{"VALUES (1, -2), (a, - 3) UNION ALL SELECT 1, 2 UNION SELECT 3, 4 EXCEPT SELECT 5, 6 INTERSECT VALUES (7, 8)", "VALUES (1, -2), (a, -3) UNION ALL SELECT 1, 2 UNION SELECT 3, 4 EXCEPT SELECT 5, 6 INTERSECT VALUES (7, 8)"},
	{"WITH RECURSIVE a (x, y) AS NOT MATERIALIZED (SELECT 1), b AS MATERIALIZED (SELECT 2) SELECT 3"},
	{"SELECT * FROM a, b ON x JOIN c USING (y, z) CROSS JOIN d NATURAL FULL JOIN e RIGHT JOIN (f, g) AS h"},
	{"SELECT * FROM a INNER JOIN b OUTER LEFT NATURAL JOIN c LEFT RIGHT JOIN d", "SELECT * FROM a JOIN b NATURAL LEFT JOIN c FULL JOIN d"},
	{"SELECT * FROM ((SELECT 1) AS a), f(), g(1, 2) AS b, c AS d INDEXED BY i, e NOT INDEXED"},

	// ZRANGE.
	{"SELECT zrank() FROM t ZRANGE t.a 0 TO -1 REV LIMIT 1 OFFSET 2"},
	{"SELECT * FROM t ZRANGE (a + b) 0 TO 5"},
	{"SELECT * FROM t ZRANGE (a) (1 + 2) * 3 TO 5"},
	{"SELECT * FROM t ZRANGE (a DESC, b ASC, c COLLATE nocase NULLS LAST) AROUND (id = 1) BY 2 REV", "SELECT * FROM t ZRANGE (a DESC, b, c COLLATE nocase NULLS LAST) AROUND (id = 1) BY 2 REV"},
	{"SELECT * FROM t ZRANGE a -inf EXCLUSIVE TO +inf BYSCORE"},
	{"SELECT * FROM t ZRANGE a (1 + 2) * 3 TO -inf + 1 EXCLUSIVE BYLEX REV", "SELECT * FROM t ZRANGE a (1 + 2) * 3 TO -inf + 1 EXCLUSIVE BYSCORE REV"},
	{"SELECT * FROM t AS zrange WHERE b ZRANGE around AROUND (id = 1) BY 2 REV", "SELECT * FROM t AS zrange WHERE b ZRANGE `around` AROUND (id = 1) BY 2 REV"},
	{"UPDATE jobs SET due = ?1 + 30 ZRANGE due -inf TO ?1 BYSCORE LIMIT 10 RETURNING *"},

	// Writes.
	{"WITH a AS (SELECT 1) INSERT OR IGNORE INTO main.t AS u (a, b) SELECT * FROM a RETURNING a AS b, *"},
	{"REPLACE INTO t DEFAULT VALUES", "INSERT OR REPLACE INTO t DEFAULT VALUES"},
	{"INSERT INTO t VALUES (1) ON CONFLICT (a COLLATE nocase) WHERE b DO UPDATE SET (a, b) = (1, 2), c = excluded.c WHERE d ON CONFLICT DO NOTHING"},
	{"WITH a AS (SELECT 1) UPDATE OR FAIL t AS u INDEXED BY i SET a = 1 FROM v WHERE b ORDER BY c LIMIT 1 RETURNING d"},
	{"UPDATE t SET a == 1 RETURNING b LIMIT 1", "UPDATE t SET a = 1 LIMIT 1 RETURNING b"},
	{"WITH a AS (SELECT 1) DELETE FROM t AS u NOT INDEXED WHERE a"},
	{"DELETE FROM t RETURNING a ZRANGE b 0 TO 1", "DELETE FROM t ZRANGE b 0 TO 1 RETURNING a"},

	// Schema.
	{"CREATE TEMP TABLE IF NOT EXISTS t (a INTEGER PRIMARY KEY DESC ON CONFLICT FAIL AUTOINCREMENT, b, c NUMERIC(10,2) NULL) STRICT, WITHOUT ROWID"},
	{"CREATE TABLE t (a CONSTRAINT n NOT NULL ON CONFLICT IGNORE UNIQUE CHECK (a > 0) COLLATE nocase) HEAP"},
	{"CREATE TABLE t (a DEFAULT -1.5, b DEFAULT word, c DEFAULT \"true\", d DEFAULT TRUE, e DEFAULT (1), f DEFAULT +1, g DEFAULT CURRENT_DATE NOT NULL)",
		"CREATE TABLE t (a DEFAULT -1.5, b DEFAULT 'word', c DEFAULT 'true', d DEFAULT 1, e DEFAULT 1, f DEFAULT (+1), g DEFAULT CURRENT_DATE NOT NULL)"},
	{"CREATE TABLE t (a, PRIMARY KEY ('a' COLLATE nocase DESC) UNIQUE (a) ON CONFLICT REPLACE CONSTRAINT c CHECK (a), CONSTRAINT d) STRICT HEAP",
		"CREATE TABLE t (a, PRIMARY KEY (a COLLATE nocase DESC), UNIQUE (a) ON CONFLICT REPLACE, CONSTRAINT c CHECK (a)) STRICT, HEAP"},
	{"CREATE TABLE t (a INTEGER, PRIMARY KEY (a AUTOINCREMENT), FOREIGN KEY (a, b) REFERENCES p (c, d) ON DELETE SET NULL ON UPDATE NO ACTION DEFERRABLE INITIALLY DEFERRED)"},
	{"CREATE TABLE t (a REFERENCES p ON UPDATE CASCADE MATCH SIMPLE ON DELETE SET DEFAULT NOT NULL DEFERRABLE INITIALLY DEFERRED, b REFERENCES p NOT DEFERRABLE INITIALLY DEFERRED)",
		"CREATE TABLE t (a REFERENCES p ON DELETE SET DEFAULT ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED NOT NULL, b REFERENCES p)"},
	{"CREATE TABLE t (a REFERENCES p MATCH FULL ON INSERT CASCADE, b UNIQUE DEFERRABLE INITIALLY DEFERRED DEFAULT indexed, CHECK (a) ON CONFLICT FAIL), STRICT",
		"CREATE TABLE t (a REFERENCES p, b UNIQUE DEFERRABLE INITIALLY DEFERRED DEFAULT 'indexed', CHECK (a)) STRICT"},
	{`CREATE TABLE "" ("" "INTEGER", FOREIGN KEY ("") REFERENCES "" (""))`},
	{`CREATE TABLE "if" AS SELECT 1`},
	{"CREATE UNIQUE INDEX IF NOT EXISTS main.i ON t (a DESC, lower(b) COLLATE nocase) RANKED"},
	{"CREATE INDEX i ON t (a) expire after 60 ranked where a > 1", "CREATE INDEX i ON t (a) RANKED EXPIRE AFTER 60 WHERE a > 1"},
	{"CREATE INDEX i ON t (a) async ranked global include (b, c) where a > 1", "CREATE INDEX i ON t (a) INCLUDE (b, c) GLOBAL RANKED ASYNC WHERE a > 1"},
	{"CREATE TABLE t (a, b) STRICT, HEAP PARTITION BY HASH (a, b) PARTITIONS 4"},
	{"CREATE CHANGEFEED IF NOT EXISTS f ON t"},
	{"DROP CHANGEFEED IF EXISTS f"},
	{"WAIT FOR INDEX main.i"},
	{"CREATE TEMPORARY VIEW IF NOT EXISTS v (a) AS SELECT 1", "CREATE TEMP VIEW IF NOT EXISTS v (a) AS SELECT 1"},
	{"DROP TABLE IF EXISTS main.t"}, {"DROP INDEX i"}, {"DROP VIEW v"},
	{"ALTER TABLE main.t RENAME TO u"},
	{"ALTER TABLE t RENAME a TO b", "ALTER TABLE t RENAME COLUMN a TO b"},
	{"ALTER TABLE t ADD a TEXT NOT NULL DEFAULT ''", "ALTER TABLE t ADD COLUMN a TEXT NOT NULL DEFAULT ''"},
	{"ALTER TABLE t DROP COLUMN column"},
	{`ALTER TABLE t DROP COLUMN ""`},
	{"ALTER TABLE t ALTER a SET NOT NULL ON CONFLICT IGNORE", "ALTER TABLE t ALTER COLUMN a SET NOT NULL ON CONFLICT IGNORE"},
	{"ALTER TABLE t ALTER COLUMN a DROP NOT NULL"},
	{"ALTER TABLE t ADD CONSTRAINT c CHECK (a > 0) ON CONFLICT FAIL", "ALTER TABLE t ADD CONSTRAINT c CHECK (a > 0)"},
	{"ALTER TABLE t DROP CONSTRAINT c"},
	{"CREATE TABLE t (stored, a BIG INT /* c */ generated ALWAYS AS (1) VIRTUAL, b GENERATED ALWAYS AS (a) STORED, c NOT NULL GENERATED ALWAYS AS (2) UNIQUE)",
		"CREATE TABLE t (stored, a BIG INT AS (1), b AS (a) STORED, c NOT NULL AS (2) UNIQUE)"},

	// The rest.
	{"BEGIN IMMEDIATE TRANSACTION first", "BEGIN IMMEDIATE"}, {"BEGIN TRANSACTION READ ONLY", "BEGIN READ ONLY"},
	{"begin immediate transaction without sync", "BEGIN IMMEDIATE WITHOUT SYNC"}, {"BEGIN TRANSACTION without", "BEGIN"},
	{"END TRANSACTION", "COMMIT"}, {"ROLLBACK"}, {"ROLLBACK TRANSACTION TO SAVEPOINT s", "ROLLBACK TO s"},
	{"SAVEPOINT s"}, {"RELEASE SAVEPOINT savepoint", `RELEASE "savepoint"`},
	{"EXPLAIN QUERY PLAN SELECT 1", "EXPLAIN SELECT 1"}, {"EXPLAIN ANALYZE DELETE FROM t"}, {"EXPLAIN ANALYZE ANALYZE"},
	{"EXPLAIN ANALYZE t", "EXPLAIN QUERY PLAN ANALYZE t"},
	{"PRAGMA main.integrity_check"}, {"PRAGMA table_info([a b])", "PRAGMA table_info = 'a b'"},
	{"PRAGMA foreign_keys = on", "PRAGMA foreign_keys = 'on'"}, {"PRAGMA cache_size = - 20", "PRAGMA cache_size = '-20'"},
	{"ANALYZE"}, {"ANALYZE main.t"}, {"REINDEX i"}, {"VACUUM"}, {`vacuum "Main";`, "VACUUM"}, {"EXPLAIN ANALYZE VACUUM"},
	{"VACUUM main INTO ? || '.copy'", "VACUUM INTO ?1 || '.copy'"},

	// Commands.
	{"zadd user:1 (5 [a -inf -- it's a\"b /* ?x $y :z;", `ZADD user:1 (5 [a -inf -- it's "a\"b" /* ?x $y :z`},
	{`ZREM 'a''b c' "\x00\xffé\n\q\"" '' ? $3 '?' "'" 'a;b'`, `ZREM "a'b c" "\x00\xffé\nq\"" "" ?1 ?3 "?" "'" "a;b"`},
	{"/* a */ explain analyze\nzrange k 0 -1\r\n-- b", "EXPLAIN ANALYZE ZRANGE k 0 -1"},
	{"EXPLAIN QUERY PLAN ZCARD", "EXPLAIN ZCARD"},
}

// clearSpelling zeroes what printing may change. It is far quicker than cmpopts.IgnoreFields.
func clearSpelling(node reflect.Value) {
	switch node.Kind() {
	case reflect.Pointer, reflect.Interface:
		clearSpelling(node.Elem())
	case reflect.Slice:
		for i := range node.Len() {
			clearSpelling(node.Index(i))
		}
	case reflect.Struct:
		switch node := node.Addr().Interface().(type) {
		case *parser.Literal:
			return
		case *parser.ResultColumn:
			node.Text = ""
		case *parser.ColumnRef:
			node.Quote = 0
		}
		for i := range node.NumField() {
			clearSpelling(node.Field(i))
		}
	}
}

func mustParse(t testing.TB, text string) *parser.Parsed {
	t.Helper()
	parsed, err := parser.Parse(text)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return parsed
}

func checkReadsBack(t *testing.T, statement parser.Statement) {
	t.Helper()
	printed := statement.String()
	again := mustParse(t, printed).Statement
	clearSpelling(reflect.ValueOf(statement))
	clearSpelling(reflect.ValueOf(again))
	if !reflect.DeepEqual(statement, again) {
		t.Errorf("%s reads back differently:\n%s", printed, cmp.Diff(statement, again))
	}
}

func TestStatementsPrintAndReadBack(t *testing.T) {
	for _, test := range statements {
		text, want := test[0], test[1]
		if want == "" {
			want = text
		}
		parsed, err := parser.Parse(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if got := parsed.Statement.String(); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
		checkReadsBack(t, parsed.Statement)
	}
}

func TestTreeHoldsWhatWasWritten(t *testing.T) {
	one := &parser.Literal{Value: value.Int(1)}
	want := &parser.Select{
		Core: &parser.Core{
			Columns: []parser.ResultColumn{
				{Expr: &parser.Binary{Op: "!=", L: &parser.ColumnRef{Table: "T", Column: "Key"}, R: one}, Text: "(T.Key)<>1"},
				{Expr: &parser.ColumnRef{Column: "b", Quote: '['}, Text: "[b]", Alias: new(parser.Name(""))},
			},
			From: &parser.From{
				First: parser.Source{Table: &parser.TableName{Name: "t"}},
				Joins: []parser.Join{{Kind: "LEFT", Source: parser.Source{Table: &parser.TableName{Name: "f"}, IsCall: true}, On: one}},
			},
		},
		Pick: parser.Pick{ZRange: &parser.ZRange{
			Column: &parser.ColumnRef{Column: "c"}, ByScore: true,
			From: parser.ZBound{Infinity: -1}, To: parser.ZBound{Expr: &parser.Param{Slot: 0}, Exclusive: true},
		}},
	}
	got, err := parser.ParseSelect("select (T.Key)<>1 , [b] '' from t left outer join f() on 1 zrange c -INF to ? exclusive bylex")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, diff:\n%s", err, diff)
	}
}

func TestOperatorsBindAsInSQLite(t *testing.T) {
	for text, grouped := range map[string]string{
		"a OR b AND NOT c = d":          "a OR (b AND (NOT (c = d)))",
		"a = b < c & d + e * f || g":    "a = (b < (c & (d + (e * (f || g)))))",
		"a || b * c + d | e > f != g":   "(((((a || b) * c) + d) | e) > f) != g",
		"-a COLLATE x || b COLLATE y":   "((-a) COLLATE x) || (b COLLATE y)",
		"a -> b || c ->> d":             "((a -> b) || c) ->> d",
		"a + NOT b + c AND d":           "(a + (NOT (b + c))) AND d",
		"a = b NOT LIKE c IS d":         "((a = b) NOT LIKE c) IS d",
		"a BETWEEN b = c AND d < e = f": "(a BETWEEN (b = c) AND (d < e)) = f",
		"a BETWEEN b AND c AND d":       "(a BETWEEN b AND c) AND d",
		"a LIKE b < c ESCAPE d < e = f": "(a LIKE (b < c) ESCAPE (d < e)) = f",
		"a = b ISNULL + c":              "((a = b) IS NULL) + c",
		"a IS NULL + c":                 "a IS (NULL + c)",
		"NOT a IN (b) * c":              "NOT ((a IN (b)) * c)",
		"a IS NOT NOT b":                "a IS NOT (NOT b)",
		"a << b >> c - d - e / f % g":   "(a << b) >> ((c - d) - ((e / f) % g))",
	} {
		got, err := parser.ParseExpr(text)
		want, wantErr := parser.ParseExpr(grouped)
		if err != nil || wantErr != nil || !cmp.Equal(want, got) {
			t.Errorf("%s: got %v (%v), want %s (%v)", text, got, err, grouped, wantErr)
		}
	}
}

func TestConstantsAreExact(t *testing.T) {
	for text, want := range map[string]value.Value{
		"9223372036854775807":    value.Int(math.MaxInt64),
		"9223372036854775808":    value.Real(1 << 63),
		"-9223372036854775808":   value.Int(math.MinInt64),
		"-(9223372036854775808)": value.Int(math.MinInt64),
		"-9223372036854775808.0": value.Real(-1 << 63),
		"0x8000000000000000":     value.Int(math.MinInt64),
		"-0x1_0":                 value.Int(-16),
		"1_0.0_1E+0_1":           value.Real(100.1),
		"-0.0":                   value.Real(math.Copysign(0, -1)),
		"-9e999":                 value.Real(math.Inf(-1)),
		"- -0":                   value.Int(0),
		"007":                    value.Int(7),
		"'a\x00\n\xff'''":        value.Text("a\x00\n\xff'"),
		"X''":                    value.Blob(""),
		"nUll":                   value.Null,
	} {
		// The first row is read as a row of constants, the second token by token.
		statement := mustParse(t, fmt.Sprintf("VALUES (%s, 1), (%[1]s, a)", text)).Statement
		for _, row := range statement.(*parser.Select).Core.Values {
			if diff := cmp.Diff(&parser.Literal{Value: want}, row[0]); diff != "" {
				t.Errorf("%s:\n%s", text, diff)
			}
		}
		checkReadsBack(t, statement)
	}
}

func TestParametersHaveSlots(t *testing.T) {
	for text, want := range map[string][]string{
		"SELECT 1":                      nil,
		"SELECT :a, @a, $a, :a, ?1, :A": {":a", "@a", "$a", ":A"},
		"SELECT $2, $1, ?, :1":          {"", "", "", ":1"},
		"SELECT ?3, :a, '?' -- ?":       {"", "", "", ":a"},
		"ZADD ? $3 :a":                  {"", "", ""},
	} {
		if diff := cmp.Diff(want, mustParse(t, text).Params); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestEveryKeywordReadsBackAsAName(t *testing.T) {
	places := []string{
		"WITH # (#) AS (SELECT #, (# + 1) * 2, #.#, #.*, #(#) OVER # AS # FROM (# AS #) JOIN # USING (#) WINDOW # AS (# ROWS # PRECEDING)) SELECT 1",
		"SELECT # IN (#), # COLLATE #, #() FROM # INDEXED BY # ZRANGE # # TO #",
		"CREATE TABLE # (#, b CONSTRAINT # REFERENCES # (#), UNIQUE (#))",
		"CREATE INDEX # ON # (#)", "DROP VIEW #", "ALTER TABLE # RENAME COLUMN # TO #", "ALTER TABLE # ADD COLUMN #",
		"INSERT INTO # (#) VALUES (#)", "UPDATE # SET # = #", "RELEASE #", "ROLLBACK TO #",
		"EXPLAIN QUERY PLAN ANALYZE #", "EXPLAIN ANALYZE ANALYZE #", "PRAGMA # = #",
	}
	for _, word := range slices.Concat(parser.Keywords(), parser.Commands()) {
		for _, place := range places {
			checkReadsBack(t, mustParse(t, strings.ReplaceAll(place, "#", "["+word+"]")).Statement)
		}
	}
}

func TestEveryCommandIsKnownInAnyCase(t *testing.T) {
	for _, name := range parser.Commands() {
		want := &parser.Command{Name: name, Args: []parser.Word{{Text: "(k"}, {Param: &parser.Param{Slot: 1}}, {Text: "\t\\x4"}}}
		got := mustParse(t, strings.ToLower(name)+` (k $2 "\t\\\x4"`).Statement
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestCommandsKeepAnyByte(t *testing.T) {
	command := &parser.Command{Name: "ZADD"}
	for b := range 256 {
		text := string([]byte{byte(b)})
		command.Args = append(command.Args, parser.Word{Text: text}, parser.Word{Text: text + "1"}, parser.Word{Text: "a" + text})
	}
	checkReadsBack(t, command)
}

func TestWalkVisitsInOrderOutsideSubqueries(t *testing.T) {
	e, err := parser.ParseExpr(`CASE -a WHEN b + c THEN (d, e) ELSE CAST(f AS x) END BETWEEN g COLLATE x AND (h LIKE i ESCAPE j)
		OR k IN (l, skipped(x), (SELECT x)) OR m IN (SELECT x) OR EXISTS (SELECT x)
		OR f(n ORDER BY o) FILTER (WHERE p) OVER (PARTITION BY q ORDER BY r ROWS BETWEEN s PRECEDING AND t FOLLOWING)`)
	if err != nil {
		t.Fatal(err)
	}
	var got parser.Name
	parser.Walk(e, func(e parser.Expr) bool {
		if column, ok := e.(*parser.ColumnRef); ok {
			got += column.Column
		}
		call, ok := e.(*parser.Call)
		return !ok || call.Name != "skipped"
	})
	if want := parser.Name("abcdefghijklmnopqrst"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func Example() {
	parsed, _ := parser.Parse("select name from players where (points>?) limit 5,10")
	fmt.Println(parsed.Statement)
	// Output: SELECT name FROM players WHERE points > ?1 LIMIT 10 OFFSET 5
}

func BenchmarkPointSelect(b *testing.B) {
	for b.Loop() {
		mustParse(b, "SELECT name, email FROM users WHERE id = ?")
	}
}

func BenchmarkInsertOf1000Rows(b *testing.B) {
	text := "INSERT INTO t VALUES " + strings.Repeat("(12345, 'some text', -1.5, NULL), ", 999) + "(1, 2, 3, 4)"
	for b.Loop() {
		mustParse(b, text)
	}
}
