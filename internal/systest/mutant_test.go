package systest

import (
	"encoding/json"
	"flag"
	"os"
	process "os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/effort"
)

var tryMutants = flag.Bool("mutants", false, "build Sett with faults put in on purpose, and check that the tests find each")

// A mutant is Sett with one piece of its source replaced.
type mutant struct {
	name, file, old, new string
	// test must fail, with output that matches symptom.
	test, symptom string
	// run is the test's folder and flags, if it is not in this folder.
	run []string
}

const (
	killTest = "TestKillsLoseAndTearNothing/"
	lostData = `kill \d+ lost or tore a commit`

	clusterTest = "TestAClusterKeepsItsPromises"

	recordsWrite = "func (c *Cache) record(l *Leaf, write change, ts uint64) {"
	skipsOneLeaf = "var writes, stale = 0, (*Leaf)(nil)\n" + recordsWrite + "if writes++; writes == 500 || l == stale { stale = l; return }"
)

var mutants = []mutant{{
	name: "recovery does not run", file: "kv/local/spill.go",
	old: "if record.Live() {", new: "if false {",
	test: killTest + "spill", symptom: lostData,
}, {
	// Only recovery undoes a transaction that has never had a savepoint.
	name: "a short recovery misses a key", file: "kv/local/undo.go",
	old: "for ts := p.to; ts > p.from; ts-- {", new: "for ts := p.to; ts > p.from && (t.lastID > 0 || len(keys) < 10); ts-- {",
	test: killTest + "spill", symptom: lostData,
}, {
	name: "a long recovery does not bring deleted keys back", file: "kv/local/undo.go",
	old: "last = append(last[:0], version.Key...)", new: "last = append(last[:0], version.Key...); if version.Deleted && t.lastID == 0 { continue }",
	test: killTest + "recovery", symptom: lostData,
}, {
	// Only a kill in the middle of recovery shows this one.
	name: "recovery clears its record first", file: "kv/local/tx.go",
	old: "t.savepoints = nil", new: "t.savepoints = nil; if t.lastID == 0 { t.record(new(writebuf.NewWrite([]byte{undoRecord}, writebuf.Entry{Kind: writebuf.Absent}, 0))) }",
	test: killTest + "recovery", symptom: lostData,
}, {
	name: "VACUUM discards the versions that an undo needs", file: "kv/local/vacuum.go",
	old: "before := s.garbage", new: "before := s.garbage; s.tree.SetHorizon(s.written)",
	test: "TestVacuumKeepsWhatASpilled", symptom: `\(-want \+got\)`,
}, {
	name: "a commit is answered before it is written", file: "kv/local/tx.go",
	old: "return t.await(ts)", new: "if len(t.savepoints) == 0 && t.lastID > 3 { go t.await(ts); return nil }; return t.await(ts)",
	test: killTest + "group", symptom: lostData,
}, {
	name: "a commit takes the sync under way for its own", file: "kv/local/commit.go",
	old: "s.group.done.Wait()", new: "s.group.done.Wait(); go s.awaitDurable(era, ts); return nil",
	test: "TestNoCommitIsAnsweredOrSeenBeforeItsSync/group", symptom: "before its sync",
}, {
	name: "an online build misses the writes beside it", file: "executor/writer.go",
	old: "w.logChange(old, row)", new: "",
	test: killTest + "build", symptom: "missing from index",
}, {
	name: "a rollback does not wait for what it read", file: "kv/local/tx.go",
	old: "return t.began.ts, nil", new: "return 0, nil",
	test: "TestConcurrentHistories", symptom: "porcupine says Illegal",
}, {
	name: "a scan takes an error for its end", file: "executor/scan.go",
	old: "s.m.check(s.cursor.Err())", new: "",
	test: "TestEachFaultOfTheStoreUndoesItsStatement", symptom: "the caller got <nil>",
}, {
	name: "a failed statement keeps its first rows", file: "internal/engine/run.go",
	old: "c.undoTo(before)", new: "error(nil)",
	test: "TestEachFaultOfTheStoreUndoesItsStatement/in_a_transaction", symptom: `\(-want \+got\)`,
}, {
	name: "Close does not stop a statement", file: "executor/machine.go",
	old: "case <-m.Closing:", new: "case <-chan struct{}(nil):",
	test: "TestInterruptedStatement", symptom: `after \d{3,} more rows`,
}, {
	name: "Close leaves the background work running", file: "internal/engine/engine.go",
	old: "e.workers.close()\n\treturn errors.Join(e.archiving.close(), e.store.Close())", new: "return errors.Join(e.archiving.close(), e.store.Close())",
	test: "TestCloseWithWork", symptom: "found unexpected goroutines",
}, {
	name: "one leaf stays stale, in the store's tests", file: "kv/local/leaf/cache.go", old: recordsWrite, new: skipsOneLeaf,
	run: []string{"../../kv/local"}, test: "TestConformance/Memory$", symptom: `want`,
}, {
	name: "one leaf stays stale, in the all-at-once test", file: "kv/local/leaf/cache.go", old: recordsWrite, new: skipsOneLeaf,
	run: []string{"./allatonce", "-caches=256MiB", "-strikes=kill=10"}, test: "TestAllAtOnce", symptom: `seed 1, round \d+: .*\n.*`,
}, {
	name: "a cluster has no fencing", file: "ext/etcd/append.go",
	old: "If(conditions...)", new: "If(conditions[:0]...)",
	run: []string{"./clusterfaults", "-faults=25", "-only=past its lease|primary off from e"}, test: clusterTest,
	// A late append also moves the log's end back, and a node may stop at that before any client is misled.
	symptom: `an acknowledged commit is lost|porcupine says Illegal|or was rolled back`,
}, {
	name: "a node's read does not wait for the log's end", file: "internal/cluster/barrier.go",
	old: "return n.Await(ctx, end.Number)", new: "return n.Await(ctx, max(end.Number, 1)-1)",
	run: []string{"./clusterfaults", "-faults=5"}, test: clusterTest, symptom: `porcupine says Illegal`,
}}

