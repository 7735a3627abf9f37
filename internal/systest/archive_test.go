package systest

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/settdb/sett"
)

// An archived is the place of a database, and of its archive. Neither exists at first.
type archived struct{ dir, folder, url string }

func newArchived(t *testing.T) archived {
	a := archived{dir: filepath.Join(t.TempDir(), "db"), folder: filepath.Join(t.TempDir(), "archive")}
	a.url = fileURL(a.folder)
	return a
}

func fileURL(folder string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(folder), "/")}).String()
}

func (a archived) dsn(options ...string) string {
	return strings.Join(append([]string{a.dir + "?sync=off&archive=" + url.QueryEscape(a.url)}, options...), "&")
}

// openHere opens a database in this process. A test that cares about Close calls that itself.
func openHere(t *testing.T, dsn string, options ...sett.Option) *sett.DB {
	t.Helper()
	db, err := sett.Open(dsn, options...)
	succeed(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func runAndClose(t *testing.T, dsn, script string, options ...sett.Option) {
	t.Helper()
	db := openHere(t, dsn, options...)
	exec(t, db, script)
	succeed(t, db.Close())
}

func refusal(dsn string) error {
	db, err := sett.Open(dsn)
	if err == nil {
		return db.Close()
	}
	return err
}

const (
	makeT = "CREATE TABLE t (x); INSERT INTO t VALUES (1)"
	listT = "SELECT group_concat(x, ' ') FROM t"
)

// wantArchived restores an archive, and compares the values in its table t.
func wantArchived(t *testing.T, from sett.ArchiveSource, want string, options ...sett.Option) {
	t.Helper()
	dir := t.TempDir()
	_, err := sett.RestoreArchive(t.Context(), dir, from, options...)
	succeed(t, err)
	db := openHere(t, dir+"?sync=off", options...)
	wantRows(t, db, listT, []any{want})
	succeed(t, db.Close())
}

func (a archived) want(t *testing.T, values string) {
	t.Helper()
	wantArchived(t, sett.ArchiveSource{URL: a.url}, values)
}

// files returns the content of each file in the archive.
func (a archived) files(t *testing.T) map[string][]byte {
	files := map[string][]byte{}
	succeed(t, filepath.WalkDir(a.folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	}))
	return files
}

// takeAway makes the archive unreachable, by putting a file in the place of its folder.
func (a archived) takeAway(t *testing.T) (bringBack func()) {
	succeed(t, errors.Join(os.Rename(a.folder, a.folder+".away"), os.WriteFile(a.folder, nil, 0o600)))
	return func() { succeed(t, errors.Join(os.Remove(a.folder), os.Rename(a.folder+".away", a.folder))) }
}

func wantAbsent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s was made: %v", path, err)
	}
}

func awaitStats(t *testing.T, db *sett.DB, holds func(sett.Stats) bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(db.Stats()); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting at %+v", db.Stats())
		}
	}
}

// A sharedBuffer takes a log that is written in the background.
type sharedBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *sharedBuffer) option() sett.Option {
	return sett.WithLogger(slog.New(slog.NewTextHandler(writerFunc(func(data []byte) (int, error) {
		b.Lock()
		defer b.Unlock()
		return b.text.Write(data)
	}), nil)))
}

func (b *sharedBuffer) want(t *testing.T, part string) {
	t.Helper()
	b.Lock()
	defer b.Unlock()
	if !strings.Contains(b.text.String(), part) {
		t.Errorf("the log lacks %q:\n%s", part, &b.text)
	}
}

func TestAnArchiveRestoresTheMomentBeforeAMistake(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	runAndClose(t, a.dir, makeT)
	db := openHere(t, a.dsn())
	succeed(t, db.WaitForArchive(t.Context()))
	sent := time.Now()
	exec(t, db, "INSERT INTO t VALUES (2)")
	before := time.Now()
	exec(t, db, "DELETE FROM t; INSERT INTO t VALUES (3)")
	succeed(t, db.Close())

	var done, total int64
	until, err := sett.RestoreArchive(t.Context(), t.TempDir(), sett.ArchiveSource{URL: a.url, At: before, Progress: func(d, t int64) { done, total = d, t }})
	if err != nil || until.Before(sent) || until.After(before) || done == 0 || done > total {
		t.Errorf("restored %d of %d bytes, to %v, for a commit between %v and %v: %v", done, total, until, sent, before, err)
	}
	wantArchived(t, sett.ArchiveSource{URL: a.url, At: before}, "1 2")
	a.want(t, "3")

	target := filepath.Join(t.TempDir(), "target")
	_, err = sett.RestoreArchive(t.Context(), target, sett.ArchiveSource{URL: a.url, At: sent.Add(-time.Hour)})
	wantError(t, err, "does not cover", sent.UTC().Format(time.DateOnly))
	ended, end := context.WithCancel(t.Context())
	end()
	_, err = sett.RestoreArchive(ended, target, sett.ArchiveSource{URL: a.url})
	wantIs(t, err, context.Canceled)
	wantAbsent(t, target)
	_, err = sett.RestoreArchive(t.Context(), a.dir, sett.ArchiveSource{URL: a.url})
	wantIs(t, err, fs.ErrExist)
}

