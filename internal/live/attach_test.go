//go:build linux || darwin

package live_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
	"github.com/settdb/sett/sqlite3"
)

func TestAFolderInUseIsLockedUnlessAttached(t *testing.T) {
	o, db := attached(t)
	wantRow(t, db, "SELECT process()", fmt.Sprint(o.ID()))
	for _, options := range []string{"", "?mode=ro", "?compat=sqlite&attach=off", "?lock_timeout=20ms"} {
		_, err := sett.Open(o.dir + options)
		wantIs(t, err, sett.ErrLocked, fmt.Sprint("process ", o.ID()))
	}
	_, err := sett.Open(o.dir+"?attach=off", asShell())
	wantIs(t, err, sett.ErrLocked)
	if ownerOf(t, open(t, o.dir+"?compat=sqlite")) != o.ID() || ownerOf(t, open(t, o.dir, asShell())) != o.ID() {
		t.Error("compat=sqlite and the shell are to attach without being asked")
	}
}

func TestAnOwnerWithoutASocketServesNobody(t *testing.T) {
	t.Parallel()
	o := ownedWith(t, "socket=off")
	_, err := sett.Open(o.dir + "?attach=on")
	if wantIs(t, err, sett.ErrLocked, "lets nobody attach"); runtime.GOOS == "linux" {
		wantError(t, err, fmt.Sprint("process ", o.ID()))
	}
	opening := inBackground(func() error {
		db, err := sett.Open(o.dir + "?lock_timeout=1m")
		if err == nil {
			err = db.Close()
		}
		return err
	})
	pause()
	check(t, o.Close(o.dsn))
	check(t, opening())
}

func TestTheSocketIsPrivateAndGoesWithItsOwner(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("long/", 60), "db")
	owner, socket := ownertest.Start(t), filepath.Join(dir, "SETT-SOCKET")
	check(t, owner.Open(dir))
	db := open(t, dir+"?attach=on")
	wantRow(t, db, "SELECT process()", fmt.Sprint(owner.ID()))
	if info, err := os.Lstat(socket); err != nil || info.Mode() != fs.ModeSocket|0o600 {
		t.Fatalf("the socket is %v (%v)", info, err)
	}
	check(t, errors.Join(db.Close(), owner.Close(dir)))
	_, err := os.Lstat(socket)
	wantIs(t, err, fs.ErrNotExist)
}

func TestASocketThatCannotBeMadeIsOnlyLogged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, open(t, dir).Close())
	check(t, os.MkdirAll(filepath.Join(dir, "SETT-SOCKET", "in the way"), 0o700))
	var log bytes.Buffer
	run(t, open(t, dir, sett.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))), "SELECT 1")
	wantError(t, errors.New(log.String()), "socket cannot be made")
	wantError(t, ownertest.Start(t).Open(dir+"?attach=on"), "lets nobody attach")
}

func TestTimePassesInAProgramsSynctestBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, t.TempDir())
		run(t, db, "BZPOPMIN s 3600")
	})
}

func TestAFolderIsServedUntilItsLastOpenerInTheProcessCloses(t *testing.T) {
	t.Parallel()
	dir, guest := t.TempDir(), ownertest.Start(t)
	first, second := open(t, dir), open(t, dir)
	check(t, guest.Open(dir+"?attach=on"))
	check(t, guest.Exec(dir+"?attach=on", "BEGIN; CREATE TABLE t AS SELECT 7"))
	check(t, first.Close())
	check(t, guest.Exec(dir+"?attach=on", "COMMIT"))
	wantRow(t, second, "SELECT * FROM t", "7")
}

func TestAClientThatAsksForMoreThanTheOwnerGivesIsRefused(t *testing.T) {
	t.Parallel()
	o := ownedWith(t, "sync=off")
	_, err := sett.Open(o.dir + "?attach=on")
	wantError(t, err, "cannot give sync=full")
	_, err = sett.Open(o.dir+"?sync=full", asShell())
	wantError(t, err, "cannot give sync=full")
	for _, options := range []string{"attach=on&sync=off", "attach=on&mode=ro", "compat=sqlite"} {
		wantRow(t, open(t, o.dir+"?"+options), "PRAGMA synchronous", "0")
	}
	wantRow(t, open(t, o.dir, asShell()), "PRAGMA synchronous", "0")
}

