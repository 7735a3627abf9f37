package repl

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/settdb/sett"
)

// An outcome is all that a user sees of a run.
type outcome struct{ Stdout, Stderr, Err string }

func runShell(t *testing.T, opts Options) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	opts.Stdout, opts.Stderr = &stdout, &stderr
	err := Run(t.Context(), opts)
	got := outcome{Stdout: stdout.String(), Stderr: stderr.String()}
	if err != nil {
		got.Err = err.Error()
	}
	return got
}

func pipe(t *testing.T, script string) outcome {
	t.Helper()
	return runShell(t, Options{Stdin: strings.NewReader(script)})
}

func expect(t *testing.T, want, got outcome) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// expectFailure leaves the end of the message, which is the engine's, open.
func expectFailure(t *testing.T, stdout, errPrefix string, got outcome) {
	t.Helper()
	if got.Stdout != stdout || !strings.HasPrefix(got.Err, errPrefix) {
		t.Errorf("got %q and error %q, want %q and error %q...", got.Stdout, got.Err, stdout, errPrefix)
	}
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestScriptsPrintWhatSQLite3Prints(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for _, test := range []struct{ name, script, want string }{
		{"nothing", "", ""},
		{"values", "SELECT 1, NULL, 2.0, 1e100, 'a|b', x'4142';", "1||2.0|1.0e+100|a|b|AB\n"},
		{"control characters", "SELECT char(27, 13, 10);", "\x1b\r\n\n"},
		{"several on a line", "SELECT 1; SELECT 2;;\n", "1\n2\n"},
		{"several lines", "SELECT\n1\n;SELECT ';\n';", "1\n;\n\n"},
		{"no last semicolon", "SELECT 1;\nSELECT 2 -- two", "1\n2\n"},
		{"comments", "-- a\n# b's\n/* c;\n.quit\n*/ SELECT 1;", "1\n"},
		{"a dot inside a statement", "SELECT\n.5, '\n.quit\n#';", "0.5|\n.quit\n#\n"},
		{"a long line", "SELECT '" + long + "';", long + "\n"},
		{"returning", "CREATE TABLE t (n); INSERT INTO t VALUES (1), (2) RETURNING n * 2;", "2\n4\n"},
		{"headers", ".headers on\nSELECT 1 AS a, 2 b;\nSELECT 1 WHERE 0;\n.header OFF\nSELECT 3;", "a|b\n1|2\n3\n"},
		{"quit", "SELECT 1;\n.quit\nSELECT 2;", "1\n"},
		{"exit", ".exit\nSELECT 2;", ""},
	} {
		t.Run(test.name, func(t *testing.T) { expect(t, outcome{Stdout: test.want}, pipe(t, test.script)) })
	}
}

func TestMarksAndLineEndsChangeNothing(t *testing.T) {
	const clean = ".headers on\nSELECT 'é\n😀' AS a;\n\n  SELECT FROM;\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, script := range []string{clean, windows, "\ufeff" + windows, little, big} {
		got := runShell(t, Options{Stdin: iotest.OneByteReader(strings.NewReader(script))})
		expectFailure(t, "a\né\n😀\n", "syntax error at line 5, column 10: ", got)
	}
}

func TestLinesThatEndInCRAloneAreNeverSwallowed(t *testing.T) {
	for _, script := range []string{
		"-- c\rCREATE TABLE t (a);\rSELECT 1;\r",
		"-- it's\rSELECT 1;\r\n",
		"# c\rSELECT 1;\r",
		".headers on\rSELECT 1;\r",
		"SELECT 'a\rb';\r-- c\rSELECT 2;\r",
		"SELECT 1 -- c\r+ 2 -- d\r",
		"ZADD z 1 a\rZCARD z\r",
	} {
		expectFailure(t, "", "line 1: a carriage return (CR) alone does not end a line", pipe(t, script))
	}
	for script, want := range map[string]string{
		"SELECT 1;\rSELECT\r2;\r":             "1\n2\n",
		"SELECT '-- a\rb'; -- c\r\r\n":        "-- a\rb\n",
		"/* it's\r */ SELECT 'a\n-- b\rc';\n": "a\n-- b\rc\n",
	} {
		expect(t, outcome{Stdout: want}, pipe(t, script))
	}
}

func TestScriptStopsAtItsFirstError(t *testing.T) {
	for script, want := range map[string]string{
		"\n-- a\nSELECT *\nFROM absent;":     "line 4: no such table: absent",
		"/* é */ SELECT FROM;":               "syntax error at line 2, column 16: ",
		".headers off\n  SELECT 1,\n  FROM;": "syntax error at line 4, column 3: ",
		"SELECT 'open":                       "syntax error at line 2, column 8: ",
		"SELECT * FROM \"\x1b[2J\";":         `line 2: no such table: \x1b[2J`,
		".tabels":                            "line 2: no such command: .tabels (did you mean .tables?)",
		".he":                                "line 2: no such command: .he",
		".help nothing":                      "line 2: no such command: .nothing",
		".headers":                           "line 2: usage: .headers on|off",
		".headers maybe":                     `line 2: expected on or off, not "maybe"`,
		".tables a b":                        "line 2: usage: .tables [PATTERN]",
		".read 'a":                           "line 2: the quote ' is not closed",
		".read absent.sql":                   "line 2: open absent.sql: ",
		".read .":                            "line 2: read .: ",
	} {
		expectFailure(t, "1\n", want, pipe(t, "SELECT 1;\n"+script+"\nSELECT 2;"))
	}
}

