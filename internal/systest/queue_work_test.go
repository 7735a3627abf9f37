package systest

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
)

// work starts Work with leases of a second. The function that it returns ends its context, and waits for its result.
func (c queueCase) work(workers int, handle func(context.Context, sett.Claim) error) (stop func() error) {
	ctx, cancel := context.WithCancel(c.ctx)
	result := make(chan error, 1)
	go func() { result <- c.Work(ctx, workers, time.Second, handle) }()
	return func() error {
		cancel()
		return <-result
	}
}

func TestWorkRunsAsManyJobsAtOnceAsItHasWorkers(t *testing.T) {
	queueTest(t, func(c queueCase) {
		var started atomic.Int64
		stop := c.work(3, func(context.Context, sett.Claim) error {
			started.Add(1)
			time.Sleep(10 * time.Second)
			return nil
		})
		synctest.Wait()
		exec(c, c.db, rankedSeries+"INSERT INTO zsets SELECT 'q', n, 0 FROM series", 0, 7)
		for _, want := range []struct{ started, held int }{{3, 3}, {6, 3}, {7, 1}, {7, 0}} {
			time.Sleep(5 * time.Second)
			wantRows(c, c.db, "ZCARD 'sett:claims:q'", []any{want.held})
			if got := started.Load(); got != int64(want.started) {
				c.Errorf("%d jobs have started, want %d", got, want.started)
			}
			time.Sleep(5 * time.Second)
		}
		zcheck(c, stop())
		c.wantEmpty()
	})
}

func TestWorkExtendsLeasesAndDrains(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.put("slow", 0)
		c.put("unstarted", 90*time.Second)
		start := time.Now()
		stop := c.work(2, func(ctx context.Context, _ sett.Claim) error {
			time.Sleep(2 * time.Minute)
			return ctx.Err()
		})
		synctest.Wait()
		rival, cancel := context.WithTimeout(c.ctx, 80*time.Second)
		defer cancel()
		refused := make(chan error, 1)
		go func() { refused <- zerr(c.Claim(rival, time.Second)) }()
		time.Sleep(time.Minute)
		if zcheck(c, stop()); time.Since(start) != 2*time.Minute {
			c.Errorf("Work returned after %v, and its handler took 2m", time.Since(start))
		}
		zwantErr(c, <-refused, context.DeadlineExceeded)
		c.finish(c.takeAttempt(1, ""))
	})
}

func TestWorkRecordsWhyAHandlerFailed(t *testing.T) {
	queueTest(t, func(c queueCase) {
		zcheck(c, c.SetPolicy(c.ctx, sett.Policy{MaxAttempts: 3}))
		for _, job := range []string{"acknowledges", "errs", "exits", "panics", "recovers"} {
			c.put(job, 0)
		}
		stop := c.work(2, func(ctx context.Context, claim sett.Claim) error {
			switch {
			case claim.Job == "acknowledges":
				return errors.Join(c.Ack(ctx, claim), errBounced)
			case claim.Job == "exits":
				runtime.Goexit()
			case claim.Job == "panics":
				panic("out of stamps")
			case claim.Job == "recovers" && claim.Attempt == 3:
				return nil
			}
			return errBounced
		})
		time.Sleep(time.Minute)
		zcheck(c, stop())
		wantRows(c, c.db, "SELECT job, attempts, substr(error, 1, 35), error LIKE '%queue_work_test.go%' FROM sqlite_dead_jobs ORDER BY job",
			[]any{"errs", 3, "bounced", 0}, []any{"exits", 3, "the handler called runtime.Goexit", 0}, []any{"panics", 3, "the handler panicked: out of stamps", 1})
		c.wantEmpty()
	})
}

func TestWorkCancelsAHandlerWhoseClaimIsLost(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.put("job", 0)
		stop := c.work(1, func(ctx context.Context, _ sett.Claim) error {
			<-ctx.Done()
			zwantErr(c, context.Cause(ctx), sett.ErrClaimLost)
			return nil
		})
		synctest.Wait()
		c.put("job", time.Hour)
		zcheck(c, stop())
		c.finish(c.take("job", time.Hour-333*time.Millisecond))
	})
}

func TestWorkWaitsOutABusyDatabase(t *testing.T) {
	ownertest.InProcessOnly(t, "its idle transaction would be rolled back")
	queueTest(t, func(c queueCase) {
		c.put("job", 0)
		var runs atomic.Int64
		stop := c.work(2, func(context.Context, sett.Claim) error {
			runs.Add(1)
			time.Sleep(20 * time.Second)
			return nil
		})
		synctest.Wait()
		zrolledBack(c, c.db, func(*sett.Tx) { time.Sleep(10 * time.Second) }) // past the lease and the busy timeout
		time.Sleep(time.Minute)
		if zcheck(c, stop()); runs.Load() != 1 {
			c.Errorf("the job ran %d times", runs.Load())
		}
		c.wantEmpty()
	})
}

func TestWorkEndsAtAnErrorOfTheDatabaseAndKeepsOtherOutcomes(t *testing.T) {
	queueTest(t, func(c queueCase) {
		exec(c, c.db, `ZADD q 0 fine 0 refused 0 slow;
			CREATE TRIGGER keep BEFORE DELETE ON zsets WHEN old.member = 'refused' BEGIN SELECT RAISE(ABORT, 'it stays'); END`)
		wantError(c, c.Work(c.ctx, 3, time.Second, func(ctx context.Context, claim sett.Claim) error {
			if claim.Job == "slow" {
				<-ctx.Done()
			}
			return ctx.Err()
		}), "it stays")
		wantRows(c, c.db, "SELECT job, error FROM sqlite_jobs ORDER BY job", []any{"refused", nil}, []any{"slow", "context canceled"})

		time.AfterFunc(time.Second, func() { zcheck(c, c.db.Close()) })
		zwantErr(c, c.db.Queue("empty").Work(c.ctx, 1, time.Second, succeedAtOnce), sett.ErrClosed)
	})
}

func succeedAtOnce(context.Context, sett.Claim) error { return nil }

func TestWorkRefusesBadInput(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.put("job", 0)
		wantError(c, c.Work(c.ctx, 0, time.Second, succeedAtOnce), "workers must be at least 1")
		wantError(c, c.Work(c.ctx, 1, -time.Second, succeedAtOnce), "lease", "-1s")
		wantError(c, c.Work(c.ctx, 1, time.Second, nil), "handler is nil")
		zrolledBack(c, c.db, func(tx *sett.Tx) {
			wantError(c, tx.Queue("q").Work(c.ctx, 1, time.Second, succeedAtOnce), "within a transaction")
		})
		c.finish(c.takeAttempt(1, ""))
	})
}

func TestWorkSharesCommitsBetweenJobs(t *testing.T) {
	queueTest(t, func(c queueCase) {
		const jobs = 400
		exec(c, c.db, rankedSeries+"INSERT INTO zsets SELECT 'q', n, 0 FROM series", 0, jobs)
		before := c.db.Stats().Commits
		stop := c.work(8, succeedAtOnce)
		time.Sleep(time.Second)
		zcheck(c, stop())
		c.wantEmpty()
		// Claim and Ack would take two for each job.
		if commits := c.db.Stats().Commits - before; commits > jobs {
			c.Errorf("%d jobs took %d commits", jobs, commits)
		}
	})
}
