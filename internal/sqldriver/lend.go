package sqldriver

import (
	"context"
	"database/sql"
	"errors"

	"github.com/settdb/sett/internal/session"
)

// Queues and sorted sets work on a session, and database/sql gives no way to the connection under a sql.Tx.
// So Lend runs a statement that these drivers know by its text, and puts a function in its context. In place of the
// statement, the connection calls that function with itself. Meanwhile database/sql keeps others off the connection,
// as during any statement. A context also passes through whatever wraps the driver or the transaction, such as a tracer or GORM.
//
// Any other driver just runs the statement, which is harmless.
const lendingText = "SELECT 'a call on a handle of package sett'"

type borrowerKey struct{}

// An Execer is a *sql.DB, *sql.Conn or *sql.Tx, or a wrapper of one.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

var errForeignDriver = errors.New("this database/sql handle does not lead to one of Sett's drivers")

// Lend calls borrow with the connection that on would run a statement on.
func Lend(ctx context.Context, on Execer, borrow func(*Conn) error) error {
	if on == nil {
		return errForeignDriver
	}
	// The outcome goes round database/sql, so that a wrapper does not take ErrNoRows for a failed statement.
	outcome := errForeignDriver
	borrower := func(c *Conn) { outcome = c.flavor.retyped(borrow(c)) }
	if _, err := on.ExecContext(context.WithValue(ctx, borrowerKey{}, borrower), lendingText); err != nil {
		return err
	}
	return outcome
}

// lend reports whether the context is one of Lend's.
func (c *Conn) lend(ctx context.Context) bool {
	borrower, ok := ctx.Value(borrowerKey{}).(func(*Conn))
	if ok {
		borrower(c)
	}
	return ok
}

// SessionBeside returns a new session on a connection's database, which must be closed. It is
// outside the pool, so a long wait in it keeps no connection from the program.
func SessionBeside(c *Conn) session.Session {
	owner := c.connector
	owner.mu.Lock()
	defer owner.mu.Unlock()
	if !owner.servesOne {
		return owner.db.Connect()
	}
	owner.users++
	return userSession{owner.db.Connect(), owner}
}

// A userSession keeps open a database that would otherwise close when the pool drops its one connection.
type userSession struct {
	session.Session
	owner *connector
}

func (s userSession) Close() error { return errors.Join(s.Session.Close(), s.owner.leave()) }