func (m mutant) where() []string {
	if m.run == nil {
		return []string{".", "-kills=400", "-thorough"}
	}
	return m.run
}

// overlay returns a file for go's -overlay flag, which puts the mutated source in place of the real one.
func (m mutant) overlay(t *testing.T) string {
	path := must(filepath.Abs(filepath.Join(repository, m.file)))
	source, err := os.ReadFile(path)
	if n := strings.Count(string(source), m.old); err != nil || n != 1 {
		t.Fatalf("%s holds %q %d times (error: %v): bring the mutant up to date", m.file, m.old, n, err)
	}
	mutated, overlay := filepath.Join(t.TempDir(), "mutated.go"), filepath.Join(t.TempDir(), "overlay.json")
	mustDo(os.WriteFile(mutated, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
	mustDo(os.WriteFile(overlay, must(json.Marshal(map[string]map[string]string{"Replace": {path: mutated}})), 0o600))
	return overlay
}

// A mutant names its source and its test by text, so moving or renaming either would turn it off.
func TestMutantsStillApply(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			overlay := m.overlay(t)
			test, _, _ := strings.Cut(m.test, "/")
			if !slices.ContainsFunc(must(filepath.Glob(filepath.Join(m.where()[0], "*_test.go"))), func(file string) bool {
				return strings.Contains(string(must(os.ReadFile(file))), "\nfunc "+test)
			}) {
				t.Errorf("there is no test %s", test)
			}
			if !effort.Long() {
				return
			}
			build := process.CommandContext(t.Context(), "go", "build", "-overlay", overlay, "-o", os.DevNull, "./"+filepath.Dir(m.file))
			build.Dir = repository
			if output, err := build.CombinedOutput(); err != nil {
				t.Errorf("the mutant does not compile: %v\n%s", err, output)
			}
		})
	}
}

func TestMutantsAreCaught(t *testing.T) {
	if !*tryMutants {
		t.Skip("this builds Sett once for each mutant: ask for it with -mutants")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			args := append([]string{"test", "-vet=off", "-failfast", "-overlay", m.overlay(t), "-run", m.test}, m.where()...)
			run := process.CommandContext(t.Context(), "go", args...)
			run.Env = append(os.Environ(), "SETT_SERVERS=1")
			output, err := run.CombinedOutput()
			found := regexp.MustCompile(m.symptom).Find(output)
			if err == nil || found == nil {
				t.Fatalf("%s did not catch it: %v\n%.2000s", m.test, err, output)
			}
			t.Logf("%s: %s", m.test, found)
		})
	}
}
