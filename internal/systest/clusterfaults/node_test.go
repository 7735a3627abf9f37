//go:build linux

package clusterfaults

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/settdb/sett/internal/etcdtest"
)

// A node is a folder and its links, on which one process after another runs.
type node struct {
	*round
	name, folder, dsn string
	address           string           // at which the others reach it
	fromNodes         *etcdtest.Link   // carries the connections that the others make to it
	toEtcd            []*etcdtest.Link // by member
	process           *process         // nil while it is down
}

type process struct {
	command *exec.Cmd
	input   io.WriteCloser
	replies chan string
	ended   chan struct{}
	// expected says that the test is ending the process.
	expected atomic.Bool
	// lastWrite and lastRead are when the newest of each that has succeeded began.
	lastWrite, lastRead atomic.Int64
}

func (n *node) start() {
	n.lives++
	given := must(json.Marshal(orders{DSN: n.dsn, Key: n.key, Seed: n.seed, Life: n.lives}))
	p := &process{command: exec.CommandContext(n.t.Context(), must(os.Executable())), replies: make(chan string, 1), ended: make(chan struct{})}
	log := must(os.OpenFile(n.folder+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer log.Close()
	p.command.Env, p.command.Stderr, p.input = append(os.Environ(), ordersVariable+"="+string(given), "GORACE=halt_on_error=1"), log, must(p.command.StdinPipe())
	output := json.NewDecoder(must(p.command.StdoutPipe()))
	etcdtest.DieWithTest(p.command)
	mustDo(p.command.Start())
	n.process = p
	go func() {
		defer close(p.ended)
		for {
			var l line
			if output.Decode(&l) != nil {
				break
			}
			n.take(p, l)
		}
		if err := p.command.Wait(); !p.expected.Load() {
			n.fail("%s ended by itself: %v", n.name, err)
		}
	}()
}

func (n *node) take(p *process, l line) {
	switch op := l.Operation; {
	case l.Reply != nil:
		p.replies <- *l.Reply
	case op == nil:
		n.fail("%s got an error that it should not: %s", n.name, l.Complaint)
	default:
		n.history.record(*op)
		if op.Outcome == succeeded && op.Action.writes() {
			p.lastWrite.Store(max(op.Began, p.lastWrite.Load()))
		} else if op.Outcome == succeeded && (op.Action == peek || op.Action == look) {
			p.lastRead.Store(max(op.Began, p.lastRead.Load()))
		}
	}
}

// ask returns the program's reply to a command, or nothing if the round has failed.
func (n *node) ask(command string) (reply string) {
	_, _ = fmt.Fprintln(n.process.input, command) // the end of a process is reported where it is waited for
	n.await(n.name+" answers "+command, func() bool {
		select {
		case reply = <-n.process.replies:
			return true
		default:
			return false
		}
	})
	return reply
}

func (n *node) signal(signal syscall.Signal) {
	if n.process != nil {
		_ = n.process.command.Process.Signal(signal) // as above
	}
}

// end stops the process with a signal.
func (n *node) end(signal syscall.Signal) {
	if p := n.process; p != nil {
		p.expected.Store(true)
		n.signal(signal)
		n.signal(syscall.SIGCONT)
		select {
		case <-p.ended:
		case <-time.After(*watchdog):
			n.signal(syscall.SIGKILL)
			<-p.ended
		}
		n.process = nil
	}
}

// beginClosing tells the program to close its database, and returns a function that waits until it has.
func (n *node) beginClosing() (finish func()) {
	p := n.process
	p.expected.Store(true)
	mustDo(p.input.Close())
	return func() {
		closed := n.await(n.name+" closes", func() bool {
			select {
			case <-p.ended:
				return true
			default:
				return false
			}
		})
		if closed && !p.command.ProcessState.Success() {
			n.fail("%s failed as it closed: %v", n.name, p.command.ProcessState)
		}
		n.end(syscall.SIGQUIT)
	}
}

func must[T any](value T, err error) T {
	mustDo(err)
	return value
}

func mustDo(err error) {
	if err != nil {
		panic(err)
	}
}
