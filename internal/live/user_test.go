//go:build linux || darwin

package live_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
	"github.com/settdb/sett/internal/wire"
)

// Root passes every file's mode, so only the checks of the users can keep it out.
func TestAnotherUserCannotAttach(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can start a process as another user")
	}
	t.Parallel()
	// The other user can reach neither this binary nor what is in t.TempDir.
	shared, err := os.MkdirTemp("", "sett-users-") //nolint:usetesting // See above.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(shared)) })
	check(t, os.Chmod(shared, 0o777))
	const nobody = 65534
	stranger := ownertest.Start(t, func(c *exec.Cmd) {
		binary, err := os.ReadFile(c.Path)
		check(t, err)
		c.Path, c.Dir = filepath.Join(shared, "test"), shared
		// A process that another test forks meanwhile would hold the file open for writing, and it could not be run.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		check(t, os.WriteFile(c.Path, binary, 0o755))
		c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	})

	theirs := filepath.Join(shared, "theirs")
	check(t, stranger.Open(theirs))
	_, err = sett.Open(theirs + "?attach=on")
	wantIs(t, err, sett.ErrLocked, "same user")

	ours := filepath.Join(shared, "ours")
	open(t, ours)
	wantError(t, stranger.Open(ours+"?attach=on"), "permission denied")
	check(t, os.Chmod(ours, 0o777))
	check(t, os.Chmod(filepath.Join(ours, "SETT-DATABASE"), 0o666))
	wantError(t, stranger.Open(ours+"?attach=on"), "same user")
	check(t, os.Chmod(filepath.Join(ours, "SETT-SOCKET"), 0o666))
	wantError(t, stranger.Open(ours+"?attach=on"), "same user")

	// The client's own check would hide the lack of the owner's, so this one makes none.
	conn, err := net.Dial("unix", filepath.Join(theirs, "SETT-SOCKET"))
	check(t, err)
	_, err = wire.Call(t.Context(), conn)
	wantIs(t, err, sett.ErrLocked, "same user")
}
