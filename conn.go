package sett

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/settdb/sett/internal/session"
)

func init() { session.Of = func(conn any) session.Session { return conn.(*Conn).session } }

// A Conn is a session with its own transaction, pragmas and temporary objects.
// It belongs to one goroutine at a time.
type Conn struct {
	session session.Session
	// txEnded says that the connection served a Tx, whose function has returned.
	txEnded bool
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
	s, named, err := c.prepare(ctx, script, args)
	if err != nil {
		return Result{}, err
	}
	result, err := c.session.Exec(ctx, s, named)
	return Result(result), err
}

// Query runs one statement of any kind. A query's rows are computed as they are
// read, from the state that it began in; a write is complete when Query returns.
func (c *Conn) Query(ctx context.Context, statement string, args ...any) (*Rows, error) {
	rows, err := c.query(ctx, statement, args)
	if err != nil {
		return nil, err
	}
	return &rows, nil
}

// QueryRow runs one statement and returns its first row. Any error, or ErrNoRows, comes from the row's Scan.
func (c *Conn) QueryRow(ctx context.Context, statement string, args ...any) Row {
	return firstRow(c.query(ctx, statement, args))
}

// InTransaction reports whether a transaction is open.
func (c *Conn) InTransaction() bool { return c.session.Status().InTransaction }

// Close rolls back an open transaction, and drops the connection's temporary objects.
func (c *Conn) Close() error { return c.session.Close() }

var errScript = errors.New("this is a script of several statements: use Exec")

// query returns its Rows by value, so that QueryRow need not allocate them.
func (c *Conn) query(ctx context.Context, statement string, args []any) (Rows, error) {
	s, named, err := c.prepare(ctx, statement, args)
	if err != nil {
		return Rows{}, err
	}
	if s.Describe() == session.Script {
		return Rows{}, errScript
	}
	rows, err := c.session.Query(ctx, s, named)
	return Rows{rows: rows}, err
}

func (c *Conn) prepare(ctx context.Context, text string, args []any) (session.Statement, []driver.NamedValue, error) {
	named, err := namedValues(args)
	if err != nil {
		return nil, nil, err
	}
	if c.txEnded {
		return nil, nil, ErrTxDone
	}
	s, err := c.session.Prepare(ctx, text)
	return s, named, err
}

// namedValues converts arguments as database/sql would.
func namedValues(args []any) ([]driver.NamedValue, error) {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		if n, ok := arg.(sql.NamedArg); ok {
			named[i].Name, arg = n.Name, n.Value
		}
		if _, isInt := arg.(int); isInt { // which a session takes as it is
			named[i].Value = arg
			continue
		}
		var err error
		if named[i].Value, err = driver.DefaultParameterConverter.ConvertValue(arg); err != nil {
			return nil, fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	return named, nil
}
