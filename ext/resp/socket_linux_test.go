package resp

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// socketPair returns a connection, and its other end for another process.
func socketPair(t *testing.T) (net.Conn, *os.File) {
	ends := must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	ours, theirs := os.NewFile(uintptr(ends[0]), "ours"), os.NewFile(uintptr(ends[1]), "theirs")
	defer ours.Close()
	conn := must(net.FileConn(ours))
	t.Cleanup(func() { conn.Close(); theirs.Close() })
	return conn, theirs
}

// The bytes come from a shell, since any system call or timer of this process would wake the scheduler's monitor.
func TestALongCommandInAnIdleProcessHoldsUpNoOtherConnection(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, cores := range []int{1, 2} {
		runtime.GOMAXPROCS(cores)
		for _, pause := range []string{"0.002", "0.1"} { // between a short command and the long one
			busy, toBusy := socketPair(t)
			other, toOther := socketPair(t)
			var served atomic.Bool
			go func() {
				_, err := other.Read(make([]byte, 1))
				served.Store(err == nil)
			}()
			shell := exec.Command("sh", "-c", "sleep 0.1; echo >&3; sleep "+pause+"; echo >&3; sleep 0.05; echo >&4")
			shell.ExtraFiles = []*os.File{toBusy, toOther}
			check(t, shell.Start())
			must(io.ReadFull(readerOf(busy), make([]byte, 2)))
			for start := time.Now(); !served.Load(); {
				if time.Since(start) > patience/4 { // the monitor wakes by itself after a minute
					t.Errorf("with %d cores and a pause of %s s, the other connection is not served", cores, pause)
					break
				}
			}
			check(t, shell.Wait())
		}
	}
}

func TestAQuickReaderEndsAsItsConnectionDoes(t *testing.T) {
	for want, end := range map[error]func(ours net.Conn, theirs *os.File) error{
		io.EOF:                 func(_ net.Conn, theirs *os.File) error { return theirs.Close() },
		net.ErrClosed:          func(ours net.Conn, _ *os.File) error { return ours.Close() },
		os.ErrDeadlineExceeded: func(ours net.Conn, _ *os.File) error { return ours.SetReadDeadline(time.Now()) },
		syscall.ECONNRESET: func(ours net.Conn, theirs *os.File) error {
			_, err := ours.Write([]byte("never read"))
			return errors.Join(err, theirs.Close())
		},
	} {
		ours, theirs := socketPair(t)
		reader, buffer := readerOf(ours), make([]byte, 8)
		must(theirs.WriteString("PING"))
		if got := buffer[:must(reader.Read(buffer))]; string(got) != "PING" {
			t.Errorf("read %q", got)
		}
		ended := make(chan error)
		go func() { ended <- end(ours, theirs) }()
		if n, err := reader.Read(buffer); n != 0 || !errors.Is(err, want) {
			t.Errorf("read %d bytes with the error %v, want %v", n, err, want)
		}
		check(t, <-ended)
	}
}
