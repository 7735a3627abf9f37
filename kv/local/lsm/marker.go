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

// logMarker is a file that says that a write-ahead log must exist. Without it, a crashed
// store that has lost its log would look like one that was closed.
const logMarker = "SETT-HAS-LOG"

// syncedText is the marker's text if every write to the log is synced. Otherwise it is empty.
const syncedText = "synced\n"

func logIsSynced(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, logMarker))
	return string(text) == syncedText
}

func checkLogPresent(files []fs.DirEntry) error {
	if slices.ContainsFunc(files, isLog) || !slices.ContainsFunc(files, named(logMarker)) {
		return nil
	}
	return fmt.Errorf("%w: it was not closed, and its write-ahead log (*.mem) is missing; "+
		"remove the file %s to open it without its latest commits", sqlerr.ErrCorrupt, logMarker)
}

// markLogPresent must follow a sync of the folder, or a power cut could keep the marker and lose the log.
func markLogPresent(dir string, synced bool) error {
	var text []byte
	if synced {
		text = []byte(syncedText)
	}
	return os.WriteFile(filepath.Join(dir, logMarker), text, 0o600)
}

// markLogUnsynced empties the marker, durably.
func markLogUnsynced(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, logMarker), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		// Whatever its cause, this is no shortage to be waited out: a second sync might succeed and write nothing.
		return fmt.Errorf("syncing %s: %s", logMarker, err.Error())
	}
	return nil
}

// unmarkLogPresent must come before the last log is deleted.
func unmarkLogPresent(dir string, folder *os.File) error {
	err := os.Remove(filepath.Join(dir, logMarker))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, syncFolder(folder))
}
