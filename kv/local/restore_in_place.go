package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gofrs/flock"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/local/lsm"
)

// A folder that exists may be a mount point, which cannot be replaced and whose parent may be read-only.
// So the store is built inside it, and its files are then moved up. The lock file goes last: until
// that is there Open refuses the folder, so nobody takes it for a new database or opens half of one.
//
//	SETT-RESTORING/lock        held by the one restore that is at work
//	SETT-RESTORING/building/   the next restore deletes this
//	SETT-RESTORING/built/      the same, once it is whole; the next restore finishes moving it
const (
	workFolder     = "SETT-RESTORING"
	buildingFolder = "building"
)

// Vacant reports whether Restore has work to do in dir: it is absent, empty, or as an unfinished restore has left it.
func Vacant(dir string) bool {
	files, err := os.ReadDir(dir)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	if lsm.Exists(filepath.Join(dir, workFolder, "built")) {
		return !lsm.Exists(dir)
	}
	return !slices.ContainsFunc(files, func(file fs.DirEntry) bool {
		return !file.IsDir() || file.Name() != workFolder && file.Name() != "lost+found"
	})
}

func restoreInPlace(target string, build func(dir string) error) error {
	work := filepath.Join(target, workFolder)
	building, built := filepath.Join(work, buildingFolder), filepath.Join(work, "built")
	lock, err := lockWorkFolder(work, target)
	if err != nil {
		return err
	}
	defer lock.Close()
	if lsm.Exists(built) && !lsm.Exists(target) {
		return errors.Join(moveUp(built, target), fmt.Errorf("%w: %s now holds what an earlier restore had built", fs.ErrExist, target))
	}
	whole := false
	defer func() {
		if !whole {
			clearWorkFolder(work, lock)
		}
	}()
	// Somebody may have put files there since the caller looked, or may while the store is built.
	if !Vacant(target) {
		return inTheWay(target)
	}
	if err := os.RemoveAll(building); err != nil {
		return err
	}
	if err := build(building); err != nil {
		return err
	}
	if !Vacant(target) {
		return inTheWay(target)
	}
	if err := os.Rename(building, built); err != nil {
		return err
	}
	whole = true
	return moveUp(built, target)
}

func lockWorkFolder(work, target string) (*flock.Flock, error) {
	if err := os.MkdirAll(work, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(work, "lock"))
	locked, err := lock.TryLock()
	if locked {
		// A restore that has just ended has deleted the file, and a lock on that keeps nobody out.
		held, _ := lock.Stat()
		if named, _ := os.Stat(lock.Path()); os.SameFile(held, named) {
			return lock, nil
		}
		err = lock.Close()
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: another restore is at work in %s", sqlerr.ErrLocked, target)
	}
	return nil, err
}

// clearWorkFolder ends a restore's work. The lock file goes last, since another restore may start as soon as that is gone.
// What cannot be deleted is left to the next one.
func clearWorkFolder(work string, lock *flock.Flock) {
	_ = os.RemoveAll(filepath.Join(work, buildingFolder))
	if runtime.GOOS == "windows" { // it deletes no file that is open, and so none that another restore holds
		_ = lock.Close()
	}
	_ = os.Remove(lock.Path())
	_ = lock.Close()
	_ = os.Remove(work)
}

func moveUp(built, target string) error {
	files, err := os.ReadDir(built)
	if err != nil {
		return err
	}
	// As in a new database's folder: one that belongs to someone else keeps its mode.
	if err := os.Chmod(target, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := lsm.SyncFolder(filepath.Dir(built)); err != nil {
		return err
	}
	move := func(name string) error { return os.Rename(filepath.Join(built, name), filepath.Join(target, name)) }
	for _, file := range files {
		if file.Name() == lsm.LockFile {
			continue
		}
		if err := move(file.Name()); err != nil {
			return err
		}
	}
	if err := lsm.SyncFolder(target); err != nil {
		return err
	}
	if err := move(lsm.LockFile); err != nil {
		return err
	}
	_ = os.RemoveAll(filepath.Dir(built)) // it holds no data, and the store ignores it
	return lsm.SyncFolder(target)
}
