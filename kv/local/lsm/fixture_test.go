package lsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func fails(t *testing.T, what string, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("%s: got error %v, want %v", what, err, target)
	}
}

var testKey = bytes.Repeat([]byte{7}, 16)

// A testTree is closed by the test's end, if not before.
type testTree struct {
	*Tree
	t      *testing.T
	closed bool
}

func open(t *testing.T, opts Options) *testTree {
	t.Helper()
	tree, err := Open(opts)
	check(t, err)
	opened := &testTree{Tree: tree, t: t}
	tree.SetHorizon(tree.Newest())
	t.Cleanup(opened.close)
	return opened
}

func (tt *testTree) close() {
	if !tt.closed {
		tt.closed = true
		check(tt.t, tt.Close())
	}
}

func numbered(n int) []byte { return binary.BigEndian.AppendUint64([]byte{'k'}, uint64(n)) }

// try commits a value for the keys from one number up to another. The empty value deletes them.
func (tt *testTree) try(from, to int, value string) error {
	var entries []Entry
	for n := from; n < to; n++ {
		entries = append(entries, Entry{Key: numbered(n), Value: []byte(value), Deleted: value == ""})
	}
	ts := tt.Newest() + 1
	err := tt.Commit(ts, entries, Synced, nil)
	if err == nil {
		tt.SetHorizon(ts)
	}
	return err
}

// put is try in as many commits as it takes.
func (tt *testTree) put(from, to int, value string) {
	tt.t.Helper()
	for step := MaxWriteSize / (len(value) + 2*EntryOverhead); from < to; from += step {
		check(tt.t, tt.try(from, min(from+step, to), value))
	}
}

// compactNow compacts level 0 whether or not it is due.
func (tt *testTree) compactNow() error {
	tt.compacting.Lock()
	defer tt.compacting.Unlock()
	return tt.compact(0)
}

// values counts how often each value occurs in the latest state.
func (tt *testTree) values() map[string]int {
	files := tt.Files()
	defer files.Release()
	return valuesAt(tt.t, files, math.MaxUint64)
}

// valuesAt scans the state at a timestamp, and holds Get against what it finds.
func valuesAt(t *testing.T, files *FileSet, ts uint64) map[string]int {
	t.Helper()
	values := map[string]int{}
	it := files.Iterate(false)
	defer it.Close()
	var last []byte
	for it.Seek([]byte{0}); it.Valid(); it.Next() {
		if e := it.Entry(); e.Timestamp <= ts && !bytes.Equal(e.Key, last) {
			last = bytes.Clone(e.Key)
			if got := files.Get(last, ts); got.Deleted != e.Deleted || !bytes.Equal(got.Value, e.Value) {
				t.Fatalf("a scan and a lookup differ on key %x", last)
			}
			if !e.Deleted {
				values[string(e.Value)]++
			}
		}
	}
	return values
}

// An image is the files of a folder by name. Taken from an open tree, it is what a kill leaves.
type image map[string][]byte

func imageOf(t *testing.T, dir string, patterns ...string) image {
	t.Helper()
	files := image{}
	for _, pattern := range append(patterns, LockFile) {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		check(t, err)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			check(t, err)
			if filepath.Ext(path) == logSuffix { // the rest is zeros
				data = bytes.Clone(data[:min(len(data), len(bytes.TrimRight(data, "\x00"))+sectorSize)])
			}
			files[filepath.Base(path)] = data
		}
	}
	return files
}

// folderOf makes a folder of images, each laid over those before. A nil file is left out.
func folderOf(t *testing.T, images ...image) string {
	t.Helper()
	dir := t.TempDir()
	for _, files := range images {
		for name, data := range files {
			if data == nil {
				check(t, os.Remove(filepath.Join(dir, name)))
			} else {
				check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
			}
		}
	}
	return dir
}

func noRoom() (int64, error) { return 0, nil }

// wantValues opens a folder without room to write, and then three times with it. Each time it compacts the oldest tables.
func wantValues(t *testing.T, opts Options, want map[string]int) {
	t.Helper()
	full, before := opts, imageOf(t, opts.Dir, "*")
	full.FreeSpace = noRoom
	tree := open(t, full)
	equal(t, "values on a full disk", want, tree.values())
	tree.close()
	equal(t, "the full disk's files are unchanged", true, cmp.Equal(before, imageOf(t, opts.Dir, "*"), cmp.Comparer(bytes.Equal)))
	for range 3 {
		tree := open(t, opts)
		check(t, tree.Start())
		equal(t, "values", want, tree.values())
		if len(tree.files.Load().levels[0]) > 0 {
			check(t, tree.compactNow())
		}
		equal(t, "values after a compaction", want, tree.values())
		tree.close()
	}
}

// refusal returns the error of opening a folder, and checks that the attempt changed nothing.
func refusal(t *testing.T, opts Options) error {
	t.Helper()
	before := imageOf(t, opts.Dir, "*")
	tree, err := Open(opts)
	if err == nil {
		check(t, tree.Close())
		t.Fatal("the tree opened")
	}
	equal(t, "the files are unchanged", true, cmp.Equal(before, imageOf(t, opts.Dir, "*"), cmp.Comparer(bytes.Equal)))
	return err
}
