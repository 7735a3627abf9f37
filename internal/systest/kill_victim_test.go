package systest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	process "os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
)

const victimVariable = "SETT_TEST_VICTIM"

var victimOrders, isVictim = os.LookupEnv(victimVariable)

// A victim is this test binary, started again to play a scenario until it is killed.
type victim struct {
	Scenario, DSN string
	// Steps, if not zero, is how many each worker takes before the victim ends by itself.
	Steps int
}

// An event is a line that a victim prints, with a worker and a step.
type event string

const (
	opening    event = "opening"
	undoing    event = "undoing" // Open is rolling back a spilled transaction
	opened     event = "opened"
	vacuuming  event = "vacuuming"
	vacuumed   event = "vacuumed"
	committing event = "committing"
	// acknowledged follows the answer to a commit.
	acknowledged event = "acknowledged"
	// observed is what a reader has seen, which binds as an answer does.
	observed event = "observed"
)

// tell makes one system call, so what a victim has told survives it. Outside a victim it is silent.
func tell(what event, worker, step int) {
	if isVictim {
		fmt.Println(what, worker, step)
	}
}

// TestMain turns the test binary into a victim, if it is started as one.
func TestMain(m *testing.M) {
	if ownertest.Main(); !isVictim {
		os.Exit(m.Run())
	}
	var v victim
	mustDo(json.Unmarshal([]byte(victimOrders), &v))
	for s := scenarioNamed(v.Scenario); ; {
		db := v.open(s)
		if s.reopens {
			s.play(db, 1)
		} else {
			s.play(db, v.Steps)
		}
		if mustDo(db.Close()); !s.reopens {
			return
		}
	}
}

func mustDo(err error) {
	if err != nil {
		panic(err)
	}
}

func (v victim) open(s scenario) *sett.DB {
	tell(opening, 0, 0)
	done := make(chan struct{})
	var watcher sync.WaitGroup
	if s.recovers {
		watcher.Go(func() { watchForUndo(done) })
	}
	db := must(openSpilling(v.DSN, s.spillBytes))
	close(done)
	watcher.Wait()
	tell(opened, 0, 0)
	return db
}

// watchForUndo looks at the stacks, since Open tells nobody what it is doing.
func watchForUndo(done <-chan struct{}) {
	stacks := make([]byte, 1<<20)
	for !inUndo.in(stacks[:runtime.Stack(stacks, true)]) {
		select {
		case <-done:
			return
		case <-time.After(time.Millisecond):
		}
	}
	tell(undoing, 0, 0)
}

// play runs each role for so many steps, or for ever if that is zero, and one reader.
func (s scenario) play(db *sett.DB, steps int) {
	if len(s.roles) == 0 {
		time.Sleep(time.Hour)
	}
	var workers, reader sync.WaitGroup
	for id, role := range s.roles {
		w := worker{db, id}
		workers.Go(func() {
			last := must(w.lastStep())
			for n := last + 1; steps == 0 || n <= last+steps; n++ {
				mustDo(role.step(w, n))
				tell(acknowledged, id, n)
			}
		})
	}
	done := make(chan struct{})
	reader.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
				id := rand.N(len(s.roles))
				tell(observed, id, must(worker{db, id}.lastStep()))
			}
		}
	})
	workers.Wait()
	close(done)
	reader.Wait()
}

func (v victim) command(t *testing.T, before ...string) *process.Cmd {
	words := slices.Concat(before, []string{must(os.Executable())})
	child := process.CommandContext(t.Context(), words[0], words[1:]...)
	child.Env, child.Stderr = append(os.Environ(), victimVariable+"="+string(must(json.Marshal(v)))), os.Stderr
	return child
}

// kill starts the victim, and kills it this long after the first event for which aim holds.
// It gives hear every event, up to the last before the death.
func (v victim) kill(t *testing.T, aim func(what event, worker int) bool, delay time.Duration, hear func(what event, worker, step int)) {
	t.Helper()
	child := v.command(t)
	output, err := child.StdoutPipe()
	if err = errors.Join(err, child.Start()); err != nil {
		t.Fatal(err)
	}
	const stuck = 2 * time.Minute
	killer, aimed := time.AfterFunc(stuck, func() { _ = child.Process.Kill() }), false // Wait tells how it ended
	defer killer.Stop()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var what event
		var worker, step int
		must(fmt.Sscan(lines.Text(), &what, &worker, &step))
		if hear(what, worker, step); !aimed && aim(what, worker) {
			aimed = killer.Reset(delay)
		}
	}
	if err := child.Wait(); child.ProcessState.Exited() {
		t.Fatalf("the victim ended by itself: %v", err)
	} else if !aimed {
		t.Fatalf("the victim was stuck for %v", stuck)
	}
}
