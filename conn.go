package sett

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

// A Conn is a session with its own transaction, pragmas and temporary objects.
// It belongs to one goroutine at a time.
type Conn struct {
	db       *DB
	id       catalog.Session
	settings planner.Settings
	session  executor.Session
	tx       *transaction
	// managed says that Go code began the transaction, and so must end it.
	managed bool
	builder *executor.Builder // while an index that was built online is published
	open    []*Rows
	mayOwn  bool // some statement has seen temporary objects of this connection, or made one
	closed  bool
}

// A Result reports on the last statement of a script.
type Result struct {
	// RowsAffected counts the rows inserted, updated or deleted, or is a sorted-set command's count.
	RowsAffected int64
	// LastInsertID is the integer key of the connection's latest new row.
	LastInsertID int64
}

// Exec runs the statements of a script in turn, until one fails. That one changes
// nothing, unless its conflict action is FAIL.
//
// Arguments are what database/sql takes. A sql.Named one goes to each parameter of
// its name; the others go to the remaining parameters in order, through the whole script.
func (c *Conn) Exec(ctx context.Context, script string, args ...any) (Result, error) {
	named, err := namedValues(args)
	if err != nil {
		return Result{}, err
	}
	return c.exec(ctx, script, named)
}

// Query runs one statement of any kind. A query's rows are computed as they are
// read, from the state that it began in; a write is complete when Query returns.
func (c *Conn) Query(ctx context.Context, statement string, args ...any) (*Rows, error) {
	named, err := namedValues(args)
	if err != nil {
		return nil, err
	}
	s, err := c.db.engine.prepare(statement)
	if err != nil {
		return nil, err
	}
	return c.query(ctx, s, named)
}

// QueryRow runs one statement and returns its first row. Any error, or ErrNoRows, comes from the row's Scan.
func (c *Conn) QueryRow(ctx context.Context, statement string, args ...any) Row {
	return firstRow(c.Query(ctx, statement, args...))
}

// InTransaction reports whether a transaction is open.
func (c *Conn) InTransaction() bool { return c.tx != nil }

// Close rolls back an open transaction, and drops the connection's temporary objects.
func (c *Conn) Close() error {
	if c.closed {
		return nil
	}
	c.closed = true
	for len(c.open) > 0 {
		c.open[0].abandon(ErrClosed)
	}
	err := c.rollback()
	if c.mayOwn {
		c.db.engine.catalog.DropTemporary(c.id)
	}
	return err
}

func (c *Conn) checkUsable() error {
	switch {
	case c.managed && c.tx == nil:
		return ErrTxDone
	case c.closed || c.db.closed.Load():
		return ErrClosed
	}
	return nil
}

func (c *Conn) query(ctx context.Context, s *statement, args []driver.NamedValue) (*Rows, error) {
	dealer := arguments{given: args, times: &c.db.config.times}
	if s == nil {
		return &Rows{conn: c}, errors.Join(c.checkUsable(), dealer.checkAllTaken())
	}
	values, err := dealer.take(s)
	if err == nil {
		err = dealer.checkAllTaken()
	}
	if err != nil {
		return nil, err
	}
	return c.run(ctx, s, values)
}

func (c *Conn) exec(ctx context.Context, script string, args []driver.NamedValue) (Result, error) {
	s, err := c.db.engine.prepare(script)
	if errors.Is(err, errScript) {
		return c.execScript(ctx, script, args)
	}
	if err != nil {
		return Result{}, err
	}
	return c.drain(c.query(ctx, s, args))
}

func (c *Conn) execScript(ctx context.Context, script string, args []driver.NamedValue) (result Result, err error) {
	err = c.runScript(script, args, func(s *statement, values []value.Value) (err error) {
		result, err = c.drain(c.run(ctx, s, values))
		return err
	})
	return result, err
}

// queryScript returns the rows of the last statement.
func (c *Conn) queryScript(ctx context.Context, script string, args []driver.NamedValue) (rows *Rows, err error) {
	left := 0
	for range parser.Split(script) {
		left++
	}
	err = c.runScript(script, args, func(s *statement, values []value.Value) (err error) {
		if left--; left == 0 {
			rows, err = c.run(ctx, s, values)
		} else {
			_, err = c.drain(c.run(ctx, s, values))
		}
		return err
	})
	return rows, err
}

func (c *Conn) runScript(script string, args []driver.NamedValue, run func(*statement, []value.Value) error) error {
	// Arguments that do not fit are found before any statement has run.
	if len(args) > 0 {
		var names scriptNames
		if err := c.eachStatement(script, args, func(s *statement, _ []value.Value) error { names.add(s); return nil }); err != nil {
			return err
		}
		if err := names.check(args); err != nil {
			return err
		}
	}
	before := c.tx
	err := c.eachStatement(script, args, run)
	if err != nil && c.tx != nil && c.tx != before {
		c.tx.stranded = true
	}
	return err
}

func (c *Conn) eachStatement(script string, args []driver.NamedValue, visit func(*statement, []value.Value) error) error {
	dealer := arguments{given: args, times: &c.db.config.times, inScript: true}
	for piece := range parser.Split(script) {
		s, err := parseStatement(piece)
		if err != nil {
			return err
		}
		values, err := dealer.take(s)
		if err == nil {
			err = visit(s, values)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", piece.Line, err)
		}
	}
	return dealer.checkAllTaken()
}

// drain reads a statement's rows to their end, and drops them.
func (c *Conn) drain(rows *Rows, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	for rows.next() {
		continue
	}
	return Result{RowsAffected: rows.affected, LastInsertID: c.session.LastInsertID}, rows.err
}
