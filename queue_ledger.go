package sett

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/session"
)

// A ledger is what a queue stores, as one transaction sees it: its jobs, a receipt for each that is claimed,
// and their rows in sqlite_jobs. The engine deletes a job's receipt and row with the job, whoever deletes that.
//
// A job's score cannot tell who holds it, because two leases may end at the same
// time: clocks are coarse and step back, and transactions roll back. So each claim
// draws a random token, and its receipt is that token mixed with the job's score.
// Another claim writes another token, a move by SQL changes the score, and a
// rollback restores both. A Claim itself never changes.
//
// An attempt is counted when the job is claimed, and not when it fails, because a worker that dies reports nothing.
type ledger struct {
	tx             *Tx
	queue          string
	jobs, receipts *SortedSet
}

func ledgerOf(tx *Tx, queue string) ledger {
	return ledger{tx: tx, queue: queue, jobs: tx.SortedSet(queue), receipts: tx.SortedSet(catalog.ReceiptSet(queue))}
}

// exec runs a statement whose first two parameters are the queue and a job.
func (l ledger) exec(ctx context.Context, statement, job string, more ...any) error {
	_, err := l.tx.Exec(ctx, statement, append([]any{l.queue, job}, more...)...)
	return err
}

// claim leases up to limit of the jobs that are due by now, earliest first. On its way it buries those that have no attempt left.
func (l ledger) claim(ctx context.Context, now time.Time, limit int, lease time.Duration) (claims []Claim, buried bool, _ error) {
	for {
		wanted := limit - len(claims)
		due, err := l.due(ctx, now, wanted)
		if err != nil {
			return nil, false, err
		}
		for _, claim := range due {
			allowed, err := l.countAttempt(ctx, &claim)
			if allowed {
				claims, err = append(claims, claim), l.lease(ctx, claim, lease)
			} else if err == nil {
				buried, err = true, l.buryUnclaimable(ctx, claim.Job)
			}
			if err != nil {
				return nil, false, err
			}
		}
		if len(claims) == limit || len(due) < wanted {
			return claims, buried, nil
		}
	}
}

// due returns a new claim, not yet recorded, for each of the first jobs that are due.
func (l ledger) due(ctx context.Context, now time.Time, limit int) (claims []Claim, _ error) {
	const first = "SELECT member, score FROM main.zsets INDEXED BY zsets_by_score WHERE key = ? AND score <= ? ORDER BY score, member LIMIT ?"
	err := l.tx.each(ctx, first, []any{l.queue, session.ScoreAt(now), limit}, func(row Row) error {
		claims = append(claims, Claim{Job: row.values[0].Text(), Due: session.TimeAt(row.values[1].Real()), token: rand.Uint64()})
		return nil
	})
	return claims, err
}

