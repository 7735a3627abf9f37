package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
)

// witnessFile is there only while a write-ahead log must be, since a crashed store
// that has lost its log looks to Badger like one that was closed.
const witnessFile = "SETT-HAS-LOG"

// syncedTestimony is the witness's text if every write to the log is synced. Otherwise it is empty.
const syncedTestimony = "synced\n"

func logIsSynced(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, witnessFile))
	return string(text) == syncedTestimony
}

func isLog(file fs.DirEntry) bool { return filepath.Ext(file.Name()) == ".mem" }

func checkWitness(files []fs.DirEntry) error {
	if slices.ContainsFunc(files, isLog) || !slices.ContainsFunc(files, named(witnessFile)) {
		return nil
	}
	return fmt.Errorf("%w: it was not closed, and its write-ahead log (*.mem) is missing; "+
		"remove the file %s to open it without its latest commits", sqlerr.ErrCorrupt, witnessFile)
}

// callWitness syncs first, so that no power cut leaves the witness without the log.
func (d *disk) callWitness() error {
	if d.dir == "" {
		return nil
	}
	if err := syncFolder(d.dir); err != nil {
		return err
	}
	var text []byte
	if d.db.Opts().SyncWrites {
		text = []byte(syncedTestimony)
	}
	return os.WriteFile(filepath.Join(d.dir, witnessFile), text, 0o600)
}

// dismissWitness comes before Badger deletes its last log.
func dismissWitness(dir string) error {
	if dir == "" {
		return nil
	}
	err := os.Remove(filepath.Join(dir, witnessFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, syncFolder(dir))
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" { // which cannot
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
