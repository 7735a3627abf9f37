package systest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/settdb/sett"

// Packages are named by their folders, and the root is ".". As for the go command,
// the pattern "kv/..." stands for kv and everything under it.

// basics may be imported by any package. They import only each other.
var basics = []string{
	"internal/clock", "internal/function/...", "internal/govalue", "internal/immutable", "internal/merge", "internal/percore",
	"internal/redis", "internal/sqlerr", "internal/sqltext", "internal/tabular", "internal/value/...",
}

// mayImport lists what each package may import of ours, besides the basics. The longest pattern that fits applies.
var mayImport = map[string][]string{
	".":                    {"internal/archive", "internal/session", "internal/engine", "internal/live", "internal/dsn", "internal/sqldriver", "internal/testhook", "catalog", "kv", "planner"},
	"sqlite3/...":          {"internal/sqldriver"},
	"internal/sqldriver":   {"internal/session", "internal/live", "internal/dsn"},
	"internal/live":        {"internal/session", "internal/wire", "internal/engine", "internal/dsn", "kv/local/lsm"},
	"internal/wire":        {"internal/session"},
	"internal/archive/...": {"internal/archive/...", "kv", "kv/backup", "kv/commitlog", "kv/local"},
	"internal/session":     {},
	"internal/dsn":         {"parser", "planner/settings", "kv"},
	"internal/engine/...":  {"internal/engine/...", "internal/archive", "internal/session", "internal/dsn", "parser", "planner/...", "executor", "catalog/...", "kv", "kv/backup", "kv/local"},
	"parser":               {},
	"planner":              {"planner/...", "parser", "catalog/..."},
	"planner/...":          {"planner/plan", "parser", "catalog/..."},
	"planner/plan":         {"catalog/..."},
	"executor/...":         {"executor/...", "planner/plan", "catalog/...", "kv", "kv/mask"},
	"catalog":              {"catalog/keyspace", "catalog/layout", "kv"},
	"catalog/keyspace":     {"catalog/layout", "kv"},
	"catalog/layout":       {"kv"},
	"kv":                   {"kv/commitlog"},
	"kv/commitlog":         {},
	"kv/backup":            {"kv"},
	"kv/mask":              {"kv"},
	"kv/kvtest":            {"kv"},
	"kv/local":             {"kv", "kv/backup", "kv/commitlog", "kv/local/..."},
	"kv/local/...":         {"kv", "kv/commitlog", "kv/local/..."},
	"repl/...":             {"repl/...", ".", "internal/archive", "internal/dsn", "internal/session", "parser"},
	"sqltests":             {"."},
	"cmd/...":              {"repl", "sqltests", "ext/..."},
	"ext/resp":             {"internal/session", "internal/live", "internal/dsn"},
	"ext/s3":               {"internal/archive/bucket"},
	"internal/s3test":      {"internal/porttest"},
	"examples/...":         {".", "ext/etcd"},
	"internal/testhook":    {"internal/session", "catalog", "kv"},
	"internal/ownertest":   {".", "internal/session", "internal/wire", "internal/engine", "internal/dsn", "internal/testhook"},
	"internal/effort":      {},
	"internal/timeshare":   {},

	"internal/cluster/coord/...": {"internal/cluster/coord", "kv"},
	"internal/cluster":           {"internal/cluster/coord", "internal/archive", "internal/archive/bucket", "kv", "kv/commitlog", "kv/local"},
	"internal/cluster/memcoord":  {"internal/cluster/coord", "kv"},
	"ext/etcd/...":               {"internal/cluster/coord", "internal/route", "kv"},
	"internal/route":             {"internal/cluster", "internal/cluster/coord", "internal/archive", "internal/session", "internal/live", "internal/wire", "internal/engine", "internal/dsn"},
	"internal/etcdtest":          {"internal/porttest"},
	"internal/porttest":          {},
	"internal/logtest":           {},

	"internal/systest/...": {},
}

// rootMayLink lists the outside code that the root package may bring into a program. None of it is
// a network library. Badger links net/http for its metrics, which is beyond our control.
var rootMayLink = []string{
	"github.com/agnivade/levenshtein", "github.com/alecthomas/participle/v2/...", "github.com/dgraph-io/...",
	"github.com/cespare/xxhash/v2", "github.com/dustin/go-humanize/...", "github.com/gofrs/flock", "github.com/hashicorp/go-immutable-radix/v2",
	"github.com/hashicorp/golang-lru/v2/...", "github.com/klauspost/compress/s2", "golang.org/x/sys/...", "google.golang.org/protobuf/...",
}

func fits(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		top, isTree := strings.CutSuffix(pattern, "/...")
		return name == top || isTree && strings.HasPrefix(name, top+"/")
	})
}

