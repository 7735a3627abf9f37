package lsm

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dgraph-io/badger/v4/table"

	"github.com/settdb/sett/internal/sqlerr"
)

func (tt *testTree) versions() (n int) {
	files := tt.Files()
	defer files.Release()
	it := files.Iterate(false)
	defer it.Close()
	for it.Seek([]byte{0}); it.Valid(); it.Next() {
		n++
	}
	return n
}

func TestAnOldReaderHoldsBackNoVersion(t *testing.T) {
	for _, opts := range []Options{{}, {Dir: t.TempDir(), NoSync: true}} {
		tree := open(t, opts)
		tree.put(0, 3, "old")
		check(t, tree.Vacuum(t.Context(), false))
		old, began := tree.Files(), tree.Newest()
		for n := range 2000 {
			tree.put(0, 1, fmt.Sprint(row, n))
		}
		tree.put(1, 2, "")
		check(t, tree.Vacuum(t.Context(), false))
		equal(t, "versions in the tree", 2, tree.versions())
		equal(t, "the old reader's values", map[string]int{"old": 3}, valuesAt(t, old, began))
		old.Release()
	}
}

func TestVacuumRewritesTablesThatNothingOverlaps(t *testing.T) {
	const rows = 2 * vacuumSlice * 200
	tree := open(t, Options{NoSync: true})
	tree.put(0, rows, row)
	horizon := tree.Newest()
	for n := 0; n < rows; n += 100 {
		check(t, tree.Commit(tree.Newest()+1, []Entry{{Key: numbered(n), Deleted: true}}, Synced, nil))
	}
	tree.SetHorizon(horizon)
	check(t, tree.Vacuum(t.Context(), false))
	equal(t, "versions that the horizon keeps", rows+rows/100, tree.versions())
	tree.SetHorizon(tree.Newest())
	check(t, tree.Vacuum(t.Context(), false))
	equal(t, "versions", rows-rows/100, tree.versions())
}

// stalledVacuum starts a vacuum, and returns when its first compaction is about to write its record, which it cannot until resume.
func stalledVacuum(t *testing.T, tree *testTree) (resume func() error) {
	tree.inside.manifestLock.Lock()
	done := make(chan error)
	go func() { done <- tree.Vacuum(t.Context(), false) }()
	for started := false; !started; runtime.Gosched() {
		tree.mu.Lock()
		started = tree.compaction != nil && tree.compaction.mayInstall
		tree.mu.Unlock()
	}
	return func() error {
		tree.inside.manifestLock.Unlock()
		return <-done
	}
}

func TestNoReadOrWriteWaitsForAVacuum(t *testing.T) {
	tree := filled(t, Options{})
	resume := stalledVacuum(t, tree)
	tree.put(1000, 3000, row) // more than two memtables
	equal(t, "values", map[string]int{row: 3000}, tree.values())
	check(t, resume())
	equal(t, "values afterwards", map[string]int{row: 3000}, tree.values())
}

func TestCloseGivesUpACompaction(t *testing.T) {
	tree := filled(t, Options{})
	tree.deadline.Store(new(time.Now())) // as when Close has waited its time
	fails(t, "the compaction", tree.compactNow(), sqlerr.ErrClosed)
	tree.close()
	wantValues(t, tree.opts, map[string]int{row: 1000})
}

func TestShortProgramsSeldomRewriteTheDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where no program lasts until the compactor's first turn
		tree := filled(t, Options{})
		check(t, tree.Vacuum(t.Context(), false))
		tree.close()
		var last uint64
		rewrites := 0
		for n := range 2 * levelZeroCrowded {
			tree := open(t, tree.opts)
			tree.put(0, 1, "first")
			tree.put(1000+n, 1001+n, "last")
			files := tree.files.Load()
			if id := files.levels[levelCount-1][1].ID(); id != last {
				last, rewrites = id, rewrites+min(n, 1)
			}
			equal(t, "level 0 is bounded", true, len(files.levels[0]) < levelZeroCrowded)
			tree.close()
		}
		equal(t, "rewrites before the last closing", 1, rewrites)
	})
}

func TestLevelZeroIsCompactedOnceWritersRestUnlessItIsCached(t *testing.T) {
	for cacheSize, tables := range map[int64]int{MemtableSize: 0, 4 * MemtableSize: 3} {
		synctest.Test(t, func(t *testing.T) {
			tree := filled(t, Options{CacheSize: cacheSize})
			tree.put(500, 1000, row)
			check(t, tree.flush())
			synctest.Wait()
			equal(t, "tables in level 0", 3, len(tree.files.Load().levels[0]))
			time.Sleep(2 * settlingTime)
			synctest.Wait()
			equal(t, "tables in level 0 after a rest", tables, len(tree.files.Load().levels[0]))
		})
	}
}

func TestOverwrittenVersionsAreCompactedBeforeAWriteIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where a writer's patience outlasts any work
		tree := open(t, Options{Dir: t.TempDir(), NoSync: true, FreeSpace: func() (int64, error) { return 64 << 20, nil }})
		for range 400 {
			check(t, tree.Admit(Demand{Bytes: 10 * int64(len(row)), Leave: ForUpdating}))
			tree.put(0, 10, row)
		}
	})
}

func TestAThrottledWriterWaitsBrieflyAndHonoursItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree, files := new(Tree), new(FileSet)
		tree.files.Store(files)
		waited := func(tables int, bytes int64) time.Duration {
			files.levels[0] = make([]*table.Table, tables)
			tree.charge(bytes)
			start := time.Now()
			check(t, tree.Pace(t.Context()))
			return time.Since(start)
		}
		equal(t, "while compactions keep up", 0, waited(levelZeroThrottled, 1<<20))
		equal(t, "when they lag", 2*delayPerMiB, waited(levelZeroThrottled+2, 1<<20))
		equal(t, "when they lag far", longestDelay, waited(1000, 1<<20))

		tree.charge(1 << 20)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		fails(t, "Pace", tree.Pace(ctx), context.DeadlineExceeded)
	})
}
