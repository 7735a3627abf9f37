// Package porttest finds free loopback ports for the servers that tests start.
package porttest

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

const (
	host     = "127.0.0.1"
	attempts = 300
)

var givenPorts sync.Map

// FreeAddress returns a FreePort with its host.
func FreeAddress(t testing.TB) string {
	t.Helper()
	return net.JoinHostPort(host, FreePort(t))
}

// FreePort returns a loopback port for a server in another process, and never the same one twice. It lies below
// those that the system gives to outgoing connections, so it stays free while that server is down.
func FreePort(t testing.TB) string {
	t.Helper()
	for range attempts {
		port := strconv.Itoa(12000 + rand.IntN(20000))
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		address := net.JoinHostPort(host, port)
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
		if err != nil {
			continue
		}
		_ = listener.Close()
		// A process that another test is just starting has a copy of the listener, and keeps the port until it runs its program.
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
		if err != nil {
			return port
		}
		_ = conn.Close()
	}
	t.Fatal("no loopback port is free")
	return ""
}
