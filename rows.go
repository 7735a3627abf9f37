package sett

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A Column describes one column of a result.
type Column struct {
	Name string
	// Type is as declared, or empty for an expression.
	Type string
}

// Rows is the result of a statement. It holds a snapshot until it has been ranged over or closed.
type Rows struct {
	conn     *Conn
	ownsConn bool
	columns  []Column
	goTypes  []goType      // for the driver; nil if all columns are as stored
	run      *executor.Run // nil once the rows have ended
	snapshot kv.Snapshot   // if the rows have their own
	within   *transaction  // if they cannot outlive it
	timing   *timing       // if there is a logger
	affected int64
	err      error
}

// Columns describes the result. It is empty for a statement that returns no rows.
func (r *Rows) Columns() []Column { return slices.Clone(r.columns) }

// All yields each row, or at last an error. It can be ranged over once, and closes the rows.
func (r *Rows) All() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		defer r.Close()
		for r.next() {
			row := Row{columns: r.columns, values: make([]value.Value, len(r.columns)), times: &r.conn.db.config.times}
			for i := range row.values {
				row.values[i] = r.run.Column(i)
			}
			if !yield(row, nil) {
				return
			}
		}
		if r.err != nil {
			yield(Row{err: r.err}, r.err)
		}
	}
}

// Close ends the rows early. It may be called twice.
func (r *Rows) Close() error {
	r.abandon(nil)
	if r.ownsConn {
		return r.conn.Close()
	}
	return nil
}

// opened hands out rows that have been started, or ends them if that failed.
func (r *Rows) opened(err error) (*Rows, error) {
	r.conn.open = append(r.conn.open, r)
	if err != nil {
		r.abandon(err)
		return nil, err
	}
	return r, nil
}

func (r *Rows) next() bool {
	if r.run == nil {
		return false
	}
	more, err := r.advance()
	if !more {
		r.abandon(err)
	} else if r.timing != nil {
		r.timing.rows++
	}
	return more
}

func (r *Rows) advance() (more bool, err error) {
	defer sqlerr.Catch(&err)
	if r.timing != nil {
		defer r.timing.add(time.Now())
	}
	if len(r.columns) > 0 { // or else there is no work left
		r.conn.setIdle(false)
		defer r.conn.setIdle(true)
	}
	return r.run.Next(), r.run.Err()
}

// abandon frees what the rows hold. If they had not ended, err is why they do now.
func (r *Rows) abandon(err error) {
	if r.run != nil {
		r.affected = r.run.RowsAffected() // a query's is known only now
		r.run.Close()
		r.run, r.err = nil, err
	}
	if r.snapshot != nil {
		r.snapshot.Close()
		r.snapshot = nil
	}
	r.conn.open = slices.DeleteFunc(r.conn.open, func(other *Rows) bool { return other == r })
	if t := r.timing; t != nil {
		r.timing, t.rows = nil, cmp.Or(t.rows, r.affected)
		r.conn.db.logIfSlow(t, err)
	}
}
