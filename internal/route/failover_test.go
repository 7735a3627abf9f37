package route_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/cluster/memcoord"
)

func TestAClosingPrimaryHandsOverAndNoWriteIsLostOrRepeated(t *testing.T) {
	t.Parallel()
	// With this lease, only a handover lets the test end.
	c := newCluster(t, "lease=1h")
	first, second := c.start("CREATE TABLE t (x)")
	third := c.join()
	var written atomic.Int64
	var writers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer writers.Wait()
	defer stop()
	for range 4 {
		writers.Go(func() {
			for conn := third.conn(t); ctx.Err() == nil; {
				if _, err := conn.Exec(t.Context(), "INSERT INTO t VALUES (?)", written.Add(1)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	goOn := func() {
		before := written.Load()
		eventually(t, "writes go on", func() bool { return t.Failed() || written.Load() > before+20 })
	}
	goOn()
	check(t, first.Close())
	goOn()
	check(t, second.Close())
	goOn()
	stop()
	writers.Wait()
	want(t, third, "SELECT count(*), count(DISTINCT x) FROM t", fmt.Sprintf("%d|%[1]d", written.Load()))
}

// What a session keeps and loses is the same whether the deposed primary was its own node or another.
func TestWhatASessionKeepsWhenThePrimaryIsDeposed(t *testing.T) {
	t.Parallel()
	for _, onPrimary := range []bool{true, false} {
		t.Run(fmt.Sprint("on the primary: ", onPrimary), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "")
			primary, replica := c.start("CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE big AS SELECT i FROM " + rowsUpTo(20_000))
			n := map[bool]*node{true: primary, false: replica}[onPrimary]
			plain, temporary, streaming, open := n.conn(t), n.conn(t), n.conn(t), n.conn(t)
			exec(t, plain, "PRAGMA case_sensitive_like = on; INSERT INTO t VALUES (5)")
			exec(t, temporary, "CREATE TEMP TABLE t (id)")
			exec(t, streaming, "CREATE TEMP TABLE own (id)")
			farRows, err := streaming.Query(t.Context(), "SELECT i FROM big")
			check(t, err)
			nearRows, err := n.Query(t.Context(), "SELECT i FROM big")
			check(t, err)
			exec(t, open, "BEGIN; INSERT INTO t VALUES (6)")

			c.service.Depose()
			replica.awaitRole(t, "primary")
			exec(t, replica, "INSERT INTO t VALUES (7)")

			wantError(t, try(t, open, "COMMIT"), sett.ErrSessionLost, "rolled back")
			want(t, open, "SELECT id FROM t", "5 7")
			wantError(t, try(t, temporary, "SELECT id FROM t"), sett.ErrSessionLost, "temporary")
			want(t, temporary, "SELECT id FROM t", "5 7")
			exec(t, plain, "INSERT INTO t SELECT last_insert_rowid() + 10 + ('a' LIKE 'A')")
			want(t, plain, "SELECT id FROM t", "5 7 15")
			if count, err := drain(nearRows); count != 20_000 || err != nil {
				t.Errorf("a plain query ended after %d rows with %v", count, err)
			}
			if count, err := drain(farRows); count != 20_000 {
				wantError(t, err, sett.ErrSessionLost, "")
			}
			eventually(t, "the new primary drops the temporary tables", func() bool { return len(temporaryTables(t, replica)) == 0 })
		})
	}
}

func drain(rows *sett.Rows) (count int, _ error) {
	for _, err := range rows.All() {
		if err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}

// The primary here is deposed, and hears nothing of that or of its successor's commits until it asks.
func TestAPrimaryThatIsDeposedUnawaresGivesNoStaleAnswer(t *testing.T) {
	t.Parallel()
	type test struct {
		prepare, statement string
		// rows are what the statement gives on the latest state. If it fails with ErrSessionLost, that is as good.
		rows string
	}
	for name, test := range map[string]test{
		"a read":                       {"", "SELECT x FROM t", "2"},
		"a write":                      {"", "UPDATE t SET x = x + 10 RETURNING x", "12"},
		"a write that finds nothing":   {"", "DELETE FROM t WHERE x = 2 RETURNING x", "2"},
		"a write that breaks a rule":   {"", "INSERT INTO t VALUES (1) RETURNING x", "1"},
		"a write to a new table":       {"", "INSERT INTO fresh VALUES (3) RETURNING x", "3"},
		"a pop that finds nothing":     {"", "BZPOPMIN s 0.01", "s|m|1"},
		"a deferred transaction":       {"PRAGMA compat = sqlite; BEGIN", "SELECT x FROM t", "2"},
		"a read with temporary tables": {"CREATE TEMP TABLE own (x)", "SELECT x FROM t", "2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "")
			primary, replica := c.start("CREATE TABLE t (x UNIQUE); INSERT INTO t VALUES (1)")
			conn := primary.conn(t)
			exec(t, conn, test.prepare)
			deposeUnawares(t, c, primary, replica, "UPDATE t SET x = 2; CREATE TABLE fresh (x); ZADD s 1 m")
			if test.prepare != "" {
				wantError(t, try(t, conn, test.statement), sett.ErrSessionLost, "")
				_ = try(t, conn, "ROLLBACK")
			}
			want(t, conn, test.statement, test.rows)
		})
	}
	t.Run("a wait for the archive", func(t *testing.T) {
		t.Parallel()
		c := newCluster(t, "")
		primary, replica := c.start("CREATE TABLE t (x)")
		check(t, primary.WaitForArchive(t.Context()))
		deposeUnawares(t, c, primary, replica, "INSERT INTO t VALUES (1)")
		check(t, primary.WaitForArchive(t.Context()))
		want(t, c.restore(), "SELECT x FROM t", "1")
	})
	t.Run("a transaction that only reads and rolls back", func(t *testing.T) {
		t.Parallel()
		c := newCluster(t, "")
		primary, replica := c.start("CREATE TABLE t (x); INSERT INTO t VALUES (1)")
		deposeUnawares(t, c, primary, replica, "UPDATE t SET x = 2")
		refusal := errors.New("the program has changed its mind")
		wantError(t, primary.Update(t.Context(), func(tx *sett.Tx) error {
			want(t, tx, "SELECT x FROM t", "2")
			return refusal
		}), refusal, "")
	})
}

// deposeUnawares has the replica take over and run a script. The old primary's questions are held up meanwhile.
func deposeUnawares(t *testing.T, c *cluster, primary, replica *node, script string) {
	resumed, resume := context.WithCancel(t.Context()) // which also ends with a test that fails
	t.Cleanup(resume)
	primary.link.Intercept(func(memcoord.Step) { <-resumed.Done() })
	primary.link.Stall()
	c.depose(replica)
	exec(t, replica, script)
	time.AfterFunc(50*time.Millisecond, func() {
		resume()
		primary.link.Heal()
	})
}

func TestAFrozenPrimaryHoldsNoCallForEver(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE t (x)")
	writer, open, ctx := replica.conn(t), replica.conn(t), t.Context()
	const insert = "INSERT INTO t VALUES (?)"
	exec(t, writer, insert, 1)
	claimed := later(func() (sett.Claim, error) { return replica.Queue("q").Claim(ctx, time.Minute) })
	primary.awaitBlocked(t, 1)
	exec(t, open, "BEGIN; INSERT INTO t VALUES (2)")

	primary.freeze()
	doubtful := later(func() (sett.Result, error) { return writer.Exec(ctx, insert, 3) })
	wantError(t, try(t, open, "SELECT x FROM t"), sett.ErrSessionLost, "")
	wantError(t, try(t, open, "INSERT INTO t VALUES (4)"), sett.ErrSessionLost, "")
	exec(t, open, "ROLLBACK")
	_, err := doubtful()
	wantError(t, err, sett.ErrCommitUnknown, "")

	check(t, replica.Queue("q").Put(ctx, "job", time.Now()))
	if claim, err := claimed(); err != nil || claim.Job != "job" {
		t.Fatalf("got %v, %v", claim, err)
	}
	// When it wakes, the old primary gets the doubtful write, and must not commit it.
	primary.proxy.Heal()
	primary.link.Heal()
	primary.awaitRole(t, "replica")
	exec(t, primary, insert, 5)
	want(t, replica, "SELECT x FROM t", "1 5")
}

func TestAPrimaryThatLeadsButCannotBeReached(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "max_lag=4s").start("CREATE TABLE t (x)")
	const increment = "INSERT INTO t VALUES (1)"
	exec(t, replica, increment)
	primary.proxy.CutReplies()
	wantError(t, try(t, replica, increment), sett.ErrCommitUnknown, "has not answered")
	wantError(t, try(t, replica, increment), sett.ErrUnavailable, primary.proxy.Address())
	want(t, replica, "SELECT count(*) FROM t", "2")
	primary.proxy.Heal()
	eventually(t, "writes work again", func() bool { return try(t, replica, increment) == nil })
	want(t, replica, "SELECT count(*) FROM t", "3")
}

func TestAScriptIsNotSentAgainOnceItHasBegun(t *testing.T) {
	t.Parallel()
	var c *cluster
	c = newCluster(t, "", sett.WithFunction("depose", func() int { c.service.Depose(); return 2 }))
	primary, replica := c.start("CREATE TABLE t (x)")
	err := try(t, replica, "INSERT INTO t VALUES (1); INSERT INTO t VALUES (depose())")
	if err == nil || !strings.Contains(err.Error(), "part of the way") && !errors.Is(err, sett.ErrCommitUnknown) {
		t.Fatalf("got %v", err)
	}
	want(t, primary, "SELECT x FROM t", "1")
}

// An engine that lasted from one term to a later one would give out a space twice, and forget the events that wait.
func TestANodeThatLeadsAgainKnowsWhatHappenedMeanwhile(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	a, b := c.start("")
	campaigns := c.service.Terms()
	for term := range 4 {
		leader, next := a, b
		if term%2 == 1 {
			leader, next = b, a
		}
		exec(t, next, fmt.Sprintf("CREATE TABLE t%d (id INTEGER PRIMARY KEY AUTOINCREMENT, x); CREATE INDEX i%[1]d ON t%[1]d (x) ASYNC", term))
		for earlier := range term + 1 {
			exec(t, leader, fmt.Sprintf("INSERT INTO t%d (x) VALUES (%d)", earlier, term))
		}
		exec(t, leader.conn(t), "BEGIN; DELETE FROM t0") // which is never ended, and must not keep the turn from later terms
		eventually(t, "the other campaigns", func() bool { return c.service.Terms() >= campaigns+int64(term) })
		c.depose(next, leader)
		leader.awaitRole(t, "replica")
	}
	eventually(t, "the indexes catch up", func() bool { return text(t, b, "SELECT sum(lag) FROM sett_indexes") == "0" })
	for _, n := range []*node{a, b} {
		want(t, n, "SELECT id, x FROM t1", "1|1 2|2 3|3")
		want(t, n, "SELECT id, x FROM t3", "1|3")
		want(t, n, "PRAGMA integrity_check", "ok")
	}
}
