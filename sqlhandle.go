package sett

import (
	"context"
	"database/sql"
	"errors"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqldriver"
)

// A SQLHandle is a *sql.DB, *sql.Conn or *sql.Tx of any of Sett's drivers, or something that
// passes ExecContext on to one: sqlx's DB and Tx, or the Statement.ConnPool of GORM's DB.
type SQLHandle interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// QueueOn returns the queue with this name. On a transaction it is like that of Tx.Queue, and
// otherwise like that of DB.Queue. While it waits for a job, it holds no connection of the pool.
func QueueOn(handle SQLHandle, name string) *Queue { return &Queue{in: sqlRunner{handle}, name: name} }

// SortedSetOn returns the set with this name. On a transaction it is like that of Tx.SortedSet, and
// otherwise like that of DB.SortedSet.
func SortedSetOn(handle SQLHandle, name string) *SortedSet {
	return &SortedSet{in: sqlRunner{handle}, name: name}
}

// A runner is what a handle was taken from: a *DB, a *Tx or a sqlRunner.
type runner interface {
	Exec(ctx context.Context, script string, args ...any) (Result, error)
	QueryRow(ctx context.Context, statement string, args ...any) Row
	// each calls visit with every row of a query.
	each(ctx context.Context, statement string, args []any, visit func(Row) error) error
	// atomically undoes all of write if it fails, and leaves an enclosing transaction usable.
	atomically(ctx context.Context, write func(*Tx) error) error
	// waitingSession returns a new session in which to wait for a job, or nil within a transaction.
	waitingSession(ctx context.Context) (session.Session, error)
}

func (db *DB) each(ctx context.Context, statement string, args []any, visit func(Row) error) error {
	rows, err := db.query(ctx, statement, args)
	if err != nil {
		return err
	}
	return rows.each(visit)
}

func (tx *Tx) each(ctx context.Context, statement string, args []any, visit func(Row) error) error {
	rows, err := tx.conn.query(ctx, statement, args)
	if err != nil {
		return err
	}
	return rows.each(visit)
}

func (r *Rows) each(visit func(Row) error) error {
	for row, err := range r.All() {
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) atomically(ctx context.Context, write func(*Tx) error) error {
	return againIfLost(func() error { return db.Update(ctx, write) })
}

// againIfLost repeats a transaction of a handle's own that an owner has rolled back by going away.
// To the caller it is one call, like a lone statement, and one that surely did not run.
func againIfLost(transact func() error) (err error) {
	const tries = 3
	for range tries {
		if err = transact(); !errors.Is(err, ErrSessionLost) {
			break
		}
	}
	return err
}

func (tx *Tx) atomically(ctx context.Context, write func(*Tx) error) error {
	return tx.within(ctx, session.Nested, write)
}

func (db *DB) waitingSession(context.Context) (session.Session, error) {
	return db.database.Connect(), nil
}

func (*Tx) waitingSession(context.Context) (session.Session, error) { return nil, nil }

// A sqlRunner borrows the session of a database/sql connection for each call.
type sqlRunner struct{ handle SQLHandle }

// borrow gives use a Tx that stands for the connection, whether or not that is in a transaction.
func (r sqlRunner) borrow(ctx context.Context, use func(*Tx) error) error {
	return sqldriver.Lend(ctx, r.handle, func(c *sqldriver.Conn) error {
		return use(&Tx{Conn{session: sqldriver.SessionOf(c)}})
	})
}

func (r sqlRunner) Exec(ctx context.Context, script string, args ...any) (result Result, err error) {
	err = r.borrow(ctx, func(tx *Tx) (err error) {
		result, err = tx.Exec(ctx, script, args...)
		return err
	})
	return result, err
}

func (r sqlRunner) QueryRow(ctx context.Context, statement string, args ...any) (row Row) {
	err := r.borrow(ctx, func(tx *Tx) error {
		row = tx.QueryRow(ctx, statement, args...)
		return row.err
	})
	if err != nil {
		return Row{err: err}
	}
	return row
}

func (r sqlRunner) each(ctx context.Context, statement string, args []any, visit func(Row) error) error {
	return r.borrow(ctx, func(tx *Tx) error { return tx.each(ctx, statement, args, visit) })
}

func (r sqlRunner) atomically(ctx context.Context, write func(*Tx) error) error {
	return r.borrow(ctx, func(tx *Tx) error {
		if tx.conn.InTransaction() {
			return tx.within(ctx, session.Nested, write)
		}
		return tx.within(ctx, session.ReadWrite, write)
	})
}

func (r sqlRunner) waitingSession(ctx context.Context) (s session.Session, err error) {
	err = sqldriver.Lend(ctx, r.handle, func(c *sqldriver.Conn) error {
		status := sqldriver.SessionOf(c).Status()
		if status.Err == nil && !status.InTransaction {
			s = sqldriver.SessionBeside(c)
		}
		return status.Err
	})
	if err != nil && s != nil { // a wrapper of the driver has failed after the call
		_ = s.Close()
		return nil, err
	}
	return s, err
}
