//go:build linux

package clusterfaults

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/settdb/sett"
)

const schema = `
	CREATE TABLE counters (k INTEGER PRIMARY KEY, n, operation, job);
	INSERT INTO counters (k, n) VALUES (0, 0), (1, 0), (2, 0), (3, 0), (4, 0);
	CREATE TABLE log (operation, k, n, job);
	CREATE TRIGGER logged AFTER UPDATE ON counters BEGIN INSERT INTO log VALUES (new.operation, new.k, new.n, new.job); END;
	CREATE TABLE pages (id INTEGER PRIMARY KEY, version, body);
	CREATE INDEX pages_by_version ON pages (version);
	WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 150) INSERT INTO pages SELECT id, 0, NULL FROM ids`

// The first two counters are plain. The others count one kind of operation each.
const (
	puts = 2 + iota
	acks
	rewrites
	counterCount
)

type counters [counterCount]int

type action string

const (
	increment action = "increment" // one statement
	combine   action = "combine"   // a transaction that reads the other plain counter, and adds from one to three by what it finds
	rewrite   action = "rewrite"   // a transaction of 1.5 MB, which is several entries of the commit log
	put       action = "put"       // puts a job
	ack       action = "ack"       // acknowledges a job that was claimed before

	peek    action = "peek"    // one statement that reads one counter
	look    action = "look"    // reads everything in one snapshot
	inspect action = "inspect" // the same in a transaction that could write, and does not
	collide action = "collide" // the same in one that then fails a constraint
)

func (a action) writes() bool { return a != peek && a != look && a != inspect && a != collide }

type outcome string

const (
	succeeded outcome = "succeeded"
	refused   outcome = "refused"
	inDoubt   outcome = "in doubt" // also if the process died first
)

// An operation is printed once as it begins, and again with its outcome.
type operation struct {
	ID     int64
	Client int
	Action action
	K      int // the counter that it changes or peeks at
	Job    string

	Began, Ended int64
	Outcome      outcome
	Error        string
	// Value is counter K, after the change if there is one. Seen is what a read of everything found.
	Value int
	Seen  view
}

type view struct {
	Counters               counters
	Jobs                   int
	OldestPage, NewestPage int
}

var model = porcupine.Model{
	Init: func() any { return counters{} },
	Step: func(state, input, _ any) (bool, any) {
		n, op := state.(counters), input.(operation)
		switch op.Action {
		case look, inspect, collide:
			return op.Seen == view{Counters: n, Jobs: n[puts] - n[acks], OldestPage: n[rewrites], NewestPage: n[rewrites]}, n
		case peek:
		case combine:
			n[op.K] += n[1-op.K]%3 + 1
		default:
			n[op.K]++
		}
		return n[op.K] == op.Value, n
	},
	DescribeOperation: func(input, _ any) string { return fmt.Sprintf("%+v", input) },
}

const (
	queue      = "jobs"
	addTo      = "UPDATE counters SET n = n + ?, operation = ?, job = ? WHERE k = ? RETURNING n"
	getCounter = "SELECT n FROM counters WHERE k = ?"
)

func (op *operation) run(ctx context.Context, db *sett.DB, claim sett.Claim) error {
	switch op.Action {
	case increment:
		return db.QueryRow(ctx, addTo, 1, op.ID, "", op.K).Scan(&op.Value)
	case peek:
		return db.QueryRow(ctx, getCounter, op.K).Scan(&op.Value)
	case look:
		return db.View(ctx, func(tx *sett.Tx) error { return op.Seen.read(ctx, tx) })
	case inspect:
		return db.Update(ctx, func(tx *sett.Tx) error { return op.Seen.read(ctx, tx) })
	case collide:
		return op.collide(ctx, db)
	}
	return db.Update(ctx, func(tx *sett.Tx) (err error) {
		other := 0
		switch op.Action {
		case combine:
			err = tx.QueryRow(ctx, getCounter, 1-op.K).Scan(&other)
		case rewrite:
			_, err = tx.Exec(ctx, "UPDATE pages SET version = version + 1, body = printf('%.10000c', char(97 + version % 26))")
			time.Sleep(100 * time.Millisecond) // so that more faults find its first parts in the log, and not its last
		case put:
			err = tx.Queue(queue).PutPayload(ctx, op.Job, []byte(op.Job), time.Now())
		case ack:
			err = tx.Queue(queue).Ack(ctx, claim)
		}
		if err != nil {
			return err
		}
		return tx.QueryRow(ctx, addTo, other%3+1, op.ID, op.Job, op.K).Scan(&op.Value)
	})
}

// collide succeeds if it is told of the constraint, since that answer rests on what it has read.
func (op *operation) collide(ctx context.Context, db *sett.DB) error {
	err := db.Update(ctx, func(tx *sett.Tx) error {
		if err := op.Seen.read(ctx, tx); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "INSERT INTO counters (k) VALUES (0)")
		return err
	})
	if _, failed := errors.AsType[*sett.ConstraintError](err); failed {
		return nil
	} else if err == nil {
		return errors.New("a second row with one key was accepted")
	}
	return err
}

func (v *view) read(ctx context.Context, tx *sett.Tx) error {
	for k := range v.Counters {
		if err := tx.QueryRow(ctx, getCounter, k).Scan(&v.Counters[k]); err != nil {
			return err
		}
	}
	return tx.QueryRow(ctx, "SELECT (SELECT count(*) FROM zsets WHERE key = ?), min(version), max(version) FROM pages", queue).
		Scan(&v.Jobs, &v.OldestPage, &v.NewestPage)
}

// outcomeOf says what the manual promises after an error, and whether it allows for that error at all.
func outcomeOf(err error, writes bool) (result outcome, allowed bool) {
	switch {
	case err == nil:
		return succeeded, true
	case errors.Is(err, sett.ErrCommitUnknown):
		return inDoubt, true
	case errors.Is(err, sett.ErrUnavailable), errors.Is(err, sett.ErrSessionLost), errors.Is(err, sett.ErrBusy), errors.Is(err, sett.ErrClaimLost):
		return refused, true
	case !writes:
		return refused, errors.Is(err, context.DeadlineExceeded)
	}
	return inDoubt, errors.Is(err, context.DeadlineExceeded)
}
