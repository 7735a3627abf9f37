package differential

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var (
	queries = flag.Int("queries", 600, "how many queries to compare the work of")
	visitor = flag.String("visitor", "", "where to keep the program that counts SQLite's work, so that it is compiled only once")
	naive   = flag.Bool("naive", true, "compare those queries' rows with the optimizer off too, which takes most of the time")
)

const (
	queriesPerSeed = 100
	// A query may read freeKeys, or else mostWork times as many keys as SQLite visits rows or moves its cursors, whichever is more.
	freeKeys, mostWork = 200, 20
)

var keysRead = regexp.MustCompile(`keys read=(\d+)`)

func TestSettWorksNoHarderThanSQLite(t *testing.T) {
	program := buildVisitor(t)
	operators := []string{
		"Merge by", "Merge (", "ranges merged", "NULLs apart", "Skip to each prefix", "Branch on", "Try, or fall back", "Union of joins", "looked up",
	}
	uses, withRows, excessive, overRows := map[string]int{}, 0, 0, 0
	for i := range uint64((*queries + queriesPerSeed - 1) / queriesPerSeed) {
		t.Run(fmt.Sprint("seed_", *firstSeed+i), func(t *testing.T) {
			tr, visits := newTrial(t, *firstSeed+i, nil, nil), startVisitor(t, program)
			if !*naive {
				tr.parties = []party{tr.parties[0], tr.parties[2]}
			}
			for _, s := range tr.fleet() {
				if a, _ := tr.compare(s); a.Failed {
					t.Fatalf("%s failed", s.sql)
				}
				visits(s)
			}
			for range queriesPerSeed {
				s := tr.fleetQuery()
				a, compared := tr.compare(s)
				if !compared {
					continue
				}
				withRows += btoi(len(a.Rows) > 0)
				plan, keys := tr.analyze(s)
				for _, operator := range operators {
					uses[operator] += btoi(strings.Contains(plan, operator))
				}
				e := visits(s)
				overRows += btoi(keys > max(freeKeys, mostWork*e.rows))
				if keys > max(freeKeys, mostWork*e.rows, mostWork*e.moves) {
					excessive++
					t.Errorf("Sett read %d keys, and SQLite visited %d rows in %d moves:\n%s\n%s", keys, e.rows, e.moves, cmp.Or(s.sqlite, s.sql), plan)
					tr.saveScript(cmp.Or(s.sqlite, s.sql) + ";")
				}
			}
		})
	}
	t.Logf("%d queries gave rows, and %d took too much work (%d by SQLite's visits alone); plans with each operator: %v",
		withRows, excessive, overRows, uses)
	if withRows < *queries*2/5 {
		t.Errorf("only %d queries gave rows", withRows)
	}
	for _, operator := range operators {
		if uses[operator] < *queries/400 {
			t.Errorf("too few plans have %q", operator)
		}
	}
}

// analyze returns Sett's plan for a query, and how many keys that reads.
func (tr *trial) analyze(s statement) (plan string, keys int) {
	a, err := tr.parties[0].query(tr.Context(), statement{sql: "EXPLAIN ANALYZE " + s.sql, args: s.args, ordered: true})
	if err != nil {
		tr.Fatalf("EXPLAIN ANALYZE %s: %v", s.sql, err)
	}
	plan = strings.Join(a.Rows, "\n")
	if keys, err = strconv.Atoi(keysRead.FindStringSubmatch(plan)[1]); err != nil {
		tr.Fatal(err)
	}
	return plan, keys
}

// buildVisitor compiles the driver's SQLite into a program of its own, since the driver leaves sqlite3_stmt_scanstatus out.
func buildVisitor(t *testing.T) string {
	program := cmp.Or(*visitor, filepath.Join(t.TempDir(), "visits"))
	if _, err := exec.LookPath(program); err == nil {
		return program
	}
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/mattn/go-sqlite3").Output()
	if err != nil {
		t.Fatalf("finding SQLite's source: %v", err)
	}
	source := strings.TrimSpace(string(listed))
	output, err := exec.CommandContext(t.Context(), "gcc", "-DSQLITE_ENABLE_STMT_SCANSTATUS", "-DSQLITE_ENABLE_BYTECODE_VTAB",
		"-DSQLITE_OMIT_LOAD_EXTENSION", "-DSQLITE_THREADSAFE=0",
		"-I", source, "-o", program, "testdata/visits.c", filepath.Join(source, "sqlite3-binding.c"), "-lm").CombinedOutput()
	if err != nil {
		t.Fatalf("compiling SQLite: %v\n%s", err, output)
	}
	return program
}

// An effort is what SQLite did for a statement, counted in two ways that testdata/visits.c explains.
type effort struct{ rows, moves int }

// startVisitor returns a function that runs a statement in a new SQLite database.
func startVisitor(t *testing.T, program string) func(statement) effort {
	command := exec.Command(program)
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := cmp.Or(inputErr, outputErr, command.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cmp.Or(input.Close(), command.Wait()); err != nil {
			t.Error(err)
		}
	})
	replies := bufio.NewReader(output)
	return func(s statement) (e effort) {
		_, writeErr := io.WriteString(input, cmp.Or(s.sqlite, s.sql)+"\n")
		reply, readErr := replies.ReadString('\n')
		_, err := fmt.Sscan(reply, &e.rows, &e.moves)
		if err := cmp.Or(writeErr, readErr, err); err != nil {
			t.Fatalf("counting SQLite's work for %s: %v", s.sql, err)
		}
		return e
	}
}
