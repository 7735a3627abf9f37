//go:build unix

package repl

import (
	"fmt"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// suspend answers Ctrl-Z as the terminal would outside raw mode, by stopping the process group. readline's
// own answer signals the parent process, whatever that is, and waits for ever if the stop does not come.
func (e *editor) suspend() {
	// The group of a session's leader has no job control above it, as under "ssh -t". Nobody could resume it, so the system never stops it.
	group, _ := unix.Getpgid(0) // neither call can fail for the caller's own process
	if session, _ := unix.Getsid(0); session == group {
		return
	}
	e.readline.Clean()
	if marksPastes() {
		fmt.Fprint(e.screen, pasteOff)
		defer fmt.Fprint(e.screen, pasteOn)
	}
	_ = e.readline.Terminal.ExitRawMode() // a terminal that is gone fails the next read
	defer func() { _ = e.readline.Terminal.EnterRawMode() }()

	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, unix.SIGCONT)
	defer signal.Stop(resumed)
	if unix.Kill(0, unix.SIGTSTP) != nil {
		return
	}
	// The stop may come a moment after the call, or never, if the signal is ignored or the group has lost its parent.
	const patience = time.Second
	select {
	case <-resumed:
	case <-time.After(patience):
	}
}
