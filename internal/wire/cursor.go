package wire

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// A cursor implements session.Cursor over batches of rows. It asks for a batch only when the last is used up,
// so a caller that reads slowly costs the owner nothing but a snapshot.
type cursor struct {
	rows      session.Rows // what the caller gets; its Cursor is this cursor
	session   *remote
	ctx       context.Context
	statement *statement
	// withinTransaction says that the rows end with the session's transaction.
	withinTransaction bool

	row session.Row
	// buffered holds the rows that have arrived and have not been read.
	buffered string
	// id names the rows that are left in the owner. If it is zero there are none, and err is what follows the buffered ones.
	id    uint64
	err   error
	ended bool
}

// knownColumns saves decoding the same columns for each result of a statement.
type knownColumns struct {
	payload string
	columns []session.Column
}

func (c *cursor) setColumns(payload []byte) error {
	known := c.statement.columns.Load()
	if known == nil || known.payload != string(payload) {
		f := fields{rest: string(payload)}
		known = &knownColumns{payload: f.rest}
		if known.columns = f.columns(); f.end() != nil {
			return f.end()
		}
		c.statement.columns.Store(known)
	}
	c.rows.Columns, c.row = known.columns, make(session.Row, len(known.columns))
	return nil
}

func (c *cursor) Next() bool {
	for c.buffered == "" {
		switch {
		case c.ended:
			return false
		case c.session.arriving == c:
			c.receiveRest()
		case c.id != 0 && c.err == nil:
			c.fetch()
		default:
			c.finish(c.err)
		}
	}
	if c.session.client.closed.Load() {
		c.finish(sqlerr.ErrClosed)
		return false
	}
	f := fields{rest: c.buffered}
	for i := range c.row {
		c.row[i] = f.value()
	}
	if c.buffered = f.rest; f.faulty || len(c.row) == 0 {
		c.finish(fmt.Errorf("%w: a row does not fit its columns", errMalformed))
	}
	return !c.ended
}

func (c *cursor) fetch() {
	ctx := c.ctx
	if c.statement.effect != session.Reads { // the write is done, and must not seem to have been cancelled
		ctx = context.WithoutCancel(ctx)
	}
	c.noteFailure(c.session.call(ctx, &request{kind: kindFetch, cursor: c.id}, c, new(outcome)))
}

// receiveRest reads on in an answer that has come in parts.
func (c *cursor) receiveRest() { c.noteFailure(c.session.receive(c.ctx, c, new(outcome))) }

func (c *cursor) noteFailure(err error) {
	if lost, isLost := errors.AsType[*Lost](err); isLost {
		if err = c.ctx.Err(); c.statement.effect != session.Reads {
			err = fmt.Errorf("the statement has run, but the rest of its rows are lost: %s", lost.Cause.Error())
		} else if err == nil {
			err = c.session.worded(lost)
		}
	}
	if err != nil {
		c.err = err
	}
}

// interrupt stops the owner's search for a next row, if that is under way.
func (c *cursor) interrupt() {
	if c.session.arriving == c {
		c.session.conn.cancel()
	}
	for c.session.arriving == c {
		c.receiveRest()
	}
}

// finish ends the rows, here and in the owner.
func (c *cursor) finish(err error) {
	if c.interrupt(); c.id != 0 {
		// This can fail only by losing the connection, which ends the rows too.
		_ = c.session.exchange(context.WithoutCancel(c.ctx), &request{kind: kindCloseRows, cursor: c.id}, nil, new(outcome))
	}
	c.end(err)
}

func (c *cursor) end(err error) {
	c.buffered, c.id, c.err, c.ended = "", 0, err, true
	if i := slices.Index(c.session.open, c); i >= 0 {
		c.session.open = slices.Delete(c.session.open, i, i+1)
	}
}

func (c *cursor) Value(column int) value.Value { return c.row[column] }
func (c *cursor) Recycle()                     { c.Close() }

func (c *cursor) Err() error {
	if !c.ended && c.buffered != "" {
		return nil
	}
	return c.err
}

func (c *cursor) Close() {
	if !c.ended {
		c.finish(nil)
	}
}
