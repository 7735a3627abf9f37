//go:build linux || darwin

package route_test

import (
	"bufio"
	"database/sql"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settdb/sett"
	_ "github.com/settdb/sett/ext/resp"
	"github.com/settdb/sett/internal/cluster/memcoord"
	"github.com/settdb/sett/internal/ownertest"
	"github.com/settdb/sett/sqlite3"
)

func TestMain(m *testing.M) {
	ownertest.Main()
	_ = flag.Set("test.parallel", "8") // as a default, since these tests mostly wait for leases and time-outs
	m.Run()
}

func TestOpensInOneProcessShareTheNode(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "").start("CREATE TABLE t (x)")
	again, plain, reader := open(t, replica.dsn), open(t, replica.dir), open(t, replica.dsn+"&mode=ro")
	_, err := sett.Open(replica.dsn + "&listen=127.0.0.1:0")
	wantError(t, err, nil, "other options")
	check(t, replica.Close())
	wantError(t, try(t, replica, "INSERT INTO t VALUES (0)"), sett.ErrClosed, "")
	exec(t, again, "INSERT INTO t VALUES (1)")
	wantError(t, try(t, reader, "INSERT INTO t VALUES (0)"), sett.ErrReadOnly, "mode=ro")
	wantError(t, try(t, reader, "SELECT 1; INSERT INTO t VALUES (0)"), sett.ErrReadOnly, "mode=ro")
	check(t, primary.Close())
	exec(t, plain, "INSERT INTO t VALUES (2)")
	want(t, reader, "SELECT x FROM t", "1 2")
}

func TestAnotherProcessWorksThroughANode(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "", double).start("CREATE TABLE t (x)")
	other := ownertest.Start(t)
	check(t, other.OpenAsShell(replica.dir))
	check(t, other.Exec(replica.dir, "PRAGMA case_sensitive_like = on"))
	check(t, other.Exec(replica.dir, "INSERT INTO t VALUES (double(1))"))
	check(t, primary.Close())
	check(t, other.Exec(replica.dir, "INSERT INTO t SELECT double(x) + ('a' LIKE 'A') FROM t"))
	want(t, replica, "SELECT x FROM t", "2 4")

	// The shell is left with the folder, and gives it back when the node starts again.
	check(t, replica.Close())
	wantError(t, other.Exec(replica.dir, "INSERT INTO t VALUES (0)"), nil, "belongs to a cluster")
	restarted := open(t, replica.dsn)
	check(t, other.Exec(replica.dir, "INSERT INTO t VALUES (6)"))
	want(t, restarted, "SELECT x FROM t", "2 4 6")
}

// A node that closes stops its guests' statements, and tells them to send those again. But it cannot stop one that the primary has.
func TestAWriteThatANodeHasPassedOnIsNotSentAgain(t *testing.T) {
	t.Parallel()
	var primary *node
	running := make(chan struct{})
	primary, replica := newCluster(t, "", sett.WithFunction("cut", func() int {
		primary.proxy.Cut()
		close(running)
		return 1
	})).start("CREATE TABLE t (x)")
	other := ownertest.Start(t)
	check(t, other.OpenAsShell(replica.dir))
	written := later(func() (struct{}, error) { return struct{}{}, other.Exec(replica.dir, "INSERT INTO t VALUES (cut())") })
	<-running
	check(t, replica.Close())
	_, err := written()
	wantError(t, err, nil, sett.ErrCommitUnknown.Error())
	want(t, primary, "SELECT x FROM t", "1")
}

func TestANodesFolderAloneOnlyReads(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "", double)
	n := c.join()
	exec(t, n, sessions+"CREATE TABLE t (x); INSERT INTO t SELECT i FROM "+rowsUpTo(2000))
	exec(t, n.conn(t), "CREATE TEMP TABLE leftover (x)")
	check(t, n.Close())

	alone := open(t, n.dir)
	want(t, alone, "SELECT count(*) FROM t WHERE x > 1000", "1000")
	for _, write := range []string{"INSERT INTO t VALUES (1)", "CREATE TEMP TABLE own (x)", "VACUUM", "PRAGMA remove_expired", "ZADD s 1 m", "BEGIN; DELETE FROM t"} {
		wantError(t, try(t, alone, write), sett.ErrReadOnly, "belongs to a cluster")
	}
	if commits := alone.Stats().Commits; commits != 0 {
		t.Errorf("it has made %d commits", commits)
	}
	check(t, alone.Close())
	_, err := sett.Open(n.dir + "?archive=off")
	wantError(t, err, nil, "belongs to a cluster")

	// Even programs that have it so do not keep the node out.
	for range 2 {
		check(t, ownertest.Start(t).Open(n.dir+"?attach=on"))
	}
	exec(t, open(t, n.dsn), "INSERT INTO t VALUES (1)")
}

func TestNoLoneDatabaseIsMadeInAFolderThatANodeIsFilling(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	exec(t, c.join(), "CREATE TABLE t (x); INSERT INTO t VALUES (1)")
	joining, shell := c.plan(), ownertest.Start(t)
	var refusal error
	joining.link.Intercept(func(memcoord.Step) { // the node asks about a restored copy before it accepts that
		if hasFolder(c.dir, "building") {
			joining.link.Intercept(nil)
			refusal = shell.OpenAsShell(joining.dir)
		}
	})
	want(t, open(t, joining.dsn), "SELECT x FROM t", "1")
	wantError(t, refusal, nil, "SETT-RESTORING")
}

