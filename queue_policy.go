package sett

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/settdb/sett/internal/session"
)

// A Policy says what becomes of a queue's jobs when they fail. It is stored in the
// table sqlite_queues, so it binds every worker. A queue starts with the zero Policy.
type Policy struct {
	// MaxAttempts is how often a job may be claimed before it is buried among the dead jobs. Zero means no limit.
	MaxAttempts int
	// Backoff is the longest that a job waits after its first failure, and doubles with each
	// further attempt. Each wait is drawn at random from the upper half of that. Zero means a second.
	Backoff time.Duration
	// MaxBackoff is where the doubling stops. Zero means an hour, or Backoff if that is longer.
	MaxBackoff time.Duration
}

// SetPolicy replaces the queue's policy. The attempts that jobs have had already count against the new one.
func (q *Queue) SetPolicy(ctx context.Context, p Policy) (err error) {
	switch {
	case p.MaxAttempts < 0:
		err = fmt.Errorf("queue %q: MaxAttempts must not be negative, but is %d", q.name, p.MaxAttempts)
	case p.Backoff < 0 || p.MaxBackoff < 0:
		err = fmt.Errorf("queue %q: a back-off must not be negative, but is %v", q.name, min(p.Backoff, p.MaxBackoff))
	case p.MaxBackoff != 0 && p.MaxBackoff < p.Backoff:
		err = fmt.Errorf("queue %q: MaxBackoff is %v, which is less than the Backoff of %v", q.name, p.MaxBackoff, p.Backoff)
	case p == Policy{}:
		_, err = q.in.Exec(ctx, "DELETE FROM main.sqlite_queues WHERE queue = ?", q.name)
	default:
		const set = `INSERT INTO main.sqlite_queues VALUES (?1, ?2, ?3, ?4)
			ON CONFLICT DO UPDATE SET max_attempts = ?2, backoff = ?3, max_backoff = ?4`
		_, err = q.in.Exec(ctx, set, q.name, p.MaxAttempts, p.Backoff.Seconds(), p.MaxBackoff.Seconds())
	}
	return err
}

// Policy returns the queue's policy.
func (q *Queue) Policy(ctx context.Context) (Policy, error) { return readPolicy(ctx, q.in, q.name) }

func readPolicy(ctx context.Context, in runner, queue string) (p Policy, _ error) {
	var backoff, maxBackoff float64
	const read = "SELECT max_attempts, backoff, max_backoff FROM main.sqlite_queues WHERE queue = ?"
	if err := in.QueryRow(ctx, read, queue).Scan(&p.MaxAttempts, &backoff, &maxBackoff); err != nil && !errors.Is(err, ErrNoRows) {
		return Policy{}, err
	}
	p.Backoff, p.MaxBackoff = durationOf(backoff), durationOf(maxBackoff)
	return p, nil
}

// durationOf takes any number of seconds, since SQL may have written it.
func durationOf(seconds float64) time.Duration {
	if nanoseconds := math.Round(max(seconds, 0) * 1e9); nanoseconds < math.MaxInt64 {
		return time.Duration(nanoseconds)
	}
	return math.MaxInt64
}

// delayAfter returns how long a job waits after this many attempts. The
// jitter keeps jobs that failed together, as in an outage, from all coming back together.
func (p Policy) delayAfter(attempts int) time.Duration {
	first := cmp.Or(p.Backoff, time.Second)
	longest := cmp.Or(p.MaxBackoff, max(first, time.Hour))
	doubled := first.Seconds() * math.Pow(2, float64(attempts)-1)
	return durationOf(min(doubled, longest.Seconds()) * (1 - rand.Float64()/2))
}

// A DeadJob is a job that has used up its attempts: a row of the table sqlite_dead_jobs.
type DeadJob struct {
	Job      string
	Payload  []byte
	Attempts int
	// Error is the text of its last failure.
	Error string
	Died  time.Time
}

// Dead returns the limit dead jobs that died first, or all of them if limit is negative.
func (q *Queue) Dead(ctx context.Context, limit int) ([]DeadJob, error) {
	const list = "SELECT job, payload, attempts, ifnull(error, ''), died FROM main.sqlite_dead_jobs WHERE queue = ? ORDER BY died, job LIMIT ?"
	var jobs []DeadJob
	err := q.in.each(ctx, list, []any{q.name, limit}, func(row Row) error {
		var job DeadJob
		var died float64
		err := row.Scan(&job.Job, &job.Payload, &job.Attempts, &job.Error, &died)
		job.Died = session.TimeAt(died)
		jobs = append(jobs, job)
		return err
	})
	if err != nil {
		return nil, err
	}
	return jobs, nil
}

// Retry puts a dead job back in the queue with its payload, and counts its attempts from zero. It returns ErrNoRows
// if no such job is dead. It fails if another job of that name has been put since and is still there, which it would replace.
func (q *Queue) Retry(ctx context.Context, job string, due time.Time) error {
	return q.change(ctx, func(l ledger) error {
		const take = "DELETE FROM main.sqlite_dead_jobs WHERE queue = ? AND job = ? RETURNING payload"
		dead := l.tx.QueryRow(ctx, take, q.name, job)
		if err := dead.Err(); errors.Is(err, ErrNoRows) {
			return fmt.Errorf("queue %q has no dead job %q: %w", q.name, job, err)
		} else if err != nil {
			return err
		}
		if _, err := l.jobs.Score(ctx, job); !errors.Is(err, ErrNoRows) {
			return cmp.Or(err, fmt.Errorf("queue %q, job %q: it stays dead, because a newer job of that name is in the queue", q.name, job))
		}
		return l.putWith(ctx, job, dead.Values()[0], due)
	})
}

// Purge deletes the dead jobs that died at or before this time, and says how many that were.
func (q *Queue) Purge(ctx context.Context, until time.Time) (purged int64, err error) {
	result, err := q.in.Exec(ctx, "DELETE FROM main.sqlite_dead_jobs WHERE queue = ? AND died <= ?", q.name, session.ScoreAt(until))
	return result.RowsAffected, err
}
