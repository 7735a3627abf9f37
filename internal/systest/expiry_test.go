package systest

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/repl"
)

// sessionTables has sessions that end at seconds 1010, 1020 and never, with two levels of cascades and a SET NULL.
const sessionTables = `
	CREATE TABLE sessions (token TEXT PRIMARY KEY, ends);
	CREATE INDEX by_end ON sessions (ends) EXPIRE AFTER 0;
	CREATE TABLE carts (id INTEGER PRIMARY KEY, token REFERENCES sessions ON DELETE CASCADE);
	CREATE TABLE items (cart REFERENCES carts ON DELETE CASCADE, name);
	CREATE TABLE orders (id INTEGER PRIMARY KEY, token REFERENCES sessions ON DELETE SET NULL);
	INSERT INTO sessions VALUES ('a', 1010), ('b', 1020), ('c', NULL);
	INSERT INTO carts VALUES (1, 'a'), (2, 'b'); INSERT INTO items VALUES (1, 'tea'), (2, 'jam'); INSERT INTO orders VALUES (1, 'a'), (2, 'b');
	CREATE TABLE ended (token);
	CREATE TRIGGER farewell AFTER DELETE ON sessions BEGIN INSERT INTO ended VALUES (old.token); END;
	CREATE CHANGEFEED changes ON sessions;`

const (
	liveSessions = "SELECT group_concat(token, '' ORDER BY token) FROM sessions"
	// aftermath shows all that the removal of a session sets off.
	aftermath = `SELECT (SELECT group_concat(name) FROM items) || ' ' || (SELECT group_concat(ifnull(token, '-')) FROM orders) || ' ' ||
		ifnull((SELECT group_concat(token) FROM ended), '') || ' ' || ifnull((SELECT group_concat(old ->> 'token') FROM changes WHERE op = 'delete'), '')`
	nothingRemoved, firstRemoved = "tea,jam a,b  ", "jam -,b a a"
)

// openSessions returns sessionTables at second 1010, with the first session expired and waiting.
func openSessions(t *testing.T, dsn string) (*sett.DB, *clock.Manual) {
	t.Helper()
	now := heldClock()
	db := openWithClock(t, dsn, now)
	exec(t, db, sessionTables)
	now.Set(time.Unix(1010, 0))
	return db, now
}

func wantRefusal(t *testing.T, r runner, script string, parts ...string) {
	t.Helper()
	_, err := r.Exec(t.Context(), script)
	wantError(t, err, parts...)
}

func TestARowExpiresAtItsVeryMillisecond(t *testing.T) {
	now := clock.NewManual(time.UnixMilli(1_700_000_000_123))
	db := openWithClock(t, ":memory:", now)
	exec(t, db, `CREATE TABLE t (at); CREATE INDEX by_time ON t (at) EXPIRE AFTER 60;
		INSERT INTO t VALUES (unixepoch('subsec')), (NULL), (9e999), (-9e999), (9223372036854775807), (-9223372036854775808)`)
	now.Advance(time.Minute - time.Millisecond)
	awaitSweep(t, db, 0)
	wantRows(t, db, "SELECT count(*) FROM t", []any{4})
	now.Advance(time.Millisecond)
	wantRows(t, db, "SELECT count(*) FROM t", []any{3})
	awaitSweep(t, db, 0)
}

func TestATransactionTakesItsTimeOnce(t *testing.T) {
	db, now := openSessions(t, ":memory:")
	reader, writer := openConn(t, db), openConn(t, db)
	exec(t, reader, "BEGIN READ ONLY")
	exec(t, writer, "BEGIN")
	now.Advance(time.Hour)
	wantRows(t, db, liveSessions, []any{"c"})
	wantRows(t, reader, liveSessions, []any{"bc"})
	wantRows(t, writer, liveSessions, []any{"bc"})
	exec(t, writer, "COMMIT")
	now.Hold(false)
	awaitSweep(t, db, 0)
	wantRows(t, reader, liveSessions, []any{"bc"})
}

