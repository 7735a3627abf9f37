package local

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/backup"
)

// restoreKeys restores a backup of so many keys.
func restoreKeys(t *testing.T, dir string, keys int, accept func(kv.Store) error) error {
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, "value") })
	var saved bytes.Buffer
	check(t, backup.Write(t.Context(), snap(t, s), nil, &saved))
	return Restore(t.Context(), kv.Options{Dir: dir}, &saved, accept)
}

func acceptAny(kv.Store) error { return nil }

func TestRestoreKeepsAFolderThatExistsAndKeepsOthersOutMeanwhile(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	held, err := os.Open(dir) // so that a new folder cannot get its number
	check(t, err)
	defer held.Close()
	before, err := held.Stat()
	check(t, err)

	fails(t, "a restore that is not accepted", restoreKeys(t, dir, 1, func(kv.Store) error { return errSync }), errSync)
	files, err := os.ReadDir(dir)
	check(t, err)
	equal(t, "files after it", 1, len(files))

	check(t, restoreKeys(t, dir, 3, func(kv.Store) error {
		fails(t, "a second restore", restoreKeys(t, dir, 2, acceptAny), sqlerr.ErrLocked)
		_, err := Open(kv.Options{Dir: dir})
		equal(t, "Open fails", true, err != nil)
		return nil
	}))
	after, err := os.Stat(dir)
	check(t, err)
	equal(t, "it is the same folder", true, os.SameFile(before, after))
	equal(t, "keys", 3, keysIn(t, dir))
	fails(t, "a third restore", restoreKeys(t, dir, 2, acceptAny), fs.ErrExist)
}

func TestOfTwoRestoresToANewFolderOneWins(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	check(t, restoreKeys(t, dir, 3, func(kv.Store) error {
		fails(t, "the later", restoreKeys(t, dir, 2, acceptAny), sqlerr.ErrLocked)
		return nil
	}))
	equal(t, "keys", 3, keysIn(t, dir))
}

func TestRestoreSparesADatabaseThatAppearsMeanwhile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	err := restoreKeys(t, dir, 3, func(kv.Store) error { return errors.Join(os.Mkdir(dir, 0o700), restoreKeys(t, dir, 2, acceptAny)) })
	fails(t, "the slower", err, fs.ErrExist)
	equal(t, "keys", 2, keysIn(t, dir))
}

func TestRestoreToANewFolderClearsAwayWhatAKilledOneLeft(t *testing.T) {
	parent := t.TempDir()
	check(t, restoreKeys(t, filepath.Join(parent, ".new.restoring", buildingFolder), 3, acceptAny))
	check(t, restoreKeys(t, filepath.Join(parent, "new"), 2, acceptAny))
	equal(t, "keys", 2, keysIn(t, filepath.Join(parent, "new")))
	files, err := os.ReadDir(parent)
	check(t, err)
	equal(t, "folders", 1, len(files))
}

func TestRestoreTakesOverFromOneThatWasKilled(t *testing.T) {
	building := t.TempDir()
	check(t, restoreKeys(t, filepath.Join(building, workFolder, "building"), 1, acceptAny))
	check(t, restoreKeys(t, building, 2, acceptAny))
	equal(t, "keys after a kill while building", 2, keysIn(t, building))

	moving := t.TempDir()
	built := filepath.Join(moving, workFolder, "built")
	check(t, restoreKeys(t, built, 1, acceptAny))
	check(t, os.Rename(filepath.Join(built, "MANIFEST"), filepath.Join(moving, "MANIFEST")))
	equal(t, "vacant", true, Vacant(moving))
	fails(t, "a restore after a kill while moving", restoreKeys(t, moving, 2, acceptAny), fs.ErrExist)
	equal(t, "keys of the first", 1, keysIn(t, moving))
}
