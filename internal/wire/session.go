package wire

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

// A remote is a session that runs in the owner. It implements session.Resumable, which documents its exported methods.
type remote struct {
	client *Client
	conn   *connection // nil before the first call, and after a loss
	// status and state are as of the last answer.
	status session.Status
	state  session.State
	// adopted says that the owner has yet to hear of a change to state.
	adopted bool
	lost    *Lost
	closed  bool

	// open lists the rows that have not ended, and arriving those of them whose batch is still on its way.
	open     []*cursor
	arriving *cursor
	// redefined is the name of a built-in function that Register has replaced, which the owner would not know.
	redefined string
}

func (c *Client) newSession(state session.State) *remote {
	s := &remote{client: c, status: c.config.Start, state: state}
	if state.Pragmas != "" {
		s.status.Compat = state.Compat
	}
	return s
}

// A statement is a text with the owner's description of it. All of a client's sessions share it.
type statement struct {
	text      string
	described session.Kind
	effect    session.Effect
	// columns are those of its latest result.
	columns atomic.Pointer[knownColumns]
}

func (s *statement) Describe() session.Kind { return s.described }
func (s *statement) Effect() session.Effect { return s.effect }

func (s *remote) Prepare(ctx context.Context, text string) (session.Statement, error) {
	if known, ok := s.client.statements.Load(text); ok {
		return known.(*statement), nil
	}
	if ctx.Err() != nil { // this may be the ROLLBACK that follows
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
	}
	var o outcome
	if err := s.call(ctx, &request{kind: kindPrepare, text: text}, nil, &o); err != nil {
		return nil, err
	}
	prepared := &statement{text: text, described: o.described, effect: o.effect}
	s.client.remember(prepared)
	return prepared, nil
}

func (s *remote) Check(ctx context.Context, prepared session.Statement) error {
	return s.call(ctx, &request{kind: kindCheck, text: prepared.(*statement).text}, nil, new(outcome))
}

func (s *remote) Exec(ctx context.Context, prepared session.Statement, args []driver.NamedValue) (session.Result, error) {
	statement := prepared.(*statement)
	if statement.effect == session.RollsBack { // which is said after the context has ended
		ctx = context.WithoutCancel(ctx)
	}
	var o outcome
	err := s.call(ctx, &request{kind: kindExec, text: statement.text, args: args}, nil, &o)
	return o.result, err
}

func (s *remote) Query(ctx context.Context, prepared session.Statement, args []driver.NamedValue) (*session.Rows, error) {
	statement := prepared.(*statement)
	if statement.effect == session.RollsBack {
		ctx = context.WithoutCancel(ctx)
	}
	return s.query(ctx, statement, &request{kind: kindQuery, text: statement.text, args: args})
}

func (s *remote) Command(ctx context.Context, words []string) (*session.Rows, error) {
	return s.query(ctx, &statement{effect: session.Writes}, &request{kind: kindCommand, words: words})
}

func (s *remote) query(ctx context.Context, of *statement, r *request) (*session.Rows, error) {
	c := &cursor{session: s, ctx: ctx, statement: of}
	if err := s.call(ctx, r, c, new(outcome)); err != nil {
		return nil, err
	}
	c.rows.Cursor, c.rows.Times = c, &s.client.config.Times
	if s.status.Compat {
		c.rows.Times = &s.client.config.CompatTimes
	}
	c.withinTransaction = s.status.InTransaction && of.effect == session.Reads
	s.open = append(s.open, c)
	return &c.rows, nil
}

func (s *remote) Begin(ctx context.Context, mode session.Mode) error {
	return s.call(ctx, &request{kind: kindBegin, mode: mode}, nil, new(outcome))
}

func (s *remote) End(ctx context.Context, how session.Outcome) error {
	// The transaction must end even if the context has, but it must not commit then.
	refusal := ctx.Err()
	if how == session.Commit && refusal == nil {
		return s.exchange(ctx, &request{kind: kindEnd, outcome: how}, nil, new(outcome))
	}
	err := s.exchange(context.WithoutCancel(ctx), &request{kind: kindEnd, outcome: session.Rollback}, nil, new(outcome))
	if how == session.Commit {
		return cmp.Or(err, refusal)
	}
	return err
}

func (s *remote) Wait(ctx context.Context, until session.Condition) (all []session.Row, _ error) {
	rows, err := s.query(ctx, new(statement), &request{kind: kindWait, until: until})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		all = append(all, slices.Clone(rows.Cursor.(*cursor).row))
	}
	return all, rows.Err()
}

// Register defines nothing, since functions run in the owner. A statement that calls one of these is told by the owner that there
// is none. But if one replaces a built-in function, the owner would quietly give other results, so all statements are refused.
func (s *remote) Register(add func(*function.Set)) {
	if s.client.config.SameProgram {
		return
	}
	var added function.Set
	add(&added)
	for _, name := range added.Names() {
		if slices.Contains(function.Names(), name) {
			s.redefined = name
		}
	}
}

func (s *remote) Status() session.Status {
	status := s.status
	if s.closed || s.client.closed.Load() {
		status.Err = cmp.Or(status.Err, sqlerr.ErrClosed)
	}
	return status
}

func (s *remote) State() session.State { return s.state }

