package systest

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/testhook"
	"github.com/settdb/sett/kv"
)

func openHeld(t *testing.T) (*sett.DB, *clock.Manual) {
	c := heldClock()
	return openWithClock(t, ":memory:", c), c
}

const waitingMembers = "SELECT lag FROM sett_indexes WHERE name = 'zsets_by_score'"

func awaitOfSets(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func awaitSweptSets(t *testing.T, db *sett.DB) {
	t.Helper()
	awaitOfSets(t, "the removal of ended sets", func() bool { return query(t, db, waitingMembers)[0][0] == int64(0) })
}

func awaitNoKeysOfSets(t *testing.T, db *sett.DB) {
	t.Helper()
	awaitOfSets(t, "the store to hold nothing about sets", func() (none bool) {
		succeed(t, testhook.Inspect(db, func(r kv.Reader, _ *catalog.Schema) error {
			none = true
			for _, space := range []layout.Space{layout.Sets, layout.SetsByScore, layout.SetStates, layout.SetsDue} {
				cursor := r.Scan(space.Span(), false)
				none = none && !cursor.Next()
				cursor.Close()
			}
			return nil
		}))
		return none
	})
}

// The replies are those of Redis 7.0.
func TestCommandsOnKeysReplyAsRedisDoes(t *testing.T) {
	db, now := openHeld(t)
	conn := openConn(t, db)
	for line := range strings.Lines(`ZADD a 1 x 2 y = 2
		TTL a = -1
		TTL none = -2
		EXPIRE none 10 = 0
		EXPIRE a 10 XX = 0
		EXPIRE a 10 GT = 0
		EXPIRE a 10 lt = 1
		EXPIRE a 20 NX = 0
		EXPIRE a 10 GT = 0
		PEXPIRE a 10500 XX GT = 1
		TTL a = 11
		wait 1
		TTL a = 10
		PTTL a = 10499
		EXPIRETIME a = 1011
		EXPIRE a 1 NX GT ! NX and XX, GT or LT options at the same time are not compatible
		EXPIRE a 1 LT GT ! GT and LT options at the same time are not compatible
		EXPIRE a 1.5 ! value is not an integer or out of range
		EXPIRE none 9223372036854776 ! invalid expire time
		PEXPIRE none 9223372036854775807 ! invalid expire time
		COPY a a ! source and destination objects are the same
		COPY a b DB 99 ! DB index is out of range
		COPY none b = 0
		COPY a b = 1
		COPY a b = 0
		PEXPIRETIME b = 1010500
		PERSIST b = 1
		PERSIST b = 0
		RENAME none none ! no such key
		RENAME a a = OK
		RENAMENX a b = 0
		RENAME a c:1 = OK
		EXISTS a b c:1 b = 3
		KEYS * = b c:1
		KEYS c:* = c:1
		SCAN 0 MATCH [a-b] COUNT 1 TYPE ZSET = b
		SCAN 0 TYPE string =
		DBSIZE x ! wrong number of arguments
		wait 10498
		TYPE c:1 = zset
		wait 1
		TYPE c:1 = none
		RENAME c:1 d ! no such key
		PERSIST c:1 = 0
		DBSIZE = 1
		ZADD c:1 NX 5 x = 1
		ZRANGE c:1 0 -1 WITHSCORES = x 5
		TTL c:1 = -1
		DEL b b c:1 none = 2
		DBSIZE = 0
		HSET h f v ! HSET is a Redis command that Sett lacks`) {
		var milliseconds int
		if _, err := fmt.Sscanf(strings.TrimSpace(line), "wait %d", &milliseconds); err == nil {
			now.Advance(time.Duration(milliseconds) * time.Millisecond)
			continue
		}
		at := strings.IndexAny(line, "=!")
		command, want := strings.Fields(line[:at]), strings.TrimSpace(line[at+1:])
		got, err := replyTo(t, conn, command)
		if line[at] == '!' {
			wantError(t, err, want)
		} else if err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", command, got, err, want)
		}
	}
}

// replyTo sends a command as its words, and joins the values of its reply.
func replyTo(t *testing.T, conn *sett.Conn, words []string) (string, error) {
	rows, err := session.Of(conn).Command(t.Context(), words)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var values []string
	for rows.Next() {
		for i := range rows.Columns {
			values = append(values, strings.TrimSuffix(rows.Value(i).Text(), ".0"))
		}
	}
	return strings.Join(values, " "), rows.Err()
}

