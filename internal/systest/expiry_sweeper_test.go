package systest

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/logtest"
)

// An alarmLog is a clock that tells what its latest alarm is set to.
type alarmLog struct {
	*clock.Manual
	latest atomic.Int64
}

func (l *alarmLog) Alarm(at time.Time) (<-chan struct{}, func()) {
	l.latest.Store(at.Unix())
	return l.Manual.Alarm(at)
}

func (l *alarmLog) awaitSleepUntil(t *testing.T, second int64) {
	t.Helper()
	eventually(t, fmt.Sprint("the sweeper sleeps until second ", second), func() bool { return l.latest.Load() == second })
}

func newAlarmLog() *alarmLog { return &alarmLog{Manual: clock.NewManual(time.Unix(1000, 0))} }

func TestTheSweeperSleepsUntilTheNextRowIsDue(t *testing.T) {
	now := newAlarmLog()
	db := openWithClock(t, ":memory:", now)
	exec(t, db, "CREATE TABLE t (at); CREATE INDEX by_time ON t (at) EXPIRE AFTER 10; INSERT INTO t VALUES (3000)")
	now.awaitSleepUntil(t, 3010)
	exec(t, db, "INSERT INTO t VALUES (2000)")
	now.awaitSleepUntil(t, 2010)
	now.Set(time.Unix(2010, 0))
	now.awaitSleepUntil(t, 3010)
	wantRows(t, db, "SELECT entries FROM sett_indexes WHERE name = 't'", []any{1})
}

func TestTheSweeperTakesShortTurns(t *testing.T) {
	const rows = 5000
	now := heldClock()
	db := openWithClock(t, ":memory:", now)
	makeWindow(t, db, rows)
	before := db.Stats().Commits
	now.Advance(time.Hour)
	now.Hold(false)
	awaitSweep(t, db, 0)
	if commits := db.Stats().Commits - before; commits < 2 {
		t.Errorf("%d rows went in %d commits", rows, commits)
	}
}

func TestARowThatCannotBeRemovedHoldsUpNoOther(t *testing.T) {
	const guard = "CREATE TRIGGER guard %s DELETE ON t WHEN old.id %% 100 = 0 AND EXISTS (SELECT 1 FROM locks) BEGIN SELECT RAISE(%s); END"
	const kin = `CREATE TABLE kids (id INTEGER PRIMARY KEY REFERENCES t ON DELETE CASCADE); INSERT INTO kids VALUES (100), (200), (300);
		DROP TABLE locks; CREATE TABLE locks (kid REFERENCES kids %s); INSERT INTO locks SELECT id FROM kids`
	for name, c := range map[string]struct{ obstacle, logged, refusal string }{
		"abort":    {fmt.Sprintf(guard, "AFTER", "ABORT, 'not now'"), "not now", "not now"},
		"rollback": {fmt.Sprintf(guard, "BEFORE", "ROLLBACK, 'not now'"), "not now", "not now"},
		"ignore":   {fmt.Sprintf(guard, "BEFORE", "IGNORE"), "has kept it", "a DELETE trigger keeps it"},
		"restrict": {fmt.Sprintf(kin, "ON DELETE RESTRICT"), "FOREIGN KEY", "FOREIGN KEY"},
		"deferred": {fmt.Sprintf(kin, "DEFERRABLE INITIALLY DEFERRED"), "FOREIGN KEY", "FOREIGN KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var log logtest.Buffer
			now := newAlarmLog()
			db := openWithClock(t, ":memory:", now, sett.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
			makeWindow(t, db, 300)
			exec(t, db, "INSERT INTO t (id, at) VALUES (301, 1003.5); CREATE TABLE locks (n); INSERT INTO locks VALUES (1);"+c.obstacle)
			now.Set(time.Unix(1001, 0))
			for _, retry := range []int64{1002, 1003} { // the wait doubles to 1004, and a row falls due before that
				now.awaitSleepUntil(t, retry)
				wantRows(t, db, "SELECT lag, entries FROM sett_indexes WHERE name = 'by_time'", []any{3, 4})
				now.Set(time.Unix(1002, 0))
			}
			now.Set(time.UnixMilli(1_003_500))
			now.awaitSleepUntil(t, 1004)
			wantRows(t, db, "SELECT (SELECT count(*) FROM t), entries FROM sett_indexes WHERE name = 't'", []any{0, 3})
			if text := log.String(); !strings.Contains(text, "an expired row of t cannot be removed") || !strings.Contains(text, c.logged) {
				t.Errorf("the log has %q", text)
			}
			wantRefusal(t, db, "INSERT INTO t (id) VALUES (100)", c.refusal)
			wantRefusal(t, db, "DROP INDEX by_time", c.refusal)
			exec(t, db, "PRAGMA remove_expired; DELETE FROM locks")
			now.Set(time.Unix(1004, 0))
			awaitSweep(t, db, 0)
			wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
		})
	}
}

