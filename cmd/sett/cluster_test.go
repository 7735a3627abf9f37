//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/settdb/sett/internal/etcdtest"
	"github.com/settdb/sett/internal/porttest"
)

func TestTheShellWorksOnNodesThatAreServed(t *testing.T) {
	endpoint, archive := etcdtest.Start(t, 1).Endpoints()[0], t.TempDir()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("secret", []byte(strings.Repeat("s", 32)), 0o600); err != nil {
		t.Fatal(err)
	}
	dsn := func(dir, listen string) string {
		return fmt.Sprintf("file:%s?cluster=etcd://%s/shop&listen=%s&secret_file=secret&archive=file://%s", dir, endpoint, listen, archive)
	}
	a, b := dsn("a", porttest.FreeAddress(t)), dsn("b", porttest.FreeAddress(t))
	first, _ := serve(t, a)
	expect(t, outcome{}, runSett(t, "CREATE TABLE t (x)", "a"))
	second, _ := serve(t, b)
	expect(t, outcome{Stdout: "replica\n"}, runSett(t, "INSERT INTO t VALUES (1); SELECT role FROM sett_nodes WHERE self", "b"))
	stop(t, first, syscall.SIGTERM)

	// A deploy on one machine: the new process has the old one's folder and port, and waits for both.
	standby, line := serve(t, b+"&attach=on")
	if !strings.Contains(line, "ready to take over") {
		t.Fatal(line)
	}
	stop(t, second, syscall.SIGTERM)
	expect(t, outcome{Stdout: "1\n2\n"}, runSett(t, "INSERT INTO t VALUES (2); SELECT x FROM t", b))

	// A shell that has the options is a node for as long as it runs.
	expect(t, outcome{Stdout: "3\n"}, runSett(t, "INSERT INTO t VALUES (3); SELECT count(*) FROM t", a))
	stop(t, standby, syscall.SIGTERM)
	if got := runSett(t, "DELETE FROM t", "a"); got.Status == 0 || !strings.Contains(got.Stderr, "belongs to a cluster") {
		t.Errorf("got %+v", got)
	}
}
