//go:build !race

package resp

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// Go's sockets never block in a system call, so the calls in this file do not tell the scheduler of themselves.
// If it knew, it would often wake a thread: one to run the other goroutines beside a write that delivers its bytes to a
// local client, or its monitor (the runtime's sysmon), which sleeps whenever the process is idle. Either costs more than the call.
//
// A build with the race detector does without them. It learns from ordinary calls that a request comes after what its
// sender did before, and would otherwise report races in a program that is its own client.

func rawCall(number, descriptor uintptr, data []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(number, descriptor, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}

// writeAtOnce returns how many bytes the socket took, or -1.
func writeAtOnce(descriptor uintptr, data []byte) int {
	n, _ := rawCall(syscall.SYS_WRITE, descriptor, data)
	return n
}

// The monitor must not sleep through a long command. It is what interrupts one, and polls the network meanwhile, so
// without it no other connection of the whole program might be served. It sleeps until the next timer, unless an
// ordinary system call wakes it. So a read is raw only while a short timer runs, of which the monitor knows.
const longestMonitorSleep = 20 * time.Millisecond

var monitorAlarmIsSet atomic.Bool

func readAtOnce(descriptor uintptr, buffer []byte) (int, error) {
	if monitorAlarmIsSet.Load() || monitorAlarmIsSet.Swap(true) {
		return rawCall(syscall.SYS_READ, descriptor, buffer)
	}
	time.AfterFunc(longestMonitorSleep, func() { monitorAlarmIsSet.Store(false) })
	return syscall.Read(int(descriptor), buffer) // which wakes the monitor, so that it learns of the timer
}

// A quickReader reads as a net.Conn does, deadlines included.
type quickReader struct {
	socket syscall.RawConn
	// attempt reads into buffer, and sets got and err. It is made once, since a closure for each read would be allocated.
	attempt func(descriptor uintptr) (done bool)
	buffer  []byte
	got     int
	err     error
}

func readerOf(conn net.Conn) io.Reader {
	r := &quickReader{socket: socketOf(conn)}
	if r.socket == nil {
		return conn
	}
	r.attempt = func(descriptor uintptr) bool {
		r.got, r.err = readAtOnce(descriptor, r.buffer)
		return !errors.Is(r.err, syscall.EAGAIN)
	}
	return r
}

func (r *quickReader) Read(buffer []byte) (int, error) {
	r.buffer = buffer
	err := r.socket.Read(r.attempt)
	switch r.buffer = nil; {
	case err != nil:
		return 0, err
	case errors.Is(r.err, syscall.EINTR):
		return r.Read(buffer)
	case r.err != nil:
		return 0, os.NewSyscallError("read", r.err)
	case r.got == 0 && len(buffer) > 0:
		return 0, io.EOF
	}
	return r.got, nil
}
