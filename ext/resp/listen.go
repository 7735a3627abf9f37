package resp

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/live"
)

// longestSocketPath is what macOS allows, which is a little less than Linux does.
const longestSocketPath = 103

func listen(at dsn.Redis) (net.Listener, error) {
	if at.Network == "tcp" {
		return net.Listen("tcp", at.Address)
	}
	sameUser := live.SameUser()
	if sameUser == nil {
		return nil, fmt.Errorf("a Unix socket cannot be kept to one user on %s: give a TCP address", runtime.GOOS)
	} else if len(at.Address) > longestSocketPath {
		return nil, fmt.Errorf("a socket's path may have at most %d bytes", longestSocketPath)
	}
	if err := removeStaleSocket(at.Address); err != nil {
		return nil, err
	}
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: at.Address, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(at.Address, 0o600); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return privateListener{socket, sameUser}, nil
}

// removeStaleSocket removes one that a killed process has left, and nothing else.
func removeStaleSocket(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("a file is there that is not a socket")
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return os.Remove(path)
	} else if err != nil {
		return err
	}
	_ = conn.Close() // nothing has been sent
	return syscall.EADDRINUSE
}

// A privateListener asks the system who each client is, since the socket's mode is set only after it exists, and can be changed.
type privateListener struct {
	*net.UnixListener
	sameUser func(*net.UnixConn) bool
}

func (l privateListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		} else if l.sameUser(conn) {
			return conn, nil
		}
		turnAway(conn, "ERR only the user of the server may connect to this socket")
	}
}
