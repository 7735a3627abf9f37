package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/wire"
)

// When a session loses its owner, it moves to the next with its pragmas and counters. What else happens depends on the call under way:
//
//	it may have committed            it fails with ErrCommitUnknown, and is never sent again
//	it was within a transaction      it fails with ErrSessionLost
//	it surely had no effect          it is sent again
//
// A lost transaction stays open as far as its client can see, and every statement fails until the client ends it.
// Otherwise a client that overlooked one error would commit the rest of its statements one by one.
// Temporary objects cannot move either. One statement fails to say so, before any can mistake a table for the one that it hid.

// A call describes what a session is asked to do.
type call struct {
	kind   callKind
	effect session.Effect
	// statement, if it is not nil, must first be prepared in the present owner.
	statement *statement
}

type callKind uint8

const (
	running   callKind = iota
	preparing          // which runs nothing, and so neither needs nor reports what a move has cost
	waiting
	ending // a call of End
)

// do runs a call in the present owner, and in later ones while that is safe.
func (s *roamer) do(ctx context.Context, c call, run func(context.Context) error) error {
	defer s.rest()
	var again retry
	for {
		if s.closed {
			return sqlerr.ErrClosed
		}
		if s.inner != nil && s.tenure.term && s.tenure.isOver() { // a call that is not sent cannot be in doubt
			s.move(errDeposed, false)
		}
		if s.lostTransaction != nil && c.kind != preparing {
			return s.failLostTransaction(ctx, c)
		}
		if err := s.settle(ctx); err != nil {
			return err
		}
		if lost := s.lostTemporary; lost != nil && c.kind != preparing && c.kind != ending {
			if !session.IsAside(ctx) {
				s.lostTemporary = nil
			}
			return lost
		}
		before := s.inner.Status()
		s.wrote = s.wrote && before.InTransaction
		sent, err := s.attempt(ctx, c, before.InTransaction, run)
		if errors.Is(err, wire.ErrAbandoned) {
			if err = sqlerr.ErrClosed; sent && s.mayHaveCommitted(c, before) {
				err = fmt.Errorf("%w, and %w", err, sqlerr.ErrCommitUnknown)
			}
			return s.worded(err)
		}
		lost := s.lossIn(err)
		if lost == nil {
			s.wrote = s.wrote || c.effect != session.Reads && c.effect != session.Commits
			if err == errMadeWay { //nolint:errorlint // attempt gives just that
				s.rest()
				continue
			}
			return err
		}
		left := s.tenure
		s.move(lost.Cause, before.InTransaction)
		if sent && lost.MayHaveRun && s.mayHaveCommitted(c, before) {
			return s.failInDoubt(ctx, c, lost.Cause)
		}
		if ended := ctx.Err(); ended != nil && s.lostTransaction == nil {
			return ended
		}
		if errors.Is(lost.Cause, wire.ErrRequeued) { // which is no failure of the owner's, however often a long wait meets it
			again = retry{}
		}
		if !again.pause(ctx, left, s.db.patience) {
			return s.worded(lost)
		}
	}
}

var errDeposed = errors.New("the node that ran it is no longer the cluster's primary, or cannot be reached")

// lossIn returns nil unless a call's error says that the session has lost its owner.
func (s *roamer) lossIn(err error) *wire.Lost {
	if lost, isLost := err.(*wire.Lost); isLost || err == nil { //nolint:errorlint // a client never wraps it
		return lost
	}
	if s.tenure.term && errors.Is(err, sqlerr.ErrNotPrimary) && !errors.Is(err, sqlerr.ErrCommitUnknown) {
		return &wire.Lost{Cause: errDeposed}
	}
	return nil
}

var errMadeWay = errors.New("the call has made way for a new owner")

// attempt reports whether it got as far as the call itself.
func (s *roamer) attempt(ctx context.Context, c call, inTransaction bool, run func(context.Context) error) (sent bool, err error) {
	if p := c.statement; p != nil && p.tenure != s.tenure {
		prepared, err := s.inner.Prepare(ctx, p.text)
		if err != nil {
			return false, err
		}
		p.Statement, p.tenure = prepared, s.tenure
	}
	if s.inside == nil || inTransaction || c.kind != waiting && c.effect != session.Pops {
		return true, run(ctx)
	}
	// A call that only waits must not keep a program out. Cancelled, it has done nothing, and can wait in the next owner.
	interruptible, cancel := context.WithCancel(ctx)
	defer context.AfterFunc(s.inside.demand.Load(), cancel)()
	if err = run(interruptible); err != nil || c.kind == waiting { // or else its rows need the context
		cancel()
	}
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return true, errMadeWay
	}
	return true, err
}

