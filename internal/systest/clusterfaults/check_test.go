//go:build linux

package clusterfaults

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
)

// A history has the last that was printed of each operation.
type history struct {
	mu         sync.Mutex
	operations map[int64]operation
}

func (h *history) record(op operation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.operations == nil {
		h.operations = map[int64]operation{}
	}
	h.operations[op.ID] = op
}

// contents are a folder's rows, by the statement that gave them.
type contents map[string][][]any

const (
	readLog       = "SELECT operation, k, n, job FROM log ORDER BY rowid"
	readQueue     = "SELECT member FROM zsets WHERE key = '" + queue + "'"
	readIntegrity = "PRAGMA integrity_check"
)

// read opens a node's folder with no cluster, so that only its own rows can answer.
func (n *node) read(ctx context.Context) (found contents, err error) {
	db, err := sett.Open(n.folder+"?mode=ro", orders{Key: n.key}.options()...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	found = contents{}
	for _, query := range []string{readLog, readQueue, readIntegrity, "SELECT * FROM counters", "SELECT * FROM pages", "SELECT * FROM zsets", "SELECT * FROM sqlite_jobs"} {
		rows, err := db.Query(ctx, query)
		if err != nil {
			return nil, err
		}
		for row, err := range rows.All() {
			if err != nil {
				return nil, err
			}
			found[query] = append(found[query], slices.Clone(row.Values()))
		}
	}
	return found, nil
}

// check judges the round by the folder that has come furthest. Only after a failure may the others be behind it.
func (r *round) check() {
	finished := !r.failed()
	var furthest contents
	for _, n := range r.nodes {
		found, err := n.read(r.t.Context())
		switch {
		case err != nil:
			r.fail("reading the folder of %s: %v", n.name, err)
			continue
		case !cmp.Equal(found[readIntegrity], [][]any{{"ok"}}):
			r.fail("%s is damaged: %v", n.name, found[readIntegrity])
		case finished && furthest != nil && !cmp.Equal(furthest, found):
			r.fail("the nodes' data differ (-another +%s):\n%.2000s", n.name, cmp.Diff(furthest, found))
		}
		if furthest == nil || len(found[readLog]) > len(furthest[readLog]) {
			furthest = found
		}
	}
	if furthest != nil {
		r.checkJobs(furthest)
		r.checkOrder(r.effects(furthest))
	}
}

func (r *round) checkJobs(found contents) {
	const waiting, done = "waiting", "acknowledged"
	jobs := map[string]string{}
	for _, row := range found[readLog] {
		switch k, job := row[1].(int64), row[3].(string); {
		case k == puts:
			jobs[job] = waiting
		case k == acks && jobs[job] == done:
			r.fail("%s was acknowledged twice", job)
		case k == acks && jobs[job] != waiting:
			r.fail("%s was acknowledged and never put", job)
		case k == acks:
			jobs[job] = done
			r.tally["jobs acknowledged"]++
		}
	}
	for _, row := range found[readQueue] {
		if job := row[0].(string); jobs[job] != waiting {
			r.fail("%s is in the queue, and should not be", job)
		} else {
			delete(jobs, job)
		}
	}
	for job, state := range jobs {
		if state == waiting {
			r.fail("%s is lost from the queue", job)
		}
	}
}

// effects returns the operations that have run. One that ran with no answer may have done so at any later time.
func (r *round) effects(found contents) (effects []porcupine.Operation) {
	logged := map[int64]int{}
	for _, row := range found[readLog] {
		id := row[0].(int64)
		if _, twice := logged[id]; twice {
			r.fail("%+v ran twice", r.history.operations[id])
		}
		logged[id] = int(row[2].(int64))
	}
	successes := map[action]int{}
	for _, op := range r.history.operations {
		value, ran := logged[op.ID]
		switch r.tally["operations "+string(op.Outcome)]++; {
		case op.Outcome == refused && ran:
			r.fail("a write that was refused is committed: %+v", op)
		case op.Outcome == succeeded && op.Action.writes() && (!ran || value != op.Value):
			r.fail("an acknowledged commit is lost: %+v", op)
		}
		switch {
		case op.Outcome == succeeded:
			successes[op.Action]++
		case ran:
			op.Value, op.Ended = value, math.MaxInt64
			r.tally["commits without an answer"]++
		default:
			continue
		}
		effects = append(effects, porcupine.Operation{ClientId: op.Client, Input: op, Call: op.Began, Return: op.Ended})
	}
	r.tally["large transactions"] += successes[rewrite]
	r.tally["processes"] += r.lives
	for _, a := range []action{increment, combine, put, ack, peek, look, inspect, collide} {
		if successes[a] == 0 {
			r.fail("no %s ever succeeded", a)
		}
	}
	return effects
}

func (r *round) checkOrder(effects []porcupine.Operation) {
	const patience = 5 * time.Minute
	result := porcupine.CheckOperationsTimeout(model, effects, patience)
	if result == porcupine.Ok {
		return
	}
	picture := filepath.Join(r.folder, "history.html")
	_, details := porcupine.CheckOperationsVerbose(model, effects, patience)
	mustDo(porcupine.VisualizePath(model, details, picture))
	// This comes first, since the list is cut short.
	r.failures = slices.Insert(r.failures, 0, fmt.Sprintf("porcupine says %s: see %s\n%s", result, picture, firstMisfit(effects, details)))
}

// firstMisfit describes where the longest order that porcupine found comes to an end.
func firstMisfit(effects []porcupine.Operation, details porcupine.LinearizationInfo) string {
	var longest []porcupine.Operation
	for _, order := range details.PartialLinearizationsOperations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	state, placed := model.Init(), map[int64]bool{}
	for _, op := range longest {
		_, state = model.Step(state, op.Input, nil)
		placed[op.Input.(operation).ID] = true
	}
	misfit := porcupine.Operation{Return: math.MaxInt64}
	for _, op := range effects {
		if !placed[op.Input.(operation).ID] && op.Return <= misfit.Return {
			misfit = op
		}
	}
	ended := time.Now().Add(time.Duration(misfit.Return - now()))
	return fmt.Sprintf("with the counters at %v, this has no place (it ended at %s): %+v", state, ended.Format(clockFormat), misfit.Input)
}
