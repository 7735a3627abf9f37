package lsm

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"

	"github.com/settdb/sett/internal/sqlerr"
)

func TestAFlushedLogIsNotReplayedOverNewerDeletions(t *testing.T) {
	for _, key := range [][]byte{nil, testKey} {
		tree := open(t, Options{Dir: t.TempDir(), Key: key})
		tree.put(0, 100, "value")
		stale := imageOf(t, tree.opts.Dir, firstLog)
		check(t, tree.flush())
		tree.put(0, 60, "")
		check(t, tree.flush())
		tree.put(1000, 1001, "other") // a table that overlaps neither, so that a compaction can take just those two
		check(t, tree.flush())
		dir := folderOf(t, imageOf(t, tree.opts.Dir, "*"), stale)
		wantValues(t, Options{Dir: dir, Key: key}, map[string]int{"value": 40, "other": 1})
	}
}

// The first release left the logs to Badger, where an open iterator keeps one after its flush.
func TestAFlushedLogWithoutALinkIsNotReplayed(t *testing.T) {
	dir := folderOf(t, image{LockFile: {}})
	db, err := badger.OpenManaged(badger.DefaultOptions(dir).WithLogger(nil).WithCompression(options.None).WithNumCompactors(0).
		WithMemTableSize(1 << 20).WithValueThreshold(MaxValueSize).WithValueLogFileSize(1 << 20))
	check(t, err)
	defer db.Close()
	ts, filler := uint64(Origin), string(make([]byte, 100_000))
	write := func(from, to int, value string) {
		for n := from; n < to; n++ {
			ts++
			txn := db.NewTransactionAt(ts, true)
			if value == "" {
				check(t, txn.Delete(numbered(n)))
			} else {
				check(t, txn.Set(numbered(n), []byte(value)))
			}
			check(t, txn.CommitAt(ts, nil))
		}
	}
	reader := db.NewTransactionAt(ts, false).NewIterator(badger.IteratorOptions{})
	defer reader.Close()
	write(0, 100, "value")
	write(100, 112, filler)
	write(0, 60, "")
	write(200, 235, filler)
	for len(db.Tables()) < 4 || countLogs(t, dir) > 2 {
		time.Sleep(time.Millisecond)
	}
	wantValues(t, Options{Dir: folderOf(t, imageOf(t, dir, "*"))}, map[string]int{"value": 40, filler: 47})
}

// twoLogs returns a folder's files just before a flush: a first log with ten commits, and a second with one.
// It also returns them after that flush.
func twoLogs(t *testing.T, opts Options) (before, after image) {
	opts.Dir = t.TempDir()
	tree := open(t, opts)
	for n := range 10 {
		tree.put(n, n+1, "first")
	}
	before = imageOf(t, opts.Dir, "*")
	check(t, tree.flush())
	tree.put(10, 11, "second")
	after = imageOf(t, opts.Dir, "*")
	before[logName(2)] = after[logName(2)]
	return before, after
}

// lastCommitLost returns a log as a power cut may leave it.
func lastCommitLost(log []byte) []byte {
	_, length, _ := wal(log).replay(nil)
	return slices.Concat(log[:length-10], make([]byte, 100))
}

func TestAPowerCutLeavesAnEarlierCommitAndNoMixOfLogs(t *testing.T) {
	before, after := twoLogs(t, Options{NoSync: true})
	all := map[string]int{"first": 10, "second": 1}
	newTable := table.IDToFilename(1)
	for name, cut := range map[string]struct {
		files []image
		want  map[string]int
	}{
		"nothing lost":                     {[]image{before}, all},
		"the first log's end":              {[]image{before, {firstLog: lastCommitLost(before[firstLog])}}, map[string]int{"first": 9}},
		"the first log, beside its table":  {[]image{before, {firstLog: make([]byte, 4096), newTable: after[newTable]}}, map[string]int{}},
		"the end of a log that is flushed": {[]image{after, {firstLog: lastCommitLost(before[firstLog])}}, all},
		"the record of a table":            {[]image{before, {newTable: after[newTable]}}, all},
		"half of an unrecorded table":      {[]image{before, {newTable: after[newTable][:100]}}, all},
		"the name of a recorded table":     {[]image{before, after, {newTable: nil}}, all},
		"the bytes of a recorded table":    {[]image{before, after, {newTable: make([]byte, len(after[newTable]))}}, all},
	} {
		t.Run(name, func(t *testing.T) { wantValues(t, Options{Dir: folderOf(t, cut.files...)}, cut.want) })
	}
	fails(t, "Open without the table or its log", refusal(t, Options{Dir: folderOf(t, after, image{newTable: nil})}), sqlerr.ErrCorrupt)
}

func TestASyncedLogThatLacksItsEndIsDamage(t *testing.T) {
	before, _ := twoLogs(t, Options{})
	dir := folderOf(t, before, image{firstLog: lastCommitLost(before[firstLog])})
	fails(t, "Open", refusal(t, Options{Dir: dir}), sqlerr.ErrCorrupt)
}

func TestACompactionKeepsWhatAPowerCutCouldGoBackTo(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir(), NoSync: true})
	tree.put(0, 10, "committed")
	committed := tree.Newest()
	check(t, tree.Append(committed+1, []Entry{{Key: numbered(0), Value: []byte("spilled"), Timestamp: committed + 1}}))
	check(t, tree.flush())
	tree.put(10, 11, "the commit of the spill") // moves the horizon, in a log that is not on the disk
	check(t, tree.compactNow())

	cut := open(t, Options{Dir: folderOf(t, imageOf(t, tree.opts.Dir, "MANIFEST", "*.sst"))})
	files := cut.Files()
	defer files.Release()
	equal(t, "the state before the spill", map[string]int{"committed": 10}, valuesAt(t, files, committed))
}

func TestAFolderThatOpenedWithoutRoomTakesWritesOnceThereIsSome(t *testing.T) {
	for _, key := range [][]byte{nil, testKey} {
		_, killed := twoLogs(t, Options{Key: key})
		var free atomic.Int64
		tree := open(t, Options{Dir: folderOf(t, killed), Key: key, FreeSpace: func() (int64, error) { return free.Load(), nil }})
		old := tree.Files()
		fails(t, "a write", tree.try(0, 11, "later"), sqlerr.ErrFull)

		free.Store(1 << 30)
		tree.put(0, 11, "later")
		check(t, tree.Vacuum(t.Context(), false))
		equal(t, "values", map[string]int{"later": 11}, tree.values())
		equal(t, "the old reader's", map[string]int{"first": 10, "second": 1}, valuesAt(t, old, tree.Newest()))
		old.Release()
	}
}

func TestALongManifestIsSummarizedAtTheOpening(t *testing.T) {
	tree := filled(t, Options{})
	for id := range uint64(600) {
		for _, change := range []*pb.ManifestChange{adding(1000+id, badger.TableManifest{}), removing(1000 + id)} {
			check(t, tree.mendManifest(func(map[uint64]badger.TableManifest) changes { return changes{change} }))
		}
	}
	tree.close()
	wantValues(t, tree.opts, map[string]int{row: 1000})
	if size := len(imageOf(t, tree.opts.Dir, "MANIFEST")["MANIFEST"]); size > 1000 {
		t.Errorf("the manifest has %d bytes", size)
	}
}

func TestANewFolderWithoutRoomIsRefused(t *testing.T) {
	_, err := Open(Options{Dir: t.TempDir(), FreeSpace: noRoom})
	fails(t, "Open", err, sqlerr.ErrFull)
}
