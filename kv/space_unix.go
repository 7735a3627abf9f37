//go:build unix

package kv

import (
	"io/fs"
	"syscall"
)

func freeSpace(dir string) (int64, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(dir, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // the types differ between systems
}

// allocated leaves out a sparse file's holes.
func allocated(info fs.FileInfo) int64 {
	const blockSize = 512
	return info.Sys().(*syscall.Stat_t).Blocks * blockSize
}
