package planner_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
	"github.com/settdb/sett/planner/settings"
)

var rewrite = flag.Bool("rewrite", false, "write the plans that the planner gives into testdata, in place of the expected ones")

const divider = "\n----\n"

// TestPlans runs the files in testdata, each on an empty database. A file is paragraphs with an
// empty line between them, and each paragraph is one statement, with any comments before it.
//
// A statement alone is run. One that is followed by a line of four dashes is only planned, and
// the rest of the paragraph is its EXPLAIN, or its error:
//
//	SELECT * FROM users WHERE id = 7
//	----
//	Primary key get users (id = 7)  (estimated rows=1)
//
// After a change to the planner, run go test ./planner -rewrite, and read the difference in git.
func TestPlans(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no files: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			check(t, err)
			db := newDatabase(t)
			paragraphs := strings.Split(strings.TrimSpace(string(text)), "\n\n")
			for i, paragraph := range paragraphs {
				sql, want, planOnly := strings.Cut(paragraph+"\n", divider)
				got, err := db.do(sql, planOnly)
				switch {
				case err != nil && !planOnly:
					t.Fatalf("%s: %v", sql, err)
				case !planOnly:
					continue
				case err != nil:
					got = "error: " + err.Error()
				}
				paragraphs[i] = sql + divider + got
				if diff := cmp.Diff(strings.TrimSpace(want), got); diff != "" && !*rewrite {
					t.Errorf("%s (-want +got):\n%s", sql, diff)
				}
			}
			if *rewrite {
				check(t, os.WriteFile(path, []byte(strings.Join(paragraphs, "\n\n")+"\n"), 0o644))
			}
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A database is one transaction on a store in memory. It has no engine, so nothing
// but ANALYZE takes statistics, and the plans do not depend on timing.
type database struct {
	t        testing.TB
	tx       kv.Tx
	catalog  *catalog.Catalog
	settings settings.Settings
	analyze  bool // EXPLAIN runs the statement
}

func newDatabase(t testing.TB) *database {
	store, err := local.Open(kv.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	tx, err := store.Begin(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, tx.Rollback()) })
	db := &database{t: t, tx: tx, catalog: catalog.New()}
	schema, err := db.catalog.Schema(tx)
	check(t, err)
	check(t, db.catalog.Load(tx, schema))
	return db
}

// do runs a statement, or returns its EXPLAIN with every parameter set to 1.
func (db *database) do(sql string, explain bool) (string, error) {
	parsed, err := parser.Parse(sql)
	check(db.t, err)
	if pragma, ok := parsed.Statement.(*parser.Pragma); ok {
		if isSetting, err := db.settings.Set(pragma); isSetting {
			return "", err
		}
	}
	schema, err := db.catalog.Schema(db.tx)
	check(db.t, err)
	built, err := planner.Build(planner.Input{
		Statement: parsed.Statement, Text: sql, Params: len(parsed.Params), Schema: schema, Tracker: db.catalog.Tracker, Settings: db.settings,
	})
	if err != nil {
		return "", err
	}
	view := db.tx.View()
	defer view.Close()
	env := executor.Env{Reader: view, Tx: db.tx, Catalog: db.catalog, Schema: schema, Session: &executor.Session{}, MemoryLimit: 1 << 30}
	for range parsed.Params {
		env.Args = append(env.Args, value.Int(1))
	}
	var run *executor.Run
	if program := executor.NewProgram(built); explain {
		run = program.Explain(db.t.Context(), env, db.analyze)
	} else {
		run = program.Start(db.t.Context(), env)
	}
	defer run.Close()
	var lines []string
	for run.Next() {
		lines = append(lines, run.Column(0).Text())
	}
	return strings.Join(lines, "\n"), run.Err()
}
