//go:build unix

package resp

import (
	"net"
	"syscall"
)

// A quickWriter writes as much as a socket takes without waiting.
type quickWriter struct {
	socket syscall.RawConn // nil if the connection has none
	// attempt writes data and sets written. It is made once, since a closure for each write would be allocated.
	attempt func(descriptor uintptr) (done bool)
	data    []byte
	written int
}

// socketOf returns nil if the connection has none.
func socketOf(conn net.Conn) syscall.RawConn {
	if conn, ok := conn.(syscall.Conn); ok {
		if socket, err := conn.SyscallConn(); err == nil {
			return socket
		}
	}
	return nil
}

func newQuickWriter(conn net.Conn) *quickWriter {
	w := &quickWriter{socket: socketOf(conn)}
	w.attempt = func(descriptor uintptr) bool {
		w.written = writeAtOnce(descriptor, w.data)
		return true
	}
	return w
}

// write reports no error: the ordinary write of what is left will meet it again.
func (w *quickWriter) write(data []byte) int {
	if w.socket == nil {
		return 0
	}
	w.data, w.written = data, 0
	_ = w.socket.Write(w.attempt)
	w.data = nil
	return max(w.written, 0)
}