// A sourcePackage is a package without its tests, with the files of every platform.
type sourcePackage struct {
	files         []*ast.File
	ours, outside []string // imports
}

// A sourceTree holds the module's packages by name.
type sourceTree map[string]*sourcePackage

func readSourceTree(t *testing.T, positions *token.FileSet) sourceTree {
	tree := sourceTree{}
	err := fs.WalkDir(os.DirFS(repository), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (name == "bench" || name == ".git" || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(positions, filepath.Join(repository, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		p := tree[path.Dir(name)]
		if p == nil {
			p = &sourcePackage{}
			tree[path.Dir(name)] = p
		}
		p.files = append(p.files, file)
		for _, spec := range file.Imports {
			imported, list := strings.Trim(spec.Path.Value, `"`), &p.outside
			if fits(imported, module+"/...") {
				imported, list = path.Clean("."+strings.TrimPrefix(imported, module)), &p.ours
			}
			if !slices.Contains(*list, imported) {
				*list = append(*list, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

// matching returns the packages that fit the patterns, each of which must name at least one.
func (tree sourceTree) matching(t *testing.T, patterns ...string) (names []string) {
	for _, pattern := range patterns {
		found := slices.DeleteFunc(slices.Sorted(maps.Keys(tree)), func(name string) bool { return !fits(name, pattern) })
		if len(found) == 0 {
			t.Fatalf("there is no package %s: bring this test up to date", pattern)
		}
		names = append(names, found...)
	}
	return names
}

// linkedBy returns a package and all of ours that it depends on.
func (tree sourceTree) linkedBy(name string) []string {
	linked := []string{name}
	for i := 0; i < len(linked); i++ {
		for _, imported := range tree[linked[i]].ours {
			if !slices.Contains(linked, imported) {
				linked = append(linked, imported)
			}
		}
	}
	return linked
}

func TestImportsRunOneWay(t *testing.T) {
	tree := readSourceTree(t, token.NewFileSet())
	for name, p := range tree {
		rule := name
		if _, listed := mayImport[name]; !listed {
			rule = ""
			for _, pattern := range slices.Sorted(maps.Keys(mayImport)) {
				if fits(name, pattern) && len(pattern) > len(rule) {
					rule = pattern
				}
			}
		}
		if rule == "" && !fits(name, basics...) {
			t.Errorf("%s is new: say in mayImport what it may import", name)
		}
		for _, imported := range p.ours {
			if !fits(imported, basics...) && !fits(imported, mayImport[rule]...) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestImportsKeepBadgerInOnePackage(t *testing.T) {
	const adapter = "kv/local/lsm"
	tree := readSourceTree(t, token.NewFileSet())
	tree.matching(t, adapter)
	for name, p := range tree {
		imports := slices.ContainsFunc(p.outside, func(imported string) bool { return fits(imported, "github.com/dgraph-io/...") })
		if imports != (name == adapter) {
			t.Errorf("%s imports Badger: %t; only %s is to", name, imports, adapter)
		}
	}
	for _, name := range tree.matching(t, "kv", "kv/backup", "kv/kvtest", "catalog/...", "parser", "planner/...", "executor/...") {
		if slices.Contains(tree.linkedBy(name), adapter) {
			t.Errorf("%s depends on Badger", name)
		}
	}
}

func TestImportsOfTheRootHoldNoNetworkLibrary(t *testing.T) {
	tree := readSourceTree(t, token.NewFileSet())
	for _, name := range tree.linkedBy(".") {
		for _, imported := range tree[name].outside {
			host, _, _ := strings.Cut(imported, "/")
			switch {
			case strings.Contains(host, ".") && !fits(imported, rootMayLink...):
				t.Errorf("the root links %s by way of %s: if that is no network library, list it in rootMayLink", imported, name)
			case imported == "net" && fits(name, "internal/wire", "internal/live"): // for the owner's Unix socket
			case fits(imported, "net/...", "crypto/tls", "expvar", "log/syslog") && !fits(imported, "net/url", "net/netip"):
				t.Errorf("the root links %s by way of %s", imported, name)
			}
		}
	}
}

func TestCatalogStartsNoGoroutine(t *testing.T) {
	positions := token.NewFileSet()
	tree := readSourceTree(t, positions)
	for _, name := range tree.matching(t, "catalog/...") {
		for _, file := range tree[name].files {
			for node := range ast.Preorder(file) {
				_, starts := node.(*ast.GoStmt)
				// WaitGroup.Go, time.AfterFunc and context.AfterFunc start one too.
				if call, ok := node.(*ast.SelectorExpr); starts || ok && (call.Sel.Name == "Go" || call.Sel.Name == "AfterFunc") {
					t.Errorf("%s starts a goroutine: background work belongs in internal/engine", positions.Position(node.Pos()))
				}
			}
		}
	}
}
