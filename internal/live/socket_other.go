//go:build !linux && !darwin

package live

import (
	"context"
	"errors"
	"net"
	"runtime"

	"github.com/settdb/sett/internal/wire"
)

// Attaching needs a way to learn the user at the other end of a socket, which Sett has only for Linux and macOS.
// Elsewhere an owner serves nobody and yields to nobody, and of the options only lock_timeout has an effect.

const (
	canServe    = false
	unreachable = "cannot be attached to on " + runtime.GOOS
)

type listener struct{}

func listen(string, *wire.Server) (*listener, error) { return nil, errors.ErrUnsupported }
func (*listener) close()                             {}
func removeSocket(string)                            {}

func dial(context.Context, string) (net.Conn, error) {
	return nil, &wire.Lost{Cause: errors.ErrUnsupported}
}

// SameUser returns nil, since the system cannot tell.
func SameUser() func(*net.UnixConn) bool { return nil }

type beacon struct{}

func (beacon) raise(string)  {}
func (beacon) lower()        {}
func beaconIsUp(string) bool { return false }
func lockHolder(string) int  { return 0 }
