//go:build linux || darwin

package live_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
	"github.com/settdb/sett/internal/session"
)

// shellOwned returns a folder with the table t (x), and the shell in this process that owns it.
func shellOwned(t *testing.T) (string, *sett.DB) {
	t.Parallel()
	dir := t.TempDir()
	shell := open(t, dir, asShell())
	run(t, shell, "CREATE TABLE t (x)")
	return dir, shell
}

func TestAForgottenShellKeepsNoRestartedProgramOut(t *testing.T) {
	dir, shell := shellOwned(t)
	conn := connect(t, shell)
	run(t, conn, "PRAGMA foreign_keys = off")
	// The program comes back at different moments of the shell's takeover.
	for i, downtime := range []time.Duration{0, 45, 52, 60, 150} {
		program := ownertest.Start(t)
		check(t, program.Open(dir))
		run(t, conn, "INSERT INTO t VALUES (1)")
		wantRow(t, conn, "SELECT process(), count(*) FROM t", fmt.Sprint(program.ID(), i+1))
		if i%2 == 0 {
			check(t, program.Close(dir))
		}
		program.Kill()
		time.Sleep(downtime * time.Millisecond)
	}
	wantRow(t, conn, "PRAGMA foreign_keys", "0")
}

func TestAShellYieldsOnceItsTransactionEnds(t *testing.T) {
	dir, shell := shellOwned(t)
	conn, program := connect(t, shell), ownertest.Start(t)
	run(t, conn, "CREATE TEMP TABLE scratch (x); BEGIN; INSERT INTO t VALUES (1)")
	wantError(t, program.Open(dir+"?lock_timeout=1ms"), "once its transaction", fmt.Sprint("process ", os.Getpid()))
	opening := inBackground(func() error { return program.Open(dir + "?lock_timeout=1m") })
	pause()
	run(t, conn, "INSERT INTO t VALUES (2); COMMIT")
	check(t, opening())
	wantIs(t, try(t, conn, "SELECT 1"), sett.ErrSessionLost, "temporary objects", "yielded")
	wantRow(t, conn, "SELECT process(), sum(x) FROM t", fmt.Sprint(program.ID(), 3))
}

func TestAShellThatOnlyWaitsYields(t *testing.T) {
	dir, shell := shellOwned(t)
	popping := inBackground(func() error { return shell.QueryRow(t.Context(), "BZPOPMIN s 0").Err() })
	claiming := inBackground(func() error {
		_, err := shell.Queue("q").Claim(t.Context(), time.Minute)
		return err
	})
	pause()
	program := ownertest.Start(t)
	check(t, program.Open(dir))
	check(t, program.Exec(dir, "ZADD s 1 a; ZADD q 0 job"))
	check(t, popping())
	check(t, claiming())
}

func TestWhoYieldsToWhom(t *testing.T) {
	dir, shell := shellOwned(t)
	other := ownertest.Start(t)
	check(t, other.OpenAsShell(dir))
	if owner := ownerOf(t, shell); owner != 0 {
		t.Fatalf("a shell has yielded to another, process %d", owner)
	}
	reader := ownertest.Start(t)
	check(t, reader.Open(dir+"?mode=ro"))
	check(t, other.Exec(dir, "INSERT INTO t SELECT process()"))
	wantRow(t, shell, "SELECT x FROM t", fmt.Sprint(reader.ID()))
	program := ownertest.Start(t)
	wantError(t, program.Open(dir+"?mode=ro"), "in use by another process")
	check(t, program.Open(dir))
	wantRow(t, shell, "SELECT process()", fmt.Sprint(program.ID()))
	check(t, reader.Exec(dir+"?mode=ro", "SELECT * FROM t"))
	wantError(t, reader.Exec(dir+"?mode=ro", "DELETE FROM t"), "mode=ro")
}

func TestAShellThatServesDoesNotYield(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open(t, dir, session.AsShell(true).(sett.Option))
	wantError(t, ownertest.Start(t).Open(dir), "in use by another process")
}

func TestAShellDoesNotYieldToAProgramWithoutTheKey(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	conn := connect(t, open(t, dir, asShell(), sett.WithKey([]byte("sixteen byte key"))))
	run(t, conn, "CREATE TEMP TABLE kept (x)")
	wantError(t, ownertest.Start(t).Open(dir), "wrong encryption key")
	run(t, conn, "SELECT * FROM kept")
}

func TestAReaderYieldsBetweenItsQueries(t *testing.T) {
	dir, shell := shellOwned(t)
	run(t, shell, "INSERT INTO t VALUES (1), (2)")
	check(t, shell.Close())
	reader, program := open(t, dir+"?mode=ro"), ownertest.Start(t)
	rows, err := reader.Query(t.Context(), "SELECT x FROM t")
	check(t, err)
	opening := inBackground(func() error { return program.Open(dir + "?lock_timeout=1m") })
	read := 0
	for _, err := range rows.All() {
		check(t, err)
		pause()
		wantRow(t, reader, "SELECT count(*) FROM t", "2")
		read++
	}
	if check(t, opening()); read != 2 || ownerOf(t, reader) != program.ID() {
		t.Errorf("%d rows were read, and process %d is the owner", read, ownerOf(t, reader))
	}
}