func TestASetLosesItsExpiryOnlyWhenAStatementLeavesItEmpty(t *testing.T) {
	db, _ := openHeld(t)
	for change, ttl := range map[string]int{
		"ZREM a x": -1, "ZPOPMIN a": -1, "DELETE FROM zsets": -1, "UPDATE zsets SET key = 'b'": -1, "ZINTERSTORE a 1 a": -1, "ZRANGESTORE a a 0 0": -1,
		"ZINCRBY a 1 x": 60, "REPLACE INTO zsets VALUES ('a', 'x', 2)": 60, "UPDATE zsets SET member = 'y'": 60, "BEGIN; DEL a; ROLLBACK": 60,
	} {
		exec(t, db, "DEL a b; ZADD a 1 x; EXPIRE a 60;"+change+"; ZADD a 9 z")
		if got := query(t, db, "TTL a")[0][0]; got != int64(ttl) {
			t.Errorf("after %s the TTL is %v, want %d", change, got, ttl)
		}
	}
}

func TestALargeSetEndsAndItsNameIsUsedAgainAtOnce(t *testing.T) {
	size := effort.Pick(3_000, 12_000, 200_000)
	db, now := openHeld(t)
	exec(t, db, `CREATE TABLE notes (key, member, PRIMARY KEY (key, member), FOREIGN KEY (key, member) REFERENCES zsets ON DELETE CASCADE);
		ZADD other 1 x; INSERT INTO notes VALUES ('other', 'x')`)
	for round, end := range []string{"DEL k", "EXPIRE k 0"} {
		fillSet(t, db, "k", size, "n")
		exec(t, db, "ZCARD k") // builds the counts
		for _, statement := range []string{end, "ZADD k 1 m000001", "ZCARD k", "ZPOPMAX k", "KEYS *", "SELECT * FROM zsets", "SELECT count(*) FROM zsets"} {
			if keys := keysRead(t, db, statement); keys > 600 {
				t.Errorf("after %s, %s read %d keys", end, statement, keys)
			}
		}
		wantRows(t, db, waitingMembers, []any{(round + 1) * size})
	}
	now.Hold(false)
	before := db.Stats()
	exec(t, db, "DEL other")
	awaitNoKeysOfSets(t, db)
	// The clock ends most of the sweeper's transactions, so only their greatest size is the same on every machine.
	const mostKeys = 1 << 17
	if commits := db.Stats().Commits - before.Commits - 1; commits < int64(max(2, 4*size/mostKeys)) {
		t.Errorf("%d keys went in %d transactions", 4*size, commits)
	}
}

func TestOneStatementWritesALargeSetOverOneThatHasEnded(t *testing.T) {
	const size = 10_100 // past the number from which index entries wait for the statement's end
	if testing.Short() {
		t.Skip("it writes large sets")
	}
	db, _ := openHeld(t)
	exec(t, db, "CREATE CHANGEFEED changes ON zsets; ZADD b 1 x; EXPIRE b 0; DROP CHANGEFEED changes")
	fillSet(t, db, "a", size, "n")
	exec(t, db, "INSERT INTO zsets SELECT iif(score < ?, 'c', 'b'), member, score FROM zsets ORDER BY score; RENAME c a", size-1)
	wantRows(t, db, "SELECT key, count(*) FROM zsets INDEXED BY zsets_by_score GROUP BY key", []any{"a", size - 1}, []any{"b", 1})
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
}

func TestFeedsAndChildrenHearOfEachMemberOfASetThatEnds(t *testing.T) {
	const size = 300
	for _, watcher := range []struct{ schema, heard string }{
		{"CREATE CHANGEFEED changes ON zsets", "SELECT count(*) FROM changes WHERE op = 'delete' AND seq <= 300"},
		{`CREATE TABLE notes (key, member, FOREIGN KEY (key, member) REFERENCES zsets ON DELETE SET NULL);
			CREATE INDEX by_member ON notes (key, member); INSERT INTO notes SELECT key, member FROM zsets`, "SELECT count(*) FROM notes WHERE key IS NULL"},
	} {
		for _, end := range []string{"DEL k", "EXPIRE k 0; ZADD k 1 m000001", "EXPIRE k 0"} {
			db, now := openHeld(t)
			fillSet(t, db, "k", size, "n")
			exec(t, db, watcher.schema+";"+end)
			if end == "EXPIRE k 0" {
				wantRows(t, db, watcher.heard, []any{0})
				now.Hold(false)
				awaitSweptSets(t, db)
			}
			wantRows(t, db, watcher.heard, []any{size})
		}
	}
}

