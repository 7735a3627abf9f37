package clusterload

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/settdb/sett"
	_ "github.com/settdb/sett/ext/etcd"
	"github.com/settdb/sett/internal/etcdtest"
)

var full = flag.Bool("full", false, "join a million rows, and fill a larger quota on three members of etcd")

func sized[T any](small, large T) T {
	if *full {
		return large
	}
	return small
}

// A cluster is etcd, an archive and a secret.
type cluster struct {
	*etcdtest.Servers
	t testing.TB
	// endpoints are those that its nodes are given.
	endpoints       []string
	archive, secret string
}

// usualTiming undoes the quicker elections that tests get.
var usualTiming = []string{"--heartbeat-interval=100", "--election-timeout=1000"}

func newCluster(t testing.TB, members int, etcdFlags ...string) *cluster {
	c := &cluster{Servers: etcdtest.Start(t, members, append(etcdFlags, usualTiming...)...), t: t, archive: t.TempDir(), secret: filepath.Join(t.TempDir(), "secret")}
	c.endpoints = c.Endpoints()
	must(t, os.WriteFile(c.secret, []byte(strings.Repeat("a secret ", 4)), 0o600))
	return c
}

func (c *cluster) dsn(folder, options string) string {
	return fmt.Sprintf("%s?cluster=etcd://%s/load&listen=127.0.0.1:0&secret_file=%s&archive=file://%s%s",
		folder, strings.Join(c.endpoints, ","), c.secret, c.archive, options)
}

// longLease keeps a busy machine from deposing the primary.
const longLease = "&lease=1m"

// node starts one with an empty folder. The first is the primary, once it has written.
func (c *cluster) node(options string) *sett.DB { return open(c.t, c.dsn(c.t.TempDir(), options)) }

func open(t testing.TB, dsn string) *sett.DB {
	t.Helper()
	db, err := sett.Open(dsn)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func run(t testing.TB, db *sett.DB, script string, args ...any) {
	t.Helper()
	_, err := db.Exec(t.Context(), script, args...)
	must(t, err)
}

// fillAccounts makes accounts with the ids from 1 and no balance, under an index.
func fillAccounts(t testing.TB, db *sett.DB, rows int) {
	t.Helper()
	run(t, db, "CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT, balance INTEGER); CREATE INDEX by_name ON accounts (name)")
	const batch = 10_000
	for from := 1; from <= rows; from += batch {
		run(t, db, `WITH RECURSIVE ids(id) AS (SELECT ?1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?2)
			INSERT INTO accounts SELECT id, 'customer number ' || (id * 7919 % 1000003), 0 FROM ids`, from, min(from+batch-1, rows))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
