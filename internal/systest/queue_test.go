package systest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/ownertest"
)

// A queueCase runs on a clock that moves only while every goroutine waits, so
// that leases of one length end at exactly the same time.
type queueCase struct {
	*testing.T
	*sett.Queue
	ctx context.Context
	db  *sett.DB
}

func queueTest(t *testing.T, test func(queueCase)) {
	synctest.Test(t, func(t *testing.T) {
		db := openDB(t, ":memory:?busy_timeout=1s")
		test(queueCase{t, db.Queue("q"), t.Context(), db})
	})
}

func (c queueCase) put(job string, in time.Duration) {
	c.Helper()
	zcheck(c, c.Put(c.ctx, job, time.Now().Add(in)))
}

// take claims for a second, and expects this job after this wait.
func (c queueCase) take(job string, wait time.Duration) sett.Claim {
	c.Helper()
	start := time.Now()
	claim, err := c.Claim(c.ctx, time.Second)
	zcheck(c, err)
	if waited := time.Since(start).Round(time.Millisecond); claim.Job != job || waited != wait {
		c.Fatalf("claimed %.20q after %v, want %.20q after %v", claim.Job, waited, job, wait)
	}
	return claim
}

func (c queueCase) wantLost(claim sett.Claim) {
	c.Helper()
	before := query(c, c.db, "SELECT * FROM zsets")
	zwantErr(c, c.Ack(c.ctx, claim), sett.ErrClaimLost)
	zwantErr(c, c.Extend(c.ctx, claim, time.Hour), sett.ErrClaimLost)
	zwantErr(c, c.PutBack(c.ctx, claim, time.Time{}), sett.ErrClaimLost)
	wantRows(c, c.db, "SELECT * FROM zsets", before...)
}

// finish acknowledges the last job, which must leave nothing behind.
func (c queueCase) finish(claim sett.Claim) {
	c.Helper()
	zcheck(c, c.Ack(c.ctx, claim))
	wantRows(c, c.db, "SELECT * FROM zsets")
}

func TestClaimWaitsUntilWorkFallsDue(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.put("late", 3*time.Second)
		c.put("b", 0)
		c.put("a", 0)
		zcheck(c, c.Ack(c.ctx, c.take("a", 0)))
		zcheck(c, c.Ack(c.ctx, c.take("b", 0)))
		time.AfterFunc(time.Second, func() { c.put("earlier", 500*time.Millisecond) })
		zcheck(c, c.Ack(c.ctx, c.take("earlier", 1500*time.Millisecond)))
		c.finish(c.take("late", 1500*time.Millisecond))
		time.AfterFunc(time.Second, func() { exec(c, c.db, "INSERT INTO zsets VALUES ('q', 'by SQL', unixepoch('subsec') + 2)") })
		c.finish(c.take("by SQL", 3*time.Second))
	})
}

func TestEveryWaitingWorkerGetsWorkOrAnError(t *testing.T) {
	queueTest(t, func(c queueCase) {
		results := make(chan error, 5)
		for range cap(results) {
			go func() { results <- zerr(c.Claim(c.ctx, time.Hour)) }()
		}
		synctest.Wait()
		exec(c, c.db, "INSERT INTO zsets VALUES ('q', 'a', 0), ('q', 'b', 0), ('q', 'c', -1e999), ('q', 'never', 1e999)")
		for range 3 {
			zcheck(c, <-results)
		}
		ctx, cancel := context.WithTimeout(c.ctx, time.Second)
		defer cancel()
		zwantErr(c, zerr(c.Claim(ctx, time.Hour)), context.DeadlineExceeded)
		zcheck(c, c.db.Close())
		for range 2 {
			zwantErr(c, <-results, sett.ErrClosed)
		}
	})
}

func TestIdleWorkersDoNotAskForTheWritersTurn(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.put("later", time.Hour)
		zrolledBack(c, c.db, func(tx *sett.Tx) {
			zwantErr(c, zerr(tx.Queue("q").Claim(c.ctx, time.Second)), sett.ErrNoRows)
			ctx, cancel := context.WithTimeout(c.ctx, 3*time.Second)
			defer cancel()
			zwantErr(c, zerr(c.Claim(ctx, time.Second)), context.DeadlineExceeded) // a writer would get ErrBusy
		})
	})
}