func TestSyntaxErrorKeepsItsType(t *testing.T) {
	err := Run(t.Context(), Options{Scripts: []string{"\n SELECT FROM"}, Stdout: io.Discard})
	if syntax, ok := errors.AsType[*sett.SyntaxError](err); !ok || syntax.Line != 2 || syntax.Column != 9 {
		t.Errorf("got error %v", err)
	}
}

func TestArgumentsAreSeparateScriptsInPlaceOfStdin(t *testing.T) {
	got := runShell(t, Options{
		Scripts: []string{"CREATE TABLE t (n)", ".tables", "SELECT 1 AS a;\nDROP TABLE u", "SELECT 2"},
		Header:  true,
		Stdin:   strings.NewReader("SELECT 3;"),
	})
	expectFailure(t, "t\na\n1\n", "argument 3: line 2: no such table: u", got)
}

func TestStatementsRunBeforeTheInputEnds(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("SELECT 1;\nSELECT 2"), iotest.ErrReader(errors.New("cut off")))
	expect(t, outcome{Stdout: "1\n", Err: "cut off"}, runShell(t, Options{Stdin: broken}))
}

func TestOnlyCommittedWorkLasts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "what? 100% #1+")
	run := func(script string) outcome { return runShell(t, Options{Database: dir, Scripts: []string{script}}) }

	expect(t, outcome{Stderr: "Warning: the open transaction is rolled back\n"},
		run("CREATE TABLE t (n); INSERT INTO t VALUES (1); BEGIN; INSERT INTO t VALUES (2)"))
	got := run("INSERT INTO t VALUES (3); BEGIN; INSERT INTO t VALUES (4); DROP TABLE absent; COMMIT")
	if !strings.HasSuffix(got.Err, "\nthe open transaction is rolled back") {
		t.Errorf("got error %q", got.Err)
	}
	expect(t, outcome{Stdout: "1\n3\n"}, run("SELECT n FROM t"))
	if _, err := os.Stat(dir); err != nil {
		t.Error(err)
	}
}

func TestReadRunsFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "outer file.sql", "SELECT 1;\n.read inner.sql\nSELECT 3")
	writeFile(t, "inner.sql", "\ufeffSELECT 2\r\n")
	writeFile(t, "wrong.sql", "\nDROP TABLE u;")
	writeFile(t, "syntax.sql", "\nSELECT FROM;")
	writeFile(t, "quit.sql", ".quit")
	writeFile(t, "self.sql", "SELECT 1;\n.read self.sql")

	expect(t, outcome{Stdout: "1\n2\n3\n4\n"}, pipe(t, ".read \"outer file.sql\"\nSELECT 4;"))
	expect(t, outcome{}, pipe(t, ".read quit.sql\nSELECT 4;"))
	expect(t, outcome{Stdout: strings.Repeat("2\n", 30)}, pipe(t, strings.Repeat(".read inner.sql\n", 30)))
	expectFailure(t, "", "wrong.sql: line 2: no such table: u", pipe(t, ".read wrong.sql\nSELECT 4;"))
	expectFailure(t, "", "syntax.sql: syntax error at line 2, column 8: ", pipe(t, ".read syntax.sql"))
	expectFailure(t, strings.Repeat("1\n", 25), "self.sql: line 2: .read is nested more than 25 deep", pipe(t, ".read self.sql"))
}

func TestSchemaCommandsTakePatterns(t *testing.T) {
	const (
		users  = "CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT);\n"
		byName = "CREATE INDEX by_name ON users (name);\n"
		quoted = "CREATE TABLE \"o'clock\" (n);\n"
		byN    = "CREATE INDEX by_n ON \"o'clock\" (n);\n"
	)
	for command, want := range map[string]string{
		".tables":                 "o'clock\nusers\n",
		".tab US%;":               "users\n",
		".tables o'clock":         "o'clock\n",
		`.tables "' OR 1 OR '"`:   "",
		`.tables user\_`:          "",
		".indexes":                "by_n\nby_name\n",
		"  .indexes \t users":     "by_name\n",
		".schema users":           users + byName,
		".schema by_n":            byN,
		".headers on\n.schema o%": quoted + byN,
	} {
		t.Run(command, func(t *testing.T) { expect(t, outcome{Stdout: want}, pipe(t, users+byName+quoted+byN+command)) })
	}
}
