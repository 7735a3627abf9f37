package local

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/settdb/sett/kv"
)

func TestOpenTakesTheRootOfANewFileSystem(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	s := openStore(t, kv.Options{Dir: dir})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 3, "value") })
	check(t, s.Close())
	equal(t, "keys", 3, keysIn(t, dir))
}

func TestOpenTakesAnEmptyFolderOfAnotherUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as two users")
	}
	dir := t.TempDir()
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	check(t, os.Chmod(dir, 0o777))
	const nobody = 65534
	runtime.LockOSThread() // the user is this thread's alone
	check(t, syscall.Setfsuid(nobody))
	s, err := Open(kv.Options{Dir: dir})
	check(t, syscall.Setfsuid(0))
	runtime.UnlockOSThread()
	check(t, err)
	check(t, s.Close())
	info, err := os.Stat(dir)
	check(t, err)
	equal(t, "permissions", 0o777, info.Mode().Perm())
}