func TestOnlyAClientWithTheKeyGetsIntoAnEncryptedDatabase(t *testing.T) {
	t.Parallel()
	key, file := []byte("sixteen byte key"), filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(file, fmt.Appendf(nil, "%x", key), 0o600))
	o := ownedWith(t, "key_file="+file)
	_, err := sett.Open(o.dir + "?attach=on")
	wantIs(t, err, sett.ErrKey)
	_, err = sett.Open(o.dir+"?attach=on", sett.WithKey([]byte("another key here")))
	wantIs(t, err, sett.ErrKey)
	_, err = sett.Open(ownedWith(t, "").dir+"?attach=on", sett.WithKey(key))
	wantIs(t, err, sett.ErrKey)

	db := open(t, o.dir+"?attach=on", sett.WithKey(key))
	run(t, db, "INSERT INTO t VALUES ('a secret')")
	var backup bytes.Buffer
	if check(t, db.Backup(t.Context(), &backup)); bytes.Contains(backup.Bytes(), []byte("a secret")) {
		t.Error("the backup is not encrypted")
	}
	restored := filepath.Join(t.TempDir(), "restored")
	check(t, sett.Restore(t.Context(), restored, &backup, sett.WithKey(key)))
	wantRow(t, open(t, restored, sett.WithKey(key)), "SELECT x FROM t", "a secret")
}

func TestAReadOnlyClientCannotWrite(t *testing.T) {
	o, writer := attached(t)
	conn := connect(t, open(t, o.dir+"?attach=on&mode=ro"))
	for _, write := range []string{"INSERT INTO t VALUES (1)", "PRAGMA query_only = off; ZADD s 1 a", "VACUUM", "PRAGMA user_version = 1", "BEGIN; DROP TABLE t"} {
		wantIs(t, try(t, conn, write), sett.ErrReadOnly)
	}
	wantRow(t, writer, "SELECT count(*), (SELECT count(*) FROM zsets) FROM t", "0 0")
}