func TestARestoredFolderStartsAHistoryAndTheOldOneStays(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	runAndClose(t, a.dsn(), makeT+"; PRAGMA wait_for_archive")
	before := time.Now()
	runAndClose(t, a.dsn(), "INSERT INTO t VALUES (2)")
	a.dir = t.TempDir()
	_, err := sett.RestoreArchive(t.Context(), a.dir, sett.ArchiveSource{URL: a.url, At: before})
	succeed(t, err)
	runAndClose(t, a.dsn(), "INSERT INTO t VALUES (3)")
	a.want(t, "1 3")
	wantArchived(t, sett.ArchiveSource{URL: a.url, History: 1}, "1 2")
}

func TestWaitingForTheArchive(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	pool := must(sql.Open("sett", a.dsn()))
	defer pool.Close()
	_, err := pool.ExecContext(t.Context(), makeT+"; PRAGMA wait_for_archive")
	succeed(t, err)
	a.want(t, "1")
	for script, want := range map[string]string{
		"BEGIN; PRAGMA wait_for_archive; COMMIT": "writing transaction", "PRAGMA wait_for_archive = 5": "no argument",
	} {
		_, err = pool.ExecContext(t.Context(), script)
		wantError(t, err, want)
	}
	wantError(t, openHere(t, ":memory:").WaitForArchive(t.Context()), "not archived")
}

func TestAnArchiveThatIsAwayShowsAndHoldsUpNoCommit(t *testing.T) {
	t.Parallel()
	a, log := newArchived(t), new(sharedBuffer)
	db := openHere(t, a.dsn(), log.option())
	exec(t, db, makeT+"; PRAGMA wait_for_archive")
	confirmed := db.Stats().ArchivedUntil
	bringBack := a.takeAway(t)
	exec(t, db, "INSERT INTO t VALUES (2)")

	brief, stop := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer stop()
	wantIs(t, db.WaitForArchive(brief), context.DeadlineExceeded)
	awaitStats(t, db, func(n sett.Stats) bool { return n.ArchiveError != "" })
	if n := db.Stats(); n.ArchiveLag < 50*time.Millisecond || n.ArchiveBacklog == 0 || confirmed.IsZero() || !n.ArchivedUntil.Equal(confirmed) {
		t.Errorf("while the archive is away: %+v", n)
	}
	other, waited := openHere(t, a.dir+"?sync=off"), make(chan error)
	go func() { waited <- other.WaitForArchive(t.Context()) }()
	for len(query(t, db, "SELECT 1 FROM sett_activity WHERE state = 'blocked'")) == 0 {
		time.Sleep(time.Millisecond)
	}
	succeed(t, other.Close())
	wantIs(t, <-waited, sett.ErrClosed)

	bringBack()
	succeed(t, db.WaitForArchive(t.Context()))
	awaitStats(t, db, func(n sett.Stats) bool {
		return n.ArchiveError == "" && n.ArchiveLag == 0 && n.ArchivedUntil.After(confirmed)
	})
	log.want(t, "archiving has met an error") // the cause depends on what met the outage first
	a.want(t, "1 2")
}

func TestCloseGivesUpOnAnArchiveThatIsAwayAndTheNextOpenCatchesUp(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	runAndClose(t, a.dsn(), makeT)
	bringBack := a.takeAway(t)
	db := openHere(t, a.dsn())
	exec(t, db, "INSERT INTO t VALUES (2)")
	between := time.Now()
	wantIs(t, db.Close(), sett.ErrArchiveBehind)
	bringBack()
	runAndClose(t, a.dsn(), "INSERT INTO t VALUES (3)")
	wantArchived(t, sett.ArchiveSource{URL: a.url, At: between}, "1 2")
	a.want(t, "1 2 3")
}

