//go:build linux || darwin

package live_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sys/unix"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
)

var ownerKills = flag.Int("owner-kills", 0, "how many times TestHistories kills the owner, if not as many as the effort asks for")

// Four processes change and read two counters. A trigger records each change with the number of its operation, in a
// table without a key. So at the end the database itself says how often each operation ran, also one that had no answer.
const historySchema = `CREATE TABLE counters (k INTEGER PRIMARY KEY, n, operation); INSERT INTO counters VALUES (0, 0, 0), (1, 0, 0);
	CREATE TABLE log (operation, n); CREATE TRIGGER logged AFTER UPDATE ON counters BEGIN INSERT INTO log VALUES (new.operation, new.n); END`

type action int

const (
	increment action = iota // one statement
	combine                 // a transaction that reads the other counter, and adds from one to three by what it finds
	look                    // two statements in one snapshot
	actions
)

// A step is a line that a writer prints, once before an operation and once after it.
type step struct {
	Operation int64
	Action    action
	K         int
	Time      int64
	// Outcome is empty before the operation. N holds both counters after look, and else the new value first.
	Outcome outcome
	N       [2]int
}

type outcome string

const (
	succeeded outcome = "succeeded"
	undone    outcome = "undone"
	inDoubt   outcome = "in doubt"
)

var countersModel = porcupine.Model{
	Init: func() any { return [2]int{} },
	Step: func(state, input, _ any) (bool, any) {
		n, s := state.([2]int), input.(step)
		switch s.Action {
		case look:
			return n == s.N, n
		case combine:
			n[s.K] += n[1-s.K] % 3
		}
		n[s.K]++
		return n[s.K] == s.N[0], n
	},
}

// now reads a clock that all processes share.
func now() int64 {
	var moment unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &moment) // every system has it
	return moment.Nano()
}

const writerVariable = "SETT_TEST_WRITER"

// runWriter never returns. An error that the manual does not allow for ends the process.
func runWriter(orders string) {
	must := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	var number int64
	var dir string
	_, err := fmt.Sscanf(orders, "%d %q", &number, &dir)
	must(err)
	db, err := sett.Open(dir + "?attach=on")
	must(err)
	random, out := rand.New(rand.NewPCG(uint64(number), 0)), json.NewEncoder(os.Stdout)
	for operation := number << 32; ; operation++ {
		s := step{Operation: operation, Action: action(random.IntN(int(actions))), K: random.IntN(2), Time: now()}
		must(out.Encode(s))
		switch err := s.take(context.Background(), db); {
		case errors.Is(err, sett.ErrCommitUnknown) && s.Action != look:
			s.Outcome = inDoubt
		case errors.Is(err, sett.ErrSessionLost) && s.Action != increment:
			s.Outcome = undone
		default:
			must(err)
			s.Outcome = succeeded
		}
		s.Time = now()
		must(out.Encode(s))
	}
}

func (s *step) take(ctx context.Context, db *sett.DB) error {
	const add, get = "UPDATE counters SET n = n + ?, operation = ? WHERE k = ? RETURNING n", "SELECT n FROM counters WHERE k = ?"
	switch s.Action {
	case increment:
		return db.QueryRow(ctx, add, 1, s.Operation, s.K).Scan(&s.N[0])
	case combine:
		return db.Update(ctx, func(tx *sett.Tx) error {
			if err := tx.QueryRow(ctx, get, 1-s.K).Scan(&s.N[1]); err != nil {
				return err
			}
			return tx.QueryRow(ctx, add, s.N[1]%3+1, s.Operation, s.K).Scan(&s.N[0])
		})
	}
	return db.View(ctx, func(tx *sett.Tx) error {
		return errors.Join(tx.QueryRow(ctx, get, 0).Scan(&s.N[0]), tx.QueryRow(ctx, get, 1).Scan(&s.N[1]))
	})
}

// A writer is the parent's handle on one of the processes.
type writer struct {
	command  *exec.Cmd
	answered atomic.Int64 // operations that have succeeded
	// steps and stderr may be read once it has ended.
	ended  sync.WaitGroup
	steps  []step
	stderr bytes.Buffer
}

