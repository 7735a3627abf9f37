package lsm

import (
	"bytes"
	"slices"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
)

const firstLog = "00001.mem"

func TestOpenRefusesAManifestCutAtAnyLength(t *testing.T) {
	opts := Options{Dir: t.TempDir()}
	for n := range 2 {
		tree := open(t, opts)
		tree.put(100*n, 100*(n+1), "value")
		tree.close()
	}
	closed := imageOf(t, opts.Dir, "MANIFEST", "*.sst")
	open(t, opts).put(200, 300, "value")
	for _, logs := range []image{nil, imageOf(t, opts.Dir, "*.mem")} {
		for length := range closed["MANIFEST"] {
			cut := folderOf(t, closed, logs, image{"MANIFEST": closed["MANIFEST"][:length]})
			fails(t, "Open", refusal(t, Options{Dir: cut}), sqlerr.ErrCorrupt)
		}
	}
}

// killedAfter returns the files of a tree that has made commits of one key each, without syncs.
func killedAfter(t *testing.T, commits int) image {
	tree := open(t, Options{Dir: t.TempDir(), NoSync: true})
	for n := range commits {
		tree.put(n, n+1, "value")
	}
	return imageOf(t, tree.opts.Dir, "MANIFEST", firstLog)
}

func keysIn(t *testing.T, dir string) int {
	tree := open(t, Options{Dir: dir})
	defer tree.close()
	return tree.values()["value"]
}

func TestOpenRefusesALogDamagedBeforeLaterCommits(t *testing.T) {
	files := killedAfter(t, 200)
	equal(t, "keys", 200, keysIn(t, folderOf(t, files)))
	for at := 10*sectorSize + 100; at < 10*sectorSize+200; at++ { // more than a whole commit
		for _, bit := range []byte{0x01, 0x80} {
			log := slices.Clone(files[firstLog])
			log[at] ^= bit
			fails(t, "Open", refusal(t, Options{Dir: folderOf(t, files, image{firstLog: log})}), sqlerr.ErrCorrupt)
		}
	}
}

func TestOpenRefusesASyncedLogDamagedInItsHeaderOrAmongZeros(t *testing.T) {
	for _, key := range [][]byte{nil, testKey} {
		tree := open(t, Options{Dir: t.TempDir(), Key: key})
		for n := range 20 {
			tree.put(n, n+1, string(make([]byte, 1000)))
		}
		files := imageOf(t, tree.opts.Dir, "MANIFEST", "KEYREGISTRY", logMarker, firstLog)
		places := []int{7, 3000, 5000}
		if key != nil {
			places = append(places, keyIDSize, walHeaderSize-1)
		}
		for _, at := range places {
			log := slices.Clone(files[firstLog])
			log[at] ^= 1
			fails(t, "Open", refusal(t, Options{Dir: folderOf(t, files, image{firstLog: log}), Key: key}), sqlerr.ErrCorrupt)
		}
	}
}

func TestOpenAcceptsALogThatACrashTore(t *testing.T) {
	files := killedAfter(t, 200)
	const sectorEnd = 10 * sectorSize
	for from := sectorEnd - sectorSize; from < sectorEnd; from++ {
		for _, to := range []int{sectorEnd, len(files[firstLog])} {
			log := slices.Clone(files[firstLog])
			clear(log[from:to])
			check(t, wal(log).check(0))
			check(t, wal(log[:from]).check(wholeLog))
			if from%sectorSize == 0 {
				commits := bytes.Count(log[:from], []byte(commitKey)) - 1 // one is the link, and the last may be torn
				if keys := keysIn(t, folderOf(t, files, image{firstLog: log})); keys != commits && keys != commits-1 {
					t.Fatalf("found %d keys of %d commits", keys, commits)
				}
			}
		}
	}
}

func TestALargeCommitIsWholeOrAbsentWhereverItsLogEnds(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir()})
	const manyEntries = 256
	var entries []Entry
	for _, value := range []string{"overwritten", "value"} {
		for n := range manyEntries {
			entries = append(entries, Entry{Key: numbered(n), Value: []byte(value)})
		}
	}
	check(t, tree.Commit(2, append(entries, Entry{Key: numbered(7), Deleted: true}), Synced, nil))
	files := imageOf(t, tree.opts.Dir, "MANIFEST", firstLog)
	equal(t, "keys", manyEntries-1, keysIn(t, folderOf(t, files)))
	end := wal(files[firstLog]).commitEnd(walHeaderSize + 1)
	for _, length := range []int{end / 2, end, end + 10} {
		equal(t, "keys after a cut", 0, keysIn(t, folderOf(t, files, image{firstLog: files[firstLog][:length]})))
	}
}
