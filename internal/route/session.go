package route

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"

	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/live"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

// A router is a session in two halves: a near one on this node's replica, and from its first write a far one on the
// primary, which may be this node too. It implements session.Resumable, which documents its exported methods.
//
// The near half keeps the pragmas and counters. The far half adopts them before a call, and hands them back after it. While the
// far half has a transaction or temporary objects, the session is away: every call goes there, and the handing back waits.
type router struct {
	db   *database
	near *engine.Conn
	far  live.Roamer
	away bool
	// watching says that the far half has watches, so that a transaction must be there to ask about them.
	watching bool
	// added are the calls of Register.
	added []func(*function.Set)
	// sent is the statement that last went to the primary, and sentAs is what the far half has made of it.
	sent, sentAs session.Statement
}

// goesFar decides on a call that would run in this place, were the session without a transaction and temporary objects.
func (s *router) goesFar(place engine.Place) bool {
	switch place {
	case engine.OnReplica:
		return s.away
	case engine.OnThisNode:
		return s.away && s.far.Status().InTransaction
	case engine.BesidePrimary:
		return true
	default:
		near := s.near.Status()
		return s.away || !near.InTransaction && near.Err == nil
	}
}

// start makes a call of the far half, unless that would begin something on a node that is cut off. What is open must
// still be able to end. The place is the one given to goesFar.
func (s *router) start(ctx context.Context, place engine.Place, call func() error) error {
	if s.away && (s.far.Status().InTransaction || s.far.Status().Err != nil) {
		return s.afar(call)
	}
	near := s.near.Status()
	err := cmp.Or(near.Err, s.db.node.Node.Fresh())
	if err == nil && place != engine.OnReplica { // a read that goes far only for the session's temporary objects is no write
		err = s.db.node.mayWrite(ctx)
	}
	if err != nil && near.Compat {
		return sqlerr.ForSQLite(err)
	} else if err != nil {
		return err
	}
	return s.afar(call)
}

// afar makes a call of the far half.
func (s *router) afar(call func() error) error {
	if s.far == nil {
		s.far = s.db.owners.Roam()
		for _, add := range s.added {
			s.far.Register(add)
		}
	}
	near := s.near.Status()
	if !s.away {
		if err := s.far.Adopt(s.near.State()); err != nil {
			return err
		}
	}
	err := call()
	state := s.far.State()
	s.db.node.noteSeen(state.Position)
	if s.away, s.watching = s.far.IsBound(), state.Watching; s.away || near.InTransaction {
		return err
	}
	return cmp.Or(err, s.near.Adopt(state))
}

// send calls run with a statement as the far half knows it.
func (s *router) send(ctx context.Context, prepared session.Statement, run func(session.Statement) error) error {
	place, text := s.near.Locate(prepared)
	return s.start(ctx, place, func() error {
		if s.sent != prepared {
			there, err := s.far.Prepare(ctx, text)
			if err != nil {
				return err
			}
			s.sent, s.sentAs = prepared, there
		}
		return run(s.sentAs)
	})
}

// finish does this node's part of a statement that the primary has run.
func (s *router) finish(ctx context.Context, prepared session.Statement, err error) error {
	if place, _ := s.near.Locate(prepared); err == nil && place == engine.OnBoth {
		return s.db.VacuumStore(ctx)
	}
	return err
}

func (s *router) sends(prepared session.Statement) bool {
	place, _ := s.near.Locate(prepared)
	return s.goesFar(place)
}

func (s *router) Prepare(ctx context.Context, text string) (session.Statement, error) {
	return s.near.Prepare(ctx, text)
}

func (s *router) Check(ctx context.Context, prepared session.Statement) error {
	if s.away {
		return s.send(ctx, prepared, func(there session.Statement) error { return s.far.Check(ctx, there) })
	}
	if s.near.Check(ctx, prepared) == nil {
		return nil
	}
	if err := s.db.CatchUp(ctx); err != nil { // what the statement names may have just been made elsewhere
		return err
	}
	return s.near.Check(ctx, prepared)
}