func TestADeleteTriggerMayRenewItsRow(t *testing.T) {
	now := clock.NewManual(time.Unix(1000, 0))
	db := openWithClock(t, ":memory:", now)
	for _, timing := range []string{"BEFORE", "AFTER"} {
		exec(t, db, fmt.Sprintf(`CREATE TABLE t%[1]s (name PRIMARY KEY, at, n); CREATE INDEX by%[1]s ON t%[1]s (at) EXPIRE AFTER 0;
			CREATE TRIGGER renew%[1]s %[1]s DELETE ON t%[1]s BEGIN INSERT INTO t%[1]s VALUES (old.name, old.at + 10, old.n + 1); END;
			INSERT INTO t%[1]s VALUES ('lease', 1001, 0)`, timing))
	}
	now.Set(time.Unix(1025, 0))
	awaitSweep(t, db, 0)
	wantRows(t, db, "SELECT at, n FROM tBEFORE UNION ALL SELECT at, n FROM tAFTER", []any{1031, 3}, []any{1031, 3})
}

func TestTheSweeperHasTheProgramsFunctionsAndTemporaryTables(t *testing.T) {
	now := clock.NewManual(time.Unix(1000, 0))
	db := openWithClock(t, ":memory:", now, sett.WithPureFunction("twice", func(n int64) int64 { return 2 * n }))
	conn := openConn(t, db)
	exec(t, conn, `CREATE TEMP TABLE t (half); CREATE TEMP TABLE gone (n); CREATE INDEX by_time ON t (twice(half)) EXPIRE AFTER 0;
		CREATE TEMP TRIGGER note AFTER DELETE ON t BEGIN INSERT INTO gone VALUES (twice(old.half)); END; INSERT INTO t VALUES (501), (600)`)
	now.Advance(2 * time.Second)
	wantRows(t, conn, "SELECT * FROM t", []any{600})
	eventually(t, "the row is removed", func() bool { return waiting(t, conn) == 0 })
	wantRows(t, conn, "SELECT * FROM gone", []any{1002})
}

func TestOnlyADatabaseThatMayWriteIsSwept(t *testing.T) {
	dir := t.TempDir()
	db, now := openSessions(t, dir)
	succeed(t, db.Close())
	now.Hold(false)
	reader := openWithClock(t, dir+"?mode=ro", now)
	wantRefusal(t, reader, "PRAGMA remove_expired", "mode=ro")
	time.Sleep(100 * time.Millisecond) // for a sweeper that should not be working
	wantRows(t, reader, liveSessions, []any{"bc"})
	wantRows(t, reader, aftermath, []any{nothingRemoved})
	openDB(t, dir)
	awaitSweep(t, reader, 0)
}

func TestTheSweeperWaitsForADeferredTransactionThatMayStillWrite(t *testing.T) {
	t.Parallel()
	db, now := openSessions(t, ":memory:?compat=sqlite")
	conn := openConn(t, db)
	exec(t, conn, "BEGIN")
	wantRows(t, conn, aftermath, []any{nothingRemoved})
	version := query(t, conn, "PRAGMA data_version")[0][0]
	now.Advance(time.Hour)
	now.Hold(false)
	time.Sleep(200 * time.Millisecond) // for a sweeper that should not be working
	exec(t, conn, "UPDATE sessions SET ends = NULL WHERE token = 'b'; COMMIT")
	awaitSweep(t, db, 0)
	wantRows(t, conn, liveSessions, []any{"bc"})
	wantRows(t, conn, aftermath, []any{firstRemoved})
	if query(t, conn, "PRAGMA data_version")[0][0] == version {
		t.Error("data_version has not changed")
	}
}

func TestTheSweeperWaitsForNoOtherReader(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ reader, other string }{
		"stale":       {"BEGIN; SELECT * FROM items", "INSERT INTO sessions VALUES ('d', NULL)"},
		"unread":      {"BEGIN; SELECT 1", "SELECT 1"},
		"read-only":   {"BEGIN READ ONLY; SELECT * FROM items", "SELECT 1"},
		"rolled back": {"BEGIN; SELECT * FROM items; ROLLBACK", "SELECT 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, now := openSessions(t, ":memory:?compat=sqlite")
			exec(t, openConn(t, db), c.reader)
			now.Hold(false)
			time.Sleep(100 * time.Millisecond) // so that the sweeper has met the reader
			exec(t, db, c.other)
			awaitSweep(t, db, 0)
		})
	}
}

// Each transaction reads a counter that the removal of rows changes too, and writes it back. So one that missed a sweep would lose a count.
func TestOneConnectionIsNeverBusyBesideTheSweeper(t *testing.T) {
	t.Parallel()
	now := clock.NewManual(time.Unix(1000, 0))
	db := openWithClock(t, t.TempDir()+"?compat=sqlite&sync=off", now)
	conn := openConn(t, db)
	exec(t, conn, `CREATE TABLE t (at); CREATE INDEX by_time ON t (at) EXPIRE AFTER 0; CREATE TABLE counts (stored, removed); INSERT INTO counts VALUES (0, 0);
		CREATE TRIGGER gone AFTER DELETE ON t BEGIN UPDATE counts SET stored = stored - 1, removed = removed + 1; END`)
	var sweeps, removed int64
	for deadline := time.Now().Add(time.Minute); sweeps < 5; now.Advance(time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("the sweeper has had only %d turns", sweeps)
		}
		exec(t, conn, "BEGIN")
		counts := query(t, conn, "SELECT stored, removed FROM counts")[0]
		exec(t, conn, "INSERT INTO t VALUES (unixepoch() + 1); UPDATE counts SET stored = ? + 1; COMMIT", counts[0])
		if counts[1] != removed {
			sweeps, removed = sweeps+1, counts[1].(int64)
		}
	}
	awaitSweep(t, db, 0)
	wantRows(t, db, "SELECT stored FROM counts", []any{0})
}
