//go:build unix && (!linux || race)

package resp

import "syscall"

// writeAtOnce writes to a socket that never blocks, and returns how many bytes it took, or -1.
func writeAtOnce(descriptor uintptr, data []byte) int {
	n, _ := syscall.Write(int(descriptor), data)
	return n
}
