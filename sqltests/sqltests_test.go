package sqltests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

// failedLines returns the line of each failure in a run's output.
func failedLines(output, path string) (lines []int) {
	for text := range strings.Lines(output) {
		var n int
		if rest, ok := strings.CutPrefix(text, path+":"); ok {
			if _, err := fmt.Sscanf(rest, "%d:", &n); err == nil {
				lines = append(lines, n)
			}
		}
	}
	return lines
}

// runText returns the path that it gave the text, and what the run wrote.
func runText(t *testing.T, opts Options, text string) (summary Summary, path, output string) {
	t.Helper()
	path = writeFile(t, filepath.Join(t.TempDir(), "a.slt"), text)
	var out strings.Builder
	opts.Output = &out
	summary, err := Run(t.Context(), opts, path)
	if err != nil {
		t.Fatal(err)
	}
	return summary, path, out.String()
}

// threeRows is two records, and seven lines.
const threeRows = `statement ok
CREATE TABLE t (n INTEGER, s TEXT)

statement count 3
INSERT INTO t
VALUES (2, 'b'), (10, 'a z'), (1, 'c')

`

func TestRightRecordsPass(t *testing.T) {
	for name, text := range map[string]string{
		"value per line":      "query IT\nSELECT * FROM t WHERE n < 5 ORDER BY n\n----\n1\nc\n2\nb\n",
		"row per line":        "query IT nosort\nSELECT * FROM t ORDER BY n\n----\n1 c\n2\tb\n10   a z\n",
		"rowsort is by text":  "query IT rowsort\nSELECT * FROM t\n----\n1 c\n10 a z\n2 b\n",
		"valuesort":           "query IT valuesort\nSELECT * FROM t\n----\n1\n10\n2\na z\nb\nc\n",
		"hash":                "query I\nSELECT n FROM t ORDER BY n\n----\n3 values hashing to b713b0fe24a6c0b2a38c6c8f60e27498\n",
		"no rows":             "query I\nSELECT n FROM t WHERE 0\n----\n",
		"no divider":          "query I\nSELECT n FROM t WHERE 0",
		"any error":           "statement error\nSELECT nothing FROM t\n",
		"error pattern":       "statement error no such table: u\\b\nDROP TABLE u\n",
		"error among rows":    "query error overflow\nSELECT abs(-9223372036854775807 - n) FROM t WHERE n = 1\n----\n",
		"several statements":  "statement ok\nDELETE FROM t;\nDROP TABLE t;\n",
		"comments":            "# a\nquery I # b\n# c\nSELECT 1\n----\n# d\n1\n# e\n",
		"onlyif either name":  "onlyif SQLite # a\nonlyif sett\nskipif mysql\nstatement ok\nSELECT 1\n",
		"skipped records":     "skipif sqlite\nstatement ok\nx\n\nskipif sett\nstatement ok\nx\n\nonlyif mysql\nstatement ok\nx\n\nstatement ok\nSELECT 1",
		"halt":                "onlyif mysql\nhalt\n\nstatement ok\nSELECT 1\n\nhalt\n\nanything at all",
		"an open transaction": "statement ok\nBEGIN; DELETE FROM t",
	} {
		t.Run(name, func(t *testing.T) {
			summary, _, output := runText(t, Options{}, threeRows+text)
			if diff := cmp.Diff(Summary{Passed: 3}, summary); diff != "" {
				t.Error(diff, output)
			}
		})
	}
}

func TestWrongRecordsFailWithTheirLine(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{"statement fails", "statement ok\nDROP TABLE u", "no such table: u"},
		{"query fails", "query I\nSELECT * FROM u", "no such table: u"},
		{"statement succeeds", "statement error\nSELECT 1", "expected an error"},
		{"query succeeds", "query error\nSELECT 1", "expected an error"},
		{"another error", "statement error syntax\nDROP TABLE u", "matching `syntax`, got: no such table"},
		{"count", "statement count 2\nDELETE FROM t", "expected 2 rows affected, got 3"},
		{"columns", "query I\nSELECT 1, 2\n----\n1\n2", "the result has 2"},
		{"value", "query T\nSELECT 'l' || 'eft'\n----\nright", `"left"`},
		{"order", "query I\nSELECT n FROM t ORDER BY n\n----\n2\n1\n10", "-expected +actual"},
		{"missing row", "query I\nSELECT 1\n----\n1\n1", "wrong result"},
		{"extra row", "query I\nSELECT 1", "wrong result"},
		{"hash", "query I\nSELECT n FROM t ORDER BY n DESC\n----\n3 values hashing to b713b0fe24a6c0b2a38c6c8f60e27498", "wrong result"},
		{"count of a hash", "query I\nSELECT n FROM t ORDER BY n\n----\n4 values hashing to b713b0fe24a6c0b2a38c6c8f60e27498", "wrong result"},
		{"values run together", "query II\nSELECT 1, 2\n----\n12", `"1"`},
		{"extra value in a row", "query II\nSELECT 1, 2\n----\n1 2 3", `"1 2"`},
		{"spaces inside a value", "query IT\nSELECT 1, 'a  b'\n----\n1 a b", "wrong result"},
		{"indentation", "query T\nSELECT '  a'\n----\na", "wrong result"},
		{"control characters", "statement error\nSELECT '\x1b[2J'", "SELECT '@[2J'"},
	} {
		t.Run(test.name, func(t *testing.T) {
			summary, path, output := runText(t, Options{}, threeRows+test.text+"\n\nstatement ok\nSELECT 1")
			if diff := cmp.Diff(Summary{Passed: 3, Failed: 1}, summary); diff != "" {
				t.Error(diff)
			}
			if !strings.HasPrefix(output, path+":8: ") || !strings.Contains(output, test.want) {
				t.Errorf("want line 8 and %q, got:\n%s", test.want, output)
			}
		})
	}
}

