//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// namedPipe makes a file whose other end a test holds, so that work lasts as long as the test likes.
func namedPipe(t *testing.T, name string) *os.File {
	t.Helper()
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pipe.Close() })
	return pipe
}

func send(t *testing.T, pipe *os.File, text string) {
	t.Helper()
	if _, err := pipe.WriteString(text); err != nil {
		t.Fatal(err)
	}
}

func TestImportShowsABarUntilCtrlCUndoesIt(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("f.csv", []byte("n\n"+strings.Repeat("1\n", 500_000)), 0o600); err != nil {
		t.Fatal(err)
	}
	term := startShell(t)
	// The check is slow, so that the bar appears however fast the machine is.
	term.enter("CREATE TABLE t (n CHECK (length(hex(zeroblob(1000000 + n)))));", "")
	term.press(".import f.csv t\r")
	term.await("% Importing f.csv")
	term.press(ctrlC)
	term.await("Interrupted.")
	term.await("sett> ")
	term.enter("SELECT * FROM t;", "0 rows\n")
}

func TestBackupAndRestoreShowProgress(t *testing.T) {
	t.Chdir(t.TempDir())
	term := startShell(t)
	term.enter("CREATE TABLE t AS SELECT zeroblob(500000) b;", "") // more than a pipe holds
	out := namedPipe(t, "out")
	term.press(".backup out\r")
	term.await("Writing out")
	go func() { _, _ = io.Copy(io.Discard, out) }()
	term.await("sett> ")

	term.press(".backup whole\r")
	term.await(reading)
	whole, err := os.ReadFile("whole")
	if err != nil {
		t.Fatal(err)
	}
	in := namedPipe(t, "in")
	term.press(".restore in copy\r")
	send(t, in, string(whole[:400_000]))
	term.await("Restoring in 400 kB")
	term.press(ctrlC)
	term.await("Interrupted.")
	term.await("sett> ")
	if left, _ := filepath.Glob("*copy*"); left != nil {
		t.Errorf("an interrupted restore left %q", left)
	}
}

func TestNoProgressIsShownAwayFromATerminal(t *testing.T) {
	t.Chdir(t.TempDir())
	in := namedPipe(t, "in")
	go func() {
		defer in.Close()
		_, _ = in.WriteString("n\n" + strings.Repeat("1234567890\n", 10_000)) // returns once the import is reading
		time.Sleep(600 * time.Millisecond)                                    // twice what a bar waits for
	}()
	expect(t, outcome{Stdout: "10000\n"}, runSett(t, "", ":memory:", ".import in t", "SELECT count(*) FROM t"))
}
