package systest

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mayImport lists, for each top folder, what it may import of ours besides internal/.
var mayImport = map[string][]string{
	".":        {"planner", "catalog", "kv"},
	"planner":  {"parser", "catalog"},
	"executor": {"planner", "catalog", "kv"},
	"catalog":  {"kv"},
	"repl":     {".", "parser"},
	"sqltests": {"."},
	"cmd":      {"repl", "sqltests"},
	"internal": {"parser", "planner", "executor", "catalog", "kv"},
	"examples": {"."},
}

func TestImportsRunOneWayAndOnlyKVKnowsBadger(t *testing.T) {
	const module = "github.com/settdb/sett"
	top := func(path string) string { return strings.Split(filepath.ToSlash(filepath.Clean(path)), "/")[0] }
	err := fs.WalkDir(os.DirFS(repository), ".", func(path string, _ fs.DirEntry, err error) error {
		from := top(filepath.Dir(path))
		if err != nil || from == "bench" || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(repository, path), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			rest, ours := strings.CutPrefix(imported, module)
			to := top("." + rest)
			if ours && to != from && to != "internal" && !slices.Contains(mayImport[from], to) ||
				strings.Contains(imported, "dgraph-io") && from != "kv" {
				t.Errorf("%s imports %s", path, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
