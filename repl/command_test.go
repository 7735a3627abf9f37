package repl

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/parser"
)

// expectFiles compares all the files of the working folder, and checks that they are private.
func expectFiles(t *testing.T, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, entry := range entries {
		text, err := os.ReadFile(entry.Name())
		if info, _ := entry.Info(); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
			t.Errorf("%s has mode %v: %v", entry.Name(), info.Mode(), err)
		}
		got[entry.Name()] = string(text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOutputAndOnceSendResultsToFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "two.sql", "SELECT 7; SELECT 8;")
	expect(t, outcome{Stdout: "1\n5\n9\n"}, pipe(t, `SELECT 1;
.output all
SELECT 2;
.once 'just one'
.mode csv
SELECT 3, 3; SELECT 4;
.output
SELECT 5;
.once script
.read two.sql
SELECT 9;
.once unused`))
	expectFiles(t, map[string]string{"two.sql": "SELECT 7; SELECT 8;", "all": "2\n4\n", "just one": "3,3\n", "script": "7\n8\n"})
}

func TestOnceKeepsTheOldFileIfItsStatementFails(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "report", "old")
	expectFailure(t, "", "line 2: integer overflow", pipe(t, ".once report\nSELECT abs(column1) FROM (VALUES (1), (-9223372036854775807 - 1));"))
	expectFailure(t, "", "line 2: open absent/report: ", pipe(t, ".once absent/report\nSELECT 1;"))
	expectFailure(t, "", `line 1: expected the name of a file, not "|less"`, pipe(t, ".once |less"))
	expect(t, outcome{}, pipe(t, ".once "+os.DevNull+"\nSELECT 1;"))
	expectFiles(t, map[string]string{"report": "old"})
}

func TestOpenSwitchesDatabases(t *testing.T) {
	t.Chdir(t.TempDir())
	expect(t, outcome{Stdout: "b\na\na\n"}, pipe(t, ".open one\nCREATE TABLE a (n);\n.open\nCREATE TABLE b (n);\n.tables\n.open one\n.tables\n.open one\n.tables"))
	expectFailure(t, "", "line 2: a transaction is open", pipe(t, "BEGIN;\n.open one"))
	expectFailure(t, "", "line 1: usage: .open", pipe(t, ".open --new one"))
	for _, opts := range []Options{
		{Scripts: []string{".open -readonly one\n.tables\nDROP TABLE a"}},
		{Scripts: []string{".open one\n.open -readonly one\n.tables\nDROP TABLE a"}},
		{Scripts: []string{".open one\n.tables\nDROP TABLE a"}, Database: "file:one?foreign_keys=off", ReadOnly: true},
	} {
		if got := runShell(t, opts); got.Stdout != "a\n" || !strings.Contains(got.Err, "read-only") {
			t.Errorf("%q gave %+v", opts.Scripts, got)
		}
	}
	expect(t, outcome{}, pipe(t, ".open -readonly one\n.open one\nDROP TABLE a;"))
}

func TestTimerReportsApartFromTheRows(t *testing.T) {
	got := pipe(t, ".timer on\nSELECT 1;\n.timer off\nSELECT 2;")
	if got.Stdout != "1\n2\n" || !regexp.MustCompile(`^Run Time: \d+\.\d{3} ms\n$`).MatchString(got.Stderr) {
		t.Errorf("got %+v", got)
	}
}

func TestWrongModesAreNamed(t *testing.T) {
	expectFailure(t, "", "line 1: no such mode: jsn (did you mean json?); the modes are table, ", pipe(t, ".mode jsn"))
	expectFailure(t, "", "line 1: usage: .mode", pipe(t, ".mode json -unguarded"))
	expectFailure(t, "", "no such mode: html", runShell(t, Options{Mode: "html"}))
}

func TestEveryCommandIsInTheHelpAndTheManual(t *testing.T) {
	manual, err := os.ReadFile("../docs/shell.md")
	if err != nil {
		t.Fatal(err)
	}
	all := pipe(t, ".help").Stdout
	for _, c := range commands() {
		if one := pipe(t, ".help "+c.name[1:]).Stdout; !strings.HasPrefix(one, c.name) || !strings.Contains(one, c.example) || !strings.Contains(all, c.example) {
			t.Errorf(".help %s gave %q", c.name, one)
		}
		if !strings.Contains(string(manual), "`"+c.name) {
			t.Errorf("the manual lacks %s", c.name)
		}
	}
	for _, name := range parser.Commands() {
		if one := pipe(t, ".help "+strings.ToLower(name)).Stdout; !strings.Contains(one, "Example: "+name) {
			t.Errorf(".help %s gave %q", name, one)
		}
	}
}

func TestEveryExampleRuns(t *testing.T) {
	const setup = "CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT); ZADD jobs 1 a"
	t.Chdir(t.TempDir())
	writeFile(t, "setup.sql", "SELECT 1;")
	writeFile(t, "users.csv", "id,name\n1,ada\n")
	archive, _ := makeArchive(t, "")
	var examples []string
	for _, c := range commands() {
		examples = append(examples, strings.ReplaceAll(c.example, "file:///backups/shop", archive))
	}
	for _, topic := range slices.Concat(setTopics, clauseTopics) {
		examples = append(examples, topic.example)
	}
	for _, example := range examples {
		if got := runShell(t, Options{Scripts: []string{setup, example}}); got.Err != "" {
			t.Errorf("%s: %s", example, got.Err)
		}
	}
}
