package parser_test

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
)

// corpus returns the data sets that lie beside the repository.
func corpus(t *testing.T) fs.FS {
	t.Helper()
	const dir = "../../shared/data"
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("no test data: %v", err)
	}
	return os.DirFS(dir)
}

func readFile(t *testing.T, files fs.FS, name string) string {
	t.Helper()
	text, err := fs.ReadFile(files, name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// checkScript parses every statement, and returns their number.
func checkScript(t *testing.T, script string) (count int) {
	t.Helper()
	for piece := range parser.Split(script) {
		parsed, err := piece.Parse()
		if err != nil {
			t.Errorf("%s: %v", piece.Text, err)
			continue
		}
		checkReadsBack(t, parsed.Statement)
		count++
	}
	return count
}

func TestChinookParsesAndReadsBack(t *testing.T) {
	if checkScript(t, readFile(t, corpus(t), "chinook.sql")) == 0 {
		t.Error("no statements")
	}
}

// validSQL returns the SQL of a sqllogictest record if SQLite is to run it without an error.
func validSQL(record string) string {
	for record != "" {
		var line string
		line, record, _ = strings.Cut(record, "\n")
		switch fields := append(strings.Fields(line), "", ""); {
		case fields[0] == "skipif" && fields[1] == "sqlite", fields[0] == "onlyif" && fields[1] != "sqlite":
			return ""
		case fields[0] == "query", fields[0] == "statement" && fields[1] == "ok":
			sql, _, _ := strings.Cut(record, "\n----")
			return sql
		}
	}
	return ""
}

func TestSQLLogicTestParsesAndReadsBack(t *testing.T) {
	files, count := corpus(t), 0
	err := fs.WalkDir(files, "sqllogictest", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".test" {
			return err
		}
		records := strings.Split(readFile(t, files, name), "\n\n")
		if testing.Short() {
			records = records[:min(len(records), 50)]
		}
		for _, record := range records {
			count += checkScript(t, validSQL(record))
		}
		return nil
	})
	if err != nil || count == 0 {
		t.Errorf("error %v after %d statements", err, count)
	}
	t.Logf("%d statements", count)
}

func FuzzParse(f *testing.F) {
	for _, test := range statements {
		f.Add(test[0])
	}
	for _, test := range mistakes {
		f.Add(test[0])
	}
	for script := range scripts {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkFeedingAgrees(t, text)
		parsed, err := parser.Parse(text)
		if err != nil {
			if _, ok := errors.AsType[*sqlerr.SyntaxError](err); !ok && !errors.Is(err, errors.ErrUnsupported) {
				t.Fatalf("unexpected kind of error: %v", err)
			}
			return
		}
		checkReadsBack(t, parsed.Statement)
		if count := checkScript(t, text); count != 1 {
			t.Errorf("one statement splits into %d", count)
		}
	})
}
