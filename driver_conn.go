package sett

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/settdb/sett/internal/session"
)

// A sqlConn is a session in the form that database/sql asks for.
type sqlConn struct {
	session session.Session
	owned   *DB // is closed with the connection, if it is set
}

func (c *sqlConn) Close() error {
	if c.owned != nil {
		return errors.Join(c.session.Close(), c.owned.Close())
	}
	return c.session.Close()
}

// IsValid keeps a transaction that a failed script left open out of the pool, where
// it would swallow later writes. Closing the connection rolls it back.
func (c *sqlConn) IsValid() bool {
	status := c.session.Status()
	return status.Err == nil && !status.LeftOpen
}

// ResetSession keeps pragmas and temporary tables, as SQLite's drivers do: migration
// tools turn foreign keys off in one call on the pool, and rely on that in the next.
func (c *sqlConn) ResetSession(context.Context) error {
	if !c.IsValid() {
		return driver.ErrBadConn
	}
	return nil
}

// CheckNamedValue lets an int through as it is, since making an int64 of it would take reflection and an allocation.
func (*sqlConn) CheckNamedValue(arg *driver.NamedValue) error {
	if _, isInt := arg.Value.(int); isInt {
		return nil
	}
	return driver.ErrSkip
}

func (c *sqlConn) Ping(context.Context) error { return c.session.Status().Err }

func (c *sqlConn) Prepare(text string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), text)
}

func (c *sqlConn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s, err := c.session.Prepare(ctx, text)
	return &sqlStmt{c.session, s}, err
}

func (c *sqlConn) ExecContext(ctx context.Context, script string, args []driver.NamedValue) (driver.Result, error) {
	s, err := c.session.Prepare(ctx, script)
	if err != nil {
		return nil, err
	}
	return (&sqlStmt{c.session, s}).ExecContext(ctx, args)
}

func (c *sqlConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := c.session.Prepare(ctx, text)
	if err != nil {
		return nil, err
	}
	return (&sqlStmt{c.session, s}).QueryContext(ctx, args)
}

func (c *sqlConn) Begin() (driver.Tx, error) {
	return c.BeginTx(context.Background(), driver.TxOptions{})
}

// BeginTx accepts every isolation level, since a transaction meets the strictest.
func (c *sqlConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	mode := session.ReadWrite
	if options.ReadOnly {
		mode = session.ReadOnly
	}
	return sqlTx{c}, c.session.Begin(ctx, mode)
}

type sqlTx struct{ conn *sqlConn }

func (tx sqlTx) Commit() error {
	return withCode(tx.conn.session.End(context.Background(), session.Commit))
}

func (tx sqlTx) Rollback() error { return tx.conn.session.End(context.Background(), session.Rollback) }

// A sqlStmt is one statement, or else a script.
type sqlStmt struct {
	session   session.Session
	statement session.Statement
}

func (*sqlStmt) Close() error { return nil }

// NumInput leaves the count to Sett, since a name may serve several parameters.
func (*sqlStmt) NumInput() int { return -1 }

func (s *sqlStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	result, err := s.session.Exec(ctx, s.statement, args)
	return sqlResult{result}, withCode(err)
}

func (s *sqlStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.session.Query(ctx, s.statement, args)
	if err != nil {
		return nil, withCode(err)
	}
	return &sqlRows{rows, rows.Columns}, nil
}

func (s *sqlStmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), unnamed(args))
}

func (s *sqlStmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), unnamed(args))
}

func unnamed(args []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i].Value = arg
	}
	return named
}

type sqlResult struct{ result session.Result }

func (r sqlResult) LastInsertId() (int64, error) { return r.result.LastInsertID, nil }
func (r sqlResult) RowsAffected() (int64, error) { return r.result.RowsAffected, nil }