func TestQueriesWithOneLabelMustAgree(t *testing.T) {
	const text = "query I nosort a\nSELECT 1\n----\n1\n\nquery I nosort b\nSELECT 2\n----\n2\n\n" +
		"query I nosort a\nSELECT 2 - 1\n----\n1\n\nquery I nosort a\nSELECT 2\n----\n2\n"
	for _, rewrite := range []bool{false, true} {
		_, path, output := runText(t, Options{Rewrite: rewrite}, text)
		if diff := cmp.Diff([]int{16}, failedLines(output, path)); diff != "" {
			t.Error(diff, output)
		}
	}
}

func TestNamedConnectionsHaveTheirOwnTransactions(t *testing.T) {
	count := func(n int) string { return fmt.Sprintf("query I\nSELECT count(*) FROM t\n----\n%d\n\n", n) }
	summary, _, output := runText(t, Options{}, threeRows+
		"connection a\nstatement ok\nBEGIN; DELETE FROM t\n\n"+count(3)+"connection a\n"+count(0)+
		"connection a\n\n"+count(0)+"connection b\n"+count(3)+count(0)+
		"statement ok\nCOMMIT\n\nconnection default\n\n"+count(0))
	if diff := cmp.Diff(Summary{Passed: 10}, summary); diff != "" {
		t.Error(diff, output)
	}
}

func TestWritingBehindAnotherConnectionIsBusy(t *testing.T) {
	summary, _, output := runText(t, Options{},
		"connection a\nstatement ok\nBEGIN\n\nstatement error busy\nCREATE TABLE t (n)\n\nstatement ok\nCREATE TABLE t (n)")
	if summary != (Summary{Passed: 2, Failed: 1}) || !strings.Contains(output, ":8: database is busy") {
		t.Errorf("got %+v and:\n%s", summary, output)
	}
}

func TestTimeoutIsNotTheExpectedError(t *testing.T) {
	summary, _, output := runText(t, Options{Timeout: time.Nanosecond},
		"statement error\nWITH RECURSIVE endless (n) AS (SELECT 1 UNION ALL SELECT n FROM endless) SELECT count(*) FROM endless")
	if summary != (Summary{Failed: 1}) || !strings.Contains(output, "gave up after 1ns") {
		t.Errorf("got %+v and:\n%s", summary, output)
	}
}

func TestNoOptimizerReachesEveryConnectionAndSkipsExplain(t *testing.T) {
	const off = "query I\nPRAGMA optimizer\n----\n0\n\n"
	summary, _, output := runText(t, Options{NoOptimizer: true}, off+"connection a\n"+off+
		"query T\n-- a\n/* b */ explain SELECT 1\n----\nno such plan\n\nquery T\nSELECT 'explain'\n----\nexplain")
	if diff := cmp.Diff(Summary{Passed: 3}, summary); diff != "" {
		t.Error(diff, output)
	}
}

func TestOnDiskLeavesNothingBehind(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "a.slt"), threeRows)
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	summary, err := Run(t.Context(), Options{OnDisk: true}, path)
	left, _ := os.ReadDir(temp)
	if err != nil || summary != (Summary{Passed: 2}) || len(left) > 0 {
		t.Errorf("got %+v, error %v, and left %v", summary, err, left)
	}
}

func TestFolderRunsEachFileOnItsOwnDatabase(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "a.slt"), threeRows)
	writeFile(t, filepath.Join(dir, "b.slt"), "\nquery X\nSELECT 1")
	writeFile(t, filepath.Join(dir, "c", "d.test"), threeRows)
	writeFile(t, filepath.Join(dir, "notes.txt"), "not a test")
	summary, err := Run(t.Context(), Options{}, dir)
	if summary != (Summary{Passed: 4, Failed: 1}) || !strings.Contains(fmt.Sprint(err), "b.slt:2: ") {
		t.Errorf("got %+v and error %v", summary, err)
	}
}

func TestRunWithoutRecordsFails(t *testing.T) {
	file := func(text string) string { return writeFile(t, filepath.Join(t.TempDir(), "a.slt"), text) }
	for name, paths := range map[string][]string{
		"no paths":      nil,
		"empty folder":  {t.TempDir()},
		"empty file":    {file("")},
		"only comments": {file(threeRows), file("# a\n\nhash-threshold 8\n")},
		"all skipped":   {file("skipif sett\nstatement ok\nSELECT 1")},
		"halted":        {file("halt\n\n" + threeRows)},
	} {
		if _, err := Run(t.Context(), Options{}, paths...); !strings.Contains(fmt.Sprint(err), "no records") {
			t.Errorf("%s: got error %v", name, err)
		}
	}
	if _, err := Run(t.Context(), Options{}, filepath.Join(t.TempDir(), "absent")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("absent file: got error %v", err)
	}
}

func TestCancellingEndsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	path := writeFile(t, filepath.Join(t.TempDir(), "a.slt"), "statement error\nSELECT 1")
	if summary, err := Run(ctx, Options{}, path); !errors.Is(err, context.Canceled) || summary.Passed > 0 {
		t.Errorf("got %+v and error %v", summary, err)
	}
}
