package lsm

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
)

// logMarker is a file that says that a write-ahead log must exist. Without it, a crashed
// store that has lost its log would look like one that was closed.
const logMarker = "SETT-HAS-LOG"

// A syncMark is what the marker's text says: the place in the logs before which a power cut leaves no gap, so
// that recovery must take one for damage. Any text but these two stands for the zero mark, which promises nothing.
//
//	synced                            every write is synced
//	synced up to byte 700 of log 3    a waived commit starts there
type syncMark struct{ log, offset int }

const (
	everyWriteText = "synced\n"
	placeText      = "synced up to byte %d of log %d\n"
	// wholeLog is the synced length of a log that lies before the mark.
	wholeLog = math.MaxInt
)

var everyWrite = syncMark{log: math.MaxInt}

func (m syncMark) text() string {
	switch m {
	case syncMark{}:
		return ""
	case everyWrite:
		return everyWriteText
	}
	return fmt.Sprintf(placeText, m.offset, m.log)
}

func readSyncMark(dir string) (m syncMark) {
	text, _ := os.ReadFile(filepath.Join(dir, logMarker))
	if string(text) == everyWriteText {
		return everyWrite
	}
	if _, err := fmt.Sscanf(string(text), placeText, &m.offset, &m.log); err != nil || m.text() != string(text) {
		return syncMark{} // a text that is cut short may still scan
	}
	return m
}

// syncedLength returns how much of a log lies before the mark.
func (m syncMark) syncedLength(log int) int {
	switch {
	case log < m.log:
		return wholeLog
	case log == m.log:
		return m.offset
	}
	return 0
}

func checkLogPresent(files []fs.DirEntry) error {
	if slices.ContainsFunc(files, isLog) || !slices.ContainsFunc(files, named(logMarker)) {
		return nil
	}
	return fmt.Errorf("%w: it was not closed, and its write-ahead log (*.mem) is missing; "+
		"remove the file %s to open it without its latest commits", sqlerr.ErrCorrupt, logMarker)
}

// markLogPresent must follow a sync of the folder, or a power cut could keep the marker and lose the log.
func markLogPresent(dir string, mark syncMark) error {
	return os.WriteFile(filepath.Join(dir, logMarker), []byte(mark.text()), 0o600)
}

// lowerSyncMark makes the marker promise no more than a mark, durably.
func lowerSyncMark(dir string, mark syncMark) error {
	file, err := os.OpenFile(filepath.Join(dir, logMarker), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, _ = file.WriteString(mark.text()) // without all of it, the marker promises nothing, which is safe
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
