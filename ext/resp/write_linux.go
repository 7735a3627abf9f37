package resp

import (
	"syscall"
	"unsafe"
)

// writeAtOnce writes to a socket that never blocks, and returns how many bytes it took, or -1.
//
// The scheduler is not told of the call. A write to a local client delivers the bytes too, and takes long enough that the
// scheduler would often take it for blocked, and wake another thread to run the other goroutines. That costs more than the write.
func writeAtOnce(descriptor uintptr, data []byte) int {
	n, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, descriptor, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	if errno != 0 {
		return -1
	}
	return int(n)
}
