package lsm

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk begin on some bytes of a file, and does not wait for it. That promises nothing:
// the sync that follows writes whatever is left, and reports any error that the disk has met. A flag
// that waits must not be added: the kernel reports each error only once, and would then report it here.
func startWriteback(file *os.File, at, length int) {
	_ = unix.SyncFileRange(int(file.Fd()), int64(at), int64(length), unix.SYNC_FILE_RANGE_WRITE)
}

// offerCore lets any thread run that the system has queued behind this one.
func offerCore() { _, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