func TestAClockThatStepsBackRevivesNothing(t *testing.T) {
	dsn := t.TempDir()
	db, now := openSessions(t, dsn)
	wantRows(t, db, liveSessions, []any{"bc"})
	now.Set(time.Unix(0, 0))
	wantRows(t, db, liveSessions, []any{"bc"})
	exec(t, db, "INSERT INTO ended VALUES ('any commit keeps the time')")
	var backup bytes.Buffer
	succeed(t, db.Backup(t.Context(), &backup))
	succeed(t, db.Close())
	restored := t.TempDir()
	succeed(t, sett.Restore(t.Context(), restored, &backup))
	for _, dir := range []string{dsn, restored} {
		db := openWithClock(t, dir, now)
		wantRows(t, db, liveSessions, []any{"bc"})
		awaitSweep(t, db, 1)
	}
}

func TestEachWayOfRemovalIsADelete(t *testing.T) {
	for name, script := range map[string]string{
		"sweeper":              "",
		"pragma":               "PRAGMA remove_expired",
		"pragma, deferred":     "PRAGMA compat = sqlite; BEGIN; PRAGMA remove_expired; COMMIT",
		"insert":               "INSERT INTO sessions VALUES ('a', NULL)",
		"without foreign keys": "PRAGMA foreign_keys = off; INSERT INTO sessions VALUES ('a', NULL)",
		"upsert":               "INSERT INTO sessions VALUES ('a', NULL) ON CONFLICT DO UPDATE SET ends = 0",
		"update":               "UPDATE sessions SET token = 'a' WHERE token = 'c'",
		"trigger":              "CREATE TRIGGER again AFTER INSERT ON carts BEGIN INSERT INTO sessions VALUES ('a', NULL); END; INSERT INTO carts VALUES (9, NULL)",
		"drop index":           "DROP INDEX by_end",
		"create index":         "CREATE UNIQUE INDEX by_size ON sessions (length(token)) WHERE ends > 0",
		"add column":           "ALTER TABLE sessions ADD note CHECK (ends > 1010)",
		"add check":            "ALTER TABLE sessions ADD CONSTRAINT late CHECK (ends > 1010)",
	} {
		t.Run(name, func(t *testing.T) {
			db, now := openSessions(t, ":memory:")
			wantRows(t, db, aftermath, []any{nothingRemoved})
			exec(t, openConn(t, db), script)
			now.Hold(script != "")
			awaitSweep(t, db, 0)
			wantRows(t, db, aftermath, []any{firstRemoved})
			wantRows(t, db, "SELECT count(*) FROM sessions WHERE ends = 1010", []any{0})
			wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
			wantRows(t, db, "PRAGMA foreign_key_check")
		})
	}
}

