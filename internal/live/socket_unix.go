//go:build linux || darwin

package live

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/wire"
)

// The socket lies in the database's folder, so whoever can name the folder finds it, from another container too. Only
// its user may open it, and since the mode of a file can be changed, each side also asks the system who the other is.

const (
	canServe    = true
	unreachable = "lets nobody attach"

	socketFile = "SETT-SOCKET"
	// longestSocketPath is what macOS allows, which is a little less than Linux does.
	longestSocketPath = 103
)

// withSocketPath calls use with a path to a folder's socket that is short enough, however long the folder's is.
func withSocketPath(dir string, use func(path string) error) error {
	if path := filepath.Join(dir, socketFile); len(path) <= longestSocketPath {
		return use(path)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	alias := fmt.Sprint("/proc/self/fd/", folder.Fd())
	if _, err := os.Stat(alias); err == nil {
		return use(filepath.Join(alias, socketFile))
	}
	return throughLink(dir, use)
}

// throughLink makes a symbolic link to the folder, for the time of the call, where no other user can replace it.
func throughLink(dir string, use func(path string) error) error {
	private, err := os.MkdirTemp("/tmp", "sett") // since $TMPDIR may be long itself
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	alias := filepath.Join(private, "folder")
	if err := os.Symlink(dir, alias); err != nil {
		return err
	}
	return use(filepath.Join(alias, socketFile))
}

// removeSocket may be called only by the folder's owner.
func removeSocket(dir string) {
	_ = unix.Unlink(filepath.Join(dir, socketFile)) // if there is one that stays, listening says so
}

// A listener hands the socket's connections to a server.
type listener struct {
	socket *net.UnixListener
	server *wire.Server
	// folder is kept open, because its path may come to name another.
	folder    *os.File
	accepting sync.WaitGroup
}

func listen(dir string, server *wire.Server) (_ *listener, err error) {
	l := &listener{server: server}
	if l.folder, err = os.Open(dir); err != nil {
		return nil, err
	}
	removeSocket(dir)
	err = withSocketPath(dir, func(path string) (err error) {
		if l.socket, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"}); err != nil {
			return err
		}
		if err := os.Chmod(path, 0o600); err != nil {
			return errors.Join(err, l.socket.Close())
		}
		l.socket.SetUnlinkOnClose(false)
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, l.folder.Close())
	}
	l.accepting.Go(l.accept)
	return l, nil
}

func (l *listener) accept() {
	for {
		conn, err := l.socket.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as a lack of descriptors, which may pass
			time.Sleep(longestPause)
		} else if err := checkUser(conn); err != nil {
			wire.Refuse(conn, err)
		} else {
			l.server.Serve(eager(conn))
		}
	}
}

// close returns when every client has been told. A socket file that cannot be removed does no harm.
func (l *listener) close() {
	_ = unix.Unlinkat(int(l.folder.Fd()), socketFile, 0)
	_, _ = l.socket.Close(), l.folder.Close()
	l.accepting.Wait()
	l.server.Close()
}

// dial returns a *wire.Lost if nobody listens.
func dial(ctx context.Context, dir string) (net.Conn, error) {
	var conn *net.UnixConn
	err := withSocketPath(dir, func(path string) error {
		made, err := new(net.Dialer).DialContext(ctx, "unix", path)
		conn, _ = made.(*net.UnixConn)
		return err
	})
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, errOtherUser
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE):
		return nil, err
	case err != nil:
		return nil, &wire.Lost{Cause: err}
	}
	if err := checkUser(conn); err != nil {
		_ = conn.Close() // nothing has been sent
		return nil, err
	}
	return eager(conn), nil
}

var errOtherUser = fmt.Errorf("%w, and only a process of the same user may attach", sqlerr.ErrLocked)

// SameUser returns a test of whether the process at the other end of a socket is of this one's user, or nil if the system cannot tell.
func SameUser() func(*net.UnixConn) bool {
	return func(conn *net.UnixConn) bool { return checkUser(conn) == nil }
}

// checkUser makes no exception for root. If that took the folder over, it would leave files that the folder's user cannot open.
func checkUser(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var user int
	var askErr error
	if err := errors.Join(raw.Control(func(fd uintptr) { user, askErr = peerUser(int(fd)) }), askErr); err != nil {
		return &wire.Lost{Cause: err}
	}
	if user != os.Geteuid() {
		return errOtherUser
	}
	return nil
}

// A beacon is a shared lock on the folder itself, as claim.go explains. The system drops it if the process dies.
// Where it cannot be had, a claim fails that would otherwise have waited a moment, and nothing worse.
type beacon struct{ folder *os.File }

// raise does nothing if the beacon is up already.
func (b *beacon) raise(dir string) {
	if b.folder != nil {
		return
	}
	if folder, err := os.Open(dir); err == nil {
		b.folder = folder
		lockShared(folder)
	}
}

func (b *beacon) lower() {
	if b.folder != nil {
		_ = b.folder.Close() // it was only read
		b.folder = nil
	}
}

func beaconIsUp(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	return isLockedShared(folder)
}
