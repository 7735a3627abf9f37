package kv

import (
	"io/fs"

	"golang.org/x/sys/windows"
)

func freeSpace(dir string) (int64, error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	return int64(free), err
}

// allocated is the size, as Badger's files are not sparse here.
func allocated(info fs.FileInfo) int64 { return info.Size() }
