package sett

import (
	"context"
	"errors"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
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

// commit leaves the transaction open if a foreign key refuses it, so that it can be mended.
func (c *Conn) commit(ctx context.Context) error {
	if err := c.settleForeignKeys(ctx); err != nil {
		return err
	}
	losses, err := c.losses()
	if err != nil {
		return errors.Join(err, c.rollback())
	}
	if err := c.end(true); err != nil {
		return err
	}
	c.db.logLosses(ctx, losses)
	return nil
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
	return c.runUpkeep(ctx, func(in planner.Input) (*planner.Plan, error) { return planner.BuildVerify(in, tables) })
}

// runUpkeep plans and runs, in the open transaction, work that its statements have left to be done. A nil plan has nothing to do.
func (c *Conn) runUpkeep(ctx context.Context, build func(planner.Input) (*planner.Plan, error)) error {
	view := c.tx.writer.View()
	defer view.Close()
	env, err := c.complete(executor.Env{Reader: view, Tx: c.tx.writer})
	if err != nil {
		return err
	}
	plan, err := build(c.plannerInput(env.Schema))
	if plan == nil || err != nil {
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
