package sett

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/value"
)

// A Queue is a handle on a sorted set whose members are jobs, and whose scores are
// the times at which they fall due: Unix seconds, kept to the microsecond, as
// unixepoch('subsec') counts them. Claiming a job moves it to the end of its lease,
// so it falls due again unless it is acknowledged. SQL and the sorted-set commands
// can read and change the same set.
//
// A job may have a payload, and its attempts are counted in the table sqlite_jobs. The queue's
// Policy says when a job that fails is tried again, and when it is buried among the dead jobs.
//
// Each call is atomic. A handle from a DB is safe for concurrent use. A handle from
// a Tx ends with it.
//
// Sets whose names start with "sett:" are reserved. A queue keeps a row in one for
// each claimed job.
type Queue struct {
	in   runner
	name string
}

// A Claim is the right to finish one job. It holds until the job is next claimed,
// moved or removed, which may be later than the end of its lease. It works with
// any handle on its queue, and may be copied.
type Claim struct {
	Job string
	// Due is when the job fell due: the time that it was put with, or the end of an earlier lease.
	Due time.Time
	// Attempt counts the job's claims since it was put, this one included. Those that were put back do not count.
	Attempt int
	payload string // not a slice, so that claims can be compared
	token   uint64
}

// Payload returns a copy of the job's payload as it was when claimed, which is empty if it had none.
func (c Claim) Payload() []byte { return []byte(c.payload) }

// Queue returns the queue in the sorted set with this name.
func (db *DB) Queue(name string) *Queue { return &Queue{in: db, name: name} }

// Queue returns the queue in the sorted set with this name. What it does commits
// or rolls back with the transaction.
func (tx *Tx) Queue(name string) *Queue { return &Queue{in: tx, name: name} }

// Put makes a job fall due at this time. A job that is in the queue already moves,
// and any claim on it is lost, so that work begun earlier cannot acknowledge it.
// It keeps its payload, and its attempts count from zero again.
func (q *Queue) Put(ctx context.Context, job string, due time.Time) error {
	return q.change(ctx, func(l ledger) error {
		if moved, err := l.put(ctx, job, due); !moved || err != nil {
			return err
		}
		return l.exec(ctx, "UPDATE main.sqlite_jobs SET attempts = 0, error = NULL WHERE queue = ? AND job = ?", job)
	})
}

// maxPayloadSize leaves a row room for the job's name and an error, so that any job can be buried.
const maxPayloadSize = value.MaxSize - 64<<10

// PutPayload is Put for a job with a payload, which replaces any that the job had.
func (q *Queue) PutPayload(ctx context.Context, job string, payload []byte, due time.Time) error {
	if len(payload) > maxPayloadSize {
		return fmt.Errorf("queue %q, job %q: the payload takes %d bytes, and the limit is %d", q.name, job, len(payload), maxPayloadSize)
	}
	var stored any
	if len(payload) > 0 {
		stored = payload
	}
	return q.change(ctx, func(l ledger) error { return l.putWith(ctx, job, stored, due) })
}

// Claim takes the job that fell due first, and keeps it from others for the length of
// the lease. Jobs that fell due together are taken in the order of their bytes. One
// that has used up its attempts, as when its workers keep dying, is buried instead.
//
// If none is due it waits, without holding up any reader or writer, until one is or
// the context ends. Workers that wait are served in the order of their arrival.
// In a transaction it returns ErrNoRows instead.
func (q *Queue) Claim(ctx context.Context, lease time.Duration) (Claim, error) {
	if err := q.checkLease(lease); err != nil {
		return Claim{}, err
	}
	s, err := q.in.waitingSession(ctx)
	if err != nil {
		return Claim{}, err
	}
	if s == nil {
		return q.claimNow(ctx, q.in.atomically, lease)
	}
	defer s.Close()
	return q.claimOrWait(ctx, s, lease)
}