func TestAnUpdateKeepsWhatItsOwnEvictionDid(t *testing.T) {
	now := heldClock()
	db := openWithClock(t, ":memory:", now)
	exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, name UNIQUE, at, boss REFERENCES t ON DELETE SET NULL, owner REFERENCES t ON DELETE CASCADE);
		CREATE INDEX by_time ON t (at) EXPIRE AFTER 0;
		INSERT INTO t VALUES (1, 'x', 1001, NULL, NULL), (2, 'y', 1001, NULL, NULL), (3, 'a', NULL, 1, NULL), (4, 'b', NULL, NULL, 2)`)
	now.Advance(time.Second)
	exec(t, db, "UPDATE t SET name = 'x' WHERE id = 3; UPDATE t SET name = 'y' WHERE id = 4")
	wantRows(t, db, "SELECT id, name, boss FROM t", []any{3, "x", nil})
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
}

func TestForeignKeysDoNotSeeExpiredRows(t *testing.T) {
	db, now := openSessions(t, ":memory:")
	wantRefusal(t, db, "INSERT INTO carts VALUES (3, 'a')", "FOREIGN KEY")
	exec(t, db, `CREATE TABLE users (id INTEGER PRIMARY KEY); CREATE TABLE visits (user REFERENCES users ON DELETE RESTRICT, at);
		CREATE INDEX by_time ON visits (at) EXPIRE AFTER 5; INSERT INTO users VALUES (1); INSERT INTO visits VALUES (1, unixepoch())`)
	wantRefusal(t, db, "DELETE FROM users", "FOREIGN KEY")
	now.Advance(5 * time.Second)
	exec(t, db, "DELETE FROM users")
	wantRows(t, db, "PRAGMA foreign_key_check(visits)")
}

func TestTheChildrenOfAWaitingRowAreNoOrphans(t *testing.T) {
	db, _ := openSessions(t, ":memory:?foreign_keys=off")
	wantRows(t, db, "PRAGMA foreign_key_check")
	exec(t, db, rankedSeries+"INSERT INTO carts SELECT n, iif(n = 50, 'nobody', 'a') FROM series; ANALYZE", 3, 500)
	wantRows(t, db, "PRAGMA foreign_key_check", []any{"carts", 50, "sessions", 0})
	wantRows(t, db, "SELECT count(*), (SELECT count(*) FROM sessions) FROM pragma_foreign_key_check('carts')", []any{1, 2})
}

func TestTheChildOfAWaitingRowMayChangeItsOwnKey(t *testing.T) {
	db, _ := openSessions(t, ":memory:")
	exec(t, db, "UPDATE orders SET id = id + 10")
	wantRefusal(t, db, "UPDATE orders SET token = 'a'", "FOREIGN KEY")
	exec(t, db, "PRAGMA remove_expired")
	wantRows(t, db, "SELECT * FROM orders ORDER BY id", []any{11, nil}, []any{12, "b"})
}

func TestAnExpiringParentNeedsKeysThatGiveWay(t *testing.T) {
	db, _ := openSessions(t, ":memory:")
	exec(t, db, "CREATE TABLE waits (token REFERENCES later); CREATE TABLE tree (id INTEGER PRIMARY KEY, up REFERENCES tree, at)")
	for _, script := range []string{
		"CREATE TABLE c (token REFERENCES sessions)",
		"CREATE TABLE c (token REFERENCES sessions ON DELETE RESTRICT)",
		"CREATE TABLE c (token REFERENCES sessions ON DELETE SET DEFAULT ON UPDATE CASCADE)",
		"ALTER TABLE items ADD token REFERENCES sessions",
		"ALTER TABLE sessions RENAME TO later",
		"CREATE INDEX x ON tree (at) EXPIRE AFTER 1",
	} {
		wantRefusal(t, db, script, "must say ON DELETE CASCADE or ON DELETE SET NULL")
	}
	wantRefusal(t, db, "CREATE TABLE c (token NOT NULL REFERENCES sessions ON DELETE SET NULL)", "column token takes no NULL")
	wantRefusal(t, db, "CREATE TABLE c (token PRIMARY KEY REFERENCES sessions ON DELETE SET NULL)", "column token takes no NULL")
	exec(t, db, "DROP INDEX by_end; CREATE TABLE c (token REFERENCES sessions)")
	wantRefusal(t, db, "CREATE INDEX by_end ON sessions (ends) EXPIRE AFTER 0", "from c to sessions must say")
}

func TestChangesOfTheSchemaReviveNothing(t *testing.T) {
	db, now := openSessions(t, ":memory:")
	exec(t, db, `ALTER TABLE sessions RENAME ends TO until; ALTER TABLE sessions RENAME TO former; ALTER TABLE former RENAME TO sessions;
		REINDEX; ANALYZE; VACUUM; BEGIN; DROP INDEX by_end; ROLLBACK`)
	wantRows(t, db, "SELECT sql FROM sqlite_schema WHERE name = 'by_end'", []any{"CREATE INDEX by_end ON sessions (until) EXPIRE AFTER 0"})
	wantRows(t, db, "SELECT kind, lag, entries FROM sett_indexes WHERE name = 'by_end'", []any{"expiring", 1, 3})
	wantRows(t, db, liveSessions, []any{"bc"})
	wantRefusal(t, db, "ALTER TABLE sessions DROP until", "it is in index by_end")
	exec(t, db, "DROP INDEX by_end")
	now.Advance(time.Hour)
	wantRows(t, db, liveSessions, []any{"bc"})
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
}

func TestDroppingOrRebuildingAParentLeavesNoOrphan(t *testing.T) {
	for script, items := range map[string]int{
		"DROP TABLE sessions": 0,
		`BEGIN; CREATE TABLE next (token TEXT PRIMARY KEY, ends); INSERT INTO next SELECT * FROM sessions;
			DROP TABLE sessions; ALTER TABLE next RENAME TO sessions; COMMIT`: 1,
	} {
		db, _ := openSessions(t, ":memory:")
		exec(t, db, script)
		wantRows(t, db, "SELECT count(*) FROM items", []any{items})
		wantRows(t, db, "PRAGMA foreign_key_check")
	}
}

func TestAnIndexIsBuiltOnlineWithoutTheExpiredRows(t *testing.T) {
	now := heldClock()
	db := openWithClock(t, ":memory:", now)
	makeWindow(t, db, 3000)
	exec(t, db, "UPDATE t SET padding = iif(at <= 1001, 'no JSON', '{}')")
	now.Advance(time.Second)
	exec(t, db, "CREATE INDEX by_field ON t (padding ->> 'field')")
	wantRows(t, db, "SELECT DISTINCT entries FROM sett_indexes WHERE tbl_name = 't'", []any{2000})
}

func TestBadInputToExpiry(t *testing.T) {
	db, _ := openSessions(t, ":memory:")
	exec(t, db, `CREATE TABLE small (at); INSERT INTO small VALUES (1), ('2026-01-01');
		CREATE TABLE large (at); WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500) INSERT INTO large SELECT iif(i = 1400, x'01', i) FROM n`)
	const index, seconds = "CREATE INDEX x ON ended (token) EXPIRE ", "EXPIRE AFTER takes a whole number of seconds from 0 to 100000000000"
	for script, want := range map[string]string{
		"INSERT INTO sessions VALUES ('d', 2000), ('e', 'soon')": "needs a number of Unix seconds or NULL, and ends is the text 'soon'",
		"INSERT OR FAIL INTO sessions VALUES ('d', '2000')":      "ends is the text '2000'",
		"INSERT OR IGNORE INTO sessions VALUES ('d', x'00')":     "ends is the blob",
		"UPDATE sessions SET ends = ''":                          "ends is the text ''",
		"CREATE INDEX x ON small (at) EXPIRE AFTER 1":            "at is the text '2026-01-01'",
		"CREATE INDEX x ON large (at DESC) EXPIRE AFTER 1":       "at is the blob",
		"CREATE INDEX x ON sessions (ends + 1) EXPIRE AFTER 1":   "only one index with EXPIRE AFTER, and has by_end",
		"CREATE INDEX x ON zsets (score) EXPIRE AFTER 1":         "built in",
		"CREATE INDEX x ON ended (unixepoch()) EXPIRE AFTER 1":   "non-deterministic",
		"PRAGMA remove_expired = 1":                              "takes no argument",
		index + "AFTER 1 ASYNC":                                  "ASYNC",
		index + "AFTER 1 EXPIRE AFTER 2":                         "only once",
		index + "AFTER":                                          "syntax error",
		index + "60":                                             "syntax error",
		index + "AFTER 1 HOUR":                                   "syntax error",
		index + "AFTER -1":                                       seconds,
		index + "AFTER 1.5":                                      seconds,
		index + "AFTER '60'":                                     seconds,
		index + "AFTER NULL":                                     seconds,
		index + "AFTER 60 * 60":                                  seconds,
		index + "AFTER 100000000001":                             seconds,
		index + "AFTER 99999999999999999999":                     seconds,
	} {
		wantRefusal(t, db, script, want)
	}
	_, err := db.Exec(t.Context(), "INSERT INTO sessions VALUES ('d', 'soon')")
	if refusal, ok := errors.AsType[*sett.ConstraintError](err); !ok || refusal.Kind != "TYPE" || refusal.Constraint != "by_end" {
		t.Errorf("the error is %#v", err)
	}
	wantRows(t, db, liveSessions, []any{"bc"})
	wantRows(t, db, "SELECT (SELECT count(*) FROM small), (SELECT count(*) FROM large), count(*) FROM sqlite_schema WHERE name = 'x'", []any{2, 1500, 0})
	exec(t, db, "CREATE TABLE expire (expire, after); CREATE INDEX after ON expire (expire) EXPIRE AFTER 0 WHERE after") // no word is newly reserved
}

// The shell has the system's clock, by which second 1010 is long past.
func TestADumpGivesTheDatabaseAsItWillBe(t *testing.T) {
	shell := func(options repl.Options, scripts ...string) string {
		var out strings.Builder
		options.Scripts, options.Stdout, options.Stderr = scripts, &out, &out
		if err := repl.Run(t.Context(), options); err != nil {
			t.Fatal(err, out.String())
		}
		return out.String()
	}
	const later = "UPDATE sessions SET ends = 9e9 WHERE token = 'b';"
	dir := t.TempDir()
	db, _ := openSessions(t, dir)
	exec(t, db, later)
	succeed(t, db.Close())
	const show = "SELECT '-- ' || (" + aftermath + ");"
	lasting := strings.NewReplacer("1010", "9e9", "1020", "9e9").Replace(sessionTables)
	for name, dump := range map[string]string{
		"read-only":        shell(repl.Options{Database: dir, ReadOnly: true}, ".dump", show),
		"in a transaction": shell(repl.Options{}, lasting+"BEGIN; UPDATE sessions SET ends = 1 WHERE token = 'a';", ".dump", show+"ROLLBACK"),
	} {
		if !strings.HasSuffix(dump, "-- "+nothingRemoved+"\n") {
			t.Errorf("%s: the dump has changed its database:\n%s", name, dump)
		}
		now := heldClock()
		loaded := openWithClock(t, ":memory:", now)
		exec(t, openConn(t, loaded), dump)
		wantRows(t, loaded, "SELECT entries FROM sett_indexes WHERE name = 'sessions'", []any{2})
		wantRows(t, loaded, aftermath, []any{firstRemoved})
		wantRows(t, loaded, "PRAGMA foreign_key_check")
		now.Set(time.Unix(9e9, 0))
		wantRows(t, loaded, liveSessions, []any{"c"})
	}
}

func TestRowsThatExpireBeforeTheirDumpIsLoadedStillFireTriggers(t *testing.T) {
	var dump strings.Builder
	script := strings.NewReplacer("1010", "8e9", "1020", "9e9").Replace(sessionTables) + "CREATE INDEX younger ON sessions (ends, token);"
	succeed(t, repl.Run(t.Context(), repl.Options{Scripts: []string{script, ".dump"}, Stdout: &dump, Stderr: &dump}))
	db := openWithClock(t, ":memory:", clock.NewManual(time.Unix(8e9, 0)))
	exec(t, openConn(t, db), dump.String())
	awaitSweep(t, db, 0)
	wantRows(t, db, aftermath, []any{firstRemoved})
}

func TestADumpHoldsUpNoWriter(t *testing.T) {
	for _, options := range []string{"", "?mode=ro"} {
		dir := t.TempDir()
		db, now := openSessions(t, dir+"?busy_timeout=1ms")
		conn := openConn(t, openWithClock(t, dir+options, now))
		exec(t, conn, "BEGIN READ ONLY; SAVEPOINT dump; PRAGMA remove_expired")
		exec(t, db, "DELETE FROM sessions")
		wantRows(t, conn, liveSessions, []any{"bc"})
		wantRows(t, conn, aftermath, []any{firstRemoved})
	}
}

func TestAReadOnlyTransactionRemovesExpiredRowsForItselfAlone(t *testing.T) {
	db, _ := openSessions(t, ":memory:")
	conn := openConn(t, db)
	exec(t, conn, "BEGIN READ ONLY")
	wantRows(t, conn, aftermath, []any{nothingRemoved})
	exec(t, conn, "PRAGMA remove_expired; PRAGMA remove_expired")
	wantRows(t, conn, aftermath, []any{firstRemoved})
	wantRows(t, db, aftermath, []any{nothingRemoved})
	wantRefusal(t, conn, "DELETE FROM items", "read-only")
	exec(t, conn, "COMMIT; BEGIN READ ONLY")
	wantRows(t, conn, aftermath, []any{nothingRemoved})
	exec(t, db, "INSERT INTO sessions VALUES ('e', NULL)")
	if _, err := conn.Exec(t.Context(), "PRAGMA remove_expired"); !errors.Is(err, sett.ErrBusy) {
		t.Errorf("after a read and another's commit, the error is %v", err)
	}
	wantRows(t, conn, liveSessions, []any{"bc"})
}
