package lsm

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
)

// LockFile is empty. It is made before any other file, so a folder without it is
// not ours, and it carries the lock.
const LockFile = "SETT-DATABASE"

// Exists reports whether dir holds a store.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, LockFile))
	return err == nil
}

// claimFolder locks dir, which it makes if need be. It changes nothing in a folder that it refuses.
func claimFolder(dir string, beforeLock func()) (*flock.Flock, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, errors.New("it is a file, and a database is a folder (to move an SQLite database, load the output of sqlite3's .dump)")
	}
	if err := makeFolder(dir); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	// The root of a new file system is as good as empty.
	files = slices.DeleteFunc(files, func(file fs.DirEntry) bool { return file.IsDir() && file.Name() == "lost+found" })
	if len(files) == 0 {
		// Badger makes its files readable by all, so the folder has to keep others out.
		// In a folder that belongs to someone else, that is the owner's choice.
		if err := os.Chmod(dir, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	} else if !slices.ContainsFunc(files, named(LockFile)) {
		return nil, fmt.Errorf("the folder is not a Sett database, and not empty: it holds %q and lacks %s", files[0].Name(), LockFile)
	}
	if beforeLock != nil {
		beforeLock()
	}
	lock := flock.New(filepath.Join(dir, LockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, sqlerr.ErrLocked
	}
	return lock, nil
}

// makeFolder syncs the parent of each folder that it makes, or a power cut could take the whole database away.
func makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := makeFolder(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := SyncFolder(parent); !errors.Is(err, fs.ErrPermission) { // one may be let into a folder that one cannot list
		return err
	}
	return nil
}

// SyncFolder makes the names of a folder's files durable.
func SyncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(syncFolder(folder), folder.Close())
}

// syncFolder does nothing in memory, where folder is nil, or on Windows, which cannot sync a folder.
func syncFolder(folder *os.File) error {
	if folder == nil || runtime.GOOS == "windows" {
		return nil
	}
	return folder.Sync()
}

func named(name string) func(fs.DirEntry) bool {
	return func(file fs.DirEntry) bool { return file.Name() == name }
}

// makePrivate keeps others out of the files, should they be copied out of the folder.
func makePrivate(dir string) error {
	files, _ := os.ReadDir(dir) // there are none in memory, or if the folder was removed
	for _, file := range files {
		if !file.Type().IsRegular() {
			continue
		}
		if err := os.Chmod(filepath.Join(dir, file.Name()), 0o600); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}
