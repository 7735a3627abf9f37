package repl

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rivo/uniseg"
)

func TestModesPrintWhatSQLite3Prints(t *testing.T) {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("sqlite3 is not installed")
	}
	const (
		plain = "SELECT 'ada' AS who, 'x' AS a UNION ALL SELECT NULL, 'y';"
		mixed = `SELECT -1 AS a, NULL AS "b c", 2.5 AS d, 'x,"y"' AS e, '' AS f, 'é<' AS g UNION ALL SELECT 7, 'it''s', 2.0, x'4142', 'z', 'w';`
	)
	for _, script := range []string{
		".mode list\n.headers on\n.nullvalue -\n" + mixed,
		".mode csv\n" + mixed,
		".mode csv\n.headers on\n.nullvalue none\nSELECT 1 WHERE 0;\nSELECT 'a' || char(10) || 'b' AS n;" + mixed,
		".mode json\n.nullvalue none\n" + mixed,
		".mode line\n" + mixed + "SELECT 1 AS a_long_name, 2 AS b;",
		".mode table\n" + plain + "SELECT 1 WHERE 0;",
		".mode markdown\n" + plain,
		".print a 'b  c'\n.print\n.mode",
	} {
		peer := exec.CommandContext(t.Context(), "sqlite3")
		peer.Stdin = strings.NewReader(script)
		want, err := peer.Output()
		if err != nil {
			t.Fatal(err)
		}
		expect(t, outcome{Stdout: strings.ReplaceAll(string(want), "\r\n", "\n")}, pipe(t, script))
	}
}

func TestCSVGuardsFormulasUnlessToldNotTo(t *testing.T) {
	formulas := []string{"=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", "\r1", "  =1", "\n=1", "＝1", "\ufeff=1", "-"}
	harmless := []string{"a=1", "-5", "+1.5e3", "", "'=1", "a;=1", "a,=1"}
	for _, text := range slices.Concat(formulas, harmless) {
		guard := ""
		if slices.Contains(formulas, text) {
			guard = "'"
		}
		query := fmt.Sprintf("SELECT CAST(x'%x' AS TEXT), x'%[1]x', -7, 1 AS \"=h\"", text)
		for _, test := range []struct {
			opts        Options
			cell, title string
		}{
			{Options{Mode: "csv", Scripts: []string{query}}, guard + text, "'=h"},
			{Options{Scripts: []string{".mode csv -unguarded", query}}, text, "=h"},
			{Options{Unguarded: true, Scripts: []string{".mode csv", query}}, text, "=h"},
		} {
			test.opts.Header = true
			records, err := csv.NewReader(strings.NewReader(runShell(t, test.opts).Stdout)).ReadAll()
			if err != nil || len(records) != 2 || records[0][3] != test.title || !cmp.Equal(records[1], []string{test.cell, test.cell, "-7", "1"}) {
				t.Errorf("%q gave %q, %v", text, records, err)
			}
		}
	}
}

