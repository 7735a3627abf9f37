package engine

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/percore"
	"github.com/settdb/sett/kv"
)

// A connection belongs to one goroutine, yet others must see what it is doing (report.go) and be able to stop it (cancel.go).
// So it keeps a record for them, under a lock of its own. Nobody else takes that lock unless somebody is looking,
// so a statement pays for no allocation and no contention. All times in it are readings of clock.Elapsed.

// An activity is what other goroutines may know of a connection.
type activity struct {
	// cancelled is set under mu, and cleared once the connection has dealt with it.
	cancelled atomic.Bool
	hasRows   atomic.Bool // that are open
	// undoing is held by whoever rolls back the connection's transaction in its absence.
	undoing sync.Mutex

	mu sync.Mutex // guards the rest; the connection may read without it what only it writes
	// calls counts those under way, which can nest. While there is none, the connection does not touch its transaction.
	calls int32
	// announced says that one of them has set text and began, which describe the present statement or else the last.
	announced bool
	waitsFor  obstacle
	text      string
	began     time.Duration

	// tx is the transaction that was open when a call last returned, and txBegan is when its first statement began.
	tx      *transaction
	txBegan time.Duration
	// first and latest are statements of that transaction, or of none, other than those that begin and end one.
	first, latest string
	turnTaken     time.Duration
	// snapshots are those of the rows that were open then, outside a transaction. firstSnapshot spares them an allocation.
	snapshots     []kv.Snapshot
	firstSnapshot [1]kv.Snapshot

	waitBegan time.Duration
	wake      context.CancelFunc // ends the present wait, if there is one
	// behind is the transaction that has held the turn for longest during the present statement's waits, if any has for long.
	behind *holding
}

// An obstacle is what a connection is waiting for.
type obstacle uint8

const (
	nothing obstacle = iota
	theTurn
	aCommit // that gives a blocking call what it wants
)

// An errand says what a call is for. The zero value is a call that carries on with earlier work, or that consists of statements.
type errand struct {
	text  string
	began time.Duration
	// steers says that the statement only begins or ends a transaction, and so says nothing of what that is about.
	steers bool
}

func errandOf(text string, steers bool) errand { return errand{text, clock.Elapsed(), steers} }

// enter starts a call. Its result is for leave, which must follow.
func (c *Conn) enter(e errand) (announces bool) {
	a := &c.activity
	a.mu.Lock()
	for a.calls++; a.calls == 1 && a.cancelled.Load(); a.mu.Lock() {
		a.mu.Unlock()
		c.yieldToCancel()
	}
	if announces = e.text != "" && !a.announced; announces {
		a.announced, a.text, a.began, a.behind, c.slot = true, e.text, e.began, nil, percore.Slot()
		if a.tx == nil {
			a.first, a.latest = "", ""
		}
		if !e.steers {
			if a.latest = e.text; a.first == "" {
				a.first = e.text
			}
		}
	}
	a.mu.Unlock()
	return announces
}

func (c *Conn) leave(announced bool) {
	a := &c.activity
	if c.hasTurn && c.tx != nil && !c.tx.lone {
		c.watchTransaction()
	}
	for a.mu.Lock(); a.calls == 1 && a.cancelled.Load(); a.mu.Lock() {
		a.mu.Unlock()
		c.yieldToCancel()
	}
	if a.tx != c.tx {
		a.tx, a.txBegan = c.tx, a.began
	}
	a.snapshots = c.appendOwnSnapshots(a.firstSnapshot[:0])
	a.calls, a.announced = a.calls-1, a.announced && !announced
	a.mu.Unlock()
}

// startWaiting returns a context that also ends if the session is cancelled. stopWaiting must follow.
func (c *Conn) startWaiting(ctx context.Context, what obstacle) context.Context {
	a := &c.activity
	ctx, wake := context.WithCancel(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waitsFor, a.waitBegan, a.wake = what, clock.Elapsed(), wake; a.cancelled.Load() {
		wake()
	}
	return ctx
}

// stopWaiting returns the time.
func (c *Conn) stopWaiting() time.Duration {
	a, now := &c.activity, clock.Elapsed()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.wake(); a.waitsFor != nothing {
		c.waited += now - a.waitBegan
	}
	a.waitsFor, a.wake = nothing, nil
	return now
}

// cancellable runs long work that heeds only its context, and takes the turn, if at all, as background work does.
func (c *Conn) cancellable(ctx context.Context, work func(context.Context) error) error {
	polled := polledContext{c.startWaiting(ctx, nothing), ctx}
	defer c.stopWaiting()
	return work(polled)
}

// A polledContext asks the caller's context too. One that is derived from a type of the caller's own learns of its end only later.
type polledContext struct {
	context.Context
	caller context.Context
}

func (p polledContext) Err() error { return cmp.Or(p.caller.Err(), p.Context.Err()) }