// claimOrWait waits until a job is due and it is this worker's turn, and then claims the job. If
// something else has taken the job by then, the session waits again without losing its place.
func (q *Queue) claimOrWait(ctx context.Context, s session.Session, lease time.Duration) (Claim, error) {
	// A pool's connection may have pragmas and functions that s lacks. A DB's has none,
	// and a claim in s itself lets the next worker in the line share its sync.
	atomically := q.in.atomically
	if _, isDB := q.in.(*DB); isDB {
		tx := &Tx{Conn{session: s}}
		atomically = func(ctx context.Context, write func(*Tx) error) error {
			return againIfLost(func() error { return tx.within(ctx, session.ReadWrite, write) })
		}
	}
	for {
		if _, err := s.Wait(ctx, session.DueMember{Set: q.name}); err != nil {
			return Claim{}, err
		}
		if claim, err := q.claimNow(ctx, atomically, lease); !errors.Is(err, ErrNoRows) {
			return claim, err
		}
	}
}

// claimNow returns ErrNoRows if no job is due.
func (q *Queue) claimNow(ctx context.Context, atomically func(context.Context, func(*Tx) error) error, lease time.Duration) (Claim, error) {
	var claims []Claim
	var buried bool
	err := atomically(ctx, func(tx *Tx) (err error) {
		claims, buried, err = ledgerOf(tx, q.name).claim(ctx, time.Now(), 1, lease)
		if err == nil && len(claims) == 0 && !buried {
			return ErrNoRows // which rolls back, since a commit would give up the place in the line
		}
		return err
	})
	if err != nil {
		return Claim{}, err
	}
	if len(claims) == 0 {
		return Claim{}, ErrNoRows
	}
	return claims[0], nil
}

// Ack removes a claimed job, or returns ErrClaimLost and changes nothing.
func (q *Queue) Ack(ctx context.Context, claim Claim) error {
	return q.changeHeld(ctx, claim, func(l ledger) error { return l.remove(ctx, claim.Job) })
}

// Extend makes a claim's lease end this long from now, or returns ErrClaimLost and changes nothing.
func (q *Queue) Extend(ctx context.Context, claim Claim, lease time.Duration) error {
	if err := q.checkLease(lease); err != nil {
		return err
	}
	return q.changeHeld(ctx, claim, func(l ledger) error { return l.lease(ctx, claim, lease) })
}

// PutBack ends a claim and makes its job fall due at this time, or returns
// ErrClaimLost and changes nothing. At claim.Due, the job regains its place.
// This is no failure, so the claim does not count as an attempt.
func (q *Queue) PutBack(ctx context.Context, claim Claim, due time.Time) error {
	return q.changeHeld(ctx, claim, func(l ledger) error {
		if err := l.release(ctx, claim.Job, due); err != nil {
			return err
		}
		return l.exec(ctx, "UPDATE main.sqlite_jobs SET attempts = max(attempts - 1, 0) WHERE queue = ? AND job = ?", claim.Job)
	})
}

// Nack fails a claim and records the text of its error, or returns ErrClaimLost and changes nothing.
// The job falls due again after its back-off, or is buried if that was its last attempt.
func (q *Queue) Nack(ctx context.Context, claim Claim, cause error) error {
	if cause == nil {
		return fmt.Errorf("queue %q, job %q: Nack needs an error, but was given nil", q.name, claim.Job)
	}
	return q.changeHeld(ctx, claim, func(l ledger) error { return l.fail(ctx, claim.Job, cause) })
}

func (q *Queue) checkLease(lease time.Duration) error {
	if lease <= 0 {
		return fmt.Errorf("queue %q: a lease must be longer than zero, but is %v", q.name, lease)
	}
	return nil
}

func (q *Queue) change(ctx context.Context, write func(ledger) error) error {
	return q.in.atomically(ctx, func(tx *Tx) error { return write(ledgerOf(tx, q.name)) })
}

func (q *Queue) changeHeld(ctx context.Context, claim Claim, write func(ledger) error) error {
	return q.change(ctx, func(l ledger) error {
		held, err := l.holds(ctx, claim)
		if err != nil {
			return err
		}
		if !held {
			return fmt.Errorf("queue %q, job %q: %w", q.name, claim.Job, ErrClaimLost)
		}
		return write(l)
	})
}
