//go:build unix

package main

import (
	"os/exec"
	"testing"
)

const ctrlZ = "\x1a"

// Whatever starts on a pseudo-terminal leads its session, as a command does under "ssh -t".
func TestCtrlZDoesNotHangAShellThatLeadsItsSession(t *testing.T) {
	term := startShell(t)
	term.enter("SELECT 6"+ctrlZ+" * 7 n;", "┌────┐\n│ n  │\n├────┤\n│ 42 │\n└────┘\n1 row\n")
	term.leave(ctrlD)
}

func TestCtrlZSuspendsAJobAndKeepsItsLine(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("job control is tested with bash:", err)
	}
	cmd := command(t, "")
	cmd.Path, cmd.Args = bash, []string{"bash", "-c", `set -m; "$0"; echo "it has stopped"; read -r; fg`, cmd.Path}
	term := startOnTerminal(t, cmd, nil)
	term.await("sett> ")
	term.press("SELECT 6" + ctrlZ)
	term.await("it has stopped")
	term.press("\r")
	term.await("sett> SELECT 6")
	// Only in raw mode does the arrow move the cursor, and does the terminal show no "^[".
	term.press("7" + left + " * \x05 n;\r")
	term.await("│ 42 │")
	term.await("sett> ")
	term.leave(ctrlD)
}