func TestAClientHasTheOptionsOfItsOwnDSN(t *testing.T) {
	o, plain := attached(t)
	var log bytes.Buffer
	db := open(t, o.dir+"?attach=on&foreign_keys=off&memory=64KiB&slow=0s&_cache_size=77&_time_integer_format=unix",
		sett.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	wantRow(t, db, "PRAGMA foreign_keys", "0")
	wantRow(t, plain, "PRAGMA foreign_keys", "1")
	wantRow(t, db, "PRAGMA cache_size", "77")
	run(t, db, "INSERT INTO t VALUES (?)", time.Unix(1e9, 0))
	wantRow(t, plain, "SELECT x FROM t", "1000000000")
	wantError(t, errors.New(log.String()), `msg="slow statement" sql="INSERT INTO t VALUES (?)" duration=`, "rows=1 failed=false")
	if stats := db.Stats(); stats.Commits < 2 || stats.DiskSize == 0 {
		t.Errorf("the owner's counters came as %+v", stats)
	}
}

func TestARelativePathIsTheClients(t *testing.T) {
	o := ownedWith(t, "")
	t.Chdir(t.TempDir())
	run(t, open(t, o.dir+"?attach=on"), "VACUUM INTO 'copy'")
	wantRow(t, open(t, "copy?mode=rw"), "SELECT count(*) FROM t", "0")
}

func TestSQLitesDriverAttachesWithItsErrors(t *testing.T) {
	o, _ := attached(t)
	db, err := sql.Open("sett-sqlite3", o.dir)
	check(t, err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE u (x UNIQUE); INSERT INTO u VALUES (1), (1)")
	translated, _ := err.(sqlite3.Error) //nolint:errorlint // programs assert it
	if refusal, ok := errors.AsType[*sett.ConstraintError](err); translated.ExtendedCode != sqlite3.ErrConstraintUnique || !ok || refusal.Table != "u" {
		t.Errorf("got %#v", err)
	}
	wantError(t, err, "UNIQUE constraint failed: u.x")
}

func TestGoFunctionsRunInTheOwner(t *testing.T) {
	o, _ := attached(t)
	db := open(t, o.dir+"?attach=on", sett.WithFunction("mine", func() int { return 7 }))
	wantError(t, try(t, db, "SELECT mine()"), "no such function: mine")

	hooked := &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error { return c.RegisterFunc("lower", strings.ToUpper, true) }}
	conn, err := hooked.Open(o.dir)
	check(t, err)
	_, err = conn.(*sqlite3.SQLiteConn).Exec("SELECT lower('a')", nil)
	wantIs(t, errors.Join(err, conn.Close()), errors.ErrUnsupported, "lower")

	check(t, o.Close(o.dsn))
	wantRow(t, db, "SELECT mine()", "7")
}

func TestValuesLargerThanAFrameCrossBothWays(t *testing.T) {
	_, db := attached(t)
	for _, size := range []int{16<<10 - 8, 1<<20 - 8, 1 << 20, 3<<20 + 1} {
		sent := bytes.Repeat([]byte{0xff, 0, 'a'}, size)[:size]
		var got []byte
		if check(t, db.QueryRow(t.Context(), "SELECT ?", sent).Scan(&got)); !bytes.Equal(got, sent) {
			t.Errorf("%d bytes came back as %d others", size, len(got))
		}
	}
}

func TestRowsStreamAndInterleave(t *testing.T) {
	_, db := attached(t)
	conn := connect(t, db)
	rows, err := conn.Query(t.Context(), endless+"SELECT i FROM n")
	check(t, err)
	want := int64(0)
	for row, err := range rows.All() {
		if want++; err != nil || row.Values()[0] != want {
			t.Fatalf("row %d is %v (%v)", want, row.Values(), err)
		} else if want == 50_000 {
			break
		} else if want%10_000 == 1 {
			wantRow(t, conn, endless+"SELECT -i FROM n", "-1")
		}
	}
	// The owner must not keep a row back while it looks for the next, of which there is none.
	for range 2 {
		wantRow(t, conn, endless+"SELECT i FROM n WHERE i = 3", "3")
	}
}

func TestAContextsEndReachesTheOwner(t *testing.T) {
	_, db := attached(t)
	conn := connect(t, db)
	run(t, conn, "CREATE TEMP TABLE kept (x)")
	for _, statement := range []string{endless + "INSERT INTO t SELECT i FROM n", endless + "SELECT count(*) FROM n", "BZPOPMIN s 0"} {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		_, err := conn.Exec(ctx, statement)
		cancel()
		wantIs(t, err, context.DeadlineExceeded, "deadline exceeded")
	}
	run(t, conn, "INSERT INTO kept VALUES (1); ZADD s 1 a")
	wantRow(t, db, "SELECT count(*), (SELECT count(*) FROM zsets) FROM t", "0 1")
}

func TestAnIdleClientIsRolledBackOnlyIfOthersWait(t *testing.T) {
	t.Parallel()
	o := ownedWith(t, "busy_timeout=50ms")
	conn := connect(t, open(t, o.dir+"?attach=on"))
	run(t, conn, "PRAGMA foreign_keys = off; BEGIN; INSERT INTO t VALUES ('unhurried')")
	time.Sleep(120 * time.Millisecond)
	run(t, conn, "COMMIT; BEGIN; INSERT INTO t VALUES ('idle')")
	check(t, o.Exec(o.dsn, "INSERT INTO t VALUES ('waited')"))
	wantIs(t, try(t, conn, "COMMIT"), sett.ErrSessionLost, "sat idle")
	wantRow(t, conn, "SELECT group_concat(x) FROM t", "unhurried,waited")
	wantRow(t, conn, "PRAGMA foreign_keys", "0")
}

func TestAClientThatDiesOrFreezesHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db, dsn := open(t, dir+"?busy_timeout=100ms"), dir+"?attach=on"
	run(t, db, "CREATE TABLE t (x)")
	for _, end := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		client := ownertest.Start(t)
		check(t, client.Open(dsn))
		check(t, client.Exec(dsn, "BEGIN; INSERT INTO t VALUES ('theirs')"))
		if end == syscall.SIGKILL { // in a statement, where the transaction does not count as idle
			inBackground(func() error { return client.Exec(dsn, endless+"SELECT count(*) FROM n") })
			pause()
		}
		check(t, client.Signal(end))
		run(t, db, "INSERT INTO t VALUES ('ours')")
	}
	wantRow(t, db, "SELECT group_concat(x) FROM t", "ours,ours")
}