func startWriter(t *testing.T, number int, dir string) *writer {
	self, err := os.Executable()
	check(t, err)
	w := &writer{command: exec.CommandContext(t.Context(), self)}
	w.command.Env, w.command.Stderr = append(os.Environ(), fmt.Sprintf("%s=%d %q", writerVariable, number, dir)), &w.stderr
	output, err := w.command.StdoutPipe()
	check(t, err)
	check(t, w.command.Start())
	w.ended.Go(func() {
		for lines := json.NewDecoder(output); ; {
			var s step
			if lines.Decode(&s) != nil {
				break
			}
			if w.steps = append(w.steps, s); s.Outcome == succeeded {
				w.answered.Add(1)
			}
		}
		if _ = w.command.Wait(); w.stderr.Len() > 0 {
			t.Errorf("a writer failed: %s", &w.stderr)
		}
	})
	t.Cleanup(w.kill)
	return w
}

func (w *writer) kill() {
	_ = w.command.Process.Kill()
	w.ended.Wait()
}

var ownersNumber = regexp.MustCompile(`\(process (\d+)\)`)

func TestHistoriesAreStrictlySerializableWhileOwnersAreKilled(t *testing.T) {
	t.Parallel()
	kills := effort.Pick(3, 6, 100)
	if *ownerKills > 0 {
		kills = *ownerKills
	}
	dir := t.TempDir()
	db := open(t, dir)
	run(t, db, historySchema)
	check(t, db.Close())

	var all []*writer
	living := map[int]*writer{}
	for kill := 0; kill <= kills; kill++ {
		for len(living) < 4 {
			w := startWriter(t, len(all)+1, dir)
			all, living[w.command.Process.Pid] = append(all, w), w
		}
		for _, w := range living {
			before := w.answered.Load()
			eventually(t, "every writer is at work", func() bool { return w.answered.Load() > before+3 || t.Failed() })
		}
		if _, err := sett.Open(dir); t.Failed() || !errors.Is(err, sett.ErrLocked) {
			t.Fatalf("after %d kills, opening the folder gave %v", kill, err)
		} else if owner, _ := strconv.Atoi(ownersNumber.FindStringSubmatch(err.Error())[1]); kill < kills {
			living[owner].kill()
			delete(living, owner)
		}
	}
	for _, w := range living {
		w.kill()
	}

	db = open(t, dir)
	wantRow(t, db, "PRAGMA integrity_check", "ok")
	history, outcomes := historyOf(t, all, loggedChanges(t, db))
	if result := porcupine.CheckOperationsTimeout(countersModel, history, 5*time.Minute); result != porcupine.Ok {
		t.Errorf("porcupine says %s", result)
	}
	if t.Logf("%d kills; outcomes of the operations: %v", kills, outcomes); outcomes[inDoubt]+outcomes[undone] == 0 && kills > 5 {
		t.Error("no kill met an operation of another process")
	}
}

// loggedChanges maps each operation that has run to the value that it left.
func loggedChanges(t *testing.T, db *sett.DB) map[int64]int {
	rows, err := db.Query(t.Context(), "SELECT operation, n FROM log")
	check(t, err)
	logged := map[int64]int{}
	for row, err := range rows.All() {
		var operation int64
		var n int
		check(t, errors.Join(err, row.Scan(&operation, &n)))
		if _, twice := logged[operation]; twice {
			t.Errorf("operation %#x ran twice", operation)
		}
		logged[operation] = n
	}
	return logged
}

// historyOf leaves out the operations that did not run. One that ran without an answer may have done so at any later time.
func historyOf(t *testing.T, writers []*writer, logged map[int64]int) (history []porcupine.Operation, outcomes map[outcome]int) {
	outcomes = map[outcome]int{}
	for client, w := range writers {
		for i := 0; i < len(w.steps); i += 2 {
			s := w.steps[min(i+1, len(w.steps)-1)]
			n, ran := logged[s.Operation]
			switch outcomes[cmp.Or(s.Outcome, "killed")]++; {
			case s.Outcome == undone && ran:
				t.Errorf("%+v was said to be undone, and is committed", s)
			case s.Outcome == succeeded && s.Action != look && (!ran || n != s.N[0]):
				t.Errorf("%+v was acknowledged, and is lost", s)
			case s.Outcome != succeeded && ran:
				s.N[0], s.Time = n, math.MaxInt64
				fallthrough
			case s.Outcome == succeeded:
				history = append(history, porcupine.Operation{ClientId: client, Input: s, Call: w.steps[i].Time, Return: s.Time})
			}
		}
	}
	return history, outcomes
}
