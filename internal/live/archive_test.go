//go:build linux || darwin

package live_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
)

func newArchive(t *testing.T) (url string) { return "file://" + t.TempDir() }

// wantArchived compares the values that a restore finds in the table t.
func wantArchived(t *testing.T, url, want string) {
	t.Helper()
	dir := t.TempDir()
	_, err := sett.RestoreArchive(t.Context(), dir, sett.ArchiveSource{URL: url})
	check(t, err)
	wantRow(t, open(t, dir), "SELECT group_concat(x, ' ') FROM t", want)
}

func TestAnAttachedProcessWaitsForTheOwnersArchiveAndThenTakesItOver(t *testing.T) {
	t.Parallel()
	url := newArchive(t)
	o := ownedWith(t, "archive="+url)
	db := open(t, o.dsn+"&attach=on")
	run(t, db, "INSERT INTO t VALUES (1)")
	check(t, db.WaitForArchive(t.Context()))
	if n := db.Stats(); n.ArchivedUntil.IsZero() || ownerOf(t, db) != o.ID() {
		t.Errorf("attached to %d, with %+v", ownerOf(t, db), n)
	}
	wantArchived(t, url, "1")
	run(t, db, "INSERT INTO t VALUES (2)")
	o.Kill()
	check(t, db.WaitForArchive(t.Context()))
	wantArchived(t, url, "1 2")
}

func TestAProcessThatAsksForOtherArchivingThanTheOwnersIsRefused(t *testing.T) {
	t.Parallel()
	plain, archived := ownedWith(t, ""), ownedWith(t, "archive="+newArchive(t))
	for dsn, want := range map[string]string{
		plain.dir + "?archive=" + newArchive(t):    "without the option archive",
		archived.dir + "?archive=" + newArchive(t): "another archive",
		archived.dir + "?archive=off":              "must close it",
	} {
		_, err := sett.Open(dsn + "&attach=on")
		wantError(t, err, want)
	}
	open(t, plain.dir+"?attach=on&archive=off")
	check(t, open(t, archived.dir+"?attach=on").WaitForArchive(t.Context()))
}

func TestANewOwnerWithoutTheOptionKeepsTheLogAndTheOtherProcesses(t *testing.T) {
	t.Parallel()
	url := newArchive(t)
	o, next := ownedWith(t, "archive="+url), ownertest.Start(t)
	standby := ownertest.Start(t)
	check(t, next.Open(o.dir+"?attach=on"))
	dsn := o.dsn + "&attach=on"
	check(t, standby.Open(dsn))
	check(t, standby.Signal(syscall.SIGSTOP)) // so that it cannot win the folder
	eventually(t, "all of the standby's threads have stopped", func() bool {
		stopped, _ := syscall.Wait4(standby.ID(), nil, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return stopped == standby.ID()
	})
	o.Kill()
	eventually(t, "the next owner is in", func() bool { return next.Exec(o.dir+"?attach=on", "SELECT 1") == nil })
	check(t, standby.Signal(syscall.SIGCONT))
	eventually(t, "the standby is attached", func() bool { return standby.Exec(dsn, "SELECT 1") == nil })
	check(t, standby.Exec(dsn, "INSERT INTO t VALUES (1)"))
	wantError(t, standby.Exec(dsn, "PRAGMA wait_for_archive"), "without the option archive")
	next.Kill()
	check(t, standby.Exec(dsn, "PRAGMA wait_for_archive"))
	wantArchived(t, url, "1")
}

func TestAShellYieldsToAProgramUnlessItArchives(t *testing.T) {
	t.Parallel()
	url, dir, shell := newArchive(t), t.TempDir(), ownertest.Start(t)
	dsn := dir + "?archive=" + url
	check(t, shell.OpenAsShell(dsn))
	_, err := sett.Open(dsn)
	wantIs(t, err, sett.ErrLocked)
	check(t, errors.Join(shell.Close(dsn), shell.OpenAsShell(dir), shell.Exec(dir, "CREATE TABLE t (x); INSERT INTO t VALUES (1)")))
	check(t, open(t, dsn).WaitForArchive(t.Context()))
	wantArchived(t, url, "1")
}

func TestProcessesThatRaceToRestoreAFolderAllGetTheArchivesDatabase(t *testing.T) {
	t.Parallel()
	url := newArchive(t)
	o := ownedWith(t, "archive="+url)
	check(t, errors.Join(o.Exec(o.dsn, "INSERT INTO t VALUES (1)"), o.Close(o.dsn), os.RemoveAll(o.dir)))
	dsn := o.dsn + "&archive_restore=on&attach=on"
	var waits []func() error
	for _, p := range []*ownertest.Process{o.Process, ownertest.Start(t), ownertest.Start(t)} {
		waits = append(waits, inBackground(func() error {
			if err := p.Open(dsn); err != nil {
				return err
			}
			return p.Exec(dsn, "INSERT INTO t SELECT max(x) + 1 FROM t; PRAGMA wait_for_archive")
		}))
	}
	for _, wait := range waits {
		check(t, wait())
	}
	wantArchived(t, url, "1 2 3 4")
}