func TestJSONIsValidAndExact(t *testing.T) {
	got := pipe(t, ".mode json\nSELECT 0.1 + 0.2 a, -9e999 b, x'00ff' c, char(27, 34, 92) \"d\"\"\", 9007199254740993 e; SELECT 1 WHERE 0;")
	const want = `[{"a":0.30000000000000004,"b":-1e999,"c":"\u0000ÿ","d\"":"\u001b\"\\","e":9007199254740993}]`
	expect(t, outcome{Stdout: want + "\n[]\n"}, got)

	failed := pipe(t, ".mode json\nSELECT abs(column1) a FROM (VALUES (1), (-9223372036854775807 - 1));")
	if failed.Err == "" || json.Valid([]byte(failed.Stdout)) {
		t.Errorf("a failed query gave %+v", failed)
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	for text, want := range map[string]string{
		"a|b\nc": `a\|b<br>c`, "<b>&amp;": `\<b>\&amp;`, "*a* `b` [c](d)": "\\*a\\* \\`b\\` \\[c](d)",
		"user_id": "user_id", "__a__": `\_\_a\_\_`, `\|`: `\\\|`,
	} {
		if got := markdownText(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// onScreen prints a table as for a terminal of this width.
func onScreen(t *testing.T, width int, columns []string, rows ...[]any) []string {
	t.Helper()
	var screen strings.Builder
	out := newOutput(&screen)
	p := newTablePrinter(result{out: out, columns: columns, header: true, null: "NULL"})
	p.layout.room = width
	for _, row := range rows {
		if err := p.row(row); err != nil {
			t.Fatal(err)
		}
	}
	if err := out.flushAfter(p.end(true)); err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(screen.String(), "\n"), "\n")
}

func TestTableWrapsItsWidestColumn(t *testing.T) {
	got := onScreen(t, 30, []string{"n", "who", "note"},
		[]any{int64(7), "山田", "one two three four"}, []any{2.5, nil, "a\tb\n\x1b"}, []any{int64(1), []byte{255}, "e\u0301"})
	want := []string{
		"+-----+-------+--------------+",
		"| n   | who   | note         |",
		"+-----+-------+--------------+",
		"|   7 | 山田  | one two      |",
		"|     |       | three four   |",
		"+-----+-------+--------------+",
		`| 2.5 | NULL  | a\tb         |`,
		`|     |       | \x1b         |`,
		"+-----+-------+--------------+",
		"|   1 | x'ff' | e\u0301            |",
		"+-----+-------+--------------+",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTablesFitAndLoseNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	characters := []string{"a", "語", "😀", "e\u0301", "👩‍👩‍👧", " ", "\n"}
	for range 300 {
		width, columns := 20+random.IntN(80), make([]string, 1+random.IntN(9))
		rows := make([][]any, 1+random.IntN(3))
		for i := range rows {
			for range columns {
				text := ""
				for range random.IntN(40) {
					text += characters[random.IntN(len(characters))]
				}
				rows[i] = append(rows[i], text)
			}
		}
		lines := onScreen(t, width, columns, rows...)
		for _, line := range lines {
			if used := uniseg.StringWidth(line); used > width || lines[0][0] == '+' && used != len(lines[0]) {
				t.Fatalf("in %d columns:\n%s", width, strings.Join(lines, "\n"))
			}
		}
		for _, c := range characters[:5] {
			if got, want := strings.Count(strings.Join(lines, "\n"), c), strings.Count(fmt.Sprint(rows), c); got != want {
				t.Fatalf("%d of %d %s are shown", got, want, c)
			}
		}
	}
}

func TestLaterRowsWidenATableRatherThanBreakANumber(t *testing.T) {
	rows := make([][]any, sampleRows, sampleRows+1)
	for i := range rows {
		rows[i] = []any{int64(1)}
	}
	lines := onScreen(t, 40, []string{"n"}, append(rows, []any{int64(123)})...)
	want := []string{"| 1 |", "+---+", "+-----+", "| n   |", "+-----+", "| 123 |", "+-----+"}
	if diff := cmp.Diff(want, lines[len(lines)-len(want):]); diff != "" {
		t.Error(diff)
	}
}

func TestCaretStaysUnderItsPlace(t *testing.T) {
	long := strings.Repeat("x", 50)
	for _, test := range []struct {
		place place
		want  string
	}{
		{*placeAt("SELECT\n\t'語', ?? 1\nFROM t", 2, 7), "   '語', ?? 1\n         ^"},
		{*placeAt("SELECT (", 1, 9), "  SELECT (\n          ^"},
		{place{"\x1b ", "?"}, `  \x1b ?` + "\n       ^"},
		{place{long, "?" + long}, "  …xxxxxxxxx?xxxxx…\n            ^"},
		{place{long, "?"}, "  …xxxxxxxxxxxxxx?\n                 ^"},
	} {
		if got := test.place.excerpt(20, palette{}); got != test.want {
			t.Errorf("got\n%s\nwant\n%s", got, test.want)
		}
	}
}
