package lsm

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/settdb/sett/internal/sqlerr"
)

// A syncRecord has how much of each log of a tree has been synced.
type syncRecord struct {
	syncs   int
	lengths map[string]int
}

func recordSyncs(tree *testTree) *syncRecord {
	r := &syncRecord{lengths: map[string]int{}}
	tree.syncFile = func(file *z.MmapFile) error {
		r.syncs++
		r.lengths[filepath.Base(file.Fd.Name())] = int(*tree.current.Load().length)
		return syncMapped(file)
	}
	return r
}

// cutPower returns a copy of a folder in which one in four of the sectors that were written since a sync is as it was then.
func (r *syncRecord) cutPower(t *testing.T, dir string, random *rand.Rand) string {
	files := imageOf(t, dir, "*")
	for name, data := range files {
		if filepath.Ext(name) != logSuffix {
			continue
		}
		synced := max(r.lengths[name], wal(data).entry(walHeaderSize).end) // a log starts with a sync of its link
		for at := synced; at < len(data); at += sectorSize - at%sectorSize {
			if random.IntN(4) == 0 {
				clear(data[at:min(len(data), at+sectorSize-at%sectorSize)])
			}
		}
	}
	return folderOf(t, files)
}

// commitKey stores the n-th key at the next timestamp.
func (tt *testTree) commitKey(n int, value string, durability Durability) {
	tt.t.Helper()
	check(tt.t, tt.Commit(tt.Newest()+1, []Entry{{Key: numbered(n), Value: []byte(value)}}, durability, nil))
}

func TestAPowerCutTakesOnlyTheLastWaivedCommits(t *testing.T) {
	value := strings.Repeat("v", 300)
	for _, key := range [][]byte{nil, testKey} {
		random := rand.New(rand.NewPCG(1, 2))
		tree := open(t, Options{Dir: t.TempDir(), Key: key})
		record := recordSyncs(tree)
		commits, durable, lost := 0, 0, 0
		for round := range 9 {
			if round%3 == 1 {
				tree.commitKey(commits, value, Synced)
				commits++
				durable = commits
			}
			for range 20 {
				tree.commitKey(commits, value, Waived)
				commits++
			}
			cut := open(t, Options{Dir: record.cutPower(t, tree.opts.Dir, random), Key: key})
			kept := cut.values()[value]
			files := cut.Files()
			if kept < durable || files.Get(numbered(kept), allSynced).Value != nil || kept > 0 && files.Get(numbered(kept-1), allSynced).Deleted {
				t.Fatalf("%d of %d commits are left, and they must be the first %d or more", kept, commits, durable)
			}
			files.Release()
			cut.close()
			lost += commits - kept
		}
		equal(t, "the cuts lost something", true, lost > 0)
		equal(t, "syncs", 3, record.syncs)
		equal(t, "commits after a kill", commits, open(t, Options{Dir: folderOf(t, imageOf(t, tree.opts.Dir, "*")), Key: key}).values()[value])
	}
}

func TestALogWithWaivedCommitsIsSyncedBeforeTheNextStarts(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir()})
	record := recordSyncs(tree)
	syncedLength := func(log int) int { return readSyncMark(tree.opts.Dir).syncedLength(log) }
	link := int(*tree.current.Load().length)
	tree.commitKey(0, "value", Waived)
	equal(t, "the marker's synced length", link, syncedLength(1))
	length := int(*tree.current.Load().length)
	check(t, tree.flush())
	equal(t, "synced lengths", map[string]int{firstLog: length}, record.lengths)
	equal(t, "that of the next log", wholeLog, syncedLength(2))
	link = int(*tree.current.Load().length)
	tree.commitKey(1, "value", Waived)
	equal(t, "and after a waiver there", []int{wholeLog, link, 0}, []int{syncedLength(1), syncedLength(2), syncedLength(3)})
}

