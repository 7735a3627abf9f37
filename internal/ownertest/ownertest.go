// Package ownertest gives a test other processes that have its databases open. Each is the test's
// own binary, started again, so a package that uses this one calls [Main] in its TestMain.
//
//	owner := ownertest.Start(t)
//	err := owner.Open(dir)
//	db, err := sett.Open(dir + "?attach=on")
//	...
//	owner.Kill()
//
// It also runs a package's tests a second time with every database in another process: see [Rerun].
package ownertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/session"
)

const (
	ownerVariable    = "SETT_TEST_OWNER"
	attachedVariable = "SETT_TEST_ATTACHED"
)

// An order is a line that a Process reads. It answers with the text of an error, which is empty for none.
type order struct {
	Verb   string // open, shell, exec or close
	DSN    string
	Script string
}

// Main returns at once, unless the binary has been started as a Process. That ends with its parent.
func Main() {
	if os.Getenv(ownerVariable) == "" {
		return
	}
	open := map[string][]opened{}
	for orders, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var o order
		if orders.Decode(&o) != nil {
			os.Exit(0)
		}
		answer := ""
		if err := o.carryOut(open); err != nil {
			answer = err.Error()
		}
		_ = answers.Encode(answer) // if the parent has gone, so have its orders
	}
}

type opened struct {
	db   *sett.DB
	conn *sett.Conn
}

// functions are those of every Process.
var functions = []sett.Option{
	sett.WithFunction("process", os.Getpid),
	sett.WithFunction("sleep", func(milliseconds int64) int64 {
		time.Sleep(time.Duration(milliseconds) * time.Millisecond)
		return milliseconds
	}),
	// die ends the process as a kill would, in the middle of the statement that calls it.
	sett.WithFunction("die", func() int {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}),
}

func (o order) carryOut(open map[string][]opened) error {
	if o.Verb == "open" || o.Verb == "shell" {
		options := functions
		if o.Verb == "shell" {
			options = []sett.Option{session.AsShell(false).(sett.Option)}
		}
		db, err := sett.Open(o.DSN, options...)
		if err == nil {
			open[o.DSN] = append(open[o.DSN], opened{db, db.Conn()})
		}
		return err
	}
	all := open[o.DSN]
	if len(all) == 0 {
		return errors.New("it is not open")
	}
	if o.Verb == "exec" {
		_, err := all[0].conn.Exec(context.Background(), o.Script)
		return err
	}
	open[o.DSN] = all[1:]
	return errors.Join(all[0].conn.Close(), all[0].db.Close())
}

// A Process opens databases when it is told to. It is safe for concurrent use.
type Process struct {
	command *exec.Cmd
	wait    func() error

	mu      sync.Mutex
	orders  io.WriteCloser
	answers *json.Decoder
}

// Start returns a process that is killed when the test ends. It skips the test where Sett has no attaching.
func Start(t testing.TB, prepare ...func(*exec.Cmd)) *Process {
	t.Helper()
	skipUnlessOffered(t)
	p, err := start(prepare...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func skipUnlessOffered(t testing.TB) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("there is no attaching on " + runtime.GOOS)
	}
}

func start(prepare ...func(*exec.Cmd)) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{command: exec.Command(self)}
	p.command.Env, p.command.Stderr, p.wait = append(os.Environ(), ownerVariable+"=1"), os.Stderr, sync.OnceValue(p.command.Wait)
	for _, change := range prepare {
		change(p.command)
	}
	if p.orders, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.answers = json.NewDecoder(answers)
	return p, p.command.Start()
}

// ID returns the process id.
func (p *Process) ID() int { return p.command.Process.Pid }

// Signal sends one.
func (p *Process) Signal(signal os.Signal) error { return p.command.Process.Signal(signal) }

// Kill returns when the process is dead. It may be called twice.
func (p *Process) Kill() { _, _ = p.command.Process.Kill(), p.wait() }

func (p *Process) tell(o order) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var answer string
	if err := json.NewEncoder(p.orders).Encode(o); err != nil {
		return err
	} else if err := p.answers.Decode(&answer); err != nil || answer == "" {
		return err
	}
	return errors.New(answer)
}

// Open opens a database as a program does. Its SQL has the functions process(), sleep(milliseconds) and die().
func (p *Process) Open(dsn string) error { return p.tell(order{Verb: "open", DSN: dsn}) }

// OpenAsShell opens one as the shell does.
func (p *Process) OpenAsShell(dsn string) error { return p.tell(order{Verb: "shell", DSN: dsn}) }

// Exec runs a script on the one connection that the process keeps to a database.
func (p *Process) Exec(dsn, script string) error {
	return p.tell(order{Verb: "exec", DSN: dsn, Script: script})
}

// Close closes a database.
func (p *Process) Close(dsn string) error { return p.tell(order{Verb: "close", DSN: dsn}) }

// Rerun runs the package's tests that match a pattern once more, in a binary where [Elsewhere] has its effect.
func Rerun(t *testing.T, pattern string) {
	if skipUnlessOffered(t); IsRerun() {
		t.Skip("this is the second run")
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	tests := exec.CommandContext(t.Context(), self, "-test.run="+pattern, "-test.v", fmt.Sprint("-test.short=", testing.Short()))
	if deadline, ok := t.Deadline(); ok { // so that a test which hangs is named, and does not outlive this one
		tests.Args = append(tests.Args, fmt.Sprint("-test.timeout=", time.Until(deadline)*9/10))
	}
	tests.Env = append(os.Environ(), attachedVariable+"=1", "SETT_LONG=") // the long forms would take many minutes more
	output, err := tests.CombinedOutput()
	if attachments := strings.Count(string(output), attachedNote); err != nil || attachments == 0 {
		t.Errorf("with %d attached databases: %v\n%s", attachments, err, withoutRoutine(string(output)))
	} else {
		t.Logf("%d tests passed, with %d attached databases", strings.Count(string(output), "--- PASS"), attachments)
	}
}

const attachedNote = "the database is attached"

func withoutRoutine(output string) string {
	var kept strings.Builder
	for line := range strings.Lines(output) {
		if !strings.Contains(line, "--- PASS") && !strings.Contains(line, attachedNote) && !strings.HasPrefix(line, "=== ") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// IsRerun reports whether this is the binary that Rerun has started.
func IsRerun() bool { return os.Getenv(attachedVariable) != "" }

// InProcessOnly skips a test in the second run.
func InProcessOnly(t testing.TB, why string) {
	if IsRerun() {
		t.Skip("it cannot be attached, because " + why)
	}
}

var shared = sync.OnceValues(func() (*Process, error) { return start() })

// Elsewhere returns dsn as it is, unless this is the second run. Then it is Attached.
func Elsewhere(t testing.TB, dsn string) string {
	if !IsRerun() {
		return dsn
	}
	if inBubble() {
		InProcessOnly(t, "another process does not follow its clock")
	}
	t.Log(attachedNote)
	return Attached(t, dsn)
}

// Attached has another process open a database until the test ends, and returns the
// name with which to attach to it. A database in memory is replaced by a folder without syncs.
func Attached(t testing.TB, dsn string) string {
	t.Helper()
	skipUnlessOffered(t)
	dir, options, _ := strings.Cut(dsn, "?")
	if dir == ":memory:" {
		dir, options = t.TempDir(), "sync=off&"+options
	}
	dsn = dir + "?" + options
	owner, err := shared()
	if err == nil {
		err = owner.Open(dsn)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := owner.Close(dsn); err != nil {
			t.Error(err)
		}
	})
	return dsn + "&attach=on"
}
