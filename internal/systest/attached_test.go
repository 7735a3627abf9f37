package systest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/ownertest"
)

// TestTheAPIWorksAttached runs the tests of these files again, with what openDB opens behind the protocol for attaching.
func TestTheAPIWorksAttached(t *testing.T) {
	files := []string{"feed", "transaction", "command_blocking", "pragma", "activity*", "queue", "queue_work", "queue_policy", "line", "vacuum_into"}
	if effort.Long() {
		files = append(files, "queue*", "sortedset*", "zrange", "command*", "backup", "trigger", "drop", "script_cache")
	}
	var names []string
	for _, pattern := range files {
		for _, path := range must(filepath.Glob(pattern + "_test.go")) {
			for _, declaration := range must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)).Decls {
				if f, ok := declaration.(*ast.FuncDecl); ok && strings.HasPrefix(f.Name.Name, "Test") {
					names = append(names, f.Name.Name)
				}
			}
		}
	}
	ownertest.Rerun(t, "^("+strings.Join(names, "|")+")$")
}
