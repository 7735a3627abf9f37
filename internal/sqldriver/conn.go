package sqldriver

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/settdb/sett/internal/session"
)

// database/sql finds these by assertion, so it would pass over a wrong signature in silence.
var (
	_ driver.DriverContext = pooled{}
	_ interface {
		driver.ConnBeginTx
		driver.ConnPrepareContext
		driver.ExecerContext
		driver.QueryerContext
		driver.NamedValueChecker
		driver.Pinger
		driver.SessionResetter
		driver.Validator
	} = (*Conn)(nil)
	_ interface {
		driver.StmtExecContext
		driver.StmtQueryContext
	} = (*Stmt)(nil)
	_ interface {
		driver.RowsColumnTypeDatabaseTypeName
		driver.RowsColumnTypeLength
		driver.RowsColumnTypeNullable
		driver.RowsColumnTypePrecisionScale
		driver.RowsColumnTypeScanType
	} = (*Rows)(nil)
)

// A Conn is a session in the form that database/sql asks for.
type Conn struct {
	session   session.Session
	flavor    *Flavor
	connector *connector
	leave     func() error // tells the connector
}

// SessionOf is no method, because public types embed a Conn.
func SessionOf(c *Conn) session.Session { return c.session }

// Close implements driver.Conn.
func (c *Conn) Close() error { return errors.Join(c.session.Close(), c.leave()) }

// IsValid keeps a transaction that a failed script left open out of the pool, where it would swallow later writes.
// Closing the connection rolls it back. A program that was written for SQLite may depend on its one
// connection, for its pragmas or a database in memory, so there only the transaction ends.
func (c *Conn) IsValid() bool {
	status := c.session.Status()
	if status.LeftOpen && status.Compat && status.Err == nil {
		return c.session.End(context.Background(), session.Rollback) == nil
	}
	return status.Err == nil && !status.LeftOpen
}

// ResetSession keeps pragmas and temporary tables, as SQLite's drivers do: migration
// tools turn foreign keys off in one call on the pool, and rely on that in the next.
func (c *Conn) ResetSession(context.Context) error {
	if !c.IsValid() {
		return driver.ErrBadConn
	}
	return nil
}

// CheckNamedValue lets an int through as it is, since making an int64 of it would take reflection and an allocation.
func (*Conn) CheckNamedValue(arg *driver.NamedValue) error {
	if _, isInt := arg.Value.(int); isInt {
		return nil
	}
	return driver.ErrSkip
}

// Ping implements driver.Pinger.
func (c *Conn) Ping(context.Context) error { return c.session.Status().Err }

// Prepare implements driver.Conn.
func (c *Conn) Prepare(text string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), text)
}

// PrepareContext only parses, except under compat=sqlite, where it reports an unknown name too.
func (c *Conn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s, err := c.session.Prepare(ctx, text)
	if err == nil && c.session.Status().Compat {
		err = c.session.Check(ctx, s)
	}
	if err != nil {
		return nil, c.flavor.retyped(err)
	}
	return &Stmt{c, s, text}, nil
}

// ExecContext implements driver.ExecerContext.
func (c *Conn) ExecContext(ctx context.Context, script string, args []driver.NamedValue) (driver.Result, error) {
	s, err := c.session.Prepare(ctx, script)
	if err != nil {
		return nil, c.flavor.retyped(err)
	}
	return (&Stmt{c, s, script}).ExecContext(ctx, args)
}

// QueryContext implements driver.QueryerContext.
func (c *Conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := c.session.Prepare(ctx, text)
	if err != nil {
		return nil, c.flavor.retyped(err)
	}
	return (&Stmt{c, s, text}).QueryContext(ctx, args)
}

// Exec is for a program that uses the connection without database/sql, as a hook does.
func (c *Conn) Exec(script string, args []driver.Value) (driver.Result, error) {
	return c.ExecContext(context.Background(), script, unnamed(args))
}

// Query is to QueryContext as Exec is to ExecContext.
func (c *Conn) Query(text string, args []driver.Value) (driver.Rows, error) {
	return c.QueryContext(context.Background(), text, unnamed(args))
}

// Begin implements driver.Conn.
func (c *Conn) Begin() (driver.Tx, error) {
	return c.BeginTx(context.Background(), driver.TxOptions{})
}

// BeginTx accepts every isolation level, since a transaction meets the strictest.
func (c *Conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	mode := session.ReadWrite
	switch status := c.session.Status(); {
	case status.Compat && (options.ReadOnly || !status.BeginsImmediate): // SQLite's drivers let a ReadOnly transaction write
		mode = session.Deferred
	case options.ReadOnly:
		mode = session.ReadOnly
	}
	if err := c.session.Begin(ctx, mode); err != nil {
		return nil, c.flavor.retyped(err)
	}
	return tx{c}, nil
}

type tx struct{ conn *Conn }

func (t tx) Commit() error   { return t.end(session.Commit) }
func (t tx) Rollback() error { return t.end(session.Rollback) }

func (t tx) end(outcome session.Outcome) error {
	return t.conn.flavor.retyped(t.conn.session.End(context.Background(), outcome))
}
