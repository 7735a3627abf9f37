package repl

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/settdb/sett"
)

// numberedRows returns the lines "1,1" to "n,n".
func numberedRows(n int) string {
	var b strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&b, "%d,%[1]d\n", i)
	}
	return b.String()
}

func TestARefusedFileNamesItsLineCauseAndFlag(t *testing.T) {
	const table = "CREATE TABLE t (a INTEGER PRIMARY KEY, b REAL)"
	many := "a,b\n" + numberedRows(1500)
	more := many + "700,0\n" + numberedRows(900)
	for _, test := range []struct{ name, setup, text, flags, start, remedy string }{
		{"decimal comma", "", "a;b\n1;2\n2;2,5", "", `line 3: "2,5" in column b has a decimal comma`, "--decimal comma reads it as 2.5"},
		{"decimal comma for a REAL", table, "a;b\n1;2,5", "", `line 2: "2,5" in column b`, "--decimal comma"},
		{"comma or thousands", "", "a;b\n1;1,234", "", "line 2:", "as 1.234, --decimal point reads it as 1234"},
		{"the wrong notation", "", "a;b\n1;1.5", "--decimal comma", `line 2: "1.5" in column b is not written as`, "--text b"},
		{"not UTF-8", table, many + "caf\xe9,1\n", "", "line 1502: the text is not UTF-8", "--encoding"},
		{"not the UTF-8 that the flag names", "", "a,b\n1,caf\xe9", "--encoding utf-8", "line 2: the text is not UTF-8", "--encoding"},
		{"decimal commas in a lone column", "", "price\n1,50\n2\n3,10", "", `line 2: "1,50" in column price`, "--decimal comma"},
		{"thousands for an INTEGER", table, "a,b\n15.000,1", "", `line 2: "15.000" in column a`, "--decimal comma reads it as 15000"},
		{"thousands between semicolons", "", "a;b\nx;950\ny;1.200", "", `line 3: "1.200" in column b`, "--decimal point reads it as 1.200"},
		{"a list with one remark", "", "name,\nAda,\nBob,\nCy,left\nDi,", "", "line 4: this row may be the header", "--skip 3 or --skip 0"},
		{"a padded title of two cells", "", "Towns,2024,\n,,\nzip,town,area\n1,x,2", "", "line 1: this row has no name for column 3", "--skip 2 if it is a title"},
		{"two such titles, and margins", "", ",Towns,Q1,,\n,By,us,,\n,zip,town,area,\n,1,x,2,\n,2,y,3,", "", "line 1: this row has no name for column 4", "--skip 2"},
		{"JSON not UTF-8", "", "{\"a\": 1}\n{\"a\": \"\xe9\"}", "", "line 2: the text is not UTF-8", "--encoding"},
		{"UTF-16 without a mark", "", "a\x00,\x00b\x00\n\x00", "", "line 1:", "--encoding utf-16le"},
		{"short row", table, many + "9", "", "line 1502: the row has 1 cell, but line 1 has 2", "--ragged"},
		{"long row after a cell of two lines", "", "a,b\n\"x\ny\",1\n1,2,3", "", "line 4: the row has 3 cells", "--ragged"},
		{"open quote", "", "a,b\n1,2\n3,\"x\n4,5", "", "line 3: a quote is never closed", "--no-quotes"},
		{"text after a quote", "", "a,b\n\"x\"y,1", "", "line 2: text follows the quote", "--no-quotes"},
		{"two separators", "", "a,b;c\n1,2;3", "", `line 1: both "," and ";"`, "--separator"},
		{"numbers for names", "", "1,2\n3,4", "", "line 1: the first row has only numbers", "--no-header"},
		{"no name matches", table, "1,2\n3,4", "", "line 1: this row names no column", "--no-header"},
		{"unknown name", table, "a,c\n1,2", "", "line 1: no such column: c", "--ignore-extra"},
		{"unknown key", table, "{\"a\": 1}\n{\"c\": 1}", "", "line 2: no such column: c", "--ignore-extra"},
		{"unnamed cell", table, "a,b,\n1,2,\n3,4,x", "", `line 3: the table has no column for cell 3, "x"`, "--ignore-extra"},
		{"name twice", table, "a,A\n1,2", "", "line 1: the header names the column A twice", ""},
		{"too few cells", table, "1\n2", "--no-header", "line 1: the row fills 1 of the table's 2", "--ragged"},
		{"word for a number", table, "a,b\n1,n/a", "", `line 2: "n/a" is not a number`, "--null n/a"},
		{"digits lost", table, "a,b\n99999999999999999999,1", "", "line 2:", "too large for an integer"},
		{"duplicate in a full batch", table, more, "", "line 1502: UNIQUE constraint failed", "700"},
		{"duplicate before a ragged row", table, "a,b\n1,1\n1,1\n2", "", "line 3: UNIQUE", ""},
		{"ON CONFLICT FAIL", "CREATE TABLE t (a UNIQUE ON CONFLICT FAIL, b)", more, "", "line 1502: UNIQUE", ""},
		{"ON CONFLICT ROLLBACK", "CREATE TABLE t (a UNIQUE ON CONFLICT ROLLBACK, b)", more, "", "lines 1502 to 1751: UNIQUE", ""},
		{"missing parent", "CREATE TABLE p (id PRIMARY KEY); CREATE TABLE t (a, b REFERENCES p)", "a,b\n1,\n2,5", "", "line 3: FOREIGN KEY", ""},
		{"missing deferred parent", "CREATE TABLE t (a PRIMARY KEY, b REFERENCES t DEFERRABLE INITIALLY DEFERRED)", "a,b\n2,5", "", "FOREIGN KEY", ""},
		{"malformed JSON", "", "[{\"a\": 1},\n{\"a\": }]", "", "line 2: malformed JSON", ""},
		{"JSON cut short", table, "[{\"a\": 1},\n{\"a\": 2}", "", "line 2: malformed JSON", ""},
		{"JSON without objects", "", "[1, 2]", "--json", "line 1: a row must be an object", ""},
		{"nothing to make a table from", "", "\n", "", "the file has no columns", ""},
		{"too wide", "", strings.Repeat("a,", 20_000), "", "line 1: there are more columns than the limit", ""},
		{"unknown --text", table, "a,b\n1,2", "--text c", "--text: no such column: c", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			writeFile(t, "f", test.text)
			s := newTestShell(t, test.setup)
			before := s.dumped(t)
			err := s.importFile(t.Context(), append(strings.Fields(test.flags), "f", "t"))
			if err == nil || !strings.HasPrefix(err.Error(), "f: "+test.start) || !strings.Contains(err.Error(), test.remedy) {
				t.Errorf("got %v, want %s ... %s", err, test.start, test.remedy)
			}
			if after := s.dumped(t); after != before || s.conn.InTransaction() {
				t.Errorf("the import left behind a transaction, or this:\n%.300s", after)
			}
		})
	}
}

