package sett

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/session"
)

// A Queue is a handle on a sorted set whose members are jobs, and whose scores are
// the times at which they fall due: Unix seconds, kept to the microsecond, as
// unixepoch('subsec') counts them. Claiming a job moves it to the end of its lease,
// so it falls due again unless it is acknowledged. SQL and the sorted-set commands
// can read and change the same set.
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
	Due   time.Time
	token uint64
}

// Queue returns the queue in the sorted set with this name.
func (db *DB) Queue(name string) *Queue { return &Queue{in: db, name: name} }

// Queue returns the queue in the sorted set with this name. What it does commits
// or rolls back with the transaction.
func (tx *Tx) Queue(name string) *Queue { return &Queue{in: tx, name: name} }

// Put makes a job fall due at this time. A job that is in the queue already moves,
// and any claim on it is lost, so that work begun earlier cannot acknowledge it.
func (q *Queue) Put(ctx context.Context, job string, due time.Time) error {
	return q.change(ctx, func(l ledger) error { return l.put(ctx, job, due) })
}

// Claim takes the job that fell due first, and keeps it from others for the length of
// the lease. Jobs that fell due together are taken in the order of their bytes.
//
// If none is due it waits, without holding up any reader or writer, until one is or
// the context ends. Workers that wait are served in the order of their arrival.
// In a transaction it returns ErrNoRows instead.
func (q *Queue) Claim(ctx context.Context, lease time.Duration) (claim Claim, err error) {
	if err := q.checkLease(lease); err != nil {
		return Claim{}, err
	}
	if db, mayWait := q.in.(*DB); mayWait {
		claim, err = q.claimOrWait(ctx, db, lease)
	} else {
		err = q.change(ctx, func(l ledger) (err error) {
			claim, err = l.claim(ctx, lease)
			return err
		})
	}
	if err != nil {
		return Claim{}, err
	}
	return claim, nil
}

// claimOrWait waits until a job is due and it is this worker's turn, and then claims the job. If
// something else has taken the job by then, the session waits again without losing its place.
func (q *Queue) claimOrWait(ctx context.Context, db *DB, lease time.Duration) (claim Claim, err error) {
	s := db.database.Connect()
	defer s.Close()
	tx := &Tx{Conn{session: s}}
	for {
		if _, err := s.Wait(ctx, session.DueMember{Set: q.name}); err != nil {
			return Claim{}, err
		}
		err := tx.within(ctx, session.ReadWrite, func(tx *Tx) (err error) {
			claim, err = ledgerOf(tx, q.name).claim(ctx, lease)
			return err
		})
		if !errors.Is(err, ErrNoRows) {
			return claim, err
		}
	}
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
func (q *Queue) PutBack(ctx context.Context, claim Claim, due time.Time) error {
	return q.changeHeld(ctx, claim, func(l ledger) error { return l.put(ctx, claim.Job, due) })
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

func (db *DB) atomically(ctx context.Context, write func(*Tx) error) error {
	return db.Update(ctx, write)
}

// atomically undoes all of write if it fails, and leaves the transaction usable.
func (tx *Tx) atomically(ctx context.Context, write func(*Tx) error) error {
	return tx.within(ctx, session.Nested, write)
}