// Adopt costs no round trip, since the next request carries the state.
func (s *remote) Adopt(from session.State) error {
	before := s.state
	if s.state = before.Adopting(from); from.Pragmas != "" {
		s.status.Compat = from.Compat
	}
	s.adopted = s.adopted || s.state != before
	return nil
}

func (s *remote) Watch(ctx context.Context, sets []string) error {
	return s.call(ctx, &request{kind: kindWatch, words: sets}, nil, new(outcome))
}

// Disturbed says yes if the owner cannot be asked.
func (s *remote) Disturbed() bool {
	var o outcome
	return s.state.Watching && (s.exchange(context.Background(), &request{kind: kindDisturbed}, nil, &o) != nil || o.result.RowsAffected != 0)
}

func (s *remote) Unwatch() {
	if s.state.Watching { // the request can fail only by losing the connection, which ends the watches too
		_ = s.exchange(context.Background(), &request{kind: kindUnwatch}, nil, new(outcome))
		s.state.Watching = false
	}
}

// Close costs no round trip if the session holds nothing in the owner.
func (s *remote) Close() (err error) {
	if s.closed {
		return nil
	}
	holds := s.status.InTransaction || s.state.Temporary || s.state.InLine || s.state.Watching
	for len(s.open) > 0 {
		s.open[0].interrupt()
		holds = holds || s.open[0].id != 0
		s.open[0].end(sqlerr.ErrClosed)
	}
	if holds && s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
		defer cancel()
		if err = s.exchange(ctx, &request{kind: kindCloseSession}, nil, new(outcome)); s.conn == nil {
			err = nil // losing the connection ends the session too
		}
	}
	if s.conn != nil {
		s.client.put(s.conn)
	}
	s.conn, s.closed, s.status.InTransaction = nil, true, false
	return err
}

// call is exchange for a request that is not worth sending once its context has ended.
func (s *remote) call(ctx context.Context, r *request, into *cursor, o *outcome) error {
	if err := ctx.Err(); err != nil {
		return cmp.Or(s.Status().Err, err)
	}
	if s.redefined != "" {
		return s.worded(sqlerr.Unsupported("a way for an attached process to replace the built-in function " + s.redefined))
	}
	return s.exchange(ctx, r, into, o)
}

// exchange sends a request and reads its answer, whose rows go into a cursor. If those come early, it returns with them.
func (s *remote) exchange(ctx context.Context, r *request, into *cursor, o *outcome) (err error) {
	for s.arriving != nil { // one answer must end before another can start
		s.arriving.receiveRest()
	}
	switch {
	case s.closed:
		return sqlerr.ErrClosed
	case s.lost != nil:
		return s.client.explain(&Lost{Cause: s.lost.Cause})
	}
	conn := s.conn
	if r.resumes = conn == nil; r.resumes {
		if conn, err = s.client.take(ctx); err != nil {
			return err
		}
	}
	r.state, r.adopts, r.waivesSync = s.state, s.adopted, session.WaivesSync(ctx)
	if err := conn.out.request(r, &s.client.config.Times); err != nil {
		if r.resumes {
			s.client.put(conn)
		}
		return s.worded(err)
	}
	s.conn, s.adopted = conn, false
	if err := conn.send(ctx, s.client.config.Logger); err != nil {
		return s.lose(err)
	}
	return s.receive(ctx, into, o)
}

func (s *remote) receive(ctx context.Context, into *cursor, o *outcome) error {
	for s.arriving = nil; ; {
		k, payload, err := s.conn.receive(ctx, s.client.config.Logger)
		switch {
		case err != nil:
		case k == kindDone:
			if err = o.decode(ctx, payload); err == nil {
				s.note(o, into)
				return o.err
			}
		case into == nil:
			err = errMalformed
		case k == kindColumns:
			err = into.setColumns(payload)
		case k == kindRows, k == kindEarlyRows:
			if into.buffered += string(payload); k == kindEarlyRows {
				s.arriving = into
				return nil
			}
		default:
			err = errMalformed
		}
		if err != nil {
			return s.lose(err)
		}
	}
}

// note takes in what an answer says of the session.
func (s *remote) note(o *outcome, into *cursor) {
	if into != nil {
		into.id, into.err = o.cursor, o.rowsErr
	}
	if s.status.InTransaction && !o.status.InTransaction {
		for _, c := range s.open {
			if c.withinTransaction { // as in the owner, though some of its rows have been read ahead
				c.buffered, c.err = "", sqlerr.ErrTxDone
			}
		}
	}
	o.status.BeginsImmediate = s.status.BeginsImmediate
	if s.adopted { // while this answer was still arriving
		o.state = o.state.Adopting(s.state)
	}
	s.status, s.state = o.status, o.state
}

// lose gives up the connection.
func (s *remote) lose(cause error) error {
	var isLost bool
	if s.lost, isLost = errors.AsType[*Lost](cause); !isLost {
		s.lost = &Lost{MayHaveRun: true, Cause: cause}
	}
	s.client.discard(s.conn)
	if s.conn = nil; s.lost.MayHaveRun && s.client.closed.Load() {
		return ErrAbandoned
	}
	return s.client.explain(s.lost)
}

// worded gives an error of the client's own the form that the owner would.
func (s *remote) worded(err error) error {
	if s.status.Compat {
		return sqlerr.ForSQLite(err)
	}
	return err
}
