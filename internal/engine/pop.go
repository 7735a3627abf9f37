package engine

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// BZPOPMIN, BZPOPMAX and BZMPOP wait until one of their sets has a member. A pop that waited inside a transaction
// would hold the writers' turn, and nobody could add that member. So its plan has two parts. One only looks at the
// sets, and runs on a snapshot each time that the pop is woken. The other removes members, and runs in a short
// transaction once a look has found some. In between, the pop holds nothing but its place in the sets' lines (line.go).
//
// For example, "BZPOPMIN a b 5" looks, finds both sets empty and joins both lines. A commit of "ZADD b 1 x" wakes
// it. It looks again, begins a transaction, checks that a is still empty, pops x, leaves the lines and commits.
// Inside a transaction of the user's, the same command runs only its second part, and never waits.

// deadlineAfter is zero for a pop that waits for ever, or for longer than a Duration can say.
func deadlineAfter(seconds float64) time.Time {
	nanoseconds := seconds * float64(time.Second)
	if nanoseconds == 0 || nanoseconds >= math.MaxInt64 {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(nanoseconds))
}

// A blockingPop is one run of BZPOPMIN, BZPOPMAX or BZMPOP outside a transaction.
type blockingPop struct {
	conn      *Conn
	statement *statement
	args      []value.Value
	waiter    *waiter
	deadline  time.Time
	seen      executor.PopSets // at the latest look
	columns   []session.Column
	reply     *result // nil until it has popped
}

// popOrWait runs a blocking pop. It asks for the writers' turn only once it has seen a member that is its to take.
func (c *Conn) popOrWait(ctx context.Context, pop *statement, args []value.Value) (*result, error) {
	p := &blockingPop{conn: c, statement: pop, args: args}
	if err := p.look(ctx); err != nil {
		return nil, err
	}
	p.waiter, p.deadline = c.db.engine.pops.newWaiter(p.seen.Names...), deadlineAfter(p.seen.Timeout)
	defer p.waiter.leave(nil)
	stale := false
	err := c.awaitInLine(ctx, p.waiter, func() (done bool, again time.Time, err error) {
		if stale {
			err = p.look(ctx)
		}
		if stale = true; err == nil && p.mayTake() {
			err = p.take(ctx)
		}
		if err != nil || p.reply != nil {
			return true, time.Time{}, err
		}
		done, again = p.standBy()
		return done, again, nil
	})
	switch {
	case err != nil:
		return nil, err
	case p.reply == nil:
		if err := c.db.engine.confirmTerm(ctx); err != nil {
			return nil, err
		}
		timedOut := c.newResult()
		timedOut.rows.Columns = p.columns
		return timedOut, nil
	}
	return p.reply, nil
}

// look reads the sets as they are now: in the open transaction, or else in a new snapshot.
func (p *blockingPop) look(ctx context.Context) (err error) {
	defer sqlerr.Catch(&err)
	c := p.conn
	var snapshot kv.Snapshot
	if c.tx != nil {
		snapshot = c.tx.writer.View()
	} else if snapshot, err = c.db.engine.store.Snapshot(); err != nil {
		return err
	}
	defer snapshot.Close()
	env := executor.Env{Reader: snapshot, Args: p.args}
	if err := c.complete(&env); err != nil {
		return err
	}
	compiled, err := c.compile(ctx, p.statement, env.Schema)
	if err != nil {
		return err
	}
	seen, err := compiled.program.LookAtSets(ctx, env)
	if err == nil {
		p.seen, p.columns = seen, compiled.columns
	}
	return err
}

// mayTake reports whether a set has members and nobody has waited longer for it.
func (p *blockingPop) mayTake() bool {
	return len(p.seen.Filled) > 0 && p.waiter.isFirst(p.seen.Filled[0])
}

// take pops in a transaction of its own. It gives no reply if, once it has the turn, the members are gone or another's.
func (p *blockingPop) take(ctx context.Context) (err error) {
	c := p.conn
	if err := c.beginUnconfirmed(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.rollback()) }()
	c.tx.lone = true
	if len(p.seen.Names) > 1 { // a set that comes earlier in the command may have been fed meanwhile
		if err := p.look(ctx); err != nil || !p.mayTake() {
			return err
		}
	}
	reply, err := c.write(ctx, p.statement, p.args)
	if err != nil {
		return err
	}
	if reply.affected == 0 {
		// If there are members still, a trigger has kept them, and waiting would not change its mind.
		if err := p.look(ctx); err != nil || len(p.seen.Filled) == 0 {
			reply.abandon(nil)
			return err
		}
	}
	// The next waiter is let go before the commit, so that their pops can share a sync.
	if p.waiter.hasFollowers() {
		if err = p.look(ctx); err == nil {
			p.waiter.leave(p.seen.Empty)
		}
	} else {
		p.waiter.leave(nil)
	}
	if err == nil {
		err = c.commitOrRollback(context.WithoutCancel(ctx))
	}
	if err != nil {
		reply.abandon(err)
		err = errors.Join(err, c.rollback())
		p.waiter.lines.wakeFirst(p.seen.Names) // the members are back
		return err
	}
	p.reply = reply
	return nil
}

// standBy decides what a pop does that has taken nothing: time out, or wait.
//
// If it has seen members, earlier waiters are about to take them. Until they have, the pop can neither
// take from a set that comes later in the command, nor say that its time ran out with all sets empty.
func (p *blockingPop) standBy() (timedOut bool, again time.Time) {
	p.waiter.reportEmpty(p.seen.Empty)
	overdue, filled := !p.deadline.IsZero() && !time.Now().Before(p.deadline), p.seen.Filled
	if len(filled) > 1 || len(filled) == 1 && overdue {
		p.waiter.deferUntilEmpty(filled[0])
	}
	if overdue {
		return len(filled) == 0, time.Time{}
	}
	return false, p.deadline
}