func TestALostClaimCannotTouchItsSuccessor(t *testing.T) {
	for name, lose := range map[string]func(queueCase, sett.Claim) (wait time.Duration){
		"expired":      func(queueCase, sett.Claim) time.Duration { return time.Second },
		"put again":    func(c queueCase, _ sett.Claim) time.Duration { c.put("job", 0); return 0 },
		"put back":     func(c queueCase, old sett.Claim) time.Duration { zcheck(c, c.PutBack(c.ctx, old, old.Due)); return 0 },
		"acknowledged": func(c queueCase, old sett.Claim) time.Duration { c.finish(old); c.put("job", 0); return 0 },
		"put at the lease's end": func(c queueCase, old sett.Claim) time.Duration {
			c.put("job", time.Second)
			c.wantLost(old)
			return time.Second
		},
		"moved by SQL": func(c queueCase, old sett.Claim) time.Duration {
			exec(c, c.db, "UPDATE zsets SET score = score + 1 WHERE key = 'q'")
			c.wantLost(old)
			return 2 * time.Second
		},
		"removed by SQL": func(c queueCase, old sett.Claim) time.Duration {
			exec(c, c.db, "DELETE FROM zsets WHERE key = 'q'")
			c.wantLost(old)
			exec(c, c.db, "INSERT INTO zsets VALUES ('q', 'job', 0)")
			return 0
		},
	} {
		t.Run(name, func(t *testing.T) {
			queueTest(t, func(c queueCase) {
				c.put("job", 0)
				old := c.take("job", 0)
				next := c.take("job", lose(c, old))
				c.wantLost(old)
				c.wantLost(sett.Claim{Job: next.Job, Due: next.Due})
				c.finish(next)
			})
		})
	}
}

func TestAClaimOutlastsItsLeaseUntilTheJobIsTaken(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.put("job", 0)
		claim := c.take("job", 0)
		time.Sleep(2 * time.Second)
		zcheck(c, c.Extend(c.ctx, claim, 3*time.Second))
		zwantErr(c, c.db.Queue("other").Ack(c.ctx, claim), sett.ErrClaimLost)
		c.finish(c.take("job", 3*time.Second))
	})
}

func TestClaimsRollBackWithTheirTransaction(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.put("job", 0)
		var undone sett.Claim
		zrolledBack(c, c.db, func(tx *sett.Tx) {
			var err error
			undone, err = tx.Queue("q").Claim(c.ctx, time.Second)
			zcheck(c, errors.Join(err, tx.Queue("q").Put(c.ctx, "another", time.Time{})))
		})
		claim := c.take("job", 0)
		c.wantLost(undone)
		zrolledBack(c, c.db, func(tx *sett.Tx) { zcheck(c, tx.Queue("q").Ack(c.ctx, claim)) })
		zrolledBack(c, c.db, func(tx *sett.Tx) { zcheck(c, tx.Queue("q").PutBack(c.ctx, claim, time.Time{})) })
		zrolledBack(c, c.db, func(tx *sett.Tx) { zcheck(c, tx.Queue("q").Extend(c.ctx, claim, time.Hour)) })
		c.finish(claim)
	})
}

func TestAQueueCallThatFailsHalfwayChangesNothing(t *testing.T) {
	queueTest(t, func(c queueCase) {
		// With a name this long, the job fits in a key and its receipt does not.
		name := strings.Repeat("q", queueLongest(func(name string) error { return c.db.SortedSet(name).Add(c.ctx, "j", 0) }))
		exec(c, c.db, "DELETE FROM zsets WHERE key <> ?", name)
		zcheck(c, c.db.Update(c.ctx, func(tx *sett.Tx) error {
			wantError(c, zerr(tx.Queue(name).Claim(c.ctx, time.Second)), "limit")
			return nil
		}))
		wantRows(c, c.db, "SELECT member, score FROM zsets", []any{"j", 0.0})
	})
}

// queueLongest returns the length of the longest run of q's that add takes.
func queueLongest(add func(string) error) int {
	return sort.Search(1<<16, func(n int) bool { return add(strings.Repeat("q", n+1)) != nil })
}

