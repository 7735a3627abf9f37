package route_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/testhook"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/repl"
)

// temporaryTables lists those of all sessions.
func temporaryTables(t testing.TB, n *node) (owners []catalog.Session) {
	check(t, testhook.Inspect(n.DB, func(r kv.Reader, schema *catalog.Schema) (err error) {
		owners, _, err = catalog.FindLeftovers(r, schema)
		return err
	}))
	return owners
}

func TestWaitsGoOnAcrossNodesAndAHandover(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	first, second := c.start("CREATE TABLE t (x PRIMARY KEY); CREATE CHANGEFEED feed ON t")
	third, ctx := c.join(), t.Context()
	next, stop := iter.Pull2(third.Changes(ctx, "feed"))
	defer stop()
	for round, primary := range []*node{first, second} {
		claimed := later(func() (sett.Claim, error) { return second.Queue("q").Claim(ctx, time.Minute) })
		popped := later(func() (member string, err error) {
			return member, third.QueryRow(ctx, "BZPOPMIN s 0").Scan(new(string), &member, new(float64))
		})
		if primary.awaitBlocked(t, 2); round == 0 {
			check(t, first.Close())
		}
		job := fmt.Sprint("job", round)
		check(t, third.Queue("q").PutPayload(ctx, job, []byte("load"), time.Now()))
		check(t, second.SortedSet("s").Add(ctx, job, 1))
		exec(t, second, "INSERT INTO t VALUES (?)", round)

		claim, err := claimed()
		if err != nil || claim.Job != job || string(claim.Payload()) != "load" {
			t.Fatalf("claimed %v, %v", claim, err)
		}
		check(t, third.Queue("q").Ack(ctx, claim))
		wantError(t, second.Queue("q").Ack(ctx, claim), sett.ErrClaimLost, "")
		if member, err := popped(); err != nil || member != job {
			t.Fatalf("popped %q, %v", member, err)
		}
		if change, err, _ := next(); err != nil || string(change.New) != fmt.Sprintf(`{"x":%d}`, round) {
			t.Fatalf("got %s, %v", change.New, err)
		}
	}
}

func TestWorkOutlastsAPrimaryThatCannotBeReached(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "max_lag=4s").start("")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	worked := later(func() (struct{}, error) {
		return struct{}{}, replica.Queue("q").Work(ctx, 1, time.Minute, func(context.Context, sett.Claim) error { stop(); return nil })
	})
	primary.awaitBlocked(t, 1)
	primary.proxy.Cut()
	wantError(t, try(t, replica, "BEGIN"), sett.ErrUnavailable, "")
	primary.proxy.Heal()
	check(t, primary.Queue("q").Put(t.Context(), "job", time.Now()))
	_, err := worked()
	check(t, err)
	want(t, primary, "ZCARD q", "0")
}

func TestRanksAndAnOnlineBuildReachAReplica(t *testing.T) {
	t.Parallel()
	const players = 30_000
	primary, replica := newCluster(t, "").start("CREATE TABLE scores (id INTEGER PRIMARY KEY, points); INSERT INTO scores SELECT i, i FROM " + rowsUpTo(players))
	built := later(func() (sett.Result, error) {
		return replica.Exec(t.Context(), "CREATE INDEX board ON scores (points) RANKED")
	})
	const moved = 30
	for id := range moved {
		exec(t, primary, "UPDATE scores SET points = -id WHERE id = ?", players-id)
	}
	_, err := built()
	check(t, err)
	const below = "SELECT count(*) FROM scores INDEXED BY board WHERE points < 101"
	want(t, replica, below, fmt.Sprint(100+moved))
	want(t, replica, "SELECT id FROM scores ZRANGE points 20000 TO 20000", fmt.Sprint(20001-moved)) // which counts the index, once
	exec(t, primary, "DELETE FROM scores WHERE points < 0")
	before := replica.Stats().KeysRead
	want(t, replica, "SELECT id FROM scores ZRANGE points 20000 TO 20000", "20001")
	if read := replica.Stats().KeysRead - before; read > players/3 {
		t.Errorf("a rank read %d keys", read)
	}
	check(t, primary.Close())
	exec(t, replica, "INSERT INTO scores (points) VALUES (0)")
	want(t, replica, below, "101")
	want(t, replica, "PRAGMA integrity_check", "ok")
}

func TestAReplicaPlansWithThePrimarysStatistics(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE t (a, b); CREATE INDEX by_a ON t (a); CREATE INDEX by_b ON t (b)")
	uses := func(index string) bool {
		return strings.Contains(text(t, replica, "EXPLAIN SELECT * FROM t WHERE a = 1 AND b = 1"), index)
	}
	uses("") // so that there is a plan to outdate
	exec(t, primary, "INSERT INTO t SELECT 1, i FROM "+rowsUpTo(3000))
	eventually(t, "the replica prefers by_b", func() bool { return uses("by_b") })
	exec(t, primary, "UPDATE t SET a = b, b = 1")
	eventually(t, "the replica prefers by_a", func() bool { return uses("by_a") })
}

// A slowClock is an hour behind.
type slowClock struct{ clock.System }

func (slowClock) Now() time.Time { return time.Now().Add(-time.Hour) }

const sessions = `
	CREATE TABLE sessions (id INTEGER PRIMARY KEY, until);
	CREATE INDEX expiry ON sessions (until) EXPIRE AFTER 0;
	CREATE TABLE ended (id);
	CREATE TRIGGER note AFTER DELETE ON sessions BEGIN INSERT INTO ended VALUES (double(old.id)); END;`

var double = sett.WithPureFunction("double", func(n int64) int64 { return 2 * n })

