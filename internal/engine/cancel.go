package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
)

// PRAGMA cancel_session ends what another session is doing: its statement, its open rows and its transaction.
//
// The canceller sets a flag. A running statement sees that at its next tick, a waiting one is woken, and the session
// then cleans up by itself, before its call returns. An idle session may never call again, so there the canceller
// gives back the turn and the snapshots for it. It touches nothing else, and the session does the rest if it does return.
// Rows outside a transaction are read without a lock, so their snapshot may be closed under a read, as when the store closes.
//
// A cancelled transaction stays open as far as its client can see, and every statement fails until the client ends it.
// Otherwise a client that overlooked one error would commit the rest of its statements one by one.

var (
	errMayNotCancel = fmt.Errorf("%w: a session that may not write may not cancel another", sqlerr.ErrReadOnly)
	errTxCancelled  = fmt.Errorf("%w, and its transaction was rolled back", sqlerr.ErrInterrupted)
)

func (c *Conn) cancelSession(s *parser.Pragma) error {
	if s.Arg == nil || s.Name.Schema != "" {
		return fmt.Errorf("PRAGMA %s takes a session's number, from sett_activity, and no database's name", s.Name.Name)
	}
	number, err := strconv.ParseInt(*s.Arg, 10, 64)
	if err != nil {
		return fmt.Errorf("PRAGMA %s takes a session's number, not %q", s.Name.Name, *s.Arg)
	}
	onlyReads := c.db.config.ReadOnly || c.settings.QueryOnly || c.tx != nil && c.tx.writer == nil && !c.tx.deferred
	if onlyReads && number != int64(c.owner) {
		return errMayNotCancel
	}
	sessions := c.db.engine.sessions()
	switch i := slices.IndexFunc(sessions, func(other *Conn) bool { return int64(other.owner) == number }); {
	case i < 0:
		return sqlerr.NoSuch("session", *s.Arg, "")
	case sessions[i].isBackground:
		return fmt.Errorf("session %d is Sett's own background work, which cannot be cancelled", number)
	default:
		return sessions[i].cancel()
	}
}

// cancel may be called from any goroutine. It does not wait for a statement to end.
func (c *Conn) cancel() error {
	a := &c.activity
	a.mu.Lock()
	if a.wake != nil {
		a.wake()
	}
	idle, again := a.tx, a.cancelled.Swap(true)
	if a.calls == 0 {
		for _, snapshot := range a.snapshots {
			snapshot.Close()
		}
	}
	if again || a.calls > 0 || idle == nil {
		a.mu.Unlock()
		return nil
	}
	a.undoing.Lock()
	defer a.undoing.Unlock()
	a.mu.Unlock()
	return c.letGo(idle)
}

// appendOwnSnapshots appends those of the open rows that are not a transaction's.
func (c *Conn) appendOwnSnapshots(to []kv.Snapshot) []kv.Snapshot {
	for _, rows := range c.open {
		if rows.hasOwnSnapshot() {
			to = append(to, rows.snapshot)
		}
	}
	return to
}

// closeOwnSnapshot lets the store use a snapshot's memory again, so it first takes the snapshot out of a canceller's reach.
// Rows that have failed, perhaps by a panic, may have left a cursor behind.
func (c *Conn) closeOwnSnapshot(snapshot kv.Snapshot, failure error) (keysRead int64) {
	recycler, ok := snapshot.(kv.Recycler)
	if !ok || failure != nil {
		defer snapshot.Close()
		return snapshot.KeysRead()
	}
	a := &c.activity
	a.mu.Lock()
	if i := slices.Index(a.snapshots, snapshot); i >= 0 {
		a.snapshots = slices.Delete(a.snapshots, i, i+1)
	}
	a.mu.Unlock()
	return recycler.Recycle()
}

func (r *result) hasOwnSnapshot() bool { return r.snapshot != nil && r.within == nil }

// letGo gives back what a transaction holds in the store. It may be called twice.
func (c *Conn) letGo(t *transaction) error {
	if t.holdsOffSweeper {
		c.db.engine.sweeper.gate.leave(c.owner)
	}
	held := c.resign()
	err := c.finish(t, false)
	c.logIfLong(t, held)
	return err
}

// yieldToCancel is the session's own part, which it does between statements.
func (c *Conn) yieldToCancel() {
	a := &c.activity
	a.undoing.Lock()
	a.cancelled.Store(false)
	a.undoing.Unlock()
	for _, rows := range slices.Backward(c.open) {
		if rows.statement == nil || !rows.statement.writes { // what a write has done is reported whole
			rows.abandon(sqlerr.ErrInterrupted)
		}
	}
	c.leaveLine()
	if t := c.tx; t != nil && !t.cancelled.Swap(true) {
		_ = c.letGo(t) // the next Begin undoes whatever this could not
	}
}

// checkNotCancelled returns the error of a statement that a cancelled session is about to start.
func (c *Conn) checkNotCancelled() error {
	switch {
	case c.tx != nil && c.tx.cancelled.Load():
		return errTxCancelled
	case c.activity.cancelled.Load():
		return sqlerr.ErrInterrupted
	}
	return nil
}

// explained names the true cause of a wait's end, if that is not the caller's context.
func (c *Conn) explained(err error) error {
	if err != nil && c.activity.cancelled.Load() && errors.Is(err, context.Canceled) {
		return sqlerr.ErrInterrupted
	}
	return err
}
