//go:build linux || darwin

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// serve starts sett -serve, and returns the line with which that says that it is ready.
func serve(t *testing.T, dsn string) (*exec.Cmd, string) {
	t.Helper()
	server := command(t, "", "-serve", dsn)
	stderr, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	for lines := bufio.NewReader(stderr); ; {
		if line, _ := lines.ReadString('\n'); !strings.Contains(line, "level=") { // a node logs while it opens
			return server, line
		}
	}
}

func stop(t *testing.T, server *exec.Cmd, signal os.Signal) {
	t.Helper()
	if err := server.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
	if err := server.Wait(); err != nil {
		t.Errorf("after %v: %v", signal, err)
	}
}

func TestTheShellWorksOnAFolderThatIsServed(t *testing.T) {
	t.Chdir(t.TempDir())
	first, line := serve(t, "shop")
	standby, second := serve(t, "shop")
	expect(t, outcome{Stderr: fmt.Sprintf("Serving as process %d.\nAttached to process %[1]d, and ready to take over.\n", first.Process.Pid)},
		outcome{Stderr: line + second})

	if err := os.WriteFile("t.csv", []byte("id,name\n1,ada\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := runSett(t, "", "shop", ".import t.csv t", ".backup shop.backup", ".restore shop.backup copy"); got.Status != 0 {
		t.Fatal(got.Stderr)
	}
	expect(t, outcome{Stdout: "1|ada\n"}, runSett(t, "SELECT * FROM t", "shop"))
	expect(t, runSett(t, "", "copy", ".dump"), runSett(t, "", "shop", ".dump"))

	term := startTerminal(t, nil, "shop")
	term.await(fmt.Sprintf("Attached to process %d, which has this database open.\n", first.Process.Pid))
	term.await("sett> ")
	term.enter("CREATE TABLE child (id REFERENCES t (id) ON DELETE CASCADE); CREATE UNIQUE INDEX once ON t (id); INSERT INTO child VALUES (1);", "1 row changed\n")
	term.enter("DROP TABLE t;", "Warning: dropping table t cascaded: foreign keys deleted or changed 1 row of child\n")
	stop(t, first, syscall.SIGTERM)
	term.enter("CREATE TABLE u (x); INSERT INTO u VALUES (1);", "1 row changed\n")
	stop(t, standby, syscall.SIGINT)
	term.enter("DELETE FROM u;", "1 row changed\n")
	term.leave(ctrlD)

	expect(t, outcome{Stderr: "Error: -serve takes one folder or DSN, and runs nothing; see sett -help\n", Status: exitUsage}, runSett(t, "", "-serve"))
}
