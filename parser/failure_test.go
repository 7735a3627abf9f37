package parser_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
)

// mistakes holds texts with the line, column and message of their errors.
var mistakes = [][2]string{
	{"", "1:1 found the end of the statement, expected a statement"},
	{"SELEC 1", `1:1 found "SELEC", expected a statement (did you mean SELECT?)`},
	{"zadd1 k 1 a#b", `1:1 found "zadd1", expected a statement (did you mean ZADD?)`},
	{"hello", `1:1 found "hello", expected a statement`},
	{"SELECT", `1:7 found the end of the statement, expected an expression, "*", ALL or DISTINCT`},
	{"SELECT 1 +", "1:11 found the end of the statement, expected an expression"},
	{"SELECT * FORM t", `1:10 found "FORM", expected ",", EXCEPT, FROM, GROUP, HAVING, INTERSECT, LIMIT, ORDER, UNION, WHERE, WINDOW, ZRANGE or the end of the statement (did you mean FROM?)`},
	{"SELECT * FROM", `1:14 found the end of the statement, expected a name or "("`},
	{"SELECT * FROM t WHERE", "1:22 found the end of the statement, expected an expression"},
	{"SELECT * FROM t ORDER a", `1:23 found "a", expected BY`},
	{"SELECT a, FROM t", `1:11 found "FROM", expected an expression or "*"`},
	{"SELECT (1", `1:10 found the end of the statement, expected an operator, ")" or ","`},
	{"SELECT 1 NOT 2", `1:14 found "2", expected BETWEEN, GLOB, IN, LIKE, MATCH, NULL or REGEXP`},
	{"SELECT CASE WHEN 1 THEN 2", "1:26 found the end of the statement, expected an operator, ELSE, END or WHEN"},
	{"SELECT 1; SELECT 2", `1:11 found "SELECT" after the end of the statement, expected only one statement`},
	{"SELECT 'abc", `1:8 found "'abc", expected a closing '`},
	{"SELECT [abc", `1:8 found "[abc", expected a closing ]`},
	{"SELECT 1abc", `1:8 found "1abc", which is neither a number nor a name`},
	{"SELECT 1__0", `1:8 found "1__0", which is neither a number nor a name`},
	{"SELECT x'abc'", `1:8 found "x'abc'", expected pairs of hexadecimal digits in a blob`},
	{"SELECT 0x10000000000000000", `1:8 found "0x10000000000000000", expected a hexadecimal number of at most 64 bits`},
	{"SELECT :", `1:8 found ":", expected a parameter's name after it`},
	{"SELECT 1 ! 2", `1:10 found "!", which is not part of SQL`},
	{"SELECT 1 AS", "1:12 found the end of the statement, expected a name"},
	{`SELECT * FROM t AS ""`, "1:20 a name cannot be empty here"},
	{`SELECT "".a FROM ""`, "1:8 a name cannot be empty here"},
	{`ROLLBACK TO ""`, "1:13 a name cannot be empty here"},
	{"SELECT * FROM a LEFT INNER JOIN b", "1:17 unknown join type: LEFT INNER"},
	{"SELECT * FROM a LEFT b", `1:22 found "b", expected CROSS, FULL, INNER, JOIN, LEFT, NATURAL, OUTER or RIGHT`},
	{"SELECT * FROM a NATURAL JOIN b ON 1", "1:17 a NATURAL join may not have an ON or USING clause"},
	{"SELECT f() OVER (ROWS 1 FOLLOWING)", "1:18 unsupported frame specification: it cannot start at FOLLOWING and end at CURRENT ROW"},
	{"SELECT f() OVER (ROWS UNBOUNDED FOLLOWING)", `1:33 found "FOLLOWING", expected PRECEDING`},
	{"VALUES (1), (2, 3)", "1:13 all VALUES must have the same number of terms: found 2, expected 1"},
	{"VALUES (1) LIMIT 1", "1:12 LIMIT cannot follow VALUES"},
	{"WITH a AS (SELECT 1) DROP TABLE t", `1:22 found "DROP", expected ",", DELETE, INSERT, REPLACE, SELECT, UPDATE or VALUES`},
	{"SELECT * FROM t ZRANGE a 1", "1:27 found the end of the statement, expected an operator, EXCLUSIVE or TO"},
	{"SELECT * FROM t ZRANGE a 1 EXCLUSIVE TO 2", "1:17 EXCLUSIVE needs BYSCORE: positions are always inclusive"},
	{"SELECT * FROM t ZRANGE a -inf TO 2", "1:17 -inf and +inf need BYSCORE: positions are integers"},
	{"SELECT * FROM t ZRANGE a 1 TO 2 REV BYSCORE", "1:37 BYSCORE must come before REV"},
	{"SELECT * FROM t ZRANGE a 1 TO 2 ORDER BY a", "1:33 ZRANGE stands in place of ORDER BY, so a statement cannot have both"},
	{"SELECT * FROM t ZRANGE a AROUND b", `1:33 found "b", expected "("`},
	{"SELECT * FROM t ZRANGE a AROUND (b) BY 1 LIMIT 1", "1:42 ZRANGE with AROUND takes no LIMIT"},
	{"INSERT t VALUES (1)", `1:8 found "t", expected INTO or OR`},
	{"INSERT INTO t VALUE (1)", `1:15 found "VALUE", expected "(", AS, DEFAULT, SELECT, VALUES or WITH (did you mean VALUES?)`},
	{"INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING ON CONFLICT DO NOTHING", "1:1 only the last ON CONFLICT clause may leave out its columns"},
	{"UPDATE t SET a", `1:15 found the end of the statement, expected "="`},
	{"DELETE t", `1:8 found "t", expected FROM`},
	{"CREATE TABEL t (a)", `1:8 found "TABEL", expected CHANGEFEED, INDEX, TABLE, TEMP, TEMPORARY, TRIGGER, UNIQUE or VIEW (did you mean TABLE?)`},
	{"CREATE TABLE order (a)", `1:14 found "order", expected a name (to use this keyword as a name, put it in double quotes)`},
	{"CREATE TABLE t", `1:15 found the end of the statement, expected "(" or AS`},
	{"CREATE TABLE t (a,)", `1:19 found ")", expected a name, CHECK, CONSTRAINT, FOREIGN, PRIMARY or UNIQUE`},
	{"CREATE TABLE t (a PRIMARY)", `1:26 found ")", expected KEY`},
	{"CREATE TABLE t (a DEFAULT)", `1:26 found ")", expected a name, a number, "(" or NULL`},
	{"CREATE TABLE t (a, UNIQUE (a), b)", `1:32 found "b", expected CHECK, CONSTRAINT, FOREIGN, PRIMARY or UNIQUE`},
	{"CREATE TABLE t (a, UNIQUE (a AUTOINCREMENT))", "1:20 AUTOINCREMENT is only allowed on an INTEGER PRIMARY KEY"},
	{"CREATE TABLE t (a) HEAP, WITHOUT ROWID", "1:39 a table cannot be both HEAP and WITHOUT ROWID"},
	{"CREATE INDEX i ON t (a) RANKD", `1:25 found "RANKD", expected ASYNC, EXPIRE, GLOBAL, INCLUDE, LOCAL, RANKED, WHERE or the end of the statement (did you mean RANKED?)`},
	{"ALTER TABLE t", "1:14 found the end of the statement, expected ADD, ALTER, DROP or RENAME"},
	{"DROP t", `1:6 found "t", expected CHANGEFEED, INDEX, TABLE, TRIGGER or VIEW`},
	{"BEGIN IMMEDIATE READ ONLY", "1:1 a transaction cannot be both IMMEDIATE and READ ONLY"},
	{"EXPLAIN EXPLAIN SELECT 1", "1:9 EXPLAIN cannot explain another EXPLAIN"},
	{"EXPLAIN ANALYZE SELEC 1", `1:17 found "SELEC", expected a statement (did you mean SELECT?)`},
	{"PRAGMA a =", "1:11 found the end of the statement, expected a name, a number, DEFAULT, DELETE or ON"},
	{"VACUUM users", `1:8 found "users", but VACUUM takes only the database main`},
	{`ZADD k 1 "a`, `1:10 found "\"a", expected a closing "`},
	{"ZADD k 1 'a'b", `1:10 found "'a'" with more attached to it, expected a space after it`},
	{"ZADD(k)", `1:1 found "ZADD" with more attached to it, expected a space after it`},
	{"\uFEFFSELECT 'é', \x1b", `1:13 found "\x1b", which is not part of SQL`},
	{"ZCARD a\r\n  ZCARD b", `2:3 found "ZCARD" after the end of the statement, expected only one statement`},
	{"DROP 'a string that goes on for more than forty bytes'", `1:6 found "'a string that goes on for more than for...", expected CHANGEFEED, INDEX, TABLE, TRIGGER or VIEW`},
}

