package systest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	process "os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/ownertest"
)

// The test runs itself as a process of eight workers, and kills that again and again. Each handler notes its start
// and its success in a plain file, which a kill cannot undo. So the tries are counted without trusting the database.

const (
	workersFolderVariable = "SETT_TEST_WORKERS_FOLDER"
	killedWorkers         = 8
	allowedAttempts       = 3
)

var killedJobs = flag.Int("jobs", 0, "how many jobs the workers that are killed have to do, in place of the usual number")

// A jobKind says how a job's handler behaves.
type jobKind int

const (
	returnsNil jobKind = iota
	commitsItsResult
	failsOnce
	alwaysFails
	alwaysPanics
	killsItsProcess
)

func kindOfJob(n int) jobKind {
	switch {
	case n == 500:
		return killsItsProcess
	case n%200 == 1:
		return alwaysPanics
	case n%100 == 2:
		return alwaysFails
	case n%20 == 3:
		return failsOnce
	case n%10 == 4:
		return commitsItsResult
	}
	return returnsNil
}

// workUntilEmpty is the process that gets killed.
func workUntilEmpty(t *testing.T, folder string) {
	db := openDB(t, filepath.Join(folder, "db"))
	notes := must(os.OpenFile(filepath.Join(folder, "notes"), os.O_APPEND|os.O_WRONLY, 0))
	defer notes.Close()
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		for !errors.Is(db.QueryRow(ctx, "SELECT 1 FROM zsets WHERE key = 'q' LIMIT 1").Err(), sett.ErrNoRows) && ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	zcheck(t, db.Queue("q").Work(ctx, killedWorkers, 100*time.Millisecond, func(ctx context.Context, claim sett.Claim) error {
		must(fmt.Fprintf(notes, "start %s %d %s\n", claim.Job, claim.Attempt, claim.Payload()))
		switch kind := kindOfJob(must(strconv.Atoi(claim.Job))); {
		case kind == killsItsProcess:
			_ = must(os.FindProcess(os.Getpid())).Kill()
			select {}
		case kind == alwaysPanics:
			panic("out of stamps")
		case kind == alwaysFails, kind == failsOnce && claim.Attempt == 1:
			return errBounced
		case kind == commitsItsResult:
			return db.Update(ctx, func(tx *sett.Tx) error {
				return errors.Join(zerr(tx.Exec(ctx, "INSERT INTO results VALUES (?)", claim.Job)), tx.Queue("q").Ack(ctx, claim))
			})
		}
		must(fmt.Fprintf(notes, "success %s %d %s\n", claim.Job, claim.Attempt, claim.Payload()))
		return nil
	}))
}

// runWorkers kills the process once its notes have grown by this many bytes, and reports whether it finished before that.
func runWorkers(t *testing.T, folder string, growth int64) (finished bool) {
	size := func() int64 { return must(os.Stat(filepath.Join(folder, "notes"))).Size() }
	var output bytes.Buffer
	workers := process.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
	workers.Env, workers.Stdout, workers.Stderr = append(os.Environ(), workersFolderVariable+"="+folder), &output, &output
	limit := size() + growth
	zcheck(t, workers.Start())
	exited := make(chan error)
	go func() { exited <- workers.Wait() }()
	for {
		select {
		case err := <-exited:
			if err != nil && output.Len() > 0 && !strings.HasPrefix(output.String(), "PASS") { // a kill prints nothing
				t.Fatalf("the workers failed: %v\n%s", err, &output)
			}
			return err == nil
		case <-time.After(time.Millisecond):
			if size() >= limit {
				_ = workers.Process.Kill() // it may have ended by itself
			}
		}
	}
}

func TestUnderKillsEightWorkersFinishOrBuryEveryJob(t *testing.T) {
	ownertest.InProcessOnly(t, "the process that it kills is to be the owner")
	if folder := os.Getenv(workersFolderVariable); folder != "" {
		workUntilEmpty(t, folder)
		return
	}
	jobs := cmp.Or(*killedJobs, effort.Pick(1000, 3000, 15_000))
	plannedKills := max(jobs/2000, effort.Pick(2, 6, 8)) // each costs as much time as thousands of jobs
	folder := t.TempDir()
	zcheck(t, os.WriteFile(filepath.Join(folder, "notes"), nil, 0o600))
	db := openDB(t, filepath.Join(folder, "db"))
	zcheck(t, db.Queue("q").SetPolicy(t.Context(), sett.Policy{MaxAttempts: allowedAttempts, Backoff: time.Millisecond}))
	exec(t, db, rankedSeries+"INSERT INTO zsets SELECT 'q', n, n FROM series", 0, jobs)
	exec(t, db, "INSERT INTO sqlite_jobs (queue, job, payload) SELECT key, member, 'p' || member FROM zsets; CREATE TABLE results (job INTEGER)")
	zcheck(t, db.Close())

	const notedPerJob = 36 // bytes, roughly
	random, kills := rand.New(rand.NewPCG(1, 2)), 0
	for !runWorkers(t, folder, 1+random.Int64N(int64(2*notedPerJob*jobs/plannedKills))) {
		kills++
	}

	tries, lastAttempt, successes := make([]int, jobs), make([]int, jobs), make([]int, jobs)
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(folder, "notes"))))) {
		var event string
		var n, attempt, payload int
		// A kill can cut a write short, and the next process then appends to the fragment.
		line = line[max(strings.LastIndex(line, "start"), strings.LastIndex(line, "success"), 0):]
		if _, err := fmt.Sscanf(line, "%s %d %d p%d\n", &event, &n, &attempt, &payload); err != nil || payload != n {
			t.Fatalf("a handler noted %q: %v", line, err)
		}
		if event == "success" {
			successes[n]++
		} else {
			tries[n], lastAttempt[n] = tries[n]+1, max(lastAttempt[n], attempt)
		}
	}
	db = openDB(t, filepath.Join(folder, "db"))
	for _, row := range query(t, db, "SELECT job FROM results") {
		successes[row[0].(int64)]++
	}
	dead := map[int]sett.DeadJob{}
	for _, job := range must(db.Queue("q").Dead(t.Context(), -1)) {
		dead[must(strconv.Atoi(job.Job))] = job
	}
	bystanders := 0 // sound jobs that were running at a kill, on their last attempt
	for n := range jobs {
		job, isDead := dead[n]
		switch kind := kindOfJob(n); {
		case tries[n] > lastAttempt[n] || lastAttempt[n] > allowedAttempts:
			t.Errorf("job %d was tried %d times, and its last attempt was number %d", n, tries[n], lastAttempt[n])
		case !isDead && successes[n] == 0:
			t.Errorf("job %d is lost", n)
		case isDead && (job.Attempts != allowedAttempts || string(job.Payload) != fmt.Sprint("p", n) || job.Error == ""):
			t.Errorf("job %d is buried as %+v", n, job)
		case kind == commitsItsResult && (successes[n] > 1 || isDead && successes[n] > 0):
			t.Errorf("job %d has %d results; dead: %t", n, successes[n], isDead)
		case isDead && kind < alwaysFails:
			bystanders++
		}
	}
	if kills < allowedAttempts || bystanders > kills*killedWorkers/2 {
		t.Errorf("%d kills buried %d sound jobs", kills, bystanders)
	}
	queueCase{T: t, db: db}.wantEmpty()
	t.Logf("%d jobs, %d kills, %d dead, of which %d were sound", jobs, kills, len(dead), bystanders)
}
