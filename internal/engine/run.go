package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
)

// A statement must see one state of the database from its first row to its last, and must change all that
// it means to or nothing. So every statement reads through a kv.Reader that does not change while it runs,
// even if it writes: "INSERT INTO t SELECT * FROM t" doubles t, and never meets its own rows. A write also
// runs under a savepoint, to which the transaction goes back if the statement fails.

var (
	errOpenedReadOnly = fmt.Errorf("%w: the database was opened with mode=ro", sqlerr.ErrReadOnly)
	errQueryOnly      = fmt.Errorf("%w: PRAGMA query_only is on", sqlerr.ErrReadOnly)
)

// run takes one statement through the stages, and accounts for it.
func (c *Conn) run(ctx context.Context, s *statement, args []value.Value) (*result, error) {
	e, waited := errandOf(s.text, s.steers), c.waited
	defer c.leave(c.enter(e))
	if n := len(c.open); n > 0 { // so what has been read since the last statement was for its rows
		c.open[n-1].keysRead += c.takeKeysRead()
	}
	rows, err := c.dispatch(ctx, s, args)
	err, waited = c.explained(err), c.waited-waited
	var t *timing
	// A blocking pop, WAIT FOR INDEX and PRAGMA wait_for_archive are meant to wait.
	if _, waits := s.Statement.(*parser.WaitForIndex); c.db.config.Store.Logger != nil && !waits && !s.blocks && !waitsForArchive(s.Statement) {
		t = new(c.timingOf(ctx, e, waited))
		t.prompt = session.ReadsPromptly(ctx)
	}
	if err == nil && rows.run != nil {
		rows.statement, rows.began, rows.waited, rows.timing = s, e.began, waited, t
		return rows, nil
	}
	if s.usage.add(c.slot, cost{1, c.takeKeysRead(), clock.Elapsed() - e.began, waited}); t != nil {
		c.logIfSlow(t, err)
	}
	return rows, err
}

// dispatch gives a statement the snapshot or the transaction that it needs.
func (c *Conn) dispatch(ctx context.Context, s *statement, args []value.Value) (_ *result, err error) {
	defer c.rollBackOnPanic(&err)
	// ROLLBACK is what a caller says after its context has ended, and it must free the turn.
	if rollback, ok := s.Statement.(*parser.Rollback); !ok || rollback.To != "" || c.tx == nil {
		if err := cmp.Or(c.checkUsable(), ctx.Err()); err != nil {
			return nil, err
		}
		if err := c.checkNotCancelled(); err != nil {
			if _, commits := s.Statement.(*parser.Commit); commits && c.checkEndable("commit") == nil {
				err = errors.Join(err, c.rollback())
			}
			return nil, err
		}
	}
	c.setIdle(false)
	defer c.setIdle(true)
	if handled, err := c.control(ctx, s.Statement); err != nil {
		return nil, err
	} else if handled {
		return c.newResult(), nil
	}
	if vacuum, ok := s.Statement.(*parser.Vacuum); ok {
		return c.newResult().opened(c.cancellable(ctx, func(ctx context.Context) error { return c.vacuumInto(ctx, s, vacuum.Into, args) }))
	}
	switch _, makesIndex := s.Statement.(*parser.CreateIndex); {
	case !s.writes:
		return c.read(ctx, s, args)
	case c.settings.QueryOnly:
		return nil, errQueryOnly
	case c.db.config.ReadOnly:
		return nil, errOpenedReadOnly
	case c.tx == nil && s.blocks:
		return c.popOrWait(ctx, s, args)
	case c.tx == nil && makesIndex:
		return c.buildOnline(ctx, s, args)
	case c.tx == nil:
		return c.writeAlone(ctx, s, args)
	case c.tx.deferred:
		if err := c.stopDeferring(ctx); err != nil {
			return nil, err
		}
		return c.write(ctx, s, args)
	case c.tx.writer == nil:
		return nil, sqlerr.ErrReadOnly
	default:
		return c.write(ctx, s, args)
	}
}

// read starts a query on a state that stays as it is until the rows are closed.
func (c *Conn) read(ctx context.Context, s *statement, args []value.Value) (*result, error) {
	rows := c.newResult()
	var reader kv.Reader
	switch {
	case c.tx == nil, c.tx.reader == nil && !c.readsData(s):
		err := c.catchUpFor(ctx, s)
		if err != nil {
			return nil, err
		}
		if rows.snapshot, err = c.db.engine.store.Snapshot(); err != nil {
			return nil, err
		}
		reader = rows.snapshot
	case c.tx.writer != nil:
		rows.snapshot, rows.within = c.tx.writer.View(), c.tx
		reader = rows.snapshot
	default:
		if c.tx.reader == nil {
			if err := c.startDeferredRead(ctx); err != nil {
				return nil, err
			}
		}
		reader, rows.within = c.tx.reader, c.tx
	}
	return rows.opened(c.start(ctx, rows, s, &executor.Env{Reader: reader, Args: args}))
}

