package live

import (
	"context"
	"database/sql/driver"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

// A Roamer is a session that moves from one owner to the next. move.go has the rules of a move.
type Roamer interface {
	session.Resumable
	// IsBound reports whether the session has a transaction or temporary objects in the owner,
	// or has lost them and has yet to say so. It goes by the latest call of State.
	IsBound() bool
}

// A roamer implements Roamer, which documents its exported methods.
type roamer struct {
	db *Succession
	// inner is the session in the owner of tenure. While it is nil, state and status stand in for it.
	inner  session.Resumable
	tenure *tenure
	state  session.State
	status session.Status
	// added are the calls of Register, which each new inner session gets too.
	added []func(*function.Set)

	// inside is the gate that the session has entered, or nil. openRows counts the results that keep it there.
	inside   *gate
	openRows int

	// managed says that Begin has started a transaction, and nested counts its calls with session.Nested. End has yet to match them.
	managed bool
	nested  int
	// wrote says that the open transaction may have changed something.
	wrote bool
	// lostTransaction and lostTemporary are what a move has cost, and told says that the first has been reported.
	lostTransaction, lostTemporary error
	told                           bool
	// lostWatches says that a move has ended the watches, so that nobody knows whether their sets have changed.
	lostWatches bool
	closed      bool
}

// A statement is a text, with what the owner of a tenure has made of it.
type statement struct {
	session.Statement
	text   string
	tenure *tenure
}

func (s *roamer) Prepare(ctx context.Context, text string) (session.Statement, error) {
	prepared := &statement{text: text}
	if err := s.do(ctx, call{kind: preparing, statement: prepared}, func(context.Context) error { return nil }); err != nil {
		return nil, err
	}
	return prepared, nil
}

func (s *roamer) Check(ctx context.Context, prepared session.Statement) error {
	p := prepared.(*statement)
	return s.do(ctx, call{kind: preparing, statement: p}, func(ctx context.Context) error { return s.inner.Check(ctx, p.Statement) })
}

func (s *roamer) Exec(ctx context.Context, prepared session.Statement, args []driver.NamedValue) (result session.Result, err error) {
	p := prepared.(*statement)
	err = s.do(ctx, call{statement: p, effect: p.Effect()}, func(ctx context.Context) (err error) {
		result, err = s.inner.Exec(ctx, p.Statement, args)
		return err
	})
	return result, err
}

func (s *roamer) Query(ctx context.Context, prepared session.Statement, args []driver.NamedValue) (rows *session.Rows, err error) {
	p := prepared.(*statement)
	err = s.do(ctx, call{statement: p, effect: p.Effect()}, func(ctx context.Context) (err error) {
		rows, err = s.held(s.inner.Query(ctx, p.Statement, args))
		return err
	})
	if rows == nil && err == nil { // the ROLLBACK of a transaction that is lost already
		rows = &session.Rows{Times: &s.db.opener.Times, Cursor: noRows{}}
	}
	return rows, err
}

func (s *roamer) Command(ctx context.Context, words []string) (rows *session.Rows, err error) {
	err = s.do(ctx, call{effect: session.Pops}, func(ctx context.Context) (err error) { // which is the most that a command does
		rows, err = s.held(s.inner.Command(ctx, words))
		return err
	})
	return rows, err
}

func (s *roamer) Begin(ctx context.Context, mode session.Mode) error {
	err := s.do(ctx, call{}, func(ctx context.Context) error { return s.inner.Begin(ctx, mode) })
	if err == nil && mode == session.Nested {
		s.nested++
	} else if err == nil {
		s.managed = true
	}
	return err
}

func (s *roamer) End(ctx context.Context, outcome session.Outcome) error {
	c := call{kind: ending, effect: session.RollsBack}
	if outcome == session.Commit {
		c.effect = session.Commits
	}
	defer func() {
		s.managed, s.nested = s.managed && s.nested > 0, max(s.nested-1, 0)
	}()
	return s.do(ctx, c, func(ctx context.Context) error { return s.inner.End(ctx, outcome) })
}

func (s *roamer) Wait(ctx context.Context, until session.Condition) (rows []session.Row, err error) {
	err = s.do(ctx, call{kind: waiting}, func(ctx context.Context) (err error) {
		rows, err = s.inner.Wait(ctx, until)
		return err
	})
	return rows, err
}

func (s *roamer) Register(add func(*function.Set)) {
	if s.added = append(s.added, add); s.inner != nil {
		s.inner.Register(add)
	}
}

func (s *roamer) Watch(ctx context.Context, sets []string) error {
	return s.do(ctx, call{}, func(ctx context.Context) error { return s.inner.Watch(ctx, sets) })
}

func (s *roamer) Disturbed() bool { return s.lostWatches || s.inner != nil && s.inner.Disturbed() }

func (s *roamer) Unwatch() {
	if s.lostWatches = false; s.inner != nil {
		s.inner.Unwatch()
	}
}

func (s *roamer) State() session.State {
	if s.inner != nil {
		hadTemporary := s.state.Temporary
		// Once an engine's tenure is over, its successor may have dropped them, unknown to the client.
		s.state = s.inner.State()
		s.state.Temporary = s.state.Temporary || hadTemporary && s.tenure.inProcess && s.tenure.isOver()
	}
	state := s.state
	state.Watching = state.Watching || s.lostWatches
	return state
}

func (s *roamer) Adopt(from session.State) error {
	if s.inner != nil {
		return s.inner.Adopt(from)
	}
	if s.state = s.state.Adopting(from); from.Pragmas != "" {
		s.status.Compat = from.Compat
	}
	return nil
}

func (s *roamer) IsBound() bool {
	return s.managed || s.state.Temporary || s.lostTemporary != nil || s.Status().InTransaction
}

func (s *roamer) Status() session.Status {
	status, now := s.status, s.db.current.Load()
	if s.inner != nil {
		status = s.inner.Status()
	}
	if s.inner != nil && (s.tenure.gate() != nil && s.inside == nil || s.tenure.term) && !s.managed { // a yielded or deposed engine says that it is closed
		status.Err = nil
	}
	if s.closed || now.err == sqlerr.ErrClosed { //nolint:errorlint // Close sets just that
		status.Err = sqlerr.ErrClosed
	}
	if s.lostTransaction != nil {
		status.InTransaction, status.LeftOpen = true, s.told && !s.managed
	}
	status.Owner = now.process
	return status
}

func (s *roamer) Close() (err error) {
	if s.closed {
		return nil
	}
	if s.closed, s.lostTransaction = true, nil; s.inner != nil {
		err = s.inner.Close()
	}
	s.leaveGate()
	return err
}

// held makes rows keep the session inside its gate until they end.
func (s *roamer) held(rows *session.Rows, err error) (*session.Rows, error) {
	if err == nil && s.inside != nil {
		s.openRows++
		rows.Cursor = &heldRows{rows.Cursor, s}
	}
	return rows, err
}

type heldRows struct {
	session.Cursor
	session *roamer // nil once the rows have ended
}

func (r *heldRows) Next() bool {
	more := r.Cursor.Next()
	if !more {
		r.release()
	}
	return more
}

func (r *heldRows) Close() {
	r.Cursor.Close()
	r.release()
}

func (r *heldRows) Recycle() {
	r.Cursor.Recycle()
	r.release()
}

func (r *heldRows) release() {
	if s := r.session; s != nil {
		r.session = nil
		s.openRows--
		s.rest()
	}
}

// noRows is an empty result. Value is never called on one.
type noRows struct{ session.Cursor }

func (noRows) Next() bool { return false }
func (noRows) Err() error { return nil }
func (noRows) Close()     {}
func (noRows) Recycle()   {}
