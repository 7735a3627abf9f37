package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/settdb/sett/internal/sqlerr"
)

// markFile is empty. It is made before any other file, so a folder without it is
// not ours, and it carries the lock.
const markFile = "SETT-DATABASE"

// Exists reports whether dir holds a store.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, markFile))
	return err == nil
}

// claimFolder locks dir and readies it for Badger. It changes nothing in a folder that it refuses.
func claimFolder(dir string, key []byte) (*flock.Flock, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, errors.New("it is a file, and a database is a folder (to move an SQLite database, load the output of sqlite3's .dump)")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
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
	} else if !slices.ContainsFunc(files, named(markFile)) {
		return nil, fmt.Errorf("the folder is not a Sett database, and not empty: it holds %q and lacks %s", files[0].Name(), markFile)
	}
	lock := flock.New(filepath.Join(dir, markFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, sqlerr.ErrLocked
	}
	if err := prepareFiles(dir, key); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return lock, nil
}

func named(name string) func(fs.DirEntry) bool {
	return func(file fs.DirEntry) bool { return file.Name() == name }
}

// prepareFiles refuses damaged files. It removes those that hold nothing and that Badger
// can fail on: the value logs, and an empty write-ahead log that a kill has left.
func prepareFiles(dir string, key []byte) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if err := checkWitness(files); err != nil {
		return err
	}
	keys, err := readKeys(dir, key)
	if err != nil {
		return err
	}
	logged, err := checkLogs(dir, files, keys)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(files, describesTables) {
		if err := checkTables(dir, files, keys, logged); err != nil {
			return err
		}
	}
	if err := dismissWitness(dir); err != nil {
		return err
	}
	for _, file := range files {
		isValueLog := filepath.Ext(file.Name()) == ".vlog"
		if !isValueLog && !isLog(file) {
			continue
		}
		info, err := file.Info()
		if err == nil && (isValueLog || info.Size() == 0) {
			err = os.Remove(filepath.Join(dir, file.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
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
