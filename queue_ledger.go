package sett

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/settdb/sett/internal/session"
)

// A ledger is what a queue stores: its jobs, and a receipt for each that is claimed.
//
// A job's score cannot tell who holds it, because two leases may end at the same
// time: clocks are coarse and step back, and transactions roll back. So each claim
// draws a random token, and its receipt is that token mixed with the job's score.
// Another claim writes another token, a move by SQL changes the score, and a
// rollback restores both. A Claim itself never changes.
type ledger struct{ jobs, receipts *SortedSet }

func ledgerOf(in runner, queue string) ledger {
	return ledger{jobs: &SortedSet{in: in, name: queue}, receipts: &SortedSet{in: in, name: "sett:claims:" + queue}}
}

// first returns the job that falls due first, or ErrNoRows.
func (l ledger) first(ctx context.Context) (job string, due float64, err error) {
	err = l.jobs.in.QueryRow(ctx, session.FirstMember, l.jobs.name).Scan(&job, &due)
	return job, due, err
}

// claim leases the job that fell due first, or returns ErrNoRows if none is due.
func (l ledger) claim(ctx context.Context, lease time.Duration) (Claim, error) {
	job, due, err := l.first(ctx)
	if err != nil {
		return Claim{}, err
	}
	if !session.IsDue(due) {
		return Claim{}, ErrNoRows
	}
	claim := Claim{Job: job, Due: session.TimeAt(due), token: rand.Uint64()}
	return claim, l.lease(ctx, claim, lease)
}

func (l ledger) put(ctx context.Context, job string, due time.Time) error {
	if err := l.jobs.Add(ctx, job, session.ScoreAt(due)); err != nil {
		return err
	}
	_, err := l.receipts.Remove(ctx, receiptName(job))
	return err
}

func (l ledger) remove(ctx context.Context, job string) error {
	if _, err := l.jobs.Remove(ctx, job); err != nil {
		return err
	}
	_, err := l.receipts.Remove(ctx, receiptName(job))
	return err
}

func (l ledger) lease(ctx context.Context, claim Claim, length time.Duration) error {
	end := session.ScoreAt(time.Now().Add(length))
	if err := l.jobs.Add(ctx, claim.Job, end); err != nil {
		return err
	}
	return l.receipts.Add(ctx, receiptName(claim.Job), claim.receipt(end))
}

func (l ledger) holds(ctx context.Context, claim Claim) (bool, error) {
	var receipt float64
	end, err := l.jobs.Score(ctx, claim.Job)
	if err == nil {
		receipt, err = l.receipts.Score(ctx, receiptName(claim.Job))
	}
	if errors.Is(err, ErrNoRows) {
		return false, nil
	}
	return err == nil && receipt == claim.receipt(end), err
}

// receiptName has a fixed length, so that a job which only just fits in a key can be claimed.
func receiptName(job string) string {
	digest := sha256.Sum256([]byte(job))
	return hex.EncodeToString(digest[:16])
}

// receipt is an integer that a float64 holds exactly.
func (c Claim) receipt(leaseEnd float64) float64 {
	const prime = 1<<53 - 111
	return float64((c.token ^ math.Float64bits(leaseEnd)) % prime)
}
