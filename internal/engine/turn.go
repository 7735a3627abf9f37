package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// The store gives out the writers' turn, and knows nothing of sessions. This file notes which session has it, and who waits.
//
// A slow statement is often only the victim of another's transaction. So a session that has had the turn for a while
// tells those who wait, just before it passes the turn on, and each remembers the one that kept it waiting for longest.

// noticeableHold is the shortest hold that waiters hear of. Telling them takes a look at every session.
const noticeableHold = time.Millisecond

// A holding describes one session's time with the turn.
type holding struct {
	session       catalog.Session
	process       int
	first, latest string // statements
	from, to      time.Duration
}

// A turnContext lets a wait for the turn be seen and cancelled, at no cost to a writer who finds the
// turn free. Only a call that is about to block asks for Done, so that is when the wait starts.
type turnContext struct {
	context.Context
	conn    *Conn
	waiting bool
}

func (t *turnContext) Done() <-chan struct{} {
	if !t.waiting {
		t.Context, t.waiting = t.conn.startWaiting(t.Context, theTurn), true
	}
	return t.Context.Done()
}

// takeTurn waits for the writers' turn. The caller must call resign before it ends the transaction that it gets.
func (c *Conn) takeTurn(ctx context.Context) (kv.Tx, error) {
	e, asking := c.db.engine, &c.asking
	*asking = turnContext{Context: ctx, conn: c}
	var writer kv.Tx
	err := e.workers.throttle(asking)
	if err == nil {
		writer, err = e.store.Begin(asking)
	}
	var now time.Duration
	if asking.waiting {
		if holder := e.holder.Load(); err != nil && holder != nil { // which has yet to tell anybody
			c.noteHeldUpBy(holder.holding())
		}
		now = c.stopWaiting()
	} else {
		now = clock.Elapsed()
	}
	if asking.Context = nil; err != nil {
		return nil, c.explained(err)
	}
	// The store outlives a DB that shares it, so the turn can come after the DB has closed.
	if c.db.closed.Load() {
		return nil, errors.Join(sqlerr.ErrClosed, writer.Rollback())
	}
	if c.db.guest != nil {
		writer.SetEviction(c.db.guest.Evict)
	}
	c.activity.mu.Lock()
	c.activity.turnTaken = now
	c.activity.mu.Unlock()
	c.hasTurn = true
	e.holder.Store(c)
	return writer, nil
}

// resign notes that the connection is about to pass the turn on. It returns zero if that has no turn. Any goroutine may call it.
func (c *Conn) resign() holding {
	e := c.db.engine
	if !e.holder.CompareAndSwap(c, nil) {
		return holding{}
	}
	held := c.holding()
	if held.to-held.from >= noticeableHold {
		for other := range e.roster.each {
			other.noteHeldUpBy(held)
		}
	}
	return held
}

// giveUpTurn is resign for the connection's own goroutine.
func (c *Conn) giveUpTurn() holding {
	if !c.hasTurn {
		return holding{}
	}
	for _, alarm := range c.alarms {
		alarm.Stop()
	}
	c.hasTurn, c.alarms = false, nil
	return c.resign()
}

// refuseTurn passes on a turn that the connection has just taken, and has found no use for.
func (c *Conn) refuseTurn(writer kv.Tx, reason error) error {
	c.giveUpTurn()
	return errors.Join(reason, writer.Rollback())
}

// holding describes the connection's latest time with the turn, as if that ended now.
func (c *Conn) holding() holding {
	a := &c.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	return holding{c.owner, c.db.process(), cmp.Or(a.first, "BEGIN"), cmp.Or(a.latest, "BEGIN"), a.turnTaken, clock.Elapsed()}
}

func (c *Conn) noteHeldUpBy(held holding) {
	a := &c.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waitsFor != theTurn {
		return
	}
	if held.from = max(held.from, a.waitBegan); a.behind == nil || held.to-held.from > a.behind.to-a.behind.from {
		a.behind = new(held)
	}
}