func TestAFolderKeepsItsLogUntilItsArchivingIsTurnedOff(t *testing.T) {
	t.Parallel()
	a, log := newArchived(t), new(sharedBuffer)
	runAndClose(t, a.dsn(), makeT)
	db := openHere(t, a.dir, log.option())
	exec(t, db, "INSERT INTO t VALUES (2)")
	between := time.Now()
	exec(t, db, "INSERT INTO t VALUES (3)")
	if n := db.Stats(); n.ArchiveLag == 0 || n.ArchiveBacklog == 0 || !strings.Contains(n.ArchiveError, "without the option archive") {
		t.Errorf("without the option: %+v", n)
	}
	wantError(t, db.WaitForArchive(t.Context()), "without the option archive")
	succeed(t, db.Close())
	log.want(t, "without the option archive")
	runAndClose(t, a.dsn("mode=ro"), listT)
	a.want(t, "1")
	runAndClose(t, a.dsn(), "")
	wantArchived(t, sett.ArchiveSource{URL: a.url, At: between}, "1 2")

	runAndClose(t, a.dir+"?archive=off", "")
	db = openHere(t, a.dir)
	exec(t, db, "INSERT INTO t VALUES (4)")
	if n := db.Stats(); n.ArchiveLag != 0 || n.ArchiveBacklog != 0 || n.ArchiveError != "" {
		t.Errorf("after archive=off: %+v", n)
	}
	succeed(t, db.Close())
	a.want(t, "1 2 3")
	runAndClose(t, a.dsn(), "")
	a.want(t, "1 2 3 4")
}

func TestALogThatPassesItsBoundLeavesAGapThatIsReported(t *testing.T) {
	t.Parallel()
	a, log := newArchived(t), new(sharedBuffer)
	runAndClose(t, a.dsn("archive_backlog=1MiB"), makeT+"; CREATE TABLE large (b)")
	db := openHere(t, a.dir+"?sync=off")
	exec(t, db, "INSERT INTO t VALUES (2)")
	inGap := time.Now()
	exec(t, db, strings.Repeat("INSERT INTO large VALUES (randomblob(50000));", 60))
	awaitStats(t, db, func(n sett.Stats) bool { return n.ArchiveBacklog <= 1<<20 })
	succeed(t, db.Close())

	db = openHere(t, a.dsn("archive_backlog=1MiB"), log.option())
	succeed(t, db.WaitForArchive(t.Context()))
	if n := db.Stats(); n.ArchiveGapStart.IsZero() || n.ArchiveGapStart.After(inGap) || n.ArchiveGapEnd.Before(inGap) {
		t.Errorf("%v is in the gap: %+v", inGap, n)
	}
	succeed(t, db.Close())
	log.want(t, "cannot be restored")
	_, err := sett.RestoreArchive(t.Context(), t.TempDir(), sett.ArchiveSource{URL: a.url, At: inGap})
	wantError(t, err, "does not cover")
	a.want(t, "1 2")
}

func TestAnEncryptedArchiveHoldsNothingInTheClear(t *testing.T) {
	t.Parallel()
	inCheckpoint, inSegment := make([]byte, 2000), make([]byte, 2000) // random, so that compression leaves them as they are
	_, _ = rand.Read(inCheckpoint)
	_, _ = rand.Read(inSegment)
	for _, key := range [][]byte{nil, []byte("sixteen byte key")} {
		a := newArchived(t)
		runAndClose(t, a.dir, makeT+"; CREATE TABLE secrets (b)", keyOptions(key)...)
		for i, dsn := range []string{a.dir, a.dsn()} {
			db := openHere(t, dsn, keyOptions(key)...)
			exec(t, db, []string{"", "PRAGMA wait_for_archive;"}[i]+"INSERT INTO secrets VALUES (?)", [][]byte{inCheckpoint, inSegment}[i])
			succeed(t, db.Close())
		}
		for _, secret := range [][]byte{inCheckpoint, inSegment} {
			found := false
			for _, data := range a.files(t) {
				found = found || bytes.Contains(data, secret[1000:1016])
			}
			if found != (key == nil) {
				t.Errorf("with the key %q, a row is in the clear: %t", key, found)
			}
		}
		wantArchived(t, sett.ArchiveSource{URL: a.url}, "1", keyOptions(key)...)
		if key != nil {
			for _, wrong := range [][]byte{nil, []byte("another long key")} {
				_, err := sett.RestoreArchive(t.Context(), t.TempDir(), sett.ArchiveSource{URL: a.url}, keyOptions(wrong)...)
				wantIs(t, err, sett.ErrKey)
			}
		}
	}
}