func hasFolder(under, name string) (found bool) {
	_ = filepath.WalkDir(under, func(path string, _ fs.DirEntry, _ error) error {
		found = found || filepath.Base(path) == name
		return nil
	})
	return found
}

func TestALoneDatabaseFoundsAClusterOnceItsOwnerHasGone(t *testing.T) {
	t.Parallel()
	c, owner := newCluster(t, "attach=on"), ownertest.Start(t)
	founder := c.plan()
	check(t, owner.Open(founder.dir))
	check(t, owner.Exec(founder.dir, "CREATE TABLE t (x); INSERT INTO t VALUES (1); CREATE TEMP TABLE t (x)"))
	_, err := sett.Open(founder.dsn)
	wantError(t, err, nil, "no node of the cluster")
	owner.Kill()
	open(t, founder.dsn)
	replica := c.join()
	for range 4 { // whose numbers would meet that of the dead session
		want(t, replica.conn(t), "SELECT x FROM t", "1")
	}
}

func TestANodeThatCannotListenOrHasAnotherSecretIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	primary := c.join()
	_, err := sett.Open(c.plan().dsn + "&listen=" + primary.proxy.Address())
	wantError(t, err, nil, "listen")
	secret := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(secret, []byte(strings.Repeat("x", 32)), 0o600))
	_, err = sett.Open(c.plan().dsn + "&secret_file=" + secret)
	wantError(t, err, nil, "secret")
}

func TestAnEncryptedCluster(t *testing.T) {
	t.Parallel()
	primary, replica := newCluster(t, "", sett.WithKey([]byte("0123456789abcdef"))).start("CREATE TABLE t (x)")
	exec(t, replica, "INSERT INTO t VALUES (1)")
	want(t, primary, "SELECT x FROM t", "1")
}

func TestTheSQLiteDriverOnEveryNode(t *testing.T) {
	t.Parallel()
	name := fmt.Sprint("sqlite3 with triple ", linkCount.Add(1))
	sql.Register(name, &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		return conn.RegisterFunc("triple", func(n int64) int64 { return 3 * n }, true)
	}})
	c := newCluster(t, "")
	var pools []*sql.DB
	for range 2 {
		pool, err := sql.Open(name, c.plan().dsn)
		check(t, err)
		defer pool.Close()
		_, err = pool.Exec("CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY, x UNIQUE)")
		check(t, err)
		pools = append(pools, pool)
	}
	primary, replica := pools[0], pools[1]
	insert, err := replica.Prepare("INSERT INTO t (x) VALUES (triple(?))")
	check(t, err)
	defer insert.Close()
	_, err = insert.Exec(1)
	check(t, err)
	_, err = insert.Exec(1)
	if refusal, ok := err.(sqlite3.Error); !ok || refusal.ExtendedCode != sqlite3.ErrConstraintUnique { //nolint:errorlint // as the driver's users do
		t.Fatalf("got %#v", err)
	}

	// A deferred transaction that has read may not write once another node has.
	tx, err := replica.Begin()
	check(t, err)
	var sum int
	check(t, tx.QueryRow("SELECT sum(x) FROM t").Scan(&sum))
	_, err = primary.Exec("INSERT INTO t (x) VALUES (4)")
	check(t, err)
	_, err = tx.Stmt(insert).Exec(5)
	wantError(t, err, sett.ErrBusy, "")
	check(t, tx.Rollback())

	check(t, primary.Close())
	result, err := insert.Exec(2)
	check(t, err)
	check(t, replica.QueryRow("SELECT triple(sum(x)) FROM t").Scan(&sum))
	if id, _ := result.LastInsertId(); id != 3 || sum != 39 {
		t.Errorf("got id %d and sum %d", id, sum)
	}
}

func TestRedisClientsOfAReplica(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "")
	first, second := c.start("")
	dir, err := os.MkdirTemp("", "redis") //nolint:usetesting // a socket's path must be short
	check(t, err)
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	open(t, c.plan().dsn+"&redis=unix:"+socket)
	conn, err := net.Dial("unix", socket)
	check(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	say := func(commands, want string) {
		t.Helper()
		_, err := conn.Write([]byte(strings.ReplaceAll(commands, "; ", "\r\n") + "\r\n"))
		check(t, err)
		for _, want := range strings.Fields(want) {
			if got, err := replies.ReadString('\n'); err != nil || strings.TrimSpace(got) != want {
				t.Fatalf("%s: got %q and %v, want %q", commands, got, err, want)
			}
		}
	}
	say("ZADD s 1 a; ZADD s 2 b; ZCARD s", ":1 :1 :2")
	say("WATCH s; ZCARD s; MULTI; ZADD s 3 c; EXEC", "+OK :2 +OK +QUEUED *1 :1")
	for _, queued := range []string{"ZADD s 9 never", "ZCARD s"} {
		say("WATCH s", "+OK")
		exec(t, second, "ZINCRBY s 1 a")
		say("MULTI; "+queued+"; EXEC", "+OK +QUEUED *-1")
	}
	say("MULTI; ZCARD s; EXEC", "+OK +QUEUED *1 :3")

	// A new primary does not know what the old one saw change.
	say("WATCH s", "+OK")
	check(t, first.Close())
	say("MULTI; ZADD s 9 never; EXEC", "+OK +QUEUED *-1")
	say("WATCH s; MULTI; ZADD s 4 d; EXEC", "+OK +OK +QUEUED *1 :1")

	say("BZPOPMIN later 0", "")
	second.awaitBlocked(t, 1)
	exec(t, second, "ZADD later 1 m")
	say("ZCARD s", "*3 $5 later $1 m $1 1 :4")
}