func TestNoForeignKeyCanKeepASetFromExpiring(t *testing.T) {
	db, _ := openHeld(t)
	const prizes = "CREATE TABLE prizes (key, member, FOREIGN KEY (key, member) REFERENCES zsets)"
	fillSet(t, db, "k", 300, "n")
	exec(t, db, prizes+"; INSERT INTO prizes VALUES ('k', 'm000299')")
	refused := func(statement, why string) {
		t.Helper()
		_, err := db.Exec(t.Context(), statement)
		wantError(t, err, why)
	}
	refused("DEL k", "FOREIGN KEY")
	refused("EXPIRE k 10", "table prizes refers to zsets without ON DELETE CASCADE or SET NULL")
	exec(t, db, "DROP TABLE prizes; EXPIRE k 10")
	refused(prizes, `the set "k" has an expiry`)
	exec(t, db, "EXPIRE k 0; CREATE TABLE notes (key, member, FOREIGN KEY (key, member) REFERENCES zsets ON DELETE CASCADE)")
	refused("INSERT INTO notes VALUES ('k', 'm000001')", "FOREIGN KEY")
}

func TestTriggersCannotKeepAnExpiredSetInViewNorOthersFromGoing(t *testing.T) {
	db, now := openHeld(t)
	exec(t, db, `ZADD failing 1 x 2 y; ZADD ignored 1 x; ZADD refilled 1 x 2 y; ZADD then 1 x;
		CREATE TRIGGER fails BEFORE DELETE ON zsets WHEN old.key = 'failing' BEGIN SELECT RAISE(ABORT, 'not now'); END;
		CREATE TRIGGER ignores BEFORE DELETE ON zsets WHEN old.key = 'ignored' BEGIN SELECT RAISE(IGNORE); END;
		CREATE TRIGGER refills AFTER DELETE ON zsets WHEN old.key = 'refilled' BEGIN INSERT INTO zsets VALUES (old.key, 'y', 7); END;
		EXPIRE failing 0; EXPIRE ignored 0; EXPIRE refilled 0; EXPIRE then 0`)
	now.Hold(false)
	awaitOfSets(t, "all but one set to go", func() bool { return query(t, db, waitingMembers)[0][0] == int64(2) })
	wantRows(t, db, "SELECT * FROM zsets", []any{"refilled", "y", 7.0})
	_, err := db.Exec(t.Context(), "ZADD failing 1 z")
	wantError(t, err, "not now")
	exec(t, db, "DROP TRIGGER fails")
	awaitSweptSets(t, db)
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
}

func TestAClockThatStepsBackRevivesNoSet(t *testing.T) {
	dir, now := t.TempDir(), heldClock()
	db := must(sett.Open(dir, withClock(now)))
	exec(t, db, "ZADD a 1 x; EXPIRE a 10")
	now.Advance(10 * time.Second)
	exec(t, db, "ZADD b 1 x")
	succeed(t, db.Close())
	now.Advance(-time.Hour)
	db = must(sett.Open(dir, withClock(now)))
	defer db.Close()
	wantRows(t, db, "KEYS *", []any{"b"})
}

func TestOnlyExpiryAndALargeDeletionRaiseTheFormat(t *testing.T) {
	for script, format := range map[string]int{
		"DEL small; ZADD small 1 x; COPY small c; RENAME c d; PERSIST d; EXPIRE none 5; ZUNIONSTORE large 1 d": 1,
		"BEGIN; EXPIRE small 5; ROLLBACK": 1, "EXPIRE small 5": 2, "DEL large; CREATE TABLE t (n)": 2,
	} {
		dir := t.TempDir()
		db := must(sett.Open(dir + "?sync=off"))
		fillSet(t, db, "large", 300, "n")
		exec(t, db, "ZADD small 1 x;"+script)
		succeed(t, db.Close())
		if got := storedFormat(t, dir); got != format {
			t.Errorf("after %s the format is %d", script, got)
		}
	}
}

func TestCommandsOnKeysTakeNoNamesFromSQL(t *testing.T) {
	db := openDB(t, ":memory:")
	for _, name := range strings.Fields("del keys type scan copy ttl expire persist unlink dbsize rename") {
		exec(t, db, strings.ReplaceAll(`CREATE TABLE # (# CHECK (# > 0), doubled AS (# * 2)); CREATE INDEX #_plus ON # (# + 1) WHERE # > 0;
			CREATE TRIGGER #_added AFTER INSERT ON # BEGIN UPDATE # SET
			# = # + 1; END; INSERT INTO # VALUES (1); ANALYZE #`, "#", name))
		wantRows(t, db, fmt.Sprintf("SELECT\n%s, doubled FROM\n%[1]s", name), []any{2, 4})
	}
	if got, want := explain(t, db, "ANALYZE keys"), explain(t, db, "QUERY PLAN ANALYZE keys"); got != want {
		t.Errorf("EXPLAIN ANALYZE keys gives %s, want %s", got, want)
	}
}