func TestAMarkerThatIsCutShortPromisesNothing(t *testing.T) {
	for _, mark := range []syncMark{everyWrite, {log: 12, offset: 3456}} {
		text := []byte(mark.text())
		equal(t, "the whole text is read", true, readSyncMark(folderOf(t, image{logMarker: text})) == mark)
		for length := range text {
			equal(t, "the text of the mark", "", readSyncMark(folderOf(t, image{logMarker: text[:length]})).text())
		}
	}
}

func TestSyncCoversWaivedCommitsOnce(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir()})
	record := recordSyncs(tree)
	before := tree.Newest()
	tree.commitKey(0, "value", Waived)
	check(t, tree.Sync(before))
	equal(t, "syncs for the state before", 0, record.syncs)
	for range 2 {
		check(t, tree.Sync(tree.Newest()))
		equal(t, "syncs", 1, record.syncs)
	}
	tree.commitKey(1, "value", Waived)
	last := tree.Newest()
	tree.close()
	check(t, tree.Sync(last))
	equal(t, "syncs with Close's", 2, record.syncs)
}

func TestAFailedSyncOfWaivedCommitsIsNotTriedAgain(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir()})
	tree.commitKey(0, "value", Waived)
	failure := errors.New("the sync failed")
	tree.syncFile = func(*z.MmapFile) error { return failure }
	fails(t, "Sync", tree.Sync(tree.Newest()), failure)
	tree.syncFile = syncMapped
	fails(t, "the next Sync", tree.Sync(tree.Newest()), failure)
	fails(t, "a write", tree.try(1, 2, "value"), failure)
	tree.closed = true
	fails(t, "Close", tree.Close(), failure)
}

func TestOnlyASyncedCommitHasAMeanwhile(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir()})
	record := recordSyncs(tree)
	var syncsBefore []int
	for _, durability := range []Durability{Synced, Waived, Synced} {
		check(t, tree.Commit(tree.Newest()+1, []Entry{{Key: numbered(0)}}, durability, func() { syncsBefore = append(syncsBefore, record.syncs) }))
	}
	equal(t, "syncs before each call", []int{0, 1}, syncsBefore)
	equal(t, "syncs", 2, record.syncs)
}

func TestAWaiverChangesNothingUnderNoSync(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir(), NoSync: true})
	record := recordSyncs(tree)
	tree.commitKey(0, "value", Waived)
	check(t, errors.Join(tree.Sync(tree.Newest()), tree.flush()))
	equal(t, "syncs", 0, record.syncs)
	marker, err := os.ReadFile(filepath.Join(tree.opts.Dir, logMarker))
	check(t, err)
	equal(t, "the marker is empty", true, bytes.Equal(marker, nil))
}

func TestAWaiverHidesNoDamageToTheCommitsBeforeIt(t *testing.T) {
	value := strings.Repeat("v", 300)
	tree := open(t, Options{Dir: t.TempDir()})
	commitTwenty := func(first int) {
		for n := range 20 {
			tree.commitKey(first+n, value, Synced)
		}
	}
	commitTwenty(0)
	files := imageOf(t, tree.opts.Dir, "*")
	check(t, tree.flush())
	commitTwenty(20)
	tree.commitKey(40, value, Waived)
	secondLog := logName(2)
	maps.Copy(files, imageOf(t, tree.opts.Dir, secondLog, logMarker))
	equal(t, "commits without damage", 41, open(t, Options{Dir: folderOf(t, files)}).values()[value])

	withoutSector := func(name string, sector int) image {
		log := slices.Clone(files[name])
		clear(log[sector*sectorSize:][:sectorSize])
		return image{name: log}
	}
	for name, damage := range map[string]image{
		"the start of the log before":  withoutSector(firstLog, 0),
		"the middle of the log before": withoutSector(firstLog, 3),
		"the end of the log before":    {firstLog: lastCommitLost(files[firstLog])},
		"the start of its own log":     withoutSector(secondLog, 0),
		"the middle of its own log":    withoutSector(secondLog, 3),
	} {
		t.Run(name, func(t *testing.T) {
			fails(t, "Open", refusal(t, Options{Dir: folderOf(t, files, damage)}), sqlerr.ErrCorrupt)
		})
	}
}
