package live

import (
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// Going to sleep and being woken costs a thread several times what a small statement does. So where one client sends statement
// after statement, each side polls its socket for a moment before it sleeps. That is a gain only while there is
// a processor to spare and the other side is quick. So a connection polls only if it is the only one of its process in
// use, and each time that it polls in vain, it rests for twice as many reads as the last time.

const (
	longestPoll = 100 * time.Microsecond
	// After politeAfter, a poll offers its processor to other threads, since the other side may be waiting for just that one.
	politeAfter = 30 * time.Microsecond
	// shortestRest is how many reads in a row a connection must make, before it counts as the only one in use.
	shortestRest = 4
	longestRest  = 1024
)

// lastReader is the number of the connection that has read last, and connections counts them.
var lastReader, connections atomic.Uint64

// An eagerConn polls before it sleeps. One goroutine at a time may read it.
type eagerConn struct {
	*net.UnixConn
	raw    syscall.RawConn
	number uint64
	// rest counts down the reads that are not to poll, and nextRest is what it starts from after the next failure.
	rest, nextRest int

	// poll is the method pollSocket, made once so that a read allocates nothing. It reads into buffer, and sets got.
	poll   func(fd uintptr) bool
	buffer []byte
	got    int
}

func eager(conn *net.UnixConn) net.Conn {
	raw, err := conn.SyscallConn()
	if err != nil || runtime.GOMAXPROCS(0) < 2 {
		return conn
	}
	c := &eagerConn{UnixConn: conn, raw: raw, number: connections.Add(1), nextRest: shortestRest}
	c.poll = c.pollSocket
	return c
}

func (c *eagerConn) Read(buffer []byte) (int, error) {
	if lastReader.Swap(c.number) != c.number {
		c.rest = max(c.rest, shortestRest)
	}
	if c.rest > 0 {
		c.rest--
		return c.UnixConn.Read(buffer)
	}
	c.buffer, c.got = buffer, 0
	_ = c.raw.Read(c.poll) // an ordinary read meets the same error
	if c.buffer = nil; c.got > 0 {
		c.nextRest = max(c.nextRest/2, shortestRest)
		return c.got, nil
	}
	c.rest, c.nextRest = c.nextRest, min(2*c.nextRest, longestRest)
	return c.UnixConn.Read(buffer)
}

// pollSocket always reports that it is done, so that the caller does not wait.
func (c *eagerConn) pollSocket(fd uintptr) bool {
	for began := time.Now(); time.Since(began) < longestPoll; {
		var err error
		if c.got, err = syscall.Read(int(fd), c.buffer); err != syscall.EAGAIN { //nolint:errorlint // it is a bare number
			break
		}
		if time.Since(began) > politeAfter {
			_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
		}
	}
	return true
}