// mayHaveCommitted says whether a call that was sent, and not answered, could have changed the database.
func (s *roamer) mayHaveCommitted(c call, before session.Status) bool {
	switch {
	case s.db.opener.ReadOnly:
		return false
	case c.effect == session.Commits:
		return s.wrote && s.nested == 0
	case c.effect == session.Unbounded:
		return !s.managed || before.Compat // for otherwise only End can commit
	}
	return !before.InTransaction && (c.effect == session.Writes || c.effect == session.Pops)
}

func (s *roamer) failInDoubt(ctx context.Context, c call, cause error) error {
	err := fmt.Errorf("%w (%s)", sqlerr.ErrCommitUnknown, cause.Error())
	if ended := ctx.Err(); ended != nil {
		err = fmt.Errorf("%w, after %w", err, ended)
	}
	if err = s.worded(err); c.effect == session.Commits && (!s.managed || c.kind == ending) {
		s.lostTransaction = nil
	} else if s.lostTransaction != nil {
		s.lostTransaction, s.told = err, true
	}
	return err
}

// failLostTransaction answers a call within a transaction that a move has cost.
func (s *roamer) failLostTransaction(ctx context.Context, c call) error {
	err := s.lostTransaction
	ends := c.effect == session.Commits || c.effect == session.RollsBack
	if ends && s.nested == 0 && (!s.managed || c.kind == ending) {
		s.lostTransaction = nil
	}
	// A client that rolls back unawares may be about to act on what it has read, and that may never have been committed.
	if unawares := c.kind == ending && s.nested == 0 && !s.told; c.effect == session.RollsBack && !unawares {
		return nil
	}
	s.told = s.told || !session.IsAside(ctx)
	return err
}

// settle gives the session an inner one, and has it enter the owner's gate if there is one.
func (s *roamer) settle(ctx context.Context) error {
	for s.inside == nil {
		if s.inner == nil {
			t, err := s.db.await(ctx)
			if err != nil {
				return err
			}
			if s.inner, err = t.db.Resume(s.state); err != nil {
				return err
			}
			s.tenure = t
			for _, add := range s.added {
				s.inner.Register(add)
			}
		}
		g := s.tenure.gate()
		if g == nil {
			break
		}
		if g.enter() {
			s.inside = g
			break
		}
		select {
		case <-s.tenure.over:
			s.move(errYielded, false)
		case <-time.After(gatePoll): // it may open again
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

var errYielded = errors.New("this process has yielded the database to a program")

// rest leaves the gate, unless the session is still at work.
func (s *roamer) rest() {
	if s.inside == nil || s.inner.Status().InTransaction {
		return
	}
	if s.wrote || s.state.Temporary { // once the engine has closed, it cannot tell whether those are still there
		s.state = s.inner.State()
	}
	if s.openRows == 0 {
		s.leaveGate()
	}
}

func (s *roamer) leaveGate() {
	if s.inside != nil {
		s.inside.leave()
		s.inside = nil
	}
}

// move lets go of the inner session, and notes what is lost with it. A call that has just failed may have ended its transaction already.
func (s *roamer) move(cause error, wasInTransaction bool) {
	state := s.inner.State()
	if s.status = s.inner.Status(); s.tenure.inProcess {
		state.Temporary = s.state.Temporary
	}
	if s.tenure.inProcess || s.tenure.term {
		_ = s.inner.Close() // nothing that it holds can be committed any more
	}
	if state.Temporary {
		s.lostTemporary = s.worded(fmt.Errorf("%w, and its temporary objects are gone (%s)", sqlerr.ErrSessionLost, cause.Error()))
	}
	if s.lostTransaction == nil && (s.status.InTransaction || wasInTransaction || s.managed) {
		s.lostTransaction, s.told = s.worded(fmt.Errorf("%w, and its transaction is rolled back (%s)", sqlerr.ErrSessionLost, cause.Error())), false
	}
	s.lostWatches = s.lostWatches || state.Watching
	state.Temporary, state.InLine, state.Watching = false, false, false
	s.status.Err, s.status.InTransaction, s.status.LeftOpen = nil, false, false
	s.inner, s.state = nil, state
}

func (s *roamer) worded(err error) error {
	if s.status.Compat {
		return sqlerr.ForSQLite(err)
	}
	return err
}
