package lsm

import (
	"math"
	"unsafe"

	"github.com/dgraph-io/ristretto/v2/z"
	"golang.org/x/sys/windows"
)

func freeSpace(dir string) (bytes, inodes int64, err error) {
	path, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	return int64(free), math.MaxInt32, err
}

// freeDescriptors has nothing to count: a process may hold millions of handles.
func freeDescriptors(enough int) int { return enough }

// syncMapped returns once what was written through a mapping is on the disk. Badger's own sync does nothing
// here. The first call starts writing the pages, and the second waits for them and for the file's metadata.
func syncMapped(file *z.MmapFile) error {
	if err := windows.FlushViewOfFile(uintptr(unsafe.Pointer(unsafe.SliceData(file.Data))), uintptr(len(file.Data))); err != nil {
		return err
	}
	return file.Fd.Sync()
}
