package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A result is one run of a statement, and the session.Cursor over its rows. The connection lists its
// open results, so that it can end them when their transaction ends or the connection closes.
type result struct {
	rows     session.Rows // what the client gets; its Cursor is this result
	conn     *Conn
	run      *executor.Run // nil once the rows have ended
	args     []value.Value // if they are to go back to the connection
	snapshot kv.Snapshot   // if the rows have their own
	within   *transaction  // if they cannot outlive it
	timing   *timing       // if there is a logger
	affected int64
	err      error
	// endsScript says that earlier statements of the same call may have committed.
	endsScript bool

	// statement is nil unless its usage has yet to get the cost of this run, which the rest describe.
	statement     *statement
	began, waited time.Duration
	keysRead      int64
}

// newResult returns a result that has no columns and no rows yet.
func (c *Conn) newResult() *result {
	r := c.spareResult
	if c.spareResult = nil; r == nil {
		r = new(result)
	} else {
		*r = result{}
	}
	r.conn, r.rows = c, session.Rows{Times: c.conventions(), Cursor: r}
	return r
}

func (c *Conn) rowsOf(r *result, err error) (*session.Rows, error) {
	if err != nil {
		return nil, c.worded(err)
	}
	return &r.rows, nil
}

func (r *result) Value(column int) value.Value { return r.run.Column(column) }

func (r *result) Err() error {
	if r.err != nil && r.endsScript {
		return r.conn.worded(r.conn.stoppedScript(r.err))
	}
	if r.err != nil && r.conn.db.engine.term != nil && errors.Is(r.conn.inCluster(r.err), sqlerr.ErrNotPrimary) { // it is too late to send the query again
		return r.conn.worded(fmt.Errorf("%w: the cluster's primary has changed", sqlerr.ErrSessionLost))
	}
	return r.conn.worded(r.err)
}

func (r *result) Close() {
	if r.run != nil && r.within != nil {
		defer r.conn.leave(r.conn.enter(errand{}))
	}
	r.abandon(nil)
}

func (r *result) Recycle() {
	r.Close()
	r.conn.spareResult = r
}

// opened hands out rows that have been started, or ends them if that failed.
func (r *result) opened(err error) (*result, error) {
	r.conn.open = append(r.conn.open, r)
	if len(r.rows.Columns) > 0 {
		r.conn.activity.hasRows.Store(true)
	}
	if err != nil {
		r.abandon(err)
		return nil, err
	}
	return r, nil
}

func (r *result) Next() bool {
	// Outside a transaction there is nothing that a canceller would touch, so a row needs no lock.
	if c := r.conn; r.run != nil && (c.tx != nil && len(r.rows.Columns) > 0 || c.activity.cancelled.Load()) {
		r.stepInCall()
	} else {
		r.step()
	}
	return r.run != nil
}

// stepInCall may end the rows as it starts or as it returns, if the session has been cancelled.
func (r *result) stepInCall() {
	defer r.conn.leave(r.conn.enter(errand{}))
	r.step()
}

// step moves to the next row, or ends the rows.
func (r *result) step() {
	if r.run == nil {
		return
	}
	more, err := r.advance()
	if !more {
		if r.hasOwnSnapshot() && r.conn.activity.cancelled.Load() { // which may have closed it
			err = sqlerr.ErrInterrupted
		}
		r.abandon(err)
	} else if r.timing != nil {
		r.timing.rows++
	}
}

func (r *result) advance() (more bool, err error) {
	defer sqlerr.Catch(&err)
	if len(r.rows.Columns) > 0 { // or else there is no work left
		if r.timing != nil && !r.timing.prompt {
			defer r.timing.add(clock.Elapsed())
		}
		if r.conn.tx != nil {
			r.conn.setIdle(false)
			defer r.conn.setIdle(true)
		}
	}
	return r.run.Next(), r.run.Err()
}

// mostSpareArgs keeps an idle connection from holding the room for a huge statement's arguments.
const mostSpareArgs = 256

// abandon frees what the rows hold. If they had not ended, err is why they do now.
func (r *result) abandon(err error) {
	if r.run != nil {
		r.affected = r.run.RowsAffected() // a query's is known only now
		r.run.Close()
		r.run, r.err = nil, err
	}
	if r.hasOwnSnapshot() {
		r.keysRead += r.conn.closeOwnSnapshot(r.snapshot, err)
	} else if r.snapshot != nil {
		r.snapshot.Close()
	}
	r.snapshot = nil
	if r.args != nil && cap(r.args) <= mostSpareArgs {
		clear(r.args)
		r.conn.spareArgs = r.args
	}
	r.args = nil
	if i := slices.Index(r.conn.open, r); i >= 0 {
		r.conn.open = slices.Delete(r.conn.open, i, i+1)
	}
	if hasRows := &r.conn.activity.hasRows; len(r.conn.open) == 0 && hasRows.Load() {
		hasRows.Store(false)
	}
	if s := r.statement; s != nil {
		took := clock.Elapsed() - r.began
		r.statement = nil
		s.usage.add(r.conn.slot, cost{1, r.keysRead + r.conn.takeKeysRead(), took, r.waited})
		if r.timing != nil && r.timing.prompt {
			r.timing.spent = took
		}
	}
	if t := r.timing; t != nil {
		r.timing, t.rows = nil, cmp.Or(t.rows, r.affected)
		r.conn.logIfSlow(t, err)
	}
}

// collect reads the remaining rows into memory.
func (r *result) collect() (all []session.Row, _ error) {
	for r.Next() {
		row := make(session.Row, len(r.rows.Columns))
		for i := range row {
			row[i] = r.Value(i)
		}
		all = append(all, row)
	}
	if r.err != nil {
		return nil, r.err
	}
	return all, nil
}
