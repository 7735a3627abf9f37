package lsm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dgraph-io/badger/v4/table"

	"github.com/settdb/sett/internal/sqlerr"
)

// row is a value of which 200 fill a table.
var row = strings.Repeat("r", tableSize/200)

// filled returns a tree with 1,000 rows in level 0, which a compaction makes six tables of.
func filled(t *testing.T, opts Options) *testTree {
	opts.Dir, opts.NoSync = t.TempDir(), true
	tree := open(t, opts)
	tree.put(0, 10, "overwritten") // so that the flushes overlap
	tree.put(999, 1000, "overwritten")
	tree.put(0, 1000, row)
	check(t, tree.flush())
	return tree
}

// blockTable makes the creation of a table fail, so many tables from now.
func (tt *testTree) blockTable(ahead uint64) {
	check(tt.t, os.WriteFile(table.NewFilename(tt.inside.nextID.Load()+ahead, tt.opts.Dir), nil, 0o600))
}

func countLogs(t *testing.T, dir string) int {
	logs, err := filepath.Glob(filepath.Join(dir, "*"+logSuffix))
	check(t, err)
	return len(logs)
}

func TestACompactionThatLosesATableIsUndone(t *testing.T) {
	want := map[string]int{row: 1000}
	for _, key := range [][]byte{nil, testKey} {
		tree := filled(t, Options{Key: key})
		for _, lost := range []uint64{0, 2, 5} {
			tree.blockTable(lost)
			fails(t, "the compaction", tree.compactNow(), sqlerr.ErrFull)
			equal(t, "values", want, tree.values())
		}
		wantValues(t, Options{Dir: folderOf(t, imageOf(t, tree.opts.Dir, "*")), Key: key}, want)
		check(t, tree.Vacuum(t.Context(), false))
		equal(t, "values after a sound compaction", want, tree.values())
		tree.close()
		wantValues(t, tree.opts, want)
	}
}

func TestAKillBeforeACompactionIsCheckedLosesNothing(t *testing.T) {
	tree := filled(t, Options{})
	tree.compacting.Lock()
	defer tree.compacting.Unlock()
	tree.mu.Lock()
	tree.compaction = new(compaction)
	tree.mu.Unlock()
	tree.blockTable(2)
	check(t, tree.inside.compactOnce(0)) // so Badger does report success

	want := map[string]int{row: 1000}
	tree.refresh()
	equal(t, "values meanwhile", want, tree.values())
	wantValues(t, Options{Dir: folderOf(t, imageOf(t, tree.opts.Dir, "*"))}, want)
}

func TestACompactionStopsBeforeTheDiskIsFull(t *testing.T) {
	var looks atomic.Int64 // at the disk, until it is full
	looks.Store(1 << 30)
	tree := filled(t, Options{FreeSpace: func() (int64, error) { return min(max(looks.Add(-1), 0), 1) << 29, nil }})
	before := imageOf(t, tree.opts.Dir, "*.sst")
	looks.Store(3)
	fails(t, "the compaction", tree.compactNow(), sqlerr.ErrFull)
	equal(t, "tables", len(before), len(imageOf(t, tree.opts.Dir, "*.sst")))
	equal(t, "values", map[string]int{row: 1000}, tree.values())
}

func TestALogThatCannotBeCreatedRefusesWritesForAWhile(t *testing.T) {
	tree := filled(t, Options{})
	obstacle := filepath.Join(tree.opts.Dir, logName(tree.nextLog))
	check(t, os.MkdirAll(filepath.Join(obstacle, "in the way"), 0o700))
	rows := 1000
	for ; tree.try(rows, rows+10, row) == nil; rows += 10 {
		continue
	}
	for range 2 * maxUnflushed {
		fails(t, "a write", tree.try(rows, rows+10, row), sqlerr.ErrFull)
		equal(t, "values", map[string]int{row: rows}, tree.values())
	}

	check(t, tree.Vacuum(t.Context(), false))
	equal(t, "values after a vacuum", map[string]int{row: rows}, tree.values())

	check(t, os.RemoveAll(obstacle))
	tree.put(rows, rows+10, row)
	check(t, tree.retireLogs()) // so that no file goes while the folder is copied
	wantValues(t, Options{Dir: folderOf(t, imageOf(t, tree.opts.Dir, "*"))}, map[string]int{row: rows + 10})
	check(t, tree.Vacuum(t.Context(), false))
	equal(t, "logs", 1, countLogs(t, tree.opts.Dir))
}

func TestWritesAndCloseReturnWhileNoFileCanBeCreated(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir(), NoSync: true})
	check(t, os.MkdirAll(filepath.Join(tree.opts.Dir, logName(tree.nextLog), "in the way"), 0o700))
	for ahead := range uint64(100) {
		tree.blockTable(ahead)
	}
	rows := 0
	for ; tree.try(rows, rows+10, row) == nil; rows += 10 {
		continue
	}
	for range maxUnflushed + 1 { // each would take a place in Badger's queue of flushes
		fails(t, "a write", tree.try(rows, rows+10, row), sqlerr.ErrFull)
	}
	tree.close()
	check(t, os.RemoveAll(filepath.Join(tree.opts.Dir, logName(tree.nextLog))))
	wantValues(t, tree.opts, map[string]int{row: rows})
}

func TestAVacuumWithoutRoomWritesNothing(t *testing.T) {
	var free atomic.Int64
	free.Store(1 << 29)
	tree := filled(t, Options{FreeSpace: func() (int64, error) { return free.Load(), nil }})
	check(t, tree.Vacuum(t.Context(), false))
	free.Store(0)
	written := tree.Written()
	fails(t, "a vacuum", tree.Vacuum(t.Context(), false), sqlerr.ErrFull)
	equal(t, "bytes written", written, tree.Written())
}

func TestAFailedFlushLosesNothing(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir()})
	tree.put(0, 10, "value")
	for ahead := range uint64(100) { // Badger tries once a second
		tree.blockTable(ahead)
	}
	fails(t, "a vacuum", tree.Vacuum(t.Context(), false), sqlerr.ErrFull)
	tree.put(10, 20, "value")
	equal(t, "values", map[string]int{"value": 20}, tree.values())
	tree.close()
	wantValues(t, tree.opts, map[string]int{"value": 20})
}

func TestAManifestThatCannotBeWrittenEndsWritingAndLosesNothing(t *testing.T) {
	tree := filled(t, Options{})
	check(t, (*tree.inside.manifestFile).Close())
	if err := tree.Vacuum(t.Context(), false); err == nil {
		t.Fatal("the vacuum succeeded")
	}
	if err := tree.try(0, 1, "later"); err == nil || errors.Is(err, sqlerr.ErrFull) {
		t.Fatalf("a later write gave %v", err)
	}
	equal(t, "values", map[string]int{row: 1000}, tree.values())
	tree.close()
	wantValues(t, tree.opts, map[string]int{row: 1000})
}

func TestCloseWithoutRoomLeavesTheLog(t *testing.T) {
	var free atomic.Int64
	free.Store(1 << 29)
	tree := open(t, Options{Dir: t.TempDir(), FreeSpace: func() (int64, error) { return free.Load(), nil }})
	tree.put(0, 10, "value")
	free.Store(0)
	tree.close()
	equal(t, "tables", image{LockFile: {}}, imageOf(t, tree.opts.Dir, "*.sst"))
	wantValues(t, Options{Dir: tree.opts.Dir}, map[string]int{"value": 10})
}
