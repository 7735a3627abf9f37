package live

import (
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

func peerUser(socket int) (int, error) {
	peer, err := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Uid), nil
}

// eager changes nothing here. Polling a socket has been shown to pay only on Linux.
func eager(conn *net.UnixConn) net.Conn { return conn }

// lockShared tries a few times, since isLockedShared holds the lock alone for an instant.
func lockShared(folder *os.File) {
	for tries := 5; tries > 0 && errors.Is(unix.Flock(int(folder.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK); tries-- {
		time.Sleep(time.Millisecond)
	}
}

// isLockedShared is false for the exclusive lock that release 1 puts on its folder. The caller closes the file, which unlocks it.
func isLockedShared(folder *os.File) bool {
	fd := int(folder.Fd())
	return errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) && unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) == nil
}

// lockHolder returns zero, since the system does not say who holds a flock.
func lockHolder(string) int { return 0 }