func TestTheLongestJobCanBeClaimed(t *testing.T) {
	queueTest(t, func(c queueCase) {
		job := strings.Repeat("q", queueLongest(func(job string) error { return c.Put(c.ctx, job, time.Now()) }))
		exec(c, c.db, "DELETE FROM zsets WHERE member <> ?", job)
		c.finish(c.take(job, 0))
	})
}

func TestDueTimesAreUnixSecondsToTheMicrosecond(t *testing.T) {
	ctx, db := t.Context(), openDB(t, ":memory:")
	q := db.Queue("q")
	for score, due := range map[float64]time.Time{
		1700000000.5: time.Unix(1700000000, 500_000_999), 1700000000.000001: time.Unix(1700000000, 1000),
		-0.25: time.Unix(0, -250e6), -62135596800: {},
	} {
		zcheck(t, q.Put(ctx, "job", due))
		wantRows(t, db, "SELECT * FROM zsets", []any{"q", "job", score})
		claim, err := q.Claim(ctx, math.MaxInt64)
		zcheck(t, errors.Join(err, q.Ack(ctx, claim)))
		if diff := cmp.Diff(due.Truncate(time.Microsecond), claim.Due); diff != "" {
			t.Errorf("Due (-want +got):\n%s", diff)
		}
	}
	wantError(t, zerr(q.Claim(ctx, 0)), "lease must be longer than zero")
	wantError(t, q.Extend(ctx, sett.Claim{}, -1), "lease must be longer than zero")
}

func TestAClaimSurvivesReopening(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	db := openDB(t, dir)
	zcheck(t, db.Queue("q").Put(ctx, "job", time.Now()))
	claim, err := db.Queue("q").Claim(ctx, time.Hour)
	zcheck(t, errors.Join(err, db.Close()))
	zcheck(t, openDB(t, dir).Queue("q").Ack(ctx, claim))
}

func TestEightWorkersDrainAQueue(t *testing.T) {
	const workers, abandonedEach = 8, 5
	jobs := effort.Pick(2000, 5000, 100_000)
	if ownertest.IsRerun() { // each job takes a dozen round trips
		jobs /= 10
	}
	db := openDB(t, t.TempDir()+"?sync=off")
	q := db.Queue("q")
	exec(t, db, "CREATE TABLE done (job INTEGER PRIMARY KEY)")
	exec(t, db, rankedSeries+"INSERT INTO zsets SELECT 'q', n, n FROM series", 0, jobs)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	// A living worker's lease outlasts the test, so nobody may claim its job again.
	held := make([]atomic.Bool, jobs)
	var finished atomic.Int64
	work := func() error {
		claim, err := q.Claim(ctx, 24*time.Hour)
		if err != nil {
			return err
		}
		if n, _ := strconv.Atoi(claim.Job); held[n].Swap(true) {
			return fmt.Errorf("job %d is held twice", n)
		}
		return db.Update(t.Context(), func(tx *sett.Tx) error {
			return errors.Join(tx.Queue("q").Ack(t.Context(), claim), zerr(tx.Exec(t.Context(), "INSERT INTO done VALUES (?)", claim.Job)))
		})
	}
	var running sync.WaitGroup
	abandoned := make(chan sett.Claim, workers*abandonedEach)
	for range workers {
		running.Go(func() {
			defer stop()
			// Its predecessors were killed, each with a job in hand.
			for range abandonedEach {
				claim, err := q.Claim(ctx, 50*time.Millisecond)
				if err != nil && ctx.Err() == nil {
					t.Error(err)
				}
				abandoned <- claim
			}
			for {
				if err := work(); err != nil {
					if !errors.Is(err, context.Canceled) {
						t.Error(err)
					}
					return
				}
				if finished.Add(1) == int64(jobs) {
					return
				}
			}
		})
	}
	running.Wait()
	close(abandoned)
	for claim := range abandoned {
		zwantErr(t, q.Ack(t.Context(), claim), sett.ErrClaimLost)
	}
	wantRows(t, db, "SELECT count(*), min(job), max(job) FROM done", []any{jobs, 0, jobs - 1})
	wantRows(t, db, "SELECT * FROM zsets")
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
}