func TestExpiryTriggersAndFunctionsGoOnUnderANewPrimary(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "", double).start(sessions)
	exec(t, replica, "INSERT INTO sessions VALUES (1, unixepoch() - 1), (double(1), unixepoch() + 2), (3, unixepoch() + 3600)")
	eventually(t, "the first is removed", func() bool { return strings.HasPrefix(text(t, replica, "SELECT id FROM ended"), "2") })
	check(t, primary.Close())
	eventually(t, "the second is removed", func() bool { return text(t, replica, "SELECT id FROM ended") == "2 4" })
	want(t, replica, "SELECT double(id) FROM sessions", "6")
}

func TestARowThatHasExpiredStaysSoOnANodeWithASlowClock(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	primary := c.join()
	// The trigger keeps the row stored.
	exec(t, primary, `CREATE TABLE t (until); CREATE INDEX expiry ON t (until) EXPIRE AFTER 0;
		CREATE TRIGGER keep BEFORE DELETE ON t BEGIN SELECT RAISE(ABORT, 'kept'); END`)
	c.with = []sett.Option{testhook.WithClock(slowClock{}).(sett.Option)}
	replica := c.join()
	exec(t, primary, "INSERT INTO t VALUES (unixepoch() - 5)")
	want(t, replica, "SELECT count(*) FROM t", "0")
}

func shell(t *testing.T, database string, scripts ...string) (string, error) {
	var output bytes.Buffer
	err := repl.Run(t.Context(), repl.Options{Database: database, Scripts: scripts, Stdin: strings.NewReader(""), Stdout: &output, Stderr: &output})
	return output.String(), err
}

// The primary's sweeper is held up here, so the dump must have the row removed itself.
func TestADumpOfAReplicaHasTheEffectsOfWhatHasExpired(t *testing.T) {
	t.Parallel()
	var skew atomic.Int64
	c := newCluster(t, "", double, testhook.WithClock(skewedClock{skew: &skew}).(sett.Option))
	_, replica := c.start(sessions + "INSERT INTO sessions VALUES (21, unixepoch() + 3600)")
	skew.Store(int64(2 * time.Hour))
	dump, err := shell(t, replica.dir, ".dump")
	if check(t, err); !strings.Contains(dump, `"ended" VALUES(42)`) || strings.Contains(dump, `"sessions" VALUES`) {
		t.Errorf("got\n%s", dump)
	}
}

// A skewedClock can be put forward, which rings no alarm.
type skewedClock struct {
	clock.System
	skew *atomic.Int64
}

func (c skewedClock) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

func TestCopiesOfAReplicaAreLoneDatabases(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE t (x)")
	conn, dir := replica.conn(t), t.TempDir()
	exec(t, conn, "CREATE TEMP TABLE own (x)")
	exec(t, primary, "INSERT INTO t VALUES (1)")
	var backup bytes.Buffer
	check(t, replica.Backup(t.Context(), &backup))
	check(t, sett.Restore(t.Context(), filepath.Join(dir, "restored"), &backup))
	exec(t, conn, "VACUUM INTO ?", filepath.Join(dir, "copy"))
	for _, name := range []string{"restored", "copy"} {
		lone := open(t, filepath.Join(dir, name))
		exec(t, lone, "INSERT INTO t VALUES (2)")
		want(t, lone, "SELECT x FROM t", "1 2")
	}
	wantError(t, try(t, replica, "SELECT 1; VACUUM INTO '"+filepath.Join(dir, "afar")+"'"), nil, "primary")
}

func TestVacuumFreesAReplicasOwnFiles(t *testing.T) {
	t.Parallel()
	const size = 8 << 20
	_, replica := newCluster(t, "").start("CREATE TABLE t (x)")
	exec(t, replica, "INSERT INTO t SELECT randomblob(4096) FROM "+rowsUpTo(size/4096))
	want(t, replica, "SELECT count(*) FROM t", fmt.Sprint(size/4096))
	if full := replica.Stats().DiskSize; full < size {
		t.Fatalf("the files take only %d bytes", full)
	}
	exec(t, replica, "DROP TABLE t")
	eventually(t, "the files shrink", func() bool { // the log has the rows too, until they are archived
		exec(t, replica, "VACUUM")
		return replica.Stats().DiskSize < size/2
	})
}

func TestWaitingForBackgroundWorkFromAReplica(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "reads=local")
	_, replica := c.start("CREATE TABLE t (x); CREATE INDEX late ON t (x) ASYNC")
	var writers sync.WaitGroup
	for x := range 10 {
		writers.Go(func() {
			if _, err := replica.Exec(t.Context(), "INSERT INTO t VALUES (?)", x); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	exec(t, replica, "WAIT FOR INDEX late")
	want(t, replica, "SELECT count(*) FROM t INDEXED BY late", "10")

	written := time.Now()
	exec(t, replica, "INSERT INTO t VALUES (10)")
	check(t, replica.WaitForArchive(t.Context()))
	lone := c.restore()
	exec(t, lone, "INSERT INTO t VALUES (11)")
	want(t, lone, "SELECT count(*) FROM t", "12")
	eventually(t, "the replica's counters show it", func() bool { return replica.Stats().ArchivedUntil.After(written) })
}

func TestAWaitForTheArchiveThatIsGivenUpNamesItsFailure(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	primary, replica := c.start("CREATE TABLE t (x); PRAGMA wait_for_archive")
	c.takeArchiveAway(primary, "INSERT INTO t VALUES (1)")
	for _, n := range []*node{primary, replica} {
		ctx, cancel := context.WithCancel(t.Context())
		waited := later(func() (struct{}, error) { return struct{}{}, n.WaitForArchive(ctx) })
		primary.awaitBlocked(t, 1)
		cancel()
		_, err := waited()
		wantError(t, err, context.Canceled, "the archive's folder does not exist")
	}
}
