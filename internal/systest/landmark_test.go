package systest

import (
	"bytes"
	"runtime/debug"
	"sync/atomic"
	"testing"
)

// A landmark is a function of Sett that a test looks for in a stack trace, to learn what
// Sett is doing. The compiler cannot see such a name, so renaming the function would turn
// the test off. Every test that uses a landmark must therefore fail if it never saw it.
type landmark struct {
	function  string // as a stack trace prints it
	sightings atomic.Int64
}

var (
	inBackgroundWork = &landmark{function: "sync.(*WaitGroup).Go"}
	inRead           = &landmark{function: "engine.(*Conn).read("}
	// A victim looks for this one in its own process, and reports it as the event undoing.
	inUndo = &landmark{function: "local.(*tx).undo("}
)

// here reports whether the caller was called from the landmark.
func (l *landmark) here() bool { return l.in(debug.Stack()) }

func (l *landmark) in(stacks []byte) bool {
	found := bytes.Contains(stacks, []byte(l.function))
	if found {
		l.sightings.Add(1)
	}
	return found
}

// expect fails the test if it ends without having seen the landmark.
func (l *landmark) expect(t *testing.T) {
	before := l.sightings.Load()
	t.Cleanup(func() {
		if l.sightings.Load() == before {
			t.Error(l.missed())
		}
	})
}

func (l *landmark) missed() string {
	return "no stack showed " + l.function + ": if it has a new name, change it in landmark_test.go"
}
