package route_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/cluster/memcoord"
	"github.com/settdb/sett/internal/etcdtest"
	"github.com/settdb/sett/internal/porttest"
	_ "github.com/settdb/sett/internal/route"
)

// links holds each node's way to its coordinator in memory, by the first endpoint in its DSN, which is only a label.
var (
	links     sync.Map
	linkCount atomic.Int64
)

func init() {
	coord.Register("mem", func(ctx context.Context, options coord.Options) (coord.Coordinator, error) {
		link, _ := links.Load(options.Endpoints[0])
		return link.(*memcoord.Link).Dial(ctx, options)
	})
}

// A cluster has nodes in this process, which reach each other over loopback.
type cluster struct {
	t       testing.TB
	service *memcoord.Service
	dir     string
	options string
	with    []sett.Option
}

// A node's link leads to the coordinator, and the other nodes reach it through its proxy.
type node struct {
	*sett.DB
	dir, dsn string
	link     *memcoord.Link
	proxy    *etcdtest.Proxy
}

func newCluster(t testing.TB, options string, with ...sett.Option) *cluster {
	c := &cluster{t: t, service: memcoord.New(), dir: t.TempDir(), options: options, with: with}
	check(t, os.Mkdir(filepath.Join(c.dir, "archive"), 0o700))
	check(t, os.WriteFile(filepath.Join(c.dir, "secret"), []byte(strings.Repeat("s", 32)), 0o600))
	return c
}

func (c *cluster) archive() string {
	return "file://" + filepath.ToSlash(filepath.Join(c.dir, "archive"))
}

// restore returns a lone database with all that the archive has.
func (c *cluster) restore() *sett.DB {
	c.t.Helper()
	dir := filepath.Join(c.t.TempDir(), "restored")
	_, err := sett.RestoreArchive(c.t.Context(), dir, sett.ArchiveSource{URL: c.archive()})
	check(c.t, err)
	return open(c.t, dir)
}

// takeArchiveAway returns once the primary has failed to archive a write. The archive is back before the nodes close.
func (c *cluster) takeArchiveAway(primary *node, write string) {
	c.t.Helper()
	dir := filepath.Join(c.dir, "archive")
	check(c.t, os.Rename(dir, dir+".away"))
	c.t.Cleanup(func() { check(c.t, os.Rename(dir+".away", dir)) })
	exec(c.t, primary, write)
	eventually(c.t, "archiving fails", func() bool { return primary.Stats().ArchiveError != "" })
}

// plan returns a node that is not open yet.
func (c *cluster) plan() *node {
	label := fmt.Sprint("link", linkCount.Add(1))
	n := &node{dir: filepath.Join(c.dir, label), link: c.service.Link()}
	links.Store(label+":1", n.link)
	listen := porttest.FreeAddress(c.t)
	n.proxy = etcdtest.NewProxy(c.t, listen)
	n.dsn = fmt.Sprintf("file:%s?cluster=mem://%s:1/test&listen=%s&advertise=%s&secret_file=%s&archive=%s&lease=1s&%s", url.PathEscape(n.dir), label, listen,
		n.proxy.Address(), url.QueryEscape(filepath.Join(c.dir, "secret")), url.QueryEscape(c.archive()), c.options)
	return n
}

func (c *cluster) join() *node {
	c.t.Helper()
	n := c.plan()
	n.DB = open(c.t, n.dsn, c.with...)
	c.t.Cleanup(func() { n.link.Heal(); n.proxy.Heal() })
	return n
}

// start returns a primary that has run a script, and a replica, which is the next to lead.
func (c *cluster) start(script string) (primary, replica *node) {
	c.t.Helper()
	primary = c.join()
	exec(c.t, primary, "BEGIN; COMMIT;"+script)
	campaigns := c.service.Terms()
	replica = c.join()
	eventually(c.t, "the replica campaigns", func() bool { return c.service.Terms() > campaigns })
	return primary, replica
}

// depose returns once the next node leads, and it and the others send it their writes. A role shows a moment
// before that, and a script that reaches the old primary meanwhile stops part of the way.
func (c *cluster) depose(next *node, others ...*node) {
	c.t.Helper()
	c.service.Depose()
	next.awaitRole(c.t, "primary")
	for _, n := range append(others, next) {
		eventually(c.t, "writes reach the new primary", func() bool { return try(c.t, n, "BEGIN; COMMIT") == nil })
	}
}

// freeze makes a node look paused to all others. Its lease then runs out.
func (n *node) freeze() { n.link.Cut(); n.proxy.Cut() }

func (n *node) conn(t testing.TB) *sett.Conn {
	conn := n.Conn()
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (n *node) awaitRole(t testing.TB, role string) {
	t.Helper()
	eventually(t, "the node is a "+role, func() bool { return text(t, n, "SELECT role FROM sett_nodes WHERE self") == role })
}

func open(t testing.TB, dsn string, options ...sett.Option) *sett.DB {
	t.Helper()
	db, err := sett.Open(dsn, options...)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// A runner is a DB, a Conn or a Tx.
type runner interface {
	Exec(ctx context.Context, script string, args ...any) (sett.Result, error)
	Query(ctx context.Context, statement string, args ...any) (*sett.Rows, error)
}

func exec(t testing.TB, on runner, script string, args ...any) sett.Result {
	t.Helper()
	result, err := on.Exec(t.Context(), script, args...)
	check(t, err)
	return result
}

func try(t testing.TB, on runner, script string) error {
	_, err := on.Exec(t.Context(), script)
	return err
}

// text returns a query's rows as "a|b c|d".
func text(t testing.TB, on runner, query string) string {
	t.Helper()
	rows, err := on.Query(t.Context(), query)
	check(t, err)
	var lines []string
	for row, err := range rows.All() {
		check(t, err)
		var cells []string
		for _, cell := range row.Values() {
			cells = append(cells, fmt.Sprint(cell))
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, " ")
}

func want(t testing.TB, on runner, query, rows string) {
	t.Helper()
	if got := text(t, on, query); got != rows {
		t.Fatalf("%s gives %q, want %q", query, got, rows)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError takes any error if the target is nil.
func wantError(t testing.TB, err, target error, words string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want %v with %q", err, target, words)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

// later runs work in the background. Its result is had by calling what it returns.
func later[T any](work func() (T, error)) func() (T, error) {
	var result T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = work()
	}()
	return func() (T, error) {
		<-done
		return result, err
	}
}

func (n *node) awaitBlocked(t testing.TB, sessions int) {
	t.Helper()
	eventually(t, "the calls wait", func() bool {
		return text(t, n, "SELECT count(*) FROM sett_activity WHERE state = 'blocked'") == fmt.Sprint(sessions)
	})
}

func rowsUpTo(n int) string {
	return fmt.Sprintf("(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT i FROM n)", n)
}
