package sett

import (
	"context"
	"database/sql/driver"
	"errors"
)

type sqlConn struct {
	conn   *Conn
	ownsDB bool
}

func (c *sqlConn) Close() error {
	if c.ownsDB {
		return errors.Join(c.conn.Close(), c.conn.db.Close())
	}
	return c.conn.Close()
}

// IsValid keeps a transaction that a failed script left open out of the pool, where
// it would swallow later writes. Closing the connection rolls it back.
func (c *sqlConn) IsValid() bool {
	return c.conn.checkUsable() == nil && (c.conn.tx == nil || !c.conn.tx.stranded)
}

// ResetSession keeps pragmas and temporary tables, as SQLite's drivers do: migration
// tools turn foreign keys off in one call on the pool, and rely on that in the next.
func (c *sqlConn) ResetSession(context.Context) error {
	if !c.IsValid() {
		return driver.ErrBadConn
	}
	return nil
}

func (c *sqlConn) Ping(context.Context) error { return c.conn.checkUsable() }

func (c *sqlConn) Prepare(text string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), text)
}

func (c *sqlConn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s, err := c.prepare(text)
	return &s, err
}

func (c *sqlConn) prepare(text string) (sqlStmt, error) {
	s, err := c.conn.db.engine.prepare(text)
	if errors.Is(err, errScript) {
		return sqlStmt{conn: c.conn, script: text}, nil
	}
	return sqlStmt{conn: c.conn, statement: s}, err
}

func (c *sqlConn) ExecContext(ctx context.Context, script string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.conn.exec(ctx, script, args)
	return sqlResult{result}, withCode(err)
}

func (c *sqlConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := c.prepare(text)
	if err != nil {
		return nil, err
	}
	return s.QueryContext(ctx, args)
}

func (c *sqlConn) Begin() (driver.Tx, error) {
	return c.BeginTx(context.Background(), driver.TxOptions{})
}

// BeginTx accepts every isolation level, since a transaction meets the strictest.
func (c *sqlConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	return sqlTx{c.conn}, c.conn.timed(ctx, "BEGIN", func() error { return c.conn.beginManaged(ctx, options.ReadOnly) })
}

type sqlTx struct{ conn *Conn }

func (tx sqlTx) Commit() error {
	defer func() { tx.conn.managed = false }()
	ctx := context.Background()
	return withCode(tx.conn.timed(ctx, "COMMIT", func() error { return tx.conn.commitManaged(ctx) }))
}

func (tx sqlTx) Rollback() error {
	tx.conn.managed = false
	return tx.conn.rollback()
}

// A sqlStmt is one statement, or else a script.
type sqlStmt struct {
	conn      *Conn
	statement *statement
	script    string
}

func (*sqlStmt) Close() error { return nil }

// NumInput leaves the count to Sett, since a name may serve several parameters.
func (*sqlStmt) NumInput() int { return -1 }

func (s *sqlStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	if s.script != "" {
		result, err := s.conn.execScript(ctx, s.script, args)
		return sqlResult{result}, withCode(err)
	}
	result, err := s.conn.drain(s.conn.query(ctx, s.statement, args))
	return sqlResult{result}, withCode(err)
}

func (s *sqlStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	if s.script != "" {
		rows, err := s.conn.queryScript(ctx, s.script, args)
		return sqlRows{rows}, withCode(err)
	}
	rows, err := s.conn.query(ctx, s.statement, args)
	return sqlRows{rows}, withCode(err)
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

type sqlResult struct{ result Result }

func (r sqlResult) LastInsertId() (int64, error) { return r.result.LastInsertID, nil }
func (r sqlResult) RowsAffected() (int64, error) { return r.result.RowsAffected, nil }