func TestASortedSetHandleDeletesAndExpiresItsSet(t *testing.T) {
	db, now := openHeld(t)
	ctx, set, end := t.Context(), db.SortedSet("s"), now.Now().Add(time.Minute)
	if _, err := set.Expiry(ctx); !errors.Is(err, sett.ErrNoRows) || must(set.ExpireAt(ctx, end)) || must(set.ExpireAt(ctx, time.Time{})) || must(set.Delete(ctx)) {
		t.Errorf("an empty set was found, with %v", err)
	}
	succeed(t, set.Add(ctx, "m", 1))
	for _, at := range []time.Time{{}, end, {}, end} {
		if !must(set.ExpireAt(ctx, at)) || !must(set.Expiry(ctx)).Equal(at) {
			t.Errorf("the expiry is %v, want %v", must(set.Expiry(ctx)), at)
		}
	}
	for _, never := range []time.Time{time.Unix(1<<62, 0), time.Unix(math.MaxInt64/1000+1, 0)} {
		if succeed(t, zerr(set.ExpireAt(ctx, never))); must(set.Expiry(ctx)).UnixMilli() != math.MaxInt64 {
			t.Errorf("after ExpireAt(%v) the expiry is %v", never, must(set.Expiry(ctx)))
		}
	}
	must(set.ExpireAt(ctx, end))
	now.Set(end)
	succeed(t, set.Add(ctx, "n", 1))
	if size := must(set.Count(ctx, math.Inf(-1), math.Inf(1))); size != 1 || !must(set.Delete(ctx)) {
		t.Errorf("the fresh set had %d members", size)
	}
	wantRows(t, db, "DBSIZE", []any{0})
}

func TestAQueueWhoseSetEndsLeavesNothingToItsNextJobs(t *testing.T) {
	for _, end := range []string{"DEL q", "EXPIRE q 0", "ZADD other 0 job; RENAME other q"} {
		db, _ := openHeld(t)
		ctx, q := t.Context(), db.Queue("q")
		fillSet(t, db, "q", 300, "4e9")
		succeed(t, q.PutPayload(ctx, "job", []byte("old"), time.Unix(1, 0)))
		held := must(q.Claim(ctx, time.Hour))
		exec(t, db, end)
		if err := q.Ack(ctx, held); err == nil {
			t.Errorf("after %s the claim still held", end)
		}
		succeed(t, q.PutPayload(ctx, "next", []byte("new"), time.Unix(1, 0)))
		wantRows(t, db, "SELECT job, CAST(payload AS TEXT) FROM sqlite_jobs", []any{"next", "new"})
		wantRows(t, db, "KEYS *", []any{"q"})
	}
}

func TestALargeQueueEndsAtTheCostOfItsPayloadsAndClaims(t *testing.T) {
	const jobs, payloads = 3000, 700 // more than one transaction of the sweeper takes
	for _, end := range []string{"DEL q", "EXPIRE q 0; ZADD q 1 new; ZREM q new", "EXPIRE q 0", "COPY q2 q REPLACE; DEL q"} {
		db, now := openHeld(t)
		fillSet(t, db, "q", jobs, "n")
		exec(t, db, "ZADD q2 1 other; INSERT INTO sqlite_jobs (queue, job, payload) SELECT key, member, 'p' FROM zsets WHERE score < ?", payloads)
		for range 3 {
			must(db.Queue("q").Claim(t.Context(), time.Hour))
		}
		exec(t, db, end)
		wantRows(t, db, waitingMembers, []any{jobs}) // so the statement has not gone through them
		now.Hold(false)
		awaitSweptSets(t, db)
		wantRows(t, db, "SELECT key, member FROM zsets UNION ALL SELECT queue, job FROM sqlite_jobs", []any{"q2", "other"}, []any{"q2", "other"})
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
	}
}

func TestAReaderCanSeeTheDatabaseWithoutWhatAnExpiredQueueLeaves(t *testing.T) {
	db, _ := openHeld(t)
	succeed(t, db.Queue("q").PutPayload(t.Context(), "job", []byte("p"), time.Unix(1, 0)))
	exec(t, db, "EXPIRE q 0")
	conn := openConn(t, db)
	exec(t, conn, "BEGIN READ ONLY; PRAGMA remove_expired") // as a dump starts
	wantRows(t, conn, "SELECT job FROM sqlite_jobs")
}
