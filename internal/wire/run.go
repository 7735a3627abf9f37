package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

const (
	// firstBatchRows keeps down the work that is wasted on a caller who wants only a row or a few.
	firstBatchRows = 128
	batchBytes     = 64 << 10
	// maxCursors bounds the results that one session may have open.
	maxCursors = 1000
	// longestKept is the length of the longest text that is remembered with its statement once that has run.
	longestKept = 16 << 10
)

// calls is the part of a guest that only the goroutine which runs its requests touches.
type calls struct {
	db      session.Resumer
	session session.Resumable // nil until a request brings a state
	// text and statement are the latest that were prepared, which the next request is likely to run.
	text      string
	statement session.Statement

	cursors    map[uint64]servedRows
	lastCursor uint64
	spare      *scope
}

// A scope is a context that a cancel ends. Rows keep the one that they were opened in. Otherwise it serves request after request.
type scope struct {
	ctx    context.Context
	cancel context.CancelFunc
}

type servedRows struct {
	*session.Rows
	scope *scope
}

func (c *calls) scopeFor(r *request) *scope {
	if rows, isOpen := c.cursors[r.cursor]; isOpen {
		return rows.scope
	}
	if c.spare == nil || c.spare.ctx.Err() != nil {
		c.spare = new(scope)
		c.spare.ctx, c.spare.cancel = context.WithCancel(context.Background())
	}
	return c.spare
}

// resume replaces the session, which its client has let go of as holding nothing.
func (c *calls) resume(from session.State) (err error) {
	_ = c.closeSession()
	from.Pragmas, from.Feed = strings.Clone(from.Pragmas), strings.Clone(from.Feed) // which are parts of the whole request
	c.session, err = c.db.Resume(from)
	return err
}

func (c *calls) closeSession() error {
	s := c.session
	c.session, c.cursors = nil, nil
	if s == nil {
		return nil
	}
	err := s.Close()
	if recycler, ok := c.db.(session.Recycler); ok { // each call on a client's DB has a session of its own
		recycler.Recycle(s)
	}
	return err
}

// run carries out a request, and writes all of the answer but its outcome. It returns an error only after a panic.
func (g *guest) run(s *scope, r *request, o *outcome) (panicked error) {
	defer sqlerr.Catch(&panicked)
	ctx := s.ctx
	if r.waivesSync {
		ctx = session.WithoutSync(ctx)
	}
	switch {
	case r.kind == kindBackup:
		o.err = g.db.Backup(ctx, dataWriter{g})
	case r.kind == kindCounters:
		o.err = json.NewEncoder(dataWriter{g}).Encode(g.db.Counters())
	case g.session == nil:
		o.err = errors.New("the connection has no session")
	default:
		o.err = g.runInSession(ctx, s, r, o)
	}
	return nil
}

func (g *guest) runInSession(ctx context.Context, s *scope, r *request, o *outcome) (err error) {
	switch r.kind {
	case kindBegin:
		return g.session.Begin(ctx, r.mode)
	case kindEnd:
		return g.session.End(ctx, r.outcome)
	case kindCloseSession:
		return g.closeSession()
	case kindWait:
		return g.wait(ctx, r.until)
	case kindWatch:
		return g.session.Watch(ctx, r.words)
	case kindDisturbed:
		if g.session.Disturbed() {
			o.result.RowsAffected = 1
		}
		return nil
	case kindUnwatch:
		g.session.Unwatch()
		return nil
	case kindFetch, kindCloseRows:
		rows, isOpen := g.cursors[r.cursor]
		if !isOpen {
			return errors.New("the rows are not open")
		}
		if r.kind == kindFetch && g.sendBatch(rows.Rows, o, batchBytes, true) {
			o.cursor = r.cursor
		} else {
			delete(g.cursors, r.cursor)
			rows.Recycle()
		}
		return nil
	case kindCommand:
		o.effect = session.Writes
		return g.query(s, o, func() (*session.Rows, error) { return g.session.Command(ctx, r.words) })
	}
	statement, err := g.prepare(ctx, r)
	if err != nil {
		return err
	}
	if o.described, o.effect = statement.Describe(), statement.Effect(); o.effect != session.Reads {
		g.noteEffect(o.effect)
	}
	switch r.kind {
	case kindCheck:
		return g.session.Check(ctx, statement)
	case kindExec:
		o.result, err = g.session.Exec(ctx, statement, r.args)
	case kindQuery:
		return g.query(s, o, func() (*session.Rows, error) { return g.session.Query(ctx, statement, r.args) })
	}
	return err
}

