package systest

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/testhook"
)

func TestArchiveOptionsThatMakeNoSenseAreRefusedBeforeAFolderIsMade(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	link := filepath.Join(t.TempDir(), "link")
	succeed(t, os.Symlink(filepath.Dir(a.dir), link))
	for dsn, want := range map[string]string{
		":memory:?archive=" + a.url:                    "in memory",
		a.dir + "?archive=":                            "named by a URL",
		a.dir + "?archive=/backups":                    "named by a URL",
		a.dir + "?archive=file://backups":              "absolute path",
		a.dir + "?archive=ftp://backups/shop":          "unknown scheme",
		a.dir + "?archive=s3://id:s3cret@bucket/a":     "credentials",
		a.dir + "?archive=s3://id:1/s3cret@bucket":     "credentials",
		a.dir + "?archive=" + fileURL(a.dir):           "inside its own folder",
		a.dir + "?archive=" + fileURL(link+"/db/safe"): "inside its own folder",
		a.dir + "?archive_keep=1d":                     "no use without",
		a.dir + "?archive=off&archive_restore=on":      "no use without",
		a.dir + "?archive=off&mode=ro":                 "mode=ro",
		a.dsn("archive_keep=7"):                        "length of time",
		a.dsn("archive_keep=0d"):                       "length of time",
		a.dsn("archive_keep=NaNd"):                     "length of time",
		a.dsn("archive_keep=1e9d"):                     "length of time",
		a.dsn("archive_backlog=1KB"):                   "1MiB or more",
		a.dsn("archive_restore=yes"):                   "on or off",
		a.dsn("archive_kep=1d"):                        "archive_keep",
	} {
		err := refusal(dsn)
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the error has the password: %v", err)
		}
		wantAbsent(t, a.dir)
	}
}

func TestArchivingMovesAFolderToFormat2(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	runAndClose(t, a.dir, makeT)
	runAndClose(t, a.dsn("mode=ro"), listT)
	if format := storedFormat(t, a.dir); format != 1 {
		t.Errorf("a reader has left format %d", format)
	}
	wantAbsent(t, a.folder)
	runAndClose(t, a.dsn(), "")
	if format := storedFormat(t, a.dir); format != 2 {
		t.Errorf("archiving has left format %d", format)
	}
}

func TestASecondDatabaseIsRefusedAndNeitherSideChanges(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	runAndClose(t, a.dsn(), makeT)
	before := a.files(t)
	a.dir += "2"
	wantError(t, refusal(a.dsn()), "another database", "archive_restore=on")
	wantAbsent(t, a.dir)
	runAndClose(t, a.dir, makeT)
	for _, dsn := range []string{a.dsn(), a.dsn("archive_restore=on")} {
		wantError(t, refusal(dsn), "another database")
	}
	if format := storedFormat(t, a.dir); format != 1 || !reflect.DeepEqual(before, a.files(t)) {
		t.Errorf("the archive has changed, or the folder, whose format is %d", format)
	}
}

func TestTheOpeningsOfOneProcessShareOneArchive(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	plain := openHere(t, a.dir+"?sync=off")
	exec(t, plain, makeT)
	first, second := openHere(t, a.dsn()), openHere(t, a.dsn("archive_keep=168h"))
	elsewhere := newArchived(t)
	elsewhere.dir = a.dir
	for _, dsn := range []string{elsewhere.dsn(), a.dsn("archive_keep=1.5d"), a.dsn("archive_backlog=5GB"), a.dir + "?sync=off&archive=off"} {
		wantError(t, refusal(dsn), "open already", a.url)
	}
	wantAbsent(t, elsewhere.folder)
	exec(t, first, "INSERT INTO t VALUES (2)")
	succeed(t, first.Close())
	a.want(t, "1 2")
	succeed(t, second.Close())
	exec(t, plain, "INSERT INTO t VALUES (3)")
	succeed(t, plain.Close())
	a.want(t, "1 2 3")
}

func TestArchiveRestoreStartsEmptyOnlyIfTheArchiveIs(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	dsn := a.dsn("archive_restore=on")
	wantError(t, refusal(dsn), "does not exist")
	succeed(t, os.Mkdir(a.folder, 0o700))
	wantError(t, refusal(dsn+"&mode=rw"), "holds no database")
	wantAbsent(t, a.dir)
	runAndClose(t, dsn, makeT)
	runAndClose(t, a.dir, "INSERT INTO t VALUES (2)")
	runAndClose(t, dsn, "INSERT INTO t VALUES (3)") // the folder is ahead of the archive, and must stay so

	succeed(t, os.RemoveAll(a.dir))
	bringBack := a.takeAway(t)
	wantError(t, refusal(dsn), "archive_restore=on")
	wantAbsent(t, a.dir)
	bringBack()

	succeed(t, os.MkdirAll(filepath.Join(a.dir, "lost+found"), 0o700)) // as on a new disk
	var openers sync.WaitGroup
	for range 4 {
		openers.Go(func() {
			db, err := sett.Open(dsn)
			if err != nil {
				t.Error(err)
				return
			}
			if _, err := db.Exec(t.Context(), "INSERT INTO t VALUES (4)"); err != nil {
				t.Error(err)
			}
			if err := db.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	openers.Wait()
	a.want(t, "1 2 3 4 4 4 4")
}

func TestArchiveRestoreTakesOverAnArchiveThatWasClaimedButNeverFilled(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	runAndClose(t, a.dsn(), "")
	for _, lost := range []string{a.dir, filepath.Join(a.folder, "histories"), filepath.Join(a.folder, "data")} {
		succeed(t, os.RemoveAll(lost))
	}
	runAndClose(t, a.dsn("archive_restore=on"), makeT)
	a.want(t, "1")
}

func TestTurningArchivingOffAndOnMendsADamagedArchive(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	a.folder += " + 100% & more;" // which the DSN has to escape
	a.url = fileURL(a.folder)
	runAndClose(t, a.dsn(), makeT)
	checkpoints, _ := filepath.Glob(filepath.Join(a.folder, "data", "*", "checkpoints", "*"))
	succeed(t, os.WriteFile(checkpoints[0], []byte("rubbish"), 0o600))
	runAndClose(t, a.dsn(), "INSERT INTO t VALUES (2)")
	_, err := sett.RestoreArchive(t.Context(), t.TempDir(), sett.ArchiveSource{URL: a.url})
	wantIs(t, err, sett.ErrCorrupt)
	runAndClose(t, a.dir+"?archive=off", "")
	runAndClose(t, a.dsn(), "")
	a.want(t, "1 2")
}

func TestArchivingStartsOnceAFullDiskHasRoom(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	runAndClose(t, a.dir, makeT)
	var free atomic.Int64
	db := openHere(t, a.dsn(), testhook.WithFreeSpace(func() (int64, error) { return free.Load(), nil }).(sett.Option))
	wantRows(t, db, listT, []any{"1"})
	wantIs(t, db.WaitForArchive(context.Background()), sett.ErrFull)
	free.Store(1 << 40)
	awaitStats(t, db, func(n sett.Stats) bool { return !n.ArchivedUntil.IsZero() })
	a.want(t, "1")
}
