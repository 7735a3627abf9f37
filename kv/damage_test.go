package kv

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
)

// An image is the files of a folder by name. Taken from an open store, it is what a kill leaves.
type image map[string][]byte

const firstLog = "00001.mem"

func imageOf(t *testing.T, dir string, patterns ...string) image {
	files := image{}
	for _, pattern := range append(patterns, markFile) {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		check(t, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			check(t, err)
			if filepath.Ext(path) == ".mem" {
				data = data[:64<<10] // the rest is zeros
			}
			files[filepath.Base(path)] = data
		}
	}
	return files
}

// folderOf makes a folder of images, each laid over those before.
func folderOf(t *testing.T, images ...image) string {
	dir := t.TempDir()
	for _, files := range images {
		for name, data := range files {
			check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
	}
	return dir
}

func keysIn(t *testing.T, dir string) int {
	s := openStore(t, Options{Dir: dir})
	n := valuesIn(t, snap(t, s), 'a')["value"]
	check(t, s.Close())
	return n
}

func TestOpenRefusesAManifestCutAtAnyLength(t *testing.T) {
	dir := closedStore(t, 100)
	s := openStore(t, Options{Dir: dir})
	update(t, s, func(tx Tx) { putRange(t, tx, 'b', 0, 100, "value") })
	check(t, s.Close())
	closed := imageOf(t, dir, "MANIFEST", "*.sst")
	update(t, openStore(t, Options{Dir: dir}), func(tx Tx) { putRange(t, tx, 'c', 0, 100, "value") })
	for _, logs := range []image{nil, imageOf(t, dir, "*.mem")} {
		for length := range closed["MANIFEST"] {
			cut := folderOf(t, closed, logs, image{"MANIFEST": closed["MANIFEST"][:length]})
			fails(t, "Open", refusal(t, cut), sqlerr.ErrCorrupt)
		}
	}
}

func TestOpenAcceptsTheTablesOfAnUnfinishedFlushOrCompaction(t *testing.T) {
	dir := closedStore(t, 100)
	s := openStore(t, Options{Dir: dir})
	update(t, s, func(tx Tx) { putRange(t, tx, 'a', 100, 200, "value") })
	before := imageOf(t, dir, "MANIFEST", "*.sst", "*.mem")
	check(t, s.Close())
	written := imageOf(t, dir, "*.sst")
	equal(t, "keys after a flush", 200, keysIn(t, folderOf(t, before, written)))

	closed := imageOf(t, dir, "MANIFEST", "*.sst")
	for name, table := range written {
		half := slices.Concat(table[:len(table)/2], make([]byte, len(table)/2))
		unlisted := image{"000098.sst": table, "000099.sst": half}
		equal(t, "keys beside a copy of "+name, 200, keysIn(t, folderOf(t, closed, unlisted)))
	}

	// The compaction drops every key, so its old tables are newer than any listed.
	s = openStore(t, Options{Dir: dir})
	update(t, s, func(tx Tx) { deleteRange(t, tx, 'a', 0, 200) })
	check(t, s.Close())
	equal(t, "keys after a compaction", 0, keysIn(t, folderOf(t, written, imageOf(t, dir, "MANIFEST", "*.sst"))))
}

// killedAfter returns the files of a store that has made commits of one key each.
func killedAfter(t *testing.T, commits int) image {
	dir := t.TempDir()
	s := openStore(t, Options{Dir: dir, NoSync: true})
	for n := range commits {
		update(t, s, func(tx Tx) { putRange(t, tx, 'a', n, n+1, "value") })
	}
	return imageOf(t, dir, "MANIFEST", firstLog)
}

func TestOpenRefusesALogDamagedBeforeLaterCommits(t *testing.T) {
	files := killedAfter(t, 200)
	equal(t, "keys", 200, keysIn(t, folderOf(t, files)))
	for at := 10*sectorSize + 100; at < 10*sectorSize+200; at++ { // more than a whole commit
		for _, bit := range []byte{0x01, 0x80} {
			log := slices.Clone(files[firstLog])
			log[at] ^= bit
			dir := folderOf(t, files, image{firstLog: log})
			fails(t, "Open", refusal(t, dir), sqlerr.ErrCorrupt)
			equal(t, "the log is unchanged", true, bytes.Equal(log, imageOf(t, dir, firstLog)[firstLog]))
		}
	}
}

func TestOpenRefusesASyncedLogDamagedInItsHeaderOrAmongZeros(t *testing.T) {
	for _, key := range [][]byte{nil, bytes.Repeat([]byte{7}, 16)} {
		dir := t.TempDir()
		s := openStore(t, Options{Dir: dir, Key: key})
		for n := range 20 {
			update(t, s, func(tx Tx) { putRange(t, tx, 'a', n, n+1, string(make([]byte, 1000))) })
		}
		files := imageOf(t, dir, "MANIFEST", "KEYREGISTRY", witnessFile, firstLog)
		places := []int{7, 3000, 5000}
		if key != nil {
			places = append(places, keyIDSize, walHeaderSize-1)
		}
		for _, at := range places {
			log := slices.Clone(files[firstLog])
			log[at] ^= 1
			_, err := Open(Options{Dir: folderOf(t, files, image{firstLog: log}), Key: key})
			fails(t, "Open", err, sqlerr.ErrCorrupt)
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
			check(t, wal(log).check(false))
			check(t, wal(log[:from]).check(true))
			if from%sectorSize == 0 {
				commits := bytes.Count(log[:from], []byte("!badger!txn")) // the last may be torn
				if keys := keysIn(t, folderOf(t, files, image{firstLog: log})); keys != commits && keys != commits-1 {
					t.Fatalf("found %d keys of %d commits", keys, commits)
				}
			}
		}
	}
}

func TestASortedCommitIsWholeOrAbsentWhereverItsLogEnds(t *testing.T) {
	dir := t.TempDir()
	update(t, openStore(t, Options{Dir: dir}), func(tx Tx) {
		putRange(t, tx, 'a', 0, manyWrites+1, "overwritten")
		putRange(t, tx, 'a', 0, manyWrites, "value")
		deleteRange(t, tx, 'a', manyWrites-1, manyWrites+1)
	})
	files := imageOf(t, dir, "MANIFEST", firstLog)
	equal(t, "keys", manyWrites-1, keysIn(t, folderOf(t, files)))
	end := wal(files[firstLog]).commitEnd(walHeaderSize)
	for _, length := range []int{end / 2, end, end + 10} {
		equal(t, "keys after a cut", 0, keysIn(t, folderOf(t, files, image{firstLog: files[firstLog][:length]})))
	}
}
