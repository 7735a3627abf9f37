package lsm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
)

// mount returns a new file system in memory.
func mount(t *testing.T, options string) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, options); errors.Is(err, syscall.EPERM) && os.Getenv("CI") != "true" {
		t.Skip("only root can mount")
	} else {
		check(t, err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, 0)) }) // which fails if any file is left open or mapped
	return dir
}

// fillUntilRefused returns the number of rows that the tree took, and checks the refusal's words.
func fillUntilRefused(t *testing.T, tree *testTree, words string) (rows int) {
	t.Helper()
	for ; rows < 20_000; rows += 10 {
		err := tree.Admit(Demand{Bytes: 10 * int64(len(row)), Leave: ForUpdating})
		if err == nil {
			err = tree.try(rows, rows+10, row)
		}
		if err != nil {
			fails(t, "a write", err, sqlerr.ErrFull)
			equal(t, err.Error()+" names the cause", true, strings.Contains(err.Error(), words))
			equal(t, "values", map[string]int{row: rows}, tree.values())
			return rows
		}
	}
	t.Fatal("no write was refused")
	return 0
}

func TestWritesAreRefusedBeforeInodesRunOut(t *testing.T) {
	tree := open(t, Options{Dir: mount(t, "size=400m,nr_inodes=50"), NoSync: true})
	rows := fillUntilRefused(t, tree, "inodes")
	equal(t, "bytes are what is lacking", false, tree.FitsOnlyWithout(Demand{Bytes: 10 * int64(len(row)), Leave: ForUpdating}, tree.Size()))
	check(t, tree.Vacuum(t.Context(), false))
	equal(t, "values", map[string]int{row: rows}, tree.values())
}

func TestWritesAreRefusedBeforeDescriptorsRunOut(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir(), NoSync: true})
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	restore := func() { check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
	defer restore()
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 4 * spareDescriptors, Max: limit.Max}))
	rows := fillUntilRefused(t, tree, "ulimit")
	check(t, tree.Admit(Demand{Bytes: 1000}))
	tree.put(rows-10, rows, "")
	rows -= 10
	check(t, tree.Vacuum(t.Context(), false))
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: spareDescriptors, Max: limit.Max}))
	fails(t, "a vacuum", tree.Vacuum(t.Context(), false), sqlerr.ErrFull)
	restore()
	tree.put(rows, rows+10, row)
	check(t, tree.Vacuum(t.Context(), false))
	equal(t, "values", map[string]int{row: rows + 10}, tree.values())
}

// A limit on the size of files cuts a system call short, and does not bind a mapping.
func TestACommitIsWholeAfterItsWriteFellShort(t *testing.T) {
	for _, key := range [][]byte{nil, testKey} {
		tree := open(t, Options{Dir: t.TempDir(), Key: key})
		var limit syscall.Rlimit
		check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(len(row)), Max: limit.Max}))
		short, refused := tree.try(0, 3, row), tree.try(3, 6, row)
		check(t, errors.Join(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit), short, refused))
		tree.put(6, 9, row)
		killed := folderOf(t, imageOf(t, tree.opts.Dir, "*"))
		equal(t, "values", map[string]int{row: 9}, open(t, Options{Dir: killed, Key: key}).values())
	}
}

func TestAFullDiskWithAnUnfinishedTableOpens(t *testing.T) {
	killed, _ := twoLogs(t, Options{})
	dir := mount(t, "size=8m")
	check(t, os.CopyFS(dir, os.DirFS(folderOf(t, killed, image{"000009.sst": {}}))))
	check(t, os.Truncate(filepath.Join(dir, "000009.sst"), tableSize))
	fails(t, "filling the disk", os.WriteFile(filepath.Join(dir, "ballast"), make([]byte, 8<<20), 0o600), syscall.ENOSPC)
	equal(t, "values", map[string]int{"first": 10, "second": 1}, open(t, Options{Dir: dir}).values())
}

// Recovery would take an empty log for one that has lost its commits, and drop those after it.
func TestAFlushedLogIsNeverSeenEmpty(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir()})
	tree.put(0, 10, "value")
	file, err := os.Open(filepath.Join(tree.opts.Dir, firstLog))
	check(t, err)
	defer file.Close()
	check(t, tree.flush())
	equal(t, "logs", 1, countLogs(t, tree.opts.Dir))
	info, err := file.Stat()
	check(t, err)
	equal(t, "the size of the deleted log", 2*MemtableSize, info.Size())
}

func TestAKilledFolderOpensOnAReadOnlyMount(t *testing.T) {
	killed, _ := twoLogs(t, Options{})
	dir := mount(t, "size=100m")
	check(t, os.CopyFS(dir, os.DirFS(folderOf(t, killed))))
	check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	tree := open(t, Options{Dir: dir})
	equal(t, "values", map[string]int{"first": 10, "second": 1}, tree.values())
	fails(t, "a write", tree.try(0, 1, "later"), sqlerr.ErrReadOnly)
	fails(t, "a vacuum", tree.Vacuum(t.Context(), false), sqlerr.ErrReadOnly)
}