// countAttempt reports whether the policy allows the job another attempt. If so, it counts that and completes the claim.
func (l ledger) countAttempt(ctx context.Context, claim *Claim) (allowed bool, err error) {
	const count = `INSERT INTO main.sqlite_jobs (queue, job, attempts) VALUES (?1, ?2, 1)
		ON CONFLICT DO UPDATE SET attempts = attempts + 1
		WHERE NOT EXISTS (SELECT 1 FROM main.sqlite_queues AS policy WHERE policy.queue = ?1 AND max_attempts BETWEEN 1 AND attempts)
		RETURNING attempts, ifnull(payload, '')`
	err = l.tx.QueryRow(ctx, count, l.queue, claim.Job).Scan(&claim.Attempt, &claim.payload)
	if errors.Is(err, ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// buryUnclaimable buries a job that is due and has no attempt left. If it still has a receipt, its last
// worker never reported. If not, the policy has become stricter since it failed, and its error stays.
func (l ledger) buryUnclaimable(ctx context.Context, job string) error {
	_, err := l.receipts.Score(ctx, catalog.ReceiptName(job))
	if err == nil {
		_, err = l.recordError(ctx, job, "the lease ended before its worker acknowledged or failed the job")
	}
	if err != nil && !errors.Is(err, ErrNoRows) {
		return err
	}
	return l.bury(ctx, job)
}

// maxErrorSize bounds the text that is kept of an error, in bytes.
const maxErrorSize = 8 << 10

func (l ledger) recordError(ctx context.Context, job, message string) (attempts int, err error) {
	if len(message) > maxErrorSize {
		message = strings.ToValidUTF8(message[:maxErrorSize], "")
	}
	const record = `INSERT INTO main.sqlite_jobs (queue, job, attempts, error) VALUES (?, ?, 1, ?)
		ON CONFLICT DO UPDATE SET error = excluded.error RETURNING attempts`
	err = l.tx.QueryRow(ctx, record, l.queue, job, message).Scan(&attempts)
	return attempts, err
}

func (l ledger) fail(ctx context.Context, job string, cause error) error {
	policy, err := readPolicy(ctx, l.tx, l.queue)
	if err != nil {
		return err
	}
	// Unlike a call of Error, Sprint survives a nil pointer in the error.
	attempts, err := l.recordError(ctx, job, fmt.Sprint(cause))
	if err != nil {
		return err
	}
	if policy.MaxAttempts > 0 && attempts >= policy.MaxAttempts {
		return l.bury(ctx, job)
	}
	return l.release(ctx, job, time.Now().Add(policy.delayAfter(attempts)))
}

func (l ledger) bury(ctx context.Context, job string) error {
	const keep = `INSERT INTO main.sqlite_dead_jobs SELECT *, ?3 FROM main.sqlite_jobs WHERE queue = ?1 AND job = ?2
		ON CONFLICT DO UPDATE SET payload = excluded.payload, attempts = excluded.attempts, error = excluded.error, died = excluded.died`
	if err := l.exec(ctx, keep, job, session.ScoreAt(time.Now())); err != nil {
		return err
	}
	if err := l.remove(ctx, job); err != nil {
		return err
	}
	// Otherwise claim would meet the job again and again.
	if _, err := l.jobs.Score(ctx, job); !errors.Is(err, ErrNoRows) {
		return errors.Join(err, fmt.Errorf("queue %q, job %q: it cannot be buried, because a trigger keeps it in the queue", l.queue, job))
	}
	return nil
}

// put makes a job fall due at this time, and reports whether it was in the queue already.
func (l ledger) put(ctx context.Context, job string, due time.Time) (moved bool, _ error) {
	const add = "INSERT INTO main.zsets VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
	added, err := l.tx.Exec(ctx, add, l.queue, job, session.ScoreAt(due))
	if err != nil || added.RowsAffected > 0 {
		return false, err
	}
	return true, l.release(ctx, job, due)
}

// putWith puts a job that has had no attempt. Its payload is any value that SQL takes.
func (l ledger) putWith(ctx context.Context, job string, payload any, due time.Time) error {
	if _, err := l.put(ctx, job, due); err != nil {
		return err
	}
	return l.exec(ctx, "REPLACE INTO main.sqlite_jobs (queue, job, payload) VALUES (?, ?, ?)", job, payload)
}

// moveJob leaves a job that is in its place alone, as ZADD does, so that no feed or trigger hears of it.
const moveJob = "UPDATE main.zsets SET score = ?3 WHERE key = ?1 AND member = ?2 AND score <> ?3"

// release moves a job to this time, and ends any claim on it.
func (l ledger) release(ctx context.Context, job string, due time.Time) error {
	if err := l.exec(ctx, moveJob, job, session.ScoreAt(due)); err != nil {
		return err
	}
	_, err := l.receipts.Remove(ctx, catalog.ReceiptName(job))
	return err
}

func (l ledger) remove(ctx context.Context, job string) error {
	_, err := l.jobs.Remove(ctx, job)
	return err
}

func (l ledger) lease(ctx context.Context, claim Claim, length time.Duration) error {
	end := session.ScoreAt(time.Now().Add(length))
	if err := l.exec(ctx, moveJob, claim.Job, end); err != nil {
		return err
	}
	return l.receipts.Add(ctx, catalog.ReceiptName(claim.Job), claim.receipt(end))
}

func (l ledger) holds(ctx context.Context, claim Claim) (bool, error) {
	const scores = `SELECT job.score, receipt.score FROM main.zsets AS job CROSS JOIN main.zsets AS receipt
		WHERE job.key = ? AND job.member = ? AND receipt.key = ? AND receipt.member = ?`
	var end, receipt float64
	err := l.tx.QueryRow(ctx, scores, l.queue, claim.Job, l.receipts.name, catalog.ReceiptName(claim.Job)).Scan(&end, &receipt)
	if errors.Is(err, ErrNoRows) {
		return false, nil
	}
	return err == nil && receipt == claim.receipt(end), err
}

// receipt is an integer that a float64 holds exactly.
func (c Claim) receipt(leaseEnd float64) float64 {
	const prime = 1<<53 - 111
	return float64((c.token ^ math.Float64bits(leaseEnd)) % prime)
}