func describe(err error) string {
	if syntax, ok := errors.AsType[*sqlerr.SyntaxError](err); ok {
		return fmt.Sprintf("%d:%d %s", syntax.Line, syntax.Column, syntax.Message)
	}
	return fmt.Sprintf("not a syntax error: %v", err)
}

func TestMistakesAreExplained(t *testing.T) {
	for _, test := range mistakes {
		if _, err := parser.Parse(test[0]); describe(err) != test[1] {
			t.Errorf("%s\n got %s\nwant %s", test[0], describe(err), test[1])
		}
	}
}

func TestFragmentsMustBeWhole(t *testing.T) {
	_, err := parser.ParseExpr("zcard b")
	if want := `1:7 found "b", expected an operator or the end of the statement`; describe(err) != want {
		t.Errorf("got %s, want %s", describe(err), want)
	}
	_, err = parser.ParseSelect("DELETE FROM t")
	if want := `1:1 found "DELETE", expected SELECT, VALUES or WITH`; describe(err) != want {
		t.Errorf("got %s, want %s", describe(err), want)
	}
}

func TestMissingFeaturesAreNamed(t *testing.T) {
	for _, test := range [][2]string{
		{"CREATE VIRTUAL TABLE t USING m(#)", "virtual tables"},
		{"ATTACH 'f' AS a", "ATTACH"},
		{"DETACH a", "DETACH"},
		{"CREATE INDEX i ON t (a NULLS LAST)", "NULLS LAST in a key or an index"},
		{"ALTER TABLE t ADD CONSTRAINT c UNIQUE (a)", "ALTER TABLE ... ADD CONSTRAINT other than CHECK (create a unique index, or rebuild the table)"},
	} {
		_, err := parser.Parse(test[0])
		if want := sqlerr.Unsupported(test[1]); !errors.Is(err, errors.ErrUnsupported) || err.Error() != want.Error() {
			t.Errorf("%s: got %v, want %v", test[0], err, want)
		}
	}
}
