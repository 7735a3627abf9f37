package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

var errManaged = errors.New("this transaction was begun from Go, and must end there")

// control carries out a statement that steers the connection, and reports whether it is one.
func (c *Conn) control(ctx context.Context, statement parser.Statement) (handled bool, err error) {
	switch s := statement.(type) {
	case *parser.Begin:
		if s.WithoutSync {
			ctx = session.WithoutSync(ctx)
		}
		if c.settings.Compat && !s.ReadOnly && (s.Mode == "" || s.Mode == "DEFERRED") {
			return true, c.beginDeferred(ctx)
		}
		return true, c.begin(ctx, s.ReadOnly)
	case *parser.Commit:
		if err := c.checkEndable("commit"); err != nil {
			return true, err
		}
		return true, c.commit(ctx)
	case *parser.Rollback:
		if s.To != "" {
			return true, c.rollbackTo(string(s.To))
		}
		if err := c.checkEndable("roll back"); err != nil {
			return true, err
		}
		return true, c.rollback()
	case *parser.Savepoint:
		return true, c.savepoint(ctx, string(s.Name))
	case *parser.Release:
		return true, c.release(ctx, string(s.Name))
	case *parser.WaitForIndex:
		return true, c.cancellable(ctx, func(ctx context.Context) error { return c.waitForIndex(ctx, s.Name) })
	case *parser.Vacuum:
		if s.Into != nil { // which may have parameters
			return false, nil
		}
		return true, c.cancellable(ctx, c.vacuum)
	case *parser.Pragma:
		// Migration tools wrap each file in a transaction, and the files count on SQLite ignoring this pragma there.
		if c.settings.Compat && c.tx != nil && s.Arg != nil && catalog.SameName(string(s.Name.Name), "foreign_keys") {
			return true, nil
		}
		if catalog.SameName(string(s.Name.Name), planner.RemoveExpiredPragma) {
			return true, c.removeExpired(ctx, s)
		}
		if catalog.SameName(string(s.Name.Name), planner.CancelPragma) {
			return true, c.cancelSession(s)
		}
		if waitsForArchive(s) {
			return true, c.waitForArchive(ctx, s)
		}
		return c.setPragma(s)
	}
	return false, nil
}

func (c *Conn) checkEndable(verb string) error {
	switch {
	case c.tx == nil:
		return fmt.Errorf("cannot %s: no transaction is active", verb)
	case c.managed && (!c.settings.Compat || c.nested > 0):
		return errManaged
	}
	// With SQLite's drivers, programs say "ROLLBACK; BEGIN IMMEDIATE" in a sql.Tx. End then ends the later transaction.
	c.managed = false
	return nil
}
