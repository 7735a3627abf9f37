package local

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/lsm"
)

// contents maps the files under path that are not sparse logs to their bytes.
func contents(t *testing.T, path string) map[string]string {
	files := map[string]string{}
	check(t, filepath.Walk(path, func(name string, info os.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var data []byte
		if !info.IsDir() && filepath.Ext(name) != ".mem" {
			data, err = os.ReadFile(name)
		}
		files[name] = info.Mode().String() + string(data)
		return err
	}))
	return files
}

// refusal returns the error of opening path, and checks that the attempt changed nothing.
func refusal(t *testing.T, path string) error {
	t.Helper()
	before := contents(t, path)
	s, err := Open(kv.Options{Dir: path})
	if err == nil {
		check(t, s.Close())
		t.Fatal("the store opened")
	}
	equal(t, "files", before, contents(t, path))
	return err
}

func says(t *testing.T, err error, words string) {
	t.Helper()
	if !strings.Contains(err.Error(), words) {
		t.Fatalf("error %q does not say %q", err, words)
	}
}

func closedStore(t *testing.T, keys int) (dir string) {
	dir = t.TempDir()
	s := openStore(t, kv.Options{Dir: dir})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, "value") })
	check(t, s.Close())
	return dir
}

func TestOpenRefusesAFileAndAFolderOfOtherThings(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "notes.txt")
	check(t, os.WriteFile(file, []byte("notes"), 0o644))
	says(t, refusal(t, file), "it is a file")
	says(t, refusal(t, dir), `not a Sett database, and not empty: it holds "notes.txt"`)
}

func TestOpenLeavesAnotherBadgerDatabaseAlone(t *testing.T) {
	dir := t.TempDir()
	db, err := badger.Open(badger.DefaultOptions(dir).WithLogger(nil))
	check(t, err)
	check(t, db.Update(func(txn *badger.Txn) error { return txn.Set([]byte("k"), []byte("v")) }))
	check(t, db.Close())
	says(t, refusal(t, dir), "not a Sett database")
}

func TestOpenRefusesAFolderInUse(t *testing.T) {
	dir := t.TempDir()
	openStore(t, kv.Options{Dir: dir})
	fails(t, "Open", refusal(t, dir), sqlerr.ErrLocked)
}

func TestOpenRefusesDamagedFiles(t *testing.T) {
	flip := func(at func(size int) int) func([]byte) []byte {
		return func(data []byte) []byte {
			data[at(len(data))] ^= 0x40
			return data
		}
	}
	for name, damage := range map[string]struct {
		pattern string
		change  func([]byte) []byte // nil removes the file
	}{
		"table's block":    {"*.sst", flip(func(size int) int { return size / 2 })},
		"table's index":    {"*.sst", flip(func(size int) int { return size - 40 })},
		"table's footer":   {"*.sst", flip(func(size int) int { return size - 2 })},
		"truncated table":  {"*.sst", func(data []byte) []byte { return data[:len(data)/2] }},
		"empty table":      {"*.sst", func([]byte) []byte { return nil }},
		"missing table":    {"*.sst", nil},
		"manifest":         {"MANIFEST", flip(func(size int) int { return size - 2 })},
		"missing manifest": {"MANIFEST", nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := closedStore(t, 2000)
			files, err := filepath.Glob(filepath.Join(dir, damage.pattern))
			check(t, err)
			data, err := os.ReadFile(files[0])
			check(t, err)
			check(t, os.Remove(files[0]))
			if damage.change != nil {
				check(t, os.WriteFile(files[0], damage.change(data), 0o600))
			}
			fails(t, "Open", refusal(t, dir), sqlerr.ErrCorrupt)
		})
	}
}

func TestOpenCopesWithWhatAKillLeaves(t *testing.T) {
	leave := func(dir string, names ...string) {
		for _, name := range names {
			check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
	}
	dir := closedStore(t, 3)
	leave(dir, "00007.mem", "000009.vlog", "000099.sst")
	equal(t, "values", map[string]int{"value": 3}, valuesIn(t, snap(t, openStore(t, kv.Options{Dir: dir})), 'a'))

	creation := []string{lsm.LockFile, "LOCK", "MANIFEST-REWRITE", "REWRITE-KEYREGISTRY", "00001.mem", "DISCARD", "000001.vlog"}
	for n := range creation {
		dir := t.TempDir()
		leave(dir, creation[:n+1]...)
		s := openStore(t, kv.Options{Dir: dir})
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 1, "value") })
		check(t, s.Close())
	}
}

func TestFolderIsPrivate(t *testing.T) {
	empty := t.TempDir()
	check(t, os.Chmod(empty, 0o755))
	for _, dir := range []string{empty, filepath.Join(t.TempDir(), "new", "db")} {
		openStore(t, kv.Options{Dir: dir})
		info, err := os.Stat(dir)
		check(t, err)
		equal(t, "permissions", 0o700, info.Mode().Perm())
	}
}

func TestCloseLeavesNoGoroutines(t *testing.T) {
	before := runtime.NumGoroutine()
	s := openStore(t, kv.Options{Dir: t.TempDir(), SpillBytes: 1000})
	tx := begin(t, s)
	putRange(t, tx, 'a', 0, 100, "value")
	equal(t, "Next", true, tx.Scan(whole('a'), false).Next())
	waiting := make(chan error)
	go func() {
		_, err := s.Begin(t.Context())
		waiting <- err
	}()
	check(t, s.Close())
	fails(t, "the waiting Begin", <-waiting, sqlerr.ErrClosed)
	eventually(t, "the goroutines end", func() bool { return runtime.NumGoroutine() <= before })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
