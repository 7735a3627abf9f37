package route_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/cluster/memcoord"
)

func TestASessionIsOneAcrossItsHalves(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE TABLE child (id INTEGER PRIMARY KEY, parent REFERENCES parent)")
	for _, n := range []*node{replica, primary} {
		conn := n.conn(t)
		wantError(t, try(t, conn, "INSERT INTO child VALUES (7, 1)"), nil, "FOREIGN KEY")
		exec(t, conn, "PRAGMA foreign_keys = off")
		if result := exec(t, conn, "INSERT INTO child VALUES (7, 1), (9, 1)"); result != (sett.Result{RowsAffected: 2, LastInsertID: 9}) {
			t.Errorf("got %+v", result)
		}
		want(t, conn, "SELECT last_insert_rowid(), changes(), count(*) FROM child", "9|2|2")

		exec(t, conn, "DELETE FROM child; PRAGMA case_sensitive_like = on")
		want(t, conn, "SELECT 'a' LIKE 'A', changes(), total_changes()", "0|2|4")
		exec(t, conn, "PRAGMA query_only = on")
		wantError(t, try(t, conn, "INSERT INTO parent VALUES (1)"), sett.ErrReadOnly, "query_only")
		exec(t, conn, "PRAGMA query_only = off")

		before := text(t, conn, "PRAGMA data_version")
		want(t, conn, "PRAGMA data_version", before)
		exec(t, primary, "INSERT INTO parent VALUES (1); DELETE FROM parent")
		if text(t, conn, "PRAGMA data_version") == before {
			t.Error("data_version has missed another session's commit")
		}
	}
}

func TestTransactionsFromAReplica(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE t (x UNIQUE)")
	ctx, reader := t.Context(), replica.conn(t)
	exec(t, reader, "BEGIN READ ONLY")
	check(t, replica.Update(ctx, func(tx *sett.Tx) error {
		exec(t, tx, "INSERT INTO t VALUES (1)")
		if refusal, ok := errors.AsType[*sett.ConstraintError](try(t, tx, "INSERT INTO t VALUES (1)")); !ok || refusal.Kind != "UNIQUE" {
			t.Errorf("got %v", refusal)
		}
		want(t, tx, "SELECT x FROM t", "1")
		want(t, primary, "SELECT x FROM t", "")
		return nil
	}))
	want(t, primary, "SELECT x FROM t", "1")
	want(t, reader, "SELECT x FROM t", "")
	wantError(t, try(t, reader, "INSERT INTO t VALUES (2)"), sett.ErrReadOnly, "")
	wantError(t, try(t, reader, "COMMIT; INSERT INTO t VALUES (2)"), sett.ErrReadOnly, "script")
	want(t, reader, "SELECT x FROM t", "1")

	wantError(t, try(t, replica, "BEGIN; INSERT INTO t VALUES (3)"), nil, "rolled back")
	exec(t, primary, "INSERT INTO t VALUES (3)")

	// Reads need no primary.
	primary.proxy.Cut()
	check(t, replica.View(ctx, func(tx *sett.Tx) error {
		want(t, tx, "SELECT x FROM t ORDER BY x", "1 3")
		return nil
	}))
	want(t, replica, "ZCARD board", "0")
}

func TestTemporaryObjectsAreOneSessionsAlone(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE t (x); INSERT INTO t VALUES ('lasting')")
	// There are enough of both for their numbers to meet, if they could.
	var owners, others []*sett.Conn
	for range 12 {
		others = append(others, replica.conn(t), primary.conn(t))
		owners = append(owners, replica.conn(t), primary.conn(t))
	}
	for _, owner := range owners {
		exec(t, owner, "CREATE TEMP TABLE t (x)")
		exec(t, owner, "INSERT INTO t VALUES ('temporary')")
		want(t, owner, "SELECT x FROM t", "temporary")
	}
	for _, other := range others {
		want(t, other, "SELECT x FROM t", "lasting")
	}
	exec(t, owners[0], "DROP TABLE t")
	primary.proxy.Cut()
	defer primary.proxy.Heal()
	want(t, owners[0], "SELECT x FROM t", "lasting")
}

