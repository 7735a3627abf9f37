package parser_test

import (
	"testing"

	"github.com/settdb/sett/parser"
)

func TestTriggersPrintAndReadBack(t *testing.T) {
	for text, want := range map[string]string{
		"create temporary trigger if not exists g update of a, [b c] on main.t for each row when new.a begin values (1); end": `CREATE TEMP TRIGGER IF NOT EXISTS g BEFORE UPDATE OF a, "b c" ON main.t WHEN new.a BEGIN VALUES (1); END`,

		"CREATE TRIGGER main.after INSTEAD OF DELETE ON begin BEGIN DELETE FROM t; UPDATE OR FAIL t SET a = CASE WHEN 1 THEN 2 END; END": "",
		"CREATE TRIGGER g AFTER INSERT ON t BEGIN WITH c AS (SELECT 1) SELECT RAISE(IGNORE), RAISE(ABORT, 'a' || new.a) FROM c; END":     "",
		"DROP TRIGGER IF EXISTS temp.g": "",
	} {
		if want == "" {
			want = text
		}
		statement := mustParse(t, text).Statement
		if got := statement.String(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		checkReadsBack(t, statement)
	}
}

func TestRespellChangesOnlyTheRenamedTokens(t *testing.T) {
	for text, want := range map[string]string{
		"select A,[a] /* a */ from a where 'a'<>a.a":    `select b,"b" /* a */ from a where 'a'<>a.b`,
		"select 1 limit (select a), (select 1 from a)":  "SELECT 1 LIMIT (SELECT 1 FROM a) OFFSET (SELECT b)", // the clauses print in another order
		"select other from a -- nothing to change here": "select other from a -- nothing to change here",
	} {
		statement := mustParse(t, text).Statement
		parser.Visit(statement, func(ref *parser.ColumnRef) {
			if ref.Column == "a" || ref.Column == "A" {
				ref.Column = "b"
			}
		})
		if got := parser.Respell(text, statement, "a", "b", false); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
