package live

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/settdb/sett/kv/local/lsm"
)

func peerUser(socket int) (int, error) {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Uid), nil
}

// lockShared uses fcntl, whose locks can be tested without taking one, and do not meet the flock that release 1 puts on its folder.
func lockShared(folder *os.File) {
	_ = unix.FcntlFlock(folder.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK})
}

func isLockedShared(folder *os.File) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(folder.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// lockHolder returns the id of the process that has a folder's lock, or zero. It needs no help from that process.
func lockHolder(dir string) int {
	var file unix.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || unix.Stat(filepath.Join(dir, lsm.LockFile), &file) != nil {
		return 0
	}
	device := uint64(file.Dev) //nolint:unconvert // the type differs between processors
	wanted := fmt.Sprintf("%02x:%02x:%d", unix.Major(device), unix.Minor(device), file.Ino)
	for line := range strings.Lines(string(locks)) { // such as "1: FLOCK  ADVISORY  WRITE 4242 fe:01:7864448 0 EOF"
		if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "FLOCK" && fields[5] == wanted {
			process, _ := strconv.Atoi(fields[4])
			return max(process, 0)
		}
	}
	return 0
}