func TestLatestReadsAskAndLocalReadsDoNot(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE t (x)")
	local := open(t, replica.dsn+"&reads=local")
	want(t, replica, "SELECT x FROM t", "")
	replica.link.Stall()
	exec(t, primary, "INSERT INTO t VALUES (1)")
	want(t, local, "SELECT x FROM t", "")
	waits := func(on runner) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := on.Exec(ctx, "SELECT x FROM t")
		wantError(t, err, context.DeadlineExceeded, "")
	}
	waits(replica)
	want(t, replica, "SELECT 1", "1")

	// Once any session of the node has written, none reads from before that.
	exec(t, replica, "INSERT INTO t VALUES (2)")
	waits(local)
	replica.link.Heal()
	want(t, local, "SELECT x FROM t", "1 2")

	var questions atomic.Int64
	replica.link.Intercept(func(step memcoord.Step) {
		if step.Call == "End" && !step.Answered {
			questions.Add(1)
		}
	})
	const reads = 200
	for range reads {
		want(t, local, "SELECT x FROM t", "1 2")
	}
	if n := questions.Load(); n > reads/2 { // the node asks now and then by itself
		t.Errorf("%d local reads asked %d questions", reads, n)
	}
}

func TestACutOffNodeRefuses(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "reads=local&max_lag=4s").start("CREATE TABLE t (x)")
	replica.link.Cut()
	wantError(t, try(t, replica, "INSERT INTO t VALUES (0)"), sett.ErrUnavailable, "") // though it still reaches the primary
	eventually(t, "local reads fail", func() bool { return errors.Is(try(t, replica, "SELECT x FROM t"), sett.ErrUnavailable) })
	wantError(t, try(t, replica, "INSERT INTO t VALUES (1)"), sett.ErrUnavailable, "")
	wantError(t, replica.Update(t.Context(), func(*sett.Tx) error { return nil }), sett.ErrUnavailable, "")
	exec(t, primary, "INSERT INTO t VALUES (2)")
	replica.link.Heal()
	eventually(t, "it reads again", func() bool {
		return try(t, replica, "SELECT x FROM t") == nil && text(t, replica, "SELECT x FROM t") == "2"
	})
}

func TestANodeThatIsCutOffEndsWhatItHasBegun(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE t (x)")
	pool, err := sql.Open("sqlite3", replica.dsn)
	check(t, err)
	defer pool.Close()
	begun, err := pool.Begin()
	check(t, err)
	_, err = begun.Exec("INSERT INTO t VALUES (1)")
	check(t, err)
	replica.link.Cut()
	check(t, begun.Commit())
	replica.link.Heal()

	// As in SQLite, a statement may commit such a transaction. ErrUnavailable would then deny that.
	committed, err := pool.Begin()
	check(t, err)
	_, err = committed.Exec("INSERT INTO t VALUES (2); COMMIT")
	check(t, err)
	replica.link.Cut()
	defer replica.link.Heal()
	if err := committed.Commit(); errors.Is(err, sett.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	want(t, primary, "SELECT x FROM t", "1 2")
}

func TestLocalReadsOfASessionWithTemporaryObjectsOutlastACut(t *testing.T) {
	t.Parallel()
	_, replica := newCluster(t, "reads=local&max_lag=1m").start("CREATE TABLE t (x); INSERT INTO t VALUES (1)")
	conn := replica.conn(t)
	exec(t, conn, "CREATE TEMP TABLE own AS SELECT 2 AS y")
	replica.link.Cut()
	defer replica.link.Heal()
	want(t, conn, "SELECT x, y FROM t, own", "1|2")
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := conn.Exec(brief, "INSERT INTO t VALUES (3)")
	wantError(t, err, context.DeadlineExceeded, "")
	want(t, conn, "SELECT x FROM t", "1")
}

func TestViewsOfANode(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE t (x)")
	const nodes = "SELECT address, role, self, lag FROM sett_nodes ORDER BY role"
	eventually(t, "both are listed", func() bool {
		return text(t, replica, nodes) == primary.proxy.Address()+"|primary|0|0 "+replica.proxy.Address()+"|replica|1|0"
	})
	replica.link.Stall()
	exec(t, primary, "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
	eventually(t, "the lag shows", func() bool { return text(t, primary, "SELECT lag FROM sett_nodes WHERE role = 'replica'") == "2" })
	replica.link.Heal()
	want(t, open(t, ":memory:"), nodes, "")

	holder := replica.conn(t)
	exec(t, holder, "BEGIN; INSERT INTO t VALUES (3)")
	exec(t, primary, "PRAGMA cancel_session = "+text(t, primary, "SELECT session FROM sett_activity WHERE turn = 'holds'"))
	wantError(t, try(t, holder, "COMMIT"), sett.ErrInterrupted, "")
	want(t, replica, "SELECT x FROM t", "1 2")
	if all := text(t, primary, "SELECT statement FROM sett_statements"); !strings.Contains(all, "VALUES (3)") || !strings.Contains(all, "sett_activity") {
		t.Errorf("the primary's statements lack a write or a read: %s", all)
	}
}