func TestAnEvictionCostsTheProcessesOtherCallsNothing(t *testing.T) {
	t.Parallel()
	db := open(t, ownedWith(t, "busy_timeout=300ms").dir+"?attach=on")
	claimed := inBackground(func() error {
		_, err := db.Queue("q").Claim(t.Context(), time.Hour)
		return err
	})
	run(t, connect(t, db), "BEGIN; INSERT INTO t VALUES ('idle')")
	check(t, db.Update(t.Context(), func(tx *sett.Tx) error { return tx.Queue("q").Put(t.Context(), "job", time.Time{}) }))
	check(t, claimed())
	wantRow(t, db, "SELECT count(*) FROM t", "0")
}

// A lineLog is a log's output, one record at a time.
type lineLog chan string

func (l lineLog) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func (l lineLog) option() sett.Option { return sett.WithLogger(slog.New(slog.NewTextHandler(l, nil))) }

func (l lineLog) await(t *testing.T, words ...string) {
	t.Helper()
	for {
		select {
		case line := <-l:
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
				return
			}
		case <-time.After(time.Minute):
			t.Fatalf("nothing was logged with %q", words)
		}
	}
}

func TestTheOwnerLogsAClientsForgottenTransaction(t *testing.T) {
	t.Parallel()
	dir, log, client := t.TempDir(), make(lineLog, 100), ownertest.Start(t)
	open(t, dir, log.option())
	check(t, client.OpenAsShell(dir))
	check(t, client.Exec(dir, "BEGIN; CREATE TABLE forgotten (x)"))
	log.await(t, "long transaction", "forgotten", "open=true", fmt.Sprint("process=", client.ID()))
}

func TestAnEvictedClientGetsItsLastRecords(t *testing.T) {
	t.Parallel()
	o, log := ownedWith(t, "busy_timeout=50ms"), make(lineLog, 100)
	conn := connect(t, open(t, o.dir+"?attach=on&slow=50ms", log.option()))
	run(t, conn, "BEGIN; CREATE TABLE forgotten (x)")
	check(t, o.Exec(o.dsn, "INSERT INTO t VALUES (1)"))
	wantIs(t, try(t, conn, "COMMIT"), sett.ErrSessionLost, "sat idle")
	log.await(t, "long transaction", "forgotten", "open=false")
}

func TestAWriteThatCloseCutsOffIsInDoubt(t *testing.T) {
	o, db := attached(t)
	witness := open(t, o.dir+"?attach=on")
	written := inBackground(func() error { return try(t, db, endless+"INSERT INTO t SELECT i FROM n WHERE i < 0") })
	read := inBackground(func() error { return try(t, db, endless+"SELECT count(*) FROM n") })
	eventually(t, "both run", func() bool {
		return witness.QueryRow(t.Context(), "SELECT 1 FROM sett_activity WHERE statement LIKE 'WITH%' LIMIT 1 OFFSET 1").Err() == nil
	})
	check(t, db.Close())
	if err := written(); !errors.Is(err, sett.ErrClosed) || !errors.Is(err, sett.ErrCommitUnknown) {
		t.Errorf("the write gave %v", err)
	}
	if err := read(); !errors.Is(err, sett.ErrClosed) || errors.Is(err, sett.ErrCommitUnknown) {
		t.Errorf("the read gave %v", err)
	}
}

func TestClosingAnAttachedDatabaseEndsItsCalls(t *testing.T) {
	o, db := attached(t)
	conn := db.Conn()
	run(t, conn, "BEGIN; INSERT INTO t VALUES (1)")
	waiting := inBackground(func() error {
		_, err := db.Queue("q").Claim(t.Context(), time.Minute)
		return err
	})
	pause()
	check(t, db.Close())
	wantIs(t, waiting(), sett.ErrClosed)
	wantIs(t, try(t, conn, "COMMIT"), sett.ErrClosed)
	wantIs(t, try(t, db, "SELECT 1"), sett.ErrClosed)
	check(t, conn.Close())
	check(t, o.Exec(o.dsn, "CREATE TABLE empty (n CHECK (n = 0)); INSERT INTO empty SELECT count(*) FROM t"))
}