// A testShell outlives its errors, as one on a terminal does.
type testShell struct {
	*shell
	stdout *strings.Builder
}

func newTestShell(t *testing.T, setup string) testShell {
	t.Helper()
	db, err := sett.Open(":memory:")
	if err != nil {
		t.Fatal(err)
	}
	stdout := &strings.Builder{}
	s := testShell{&shell{db: db, conn: db.Conn(), out: &output{w: bufio.NewWriter(stdout)}, stderr: io.Discard}, stdout}
	t.Cleanup(func() { _, _ = s.conn.Close(), db.Close() })
	if _, err := s.conn.Exec(t.Context(), setup); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s testShell) dumped(t *testing.T) string {
	t.Helper()
	s.stdout.Reset()
	if err := s.out.flushAfter(s.dump(t.Context(), nil)); err != nil {
		t.Fatal(err)
	}
	return s.stdout.String()
}

func TestAFailedImportKeepsTheTransactionAroundIt(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "bad.csv", "a,b\n"+numberedRows(2500)+"1,1\n")
	s := newTestShell(t, "BEGIN; CREATE TABLE t (a UNIQUE, b); INSERT INTO t VALUES (0, 0)")
	before := s.dumped(t)
	if err := s.importFile(t.Context(), []string{"bad.csv", "t"}); err == nil {
		t.Error("a duplicate was imported")
	}
	if after := s.dumped(t); after != before || !s.conn.InTransaction() {
		t.Errorf("the transaction has ended, or holds:\n%.300s", after)
	}
}

func TestARowMayComeLongBeforeItsParent(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "f.csv", "id,boss\n0,2500\n"+numberedRows(2500))
	expect(t, outcome{Stdout: "2501|2501\n0\n"}, pipe(t, `CREATE TABLE t (id INTEGER PRIMARY KEY, grade DEFAULT 1, boss REFERENCES T);
		.import f.csv t
		SELECT count(*), sum(grade) FROM t; SELECT count(*) FROM sqlite_temp_schema;`))
}

func TestImportRefusesBadArguments(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"--csv f":                "usage: .import",
		"--nope f t":             "flag provided but not defined: -nope\n.import takes --backslash --csv",
		"--encoding klingon f t": `invalid value "klingon"`,
		"--separator ab f t":     `invalid value "ab"`,
		"--skip -1 f t":          `invalid value "-1"`,
		"f t --decimal dot":      `invalid value "dot" for flag -decimal: expected comma or point`,
		"absent.csv t":           "open absent.csv",
		". t":                    ".: this is a folder",
	} {
		expectFailure(t, "", "line 1: "+want, pipe(t, ".import "+args))
	}
}

func TestImportReadsAPipeUntilItIsCancelled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this opens a pipe by its name in /dev/fd")
	}
	for _, cancelled := range []bool{false, true} {
		for _, setup := range []string{"", "CREATE TABLE t (a, b)"} {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				_, _ = io.WriteString(w, "a,b\n"+numberedRows(10_000)) // more than the pipe holds
				if cancelled {
					cancel()
				} else {
					_ = w.Close()
				}
			}()
			s := newTestShell(t, setup)
			err = s.importFile(ctx, []string{fmt.Sprint("/dev/fd/", r.Fd()), "t"})
			rows := strings.Count(s.dumped(t), "INSERT")
			if cancelled && (!errors.Is(err, context.Canceled) || rows != 0) || !cancelled && (err != nil || rows != 10_000) {
				t.Errorf("cancelled %t, after %q: %d rows and error %v", cancelled, setup, rows, err)
			}
			cancel()
			_, _ = r.Close(), w.Close()
		}
	}
}
