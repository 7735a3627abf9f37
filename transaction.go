package sett

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

type transaction struct {
	// reader is writer or snapshot, whichever is set.
	reader   kv.Reader
	writer   kv.Tx
	snapshot kv.Snapshot

	savepoints []savepoint
	// bySavepoint says that SAVEPOINT began the transaction, so that releasing it commits.
	bySavepoint bool
	// stranded says that a script began it, and failed before its COMMIT.
	stranded bool
	// lone says that it is one statement's own.
	lone bool
	// measuredAt holds the count of changes at which the transaction measured a table.
	measuredAt map[catalog.Space]int64
}

type savepoint struct {
	name string
	mark kv.Savepoint
}

var errManaged = errors.New("this transaction was begun from Go, and must end there")

// control carries out a statement that steers the connection, and reports whether it is one.
func (c *Conn) control(ctx context.Context, statement parser.Statement) (handled bool, err error) {
	switch s := statement.(type) {
	case *parser.Begin:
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
		return true, c.waitForIndex(ctx, s.Name)
	case *parser.Vacuum:
		return true, c.vacuum(ctx)
	case *parser.Pragma:
		return c.settings.Set(s)
	}
	return false, nil
}

func (c *Conn) vacuum(ctx context.Context) error {
	switch {
	case c.db.config.readOnly:
		return errOpenedReadOnly
	case c.settings.QueryOnly:
		return errQueryOnly
	case c.tx != nil:
		return errors.New("cannot VACUUM from within a transaction")
	}
	return c.db.engine.catalog.Vacuum(ctx)
}

func (c *Conn) checkEndable(verb string) error {
	switch {
	case c.tx == nil:
		return fmt.Errorf("cannot %s: no transaction is active", verb)
	case c.managed:
		return errManaged
	}
	return nil
}

func (c *Conn) begin(ctx context.Context, readOnly bool) (err error) {
	if c.tx != nil {
		return errors.New("cannot start a transaction within a transaction")
	}
	t := &transaction{}
	if readOnly || c.db.config.readOnly || c.settings.QueryOnly {
		t.snapshot, err = c.db.engine.store.Snapshot()
		t.reader = t.snapshot
	} else if err = c.db.engine.catalog.Throttle(ctx); err == nil {
		t.writer, err = c.db.engine.store.Begin(ctx)
		t.reader = t.writer
	}
	if err != nil {
		return err
	}
	// The store outlives a handle that shares it, so the turn can come after the handle has closed.
	if c.tx = t; c.db.closed.Load() {
		return errors.Join(ErrClosed, c.rollback())
	}
	return nil
}

func (c *Conn) setIdle(idle bool) {
	if c.tx != nil && c.tx.writer != nil {
		c.tx.writer.SetIdle(idle)
	}
}

// commit leaves the transaction open if a deferred foreign key refuses it, so that it can be mended.
func (c *Conn) commit(ctx context.Context) error {
	if err := c.verifyDeferred(ctx); err != nil {
		return err
	}
	return c.end(true)
}

func (c *Conn) commitOrRollback(ctx context.Context) error {
	if err := c.commit(ctx); err != nil {
		return errors.Join(err, c.rollback())
	}
	return nil
}

// rollback does nothing if no transaction is open.
func (c *Conn) rollback() error {
	if c.tx == nil {
		return nil
	}
	return c.end(false)
}

func (c *Conn) end(commit bool) error {
	t := c.tx
	c.tx = nil
	for _, rows := range slices.Backward(c.open) {
		if rows.within == t {
			rows.abandon(ErrTxDone)
		}
	}
	err := c.finish(t, commit)
	for table, changes := range c.session.Changed {
		// Statistics that saw changes which are now undone need refreshing too.
		if _, measured := t.measuredAt[table]; commit || measured {
			c.db.engine.catalog.Tally(table).Add(changes)
		}
	}
	c.session.EndTransaction()
	c.settings.DeferForeignKeys = false
	return err
}

// finish lets go of the snapshot or the turn, whatever happens.
func (c *Conn) finish(t *transaction, commit bool) (err error) {
	defer sqlerr.Catch(&err)
	switch {
	case t.writer == nil:
		t.snapshot.Close()
		return nil
	case commit:
		defer func() { _ = t.writer.Rollback() }() // which does nothing unless Commit panics
		return c.session.Commit(t.writer, c.db.engine.catalog)
	default:
		return t.writer.Rollback()
	}
}

// rollBackOnPanic is deferred around work that no statement's savepoint covers.
func (c *Conn) rollBackOnPanic(err *error) {
	if recovered := recover(); recovered != nil {
		*err = errors.Join(sqlerr.FromPanic(recovered), c.rollback())
	}
}

func (c *Conn) verifyDeferred(ctx context.Context) error {
	tables := c.session.DeferredTables()
	if len(tables) == 0 {
		return nil
	}
	env, err := c.complete(executor.Env{Reader: c.tx.writer, Tx: c.tx.writer})
	if err != nil {
		return err
	}
	plan, err := planner.BuildVerify(c.plannerInput(env.Schema), tables)
	if err != nil {
		return err
	}
	run := executor.NewProgram(plan).Start(ctx, env)
	defer run.Close()
	return run.Err()
}

func (c *Conn) beginManaged(ctx context.Context, readOnly bool) (err error) {
	defer c.rollBackOnPanic(&err)
	if err := errors.Join(c.checkUsable(), ctx.Err()); err != nil {
		return err
	}
	if err := c.begin(ctx, readOnly); err != nil {
		return err
	}
	c.managed = true
	c.setIdle(true)
	return nil
}

// commitManaged ends the transaction in any case.
func (c *Conn) commitManaged(ctx context.Context) (err error) {
	defer c.rollBackOnPanic(&err)
	if err := errors.Join(c.checkUsable(), ctx.Err()); err != nil {
		return errors.Join(err, c.rollback())
	}
	c.setIdle(false)
	return c.commitOrRollback(ctx)
}

func (c *Conn) savepoint(ctx context.Context, name string) error {
	if c.tx == nil {
		if err := c.begin(ctx, false); err != nil {
			return err
		}
		c.tx.bySavepoint = true
	}
	s := savepoint{name: name}
	if c.tx.writer != nil {
		s.mark = c.tx.writer.Savepoint()
	}
	c.tx.savepoints = append(c.tx.savepoints, s)
	return nil
}

// findSavepoint returns the position of the latest with this name.
func (c *Conn) findSavepoint(name string) (int, error) {
	if c.tx != nil {
		for i, s := range slices.Backward(c.tx.savepoints) {
			if catalog.SameName(s.name, name) {
				return i, nil
			}
		}
	}
	return 0, fmt.Errorf("no such savepoint: %s", name)
}

func (c *Conn) rollbackTo(name string) error {
	i, err := c.findSavepoint(name)
	if err != nil {
		return err
	}
	t := c.tx
	if t.savepoints = t.savepoints[:i+1]; t.writer == nil {
		return nil
	}
	if err := t.writer.RollbackTo(t.savepoints[i].mark); err != nil {
		return errors.Join(err, c.rollback())
	}
	return nil
}

func (c *Conn) release(ctx context.Context, name string) error {
	i, err := c.findSavepoint(name)
	if err != nil {
		return err
	}
	t := c.tx
	if i == 0 && t.bySavepoint {
		return c.commit(ctx)
	}
	if t.writer != nil {
		t.writer.Release(t.savepoints[i].mark)
	}
	t.savepoints = t.savepoints[:i]
	return nil
}