// write runs a statement in the open transaction, whole or not at all.
func (c *Conn) write(ctx context.Context, s *statement, args []value.Value) (*result, error) {
	tx := c.tx.writer
	before, view := c.mark(), tx.View()
	rows := c.newResult()
	err := c.start(ctx, rows, s, &executor.Env{Reader: view, Tx: tx, Args: args})
	if view.Close(); err == nil {
		err = c.redirectChildren(ctx, c.state.Drops.Parents[len(before.drops.Parents):])
	}
	resolution := catalog.ConflictDefault
	if rows.run != nil {
		resolution, rows.affected = rows.run.Resolution(), rows.run.RowsAffected()
	}
	if err != nil && resolution != catalog.ConflictFail && c.tx.lone {
		resolution = catalog.ConflictRollback // which comes to the same, and is cheaper
	}
	if err != nil && resolution != catalog.ConflictFail && resolution != catalog.ConflictRollback {
		if undoErr := c.undoTo(before); undoErr != nil {
			resolution, err = catalog.ConflictRollback, joinIfNew(err, undoErr)
		}
	}
	if tx.Release(before.writes); resolution == catalog.ConflictRollback {
		undoErr := c.rollback()
		err = joinIfNew(sqlerr.AfterRollback(err, undoErr), undoErr)
	}
	return rows.opened(err)
}

// joinIfNew adds the error of an undoing to that of its statement. A transaction that has broken gives the same one for both.
func joinIfNew(err, undoErr error) error {
	if errors.Is(err, undoErr) {
		return err
	}
	return errors.Join(err, undoErr)
}

// writeAlone gives a statement a transaction of its own. Its rows come only after the commit.
func (c *Conn) writeAlone(ctx context.Context, s *statement, args []value.Value) (*result, error) {
	if err := c.beginUnconfirmed(ctx); err != nil {
		return nil, err
	}
	return c.writeAndCommit(ctx, s, args)
}

// writeAndCommit runs a statement in a transaction that was begun for it alone, and ends that.
func (c *Conn) writeAndCommit(ctx context.Context, s *statement, args []value.Value) (*result, error) {
	c.tx.lone = true
	rows, err := c.write(ctx, s, args)
	if c.tx != nil { // also after OR FAIL, which keeps its earlier rows
		if commitErr := c.commitOrRollback(context.WithoutCancel(ctx)); commitErr != nil {
			if c.settings.Compat {
				err = nil // SQLite gives only the code of the commit, which says that no rows were kept
			}
			err = errors.Join(err, commitErr)
			switch s.Statement.(type) {
			case *parser.Insert, *parser.Update, *parser.Delete: // which has counted rows that it has not changed after all
				c.state.TotalChanges, c.state.Changes = c.state.TotalChanges-c.state.Changes, 0
			}
		}
	}
	if err != nil && rows != nil {
		rows.abandon(err)
		rows = nil
	}
	return rows, err
}

// start plans the statement and begins its run, which it gives to rows.
func (c *Conn) start(ctx context.Context, rows *result, s *statement, env *executor.Env) (err error) {
	defer sqlerr.Catch(&err)
	if err := c.complete(env); err != nil {
		return err
	}
	compiled, err := c.compile(ctx, s, env.Schema)
	if err != nil {
		return err
	}
	rows.rows.Columns = compiled.columns
	if explain, ok := s.Statement.(*parser.Explain); ok {
		rows.run = compiled.program.Explain(ctx, *env, explain.Analyze)
	} else {
		rows.run = compiled.program.Start(ctx, *env)
	}
	if compiled.key.owner != 0 && env.Tx != nil && !c.mayOwn {
		schema, err := env.Catalog.Schema(env.Tx)
		c.mayOwn = err == nil && schema.HasTemporary(c.owner)
	}
	return rows.run.Err()
}

// complete fills in all of env that follows from its reader and the connection.
func (c *Conn) complete(env *executor.Env) (err error) {
	env.Catalog, env.Session, env.MemoryLimit = c.db.engine.catalog, &c.state, c.db.config.MemoryLimit
	c.state.DeferForeignKeys = c.settings.DeferForeignKeys
	c.state.ChecksOrphansAtCommit = c.tx != nil && !c.tx.lone && !c.settings.AskedForeignKeys
	if cluster := c.db.engine.cluster; cluster != nil && c.db.guest != nil {
		c.settings.Functions = cluster.functions.Load()
	}
	env.Closing, env.Cores, env.Functions = c.db.closing, &c.db.engine.cores, c.settings.Functions
	env.Cancelled = &c.activity.cancelled
	if err := c.db.engine.keepUp(env.Reader); err != nil {
		return err
	}
	if env.Schema, err = env.Catalog.Schema(env.Reader); err == nil {
		env.Time, env.Clock = c.timeOf(env.Schema), c.db.engine.time.clock
	}
	return err
}
