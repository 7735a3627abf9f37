package sqldriver

import (
	"context"
	"database/sql/driver"

	"github.com/settdb/sett/internal/session"
)

// A Stmt is one statement, or else a script.
type Stmt struct {
	conn      *Conn
	statement session.Statement
	text      string
}

// Close implements driver.Stmt.
func (*Stmt) Close() error { return nil }

// NumInput leaves the count to Sett, since a name may serve several parameters.
func (*Stmt) NumInput() int { return -1 }

// ExecContext implements driver.StmtExecContext.
func (s *Stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	if s.text == lendingText && s.conn.lend(ctx) {
		return result{}, nil
	}
	outcome, err := s.conn.session.Exec(ctx, s.statement, args)
	return result{outcome}, s.conn.flavor.retyped(err)
}

// QueryContext implements driver.StmtQueryContext.
func (s *Stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.conn.session.Query(ctx, s.statement, args)
	if err != nil {
		return nil, s.conn.flavor.retyped(err)
	}
	return &Rows{rows, rows.Columns, s.conn.flavor, rows.Times.Driver}, nil
}

// Exec implements driver.Stmt.
func (s *Stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), unnamed(args))
}

// Query implements driver.Stmt.
func (s *Stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), unnamed(args))
}

func unnamed(args []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i].Value = arg
	}
	return named
}

type result struct{ outcome session.Result }

func (r result) LastInsertId() (int64, error) { return r.outcome.LastInsertID, nil }
func (r result) RowsAffected() (int64, error) { return r.outcome.RowsAffected, nil }