func (s *router) Exec(ctx context.Context, prepared session.Statement, args []driver.NamedValue) (result session.Result, err error) {
	if !s.sends(prepared) {
		return s.near.Exec(ctx, prepared, args)
	}
	err = s.send(ctx, prepared, func(there session.Statement) (err error) {
		result, err = s.far.Exec(ctx, there, args)
		return err
	})
	return result, s.finish(ctx, prepared, err)
}

func (s *router) Query(ctx context.Context, prepared session.Statement, args []driver.NamedValue) (rows *session.Rows, err error) {
	if !s.sends(prepared) {
		return s.near.Query(ctx, prepared, args)
	}
	err = s.send(ctx, prepared, func(there session.Statement) (err error) {
		rows, err = s.far.Query(ctx, there, args)
		return err
	})
	return unlessFailed(rows, s.finish(ctx, prepared, err))
}

func (s *router) Command(ctx context.Context, words []string) (rows *session.Rows, err error) {
	place := s.near.LocateCommand(words)
	if !s.goesFar(place) {
		return s.near.Command(ctx, words)
	}
	err = s.start(ctx, place, func() (err error) {
		rows, err = s.far.Command(ctx, words)
		return err
	})
	return unlessFailed(rows, err)
}

func unlessFailed(rows *session.Rows, err error) (*session.Rows, error) {
	if err != nil && rows != nil {
		rows.Close()
		rows = nil
	}
	return rows, err
}

func (s *router) Begin(ctx context.Context, mode session.Mode) error {
	place := engine.OnReplica
	if s.watching || !s.db.readOnly && (mode == session.ReadWrite || mode == session.Deferred) {
		place = engine.OnPrimary
	}
	if !s.goesFar(place) {
		return s.near.Begin(ctx, mode)
	}
	return s.start(ctx, place, func() error { return s.far.Begin(ctx, mode) })
}

func (s *router) End(ctx context.Context, outcome session.Outcome) error {
	if !s.away {
		return s.near.End(ctx, outcome)
	}
	// This is never refused: under compat=sqlite a statement may have committed already, which ErrUnavailable would deny.
	return s.afar(func() error { return s.far.End(ctx, outcome) })
}

// Wait follows a feed on the replica. The line for a due member is on the primary, so that all nodes' workers stand in the same.
func (s *router) Wait(ctx context.Context, until session.Condition) (rows []session.Row, err error) {
	place := engine.OnPrimary
	if _, isFeed := until.(session.FeedChanges); isFeed {
		place = engine.OnReplica
	}
	if !s.goesFar(place) {
		return s.near.Wait(ctx, until)
	}
	err = s.start(ctx, place, func() (err error) {
		rows, err = s.far.Wait(ctx, until)
		return err
	})
	return rows, err
}

func (s *router) Watch(ctx context.Context, sets []string) error {
	if !s.goesFar(engine.OnPrimary) {
		return s.near.Watch(ctx, sets) // which says why it cannot
	}
	return s.start(ctx, engine.OnPrimary, func() error { return s.far.Watch(ctx, sets) })
}

func (s *router) Disturbed() bool {
	if !s.away {
		return s.near.Disturbed()
	}
	return s.far.Disturbed()
}

func (s *router) Unwatch() {
	if s.watching {
		s.far.Unwatch()
		s.watching = false
	}
}

func (s *router) Register(add func(*function.Set)) {
	s.near.Register(add)
	if s.added = append(s.added, add); s.far != nil {
		s.far.Register(add)
	}
}

func (s *router) Status() session.Status {
	if s.away {
		return s.far.Status()
	}
	return s.near.Status()
}

func (s *router) State() session.State {
	if s.far == nil {
		return s.near.State()
	}
	state := s.far.State()
	if !s.away {
		near := s.near.State()
		near.InLine, near.Watching = state.InLine, state.Watching
		return near
	}
	return state
}

func (s *router) Adopt(from session.State) error {
	if s.away {
		return s.far.Adopt(from)
	}
	return s.near.Adopt(from)
}

func (s *router) Close() error {
	if s.away, s.watching = false, false; s.far == nil {
		return s.near.Close()
	}
	return errors.Join(s.far.Close(), s.near.Close())
}
