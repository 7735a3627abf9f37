//go:build unix

package lsm

import (
	"math"
	"runtime"

	"github.com/dgraph-io/ristretto/v2/z"
	"golang.org/x/sys/unix"
)

func freeSpace(dir string) (bytes, inodes int64, err error) {
	var stat unix.Statfs_t
	err = unix.Statfs(dir, &stat)
	if inodes = int64(min(stat.Ffree, math.MaxInt32)); stat.Files == 0 { // a file system that makes inodes as it goes
		inodes = math.MaxInt32
	}
	return int64(stat.Bavail) * int64(stat.Bsize), inodes, err //nolint:unconvert // the types differ between systems
}

// freeDescriptors counts those that the process could still open, up to enough. It opens none.
// The system hands out the lowest free number, so the count starts from the highest.
func freeDescriptors(enough int) (free int) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return enough
	}
	for fd := int(min(limit.Cur, math.MaxInt32)) - 1; fd >= 0 && free < enough; fd-- {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil {
			free++
		}
	}
	return free
}

// syncMapped returns once what was written through a mapping is on the disk. On macOS, msync only
// hands it to the drive. Go's Sync is F_FULLFSYNC there, which also empties the drive's cache.
func syncMapped(file *z.MmapFile) error {
	if err := unix.Msync(file.Data, unix.MS_SYNC); err != nil || runtime.GOOS != "darwin" {
		return err
	}
	return file.Fd.Sync()
}