func (g *guest) prepare(ctx context.Context, r *request) (session.Statement, error) {
	if g.statement == nil || g.text != r.text {
		text := strings.Clone(r.text) // or the engine's cache would keep the arguments alive
		statement, err := g.session.Prepare(ctx, text)
		if err != nil {
			return nil, err
		}
		g.text, g.statement = text, statement
	}
	statement := g.statement
	if r.kind != kindPrepare && len(g.text) > longestKept {
		g.text, g.statement = "", nil
	}
	return statement, nil
}

func (g *guest) query(s *scope, o *outcome, open func() (*session.Rows, error)) error {
	if len(g.cursors) >= maxCursors {
		return fmt.Errorf("an attached session may have %d results open: close some", maxCursors)
	}
	rows, err := open()
	if err != nil {
		return err
	}
	g.writing.Lock()
	g.out.begin(kindColumns)
	g.out.columns(rows.Columns)
	err = g.out.end()
	g.writing.Unlock()
	if err != nil || !g.sendBatch(rows, o, firstBatchRows, o.effect == session.Reads) {
		rows.Recycle()
		return err
	}
	if g.cursors == nil {
		g.cursors = map[uint64]servedRows{}
	}
	g.lastCursor++
	g.cursors[g.lastCursor], o.cursor, g.spare = servedRows{rows, s}, g.lastCursor, nil
	return nil
}

// A batch is the message of rows that is being written. Each row is its values, one after the other.
type batch struct {
	// mayBeEarly says that one is open, and that the client can use rows before it has the outcome.
	mayBeEarly bool
	// hurried says that the request has been slow, so the batch is to end with its next row.
	hurried bool
}

// sendBatch writes up to so many rows, and reports whether there may be more.
func (g *guest) sendBatch(rows *session.Rows, o *outcome, most int, mayBeEarly bool) (more bool) {
	g.writing.Lock()
	g.out.begin(kindRows)
	g.batch = batch{mayBeEarly: mayBeEarly}
	for more = true; more && most > 0 && g.out.size() < batchBytes && !g.batch.hurried; most-- {
		g.writing.Unlock()
		more = rows.Next()
		g.writing.Lock()
		for i := 0; more && i < len(rows.Columns); i++ {
			g.out.value(rows.Value(i))
		}
	}
	defer g.writing.Unlock()
	g.batch = batch{}
	if o.rowsErr = g.out.end(); o.rowsErr != nil {
		return false
	}
	if !more {
		o.rowsErr = rows.Err()
	}
	return more
}

// hurry runs beside a slow request. It sends the rows that are ready, since the next may be long
// in coming, or never come, and the caller may want no more than it has.
func (g *guest) hurry(watched chan struct{}) {
	for pause := tick; g.sendEarly(watched); pause = min(2*pause, 20*tick) {
		select {
		case <-watched:
			return
		case <-time.After(pause):
		}
	}
}

// sendEarly reports whether it is worth trying again.
func (g *guest) sendEarly(watched chan struct{}) (again bool) {
	g.writing.Lock()
	defer g.writing.Unlock()
	g.mu.Lock()
	streaming := g.watched == watched && g.streams
	g.mu.Unlock()
	if !streaming || !g.batch.mayBeEarly || g.out.size() == 0 || g.out.size() > maxFrame {
		return streaming
	}
	g.out.buffer[g.out.start], g.batch.hurried = byte(kindEarlyRows), true
	if err := errors.Join(g.out.end(), g.out.flush(g.conn)); err != nil {
		_ = g.conn.Close() // nothing may follow a part of a message
	}
	g.out.begin(kindRows)
	return false
}

// wait sends the rows with columns that have no names.
func (g *guest) wait(ctx context.Context, until session.Condition) error {
	rows, err := g.session.Wait(ctx, until)
	g.writing.Lock()
	defer g.writing.Unlock()
	for i := 0; i < len(rows) && err == nil; i++ {
		if i == 0 {
			g.out.begin(kindColumns)
			g.out.columns(make([]session.Column, len(rows[0])))
			_ = g.out.end() // it is short
		}
		g.out.begin(kindRows)
		for _, v := range rows[i] {
			g.out.value(v)
		}
		err = g.out.end()
	}
	return err
}

// A dataWriter sends bytes as they come. It blocks while the client does not read them.
type dataWriter struct{ guest *guest }

func (w dataWriter) Write(data []byte) (written int, err error) {
	g := w.guest
	g.writing.Lock()
	defer g.writing.Unlock()
	for written < len(data) {
		part := data[written:min(written+batchBytes, len(data))]
		g.out.begin(kindData)
		g.out.buffer = append(g.out.buffer, part...)
		if err := errors.Join(g.out.end(), g.out.flush(g.conn)); err != nil {
			_ = g.conn.Close() // nothing may follow a part of a message
			return written, err
		}
		written += len(part)
	}
	return written, nil
}
