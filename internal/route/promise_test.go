package route_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/cluster/memcoord"
	"github.com/settdb/sett/internal/ownertest"
)

// A caller may answer ErrUnavailable by sending the same call again.
func TestAScriptThatHasCommittedDoesNotSayThatNothingHasChanged(t *testing.T) {
	t.Parallel()
	var primary *node
	c := newCluster(t, "lease=1h&max_lag=1s&reads=local", sett.WithFunction("cut", func() int {
		primary.link.Cut()
		eventually(t, "the node is cut off", func() bool { return errors.Is(try(t, primary, "SELECT x FROM t"), sett.ErrUnavailable) })
		return 1
	}))
	primary = c.join()
	exec(t, primary, "CREATE TABLE t (x)")
	err := try(t, primary, "INSERT INTO t VALUES (1); SELECT cut(); SELECT x FROM t")
	if wantError(t, err, nil, "part of the way"); errors.Is(err, sett.ErrUnavailable) {
		t.Errorf("got ErrUnavailable: %v", err)
	}
}

// A replica may apply a commit before the primary hears that the log has it.
func TestALocalReadThatRunsOnThePrimaryDoesNotGoBack(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "reads=local").start("CREATE TABLE t (x)")
	const count = "SELECT count(*) FROM t"
	temporary, deferred := replica.conn(t), replica.conn(t)
	exec(t, temporary, "CREATE TEMP TABLE own (x)")
	exec(t, deferred, "PRAGMA compat = sqlite; BEGIN")
	heard := make(chan struct{})
	primary.link.Intercept(func(step memcoord.Step) {
		if step.Call == "Append" && step.Answered {
			<-heard
		}
	})
	written := later(func() (sett.Result, error) { return primary.Exec(t.Context(), "INSERT INTO t VALUES (1)") })
	eventually(t, "the replica has the row", func() bool { return text(t, replica, count) == "1" })
	time.AfterFunc(200*time.Millisecond, func() { close(heard) })
	var reads []func() (int, error)
	for _, conn := range []*sett.Conn{temporary, deferred} {
		reads = append(reads, later(func() (n int, err error) {
			err = conn.QueryRow(t.Context(), count).Scan(&n)
			return n, err
		}))
	}
	for i, read := range reads {
		if n, err := read(); n != 1 || err != nil {
			t.Errorf("read %d counted %d, %v", i, n, err)
		}
	}
	_, err := written()
	check(t, err)
}

func TestANodeRefusesAnOpenerThatNamesAnotherArchive(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	n, other := c.join(), ownertest.Start(t)
	for _, dsn := range []string{n.dsn + "&", n.dir + "?"} {
		_, err := sett.Open(dsn + "archive=" + c.archive() + "2")
		wantError(t, err, nil, "another archive")
	}
	wantError(t, other.OpenAsShell(n.dir+"?archive="+c.archive()+"2"), nil, "another archive")
	check(t, other.OpenAsShell(n.dir+"?archive="+c.archive()))
}

// ErrSessionLost would say that the write can be begun again.
func TestTheRowsOfACommittedWriteDoNotSayThatItIsLost(t *testing.T) {
	t.Parallel()
	const size = 2000
	c := newCluster(t, "")
	primary, replica := c.start("CREATE TABLE t AS SELECT 0 AS x FROM " + rowsUpTo(size))
	var results []*sett.Rows
	for _, n := range []*node{primary, replica} {
		rows, err := n.Query(t.Context(), "UPDATE t SET x = x + 1 RETURNING x, rowid")
		check(t, err)
		results = append(results, rows)
	}
	c.depose(replica, primary)
	for i, rows := range results {
		if count, err := drain(rows); count != size && err == nil || errors.Is(err, sett.ErrSessionLost) {
			t.Errorf("result %d ended after %d rows with %v", i, count, err)
		}
	}
	want(t, primary, "SELECT DISTINCT x FROM t", "2")
}

func TestTheRowsOfAScriptThatHasCommittedDoNotSayThatItIsLost(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	primary, replica := c.start("CREATE TABLE t (x)")
	pool, err := sql.Open("sqlite3", primary.dsn)
	check(t, err)
	defer pool.Close()
	rows, err := pool.Query("INSERT INTO t VALUES (1); SELECT i FROM " + rowsUpTo(1<<30))
	check(t, err)
	defer rows.Close()
	c.service.Depose()
	for rows.Next() {
		continue
	}
	if wantError(t, rows.Err(), nil, "part of the way"); errors.Is(rows.Err(), sett.ErrSessionLost) {
		t.Errorf("got ErrSessionLost: %v", rows.Err())
	}
	want(t, replica, "SELECT x FROM t", "1")
}

func TestAPrimarysOwnOptionsDoNotLimitTheOtherNodes(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"mode=ro", "sync=off", "_pragma=query_only(1)"} {
		c := newCluster(t, options)
		primary := c.join()
		primary.awaitRole(t, "primary")
		c.options = ""
		exec(t, c.join(), "CREATE TABLE t (x); INSERT INTO t VALUES (1)")
		want(t, primary, "SELECT x FROM t", "1")
	}
}

func TestAWaitForChangesEndsOnANodeThatIsCutOff(t *testing.T) {
	t.Parallel()
	_, replica := newCluster(t, "max_lag=1s").start("CREATE TABLE t (x PRIMARY KEY); CREATE CHANGEFEED feed ON t; INSERT INTO t VALUES (1)")
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for change, err := range replica.Changes(ctx, "feed") {
		if change.Seq == 1 {
			replica.link.Cut()
		} else {
			wantError(t, err, sett.ErrUnavailable, "max_lag")
		}
	}
}
