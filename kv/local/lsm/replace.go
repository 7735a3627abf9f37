package lsm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
)

// A folder may be a mount point, and holds the lock and the socket of its owner. So a store is replaced file by
// file. The new one is built in a folder inside. A mark is made before the first old file goes, and while
// that is there, the files are a mixture, and Open takes them for damaged.
const (
	replacementFolder = "SETT-REPLACEMENT"
	replacingFolder   = "SETT-REPLACING"
)

func checkNotHalfReplaced(files []fs.DirEntry) error {
	if slices.ContainsFunc(files, named(replacingFolder)) {
		return fmt.Errorf("%w: the replacing of its files was cut short", sqlerr.ErrCorrupt)
	}
	return nil
}

// Replace puts the store that build makes in place of that in dir, under dir's lock. If build fails, the old store is as it was.
func Replace(dir string, beforeLock func(), build func(dir string) error) (err error) {
	lock, err := claimFolder(dir, beforeLock)
	if err != nil {
		return explain(err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	built, mark := filepath.Join(dir, replacementFolder), filepath.Join(dir, replacingFolder)
	// The store lies one level down, so that all that a killed build leaves beside it is removed too.
	store := filepath.Join(built, "store")
	if err := os.RemoveAll(built); err != nil {
		return err
	}
	defer os.RemoveAll(built)
	if err := build(store); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(mark, 0o700), SyncFolder(dir)); err != nil {
		return err
	}
	err = eachStoreFile(dir, func(name string) error { return os.Remove(filepath.Join(dir, name)) })
	if err == nil {
		err = eachStoreFile(store, func(name string) error { return os.Rename(filepath.Join(store, name), filepath.Join(dir, name)) })
	}
	if err := errors.Join(err, SyncFolder(dir)); err != nil {
		return err
	}
	return errors.Join(os.Remove(mark), SyncFolder(dir))
}

// eachStoreFile leaves out the lock's file, and whatever others keep in the folder.
func eachStoreFile(dir string, do func(name string) error) error {
	files, err := os.ReadDir(dir)
	for i := 0; i < len(files) && err == nil; i++ {
		if name := files[i].Name(); storeFileName.MatchString(name) {
			err = do(name)
		}
	}
	return err
}
