package engine

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

// surveyOf returns the query by which a blocking pop looks at its sets, and nil for any other statement.
func surveyOf(parsed *parser.Parsed) *statement {
	query := planner.Survey(parsed.Statement)
	if query == nil {
		return nil
	}
	return &statement{Parsed: &parser.Parsed{Statement: query, Params: parsed.Params}}
}

// A sighting is what a blocking pop learns from one state of its sets.
type sighting struct {
	sets    []string // in the command's order
	filled  []string // those that have members; a pop takes from the first of them
	empty   map[string]bool
	seconds float64
}

func (c *Conn) survey(ctx context.Context, pop *statement, args []value.Value) (seen sighting, err error) {
	defer c.setIdle(false) // reading rows leaves a transaction idle, as if it waited for its user
	rows, err := c.read(ctx, pop.survey, args)
	if err != nil {
		return seen, err
	}
	seen.empty = map[string]bool{}
	for rows.Next() {
		set := rows.run.Column(0).Text()
		if seen.sets = append(seen.sets, set); rows.run.Column(1).Truth() {
			seen.filled = append(seen.filled, set)
		} else {
			seen.empty[set] = true
		}
		seen.seconds = rows.run.Column(2).Real()
	}
	return seen, rows.err
}

// deadline is zero for a pop that waits for ever, or for longer than a Duration can say.
func (s sighting) deadline() time.Time {
	nanoseconds := s.seconds * float64(time.Second)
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
	seen      sighting // the latest
	reply     *result  // nil until it has popped
}

// popOrWait runs a blocking pop. It asks for the writers' turn only once it has seen a member that is its to take.
func (c *Conn) popOrWait(ctx context.Context, pop *statement, args []value.Value) (*result, error) {
	seen, err := c.survey(ctx, pop, args)
	if err != nil {
		return nil, err
	}
	p := &blockingPop{
		conn: c, statement: pop, args: args, seen: seen,
		waiter: c.db.engine.pops.newWaiter(seen.sets...), deadline: seen.deadline(),
	}
	defer p.waiter.leave(nil)
	stale := false
	err = c.db.awaitInLine(ctx, p.waiter, func() (done bool, again time.Time, err error) {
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
		timedOut := c.newResult()
		timedOut.rows.Columns = []session.Column{{Name: "key", Type: "TEXT"}, {Name: "member", Type: "TEXT"}, {Name: "score", Type: "REAL"}}
		return timedOut, nil
	}
	return p.reply, nil
}

func (p *blockingPop) look(ctx context.Context) (err error) {
	p.seen, err = p.conn.survey(ctx, p.statement, p.args)
	return err
}

func (p *blockingPop) mayTake() bool {
	return len(p.seen.filled) > 0 && p.waiter.isFirst(p.seen.filled[0])
}

// take pops in a transaction of its own. It gives no reply if, once it has the turn, the members are gone or another's.
func (p *blockingPop) take(ctx context.Context) (err error) {
	c := p.conn
	if err := c.begin(ctx, false); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.rollback()) }()
	c.tx.lone = true
	if len(p.seen.sets) > 1 { // a set that comes earlier in the command may have been fed meanwhile
		if err := p.look(ctx); err != nil || !p.mayTake() {
			return err
		}
	}
	reply, err := c.write(ctx, p.statement, p.args)
	if err != nil {
		return err
	}
	if reply.affected == 0 {
		reply.abandon(nil)
		return p.look(ctx)
	}
	// The next waiter is let go before the commit, so that their pops can share a sync.
	if p.waiter.hasFollowers() {
		if err = p.look(ctx); err == nil {
			p.waiter.leave(p.seen.empty)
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
		p.waiter.lines.wakeFirst(p.seen.sets) // the members are back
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
	p.waiter.reportEmpty(p.seen.empty)
	overdue, filled := !p.deadline.IsZero() && !time.Now().Before(p.deadline), p.seen.filled
	if len(filled) > 1 || len(filled) == 1 && overdue {
		p.waiter.deferUntilEmpty(filled[0])
	}
	if overdue {
		return len(filled) == 0, time.Time{}
	}
	return false, p.deadline
}
