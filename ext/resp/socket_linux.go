package resp

import (
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// Go's sockets never block in a system call, so the calls in this file do not tell the scheduler of themselves.
// If it knew, it would often wake a thread: one to run the other goroutines beside a write that delivers its bytes to a
// local client, or the one that watches for blocked calls, which sleeps whenever the process is idle. Either costs more than the call.

func call(number, descriptor uintptr, data []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(number, descriptor, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	return int(n), errno
}

// writeAtOnce returns how many bytes the socket took, or -1.
func writeAtOnce(descriptor uintptr, data []byte) int {
	if n, errno := call(syscall.SYS_WRITE, descriptor, data); errno == 0 {
		return n
	}
	return -1
}

// A quickReader reads as a net.Conn does, deadlines included.
type quickReader struct {
	socket syscall.RawConn
	// attempt reads into buffer, and sets got and errno. It is made once, since a closure for each read would be allocated.
	attempt func(descriptor uintptr) (done bool)
	buffer  []byte
	got     int
	errno   syscall.Errno
}

// readerOf leaves a process with one core to ordinary reads. The watching thread is also what
// interrupts a long command, and without that, such a process could do nothing else meanwhile.
func readerOf(conn net.Conn) io.Reader {
	r := &quickReader{socket: socketOf(conn)}
	if r.socket == nil || runtime.GOMAXPROCS(0) < 2 {
		return conn
	}
	r.attempt = func(descriptor uintptr) bool {
		r.got, r.errno = call(syscall.SYS_READ, descriptor, r.buffer)
		return r.errno != syscall.EAGAIN
	}
	return r
}

func (r *quickReader) Read(buffer []byte) (int, error) {
	r.buffer = buffer
	err := r.socket.Read(r.attempt)
	switch r.buffer = nil; {
	case err != nil:
		return 0, err
	case r.errno == syscall.EINTR:
		return r.Read(buffer)
	case r.errno != 0:
		return 0, os.NewSyscallError("read", r.errno)
	case r.got == 0 && len(buffer) > 0:
		return 0, io.EOF
	}
	return r.got, nil
}
