package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner"
	"github.com/settdb/sett/planner/plan"
)

// A transaction either reads or writes. One that reads holds a snapshot, and never waits. One that writes
// holds the writers' turn, which the store gives to one transaction at a time, so that no two can conflict.
// A deferred one (deferred.go) starts with neither.
//
// A transaction starts in one of four ways, which decides what may end it: BEGIN (COMMIT or ROLLBACK),
// SAVEPOINT (releasing that savepoint too), a call of Begin (only End), or a write outside any
// transaction (the end of that statement). Every way ends in Conn.end, which closes the rows that
// depend on the transaction and gives up the snapshot or the turn, even after a panic.

type transaction struct {
	// reader is writer if that is set, or else snapshot.
	reader   kv.Reader
	writer   kv.Tx
	snapshot kv.Snapshot
	// began is the writer's timestamp before its first write.
	began uint64
	// time is taken along with its first reader (time.go).
	time int64
	// deferred says that it has no writer yet, but may get one.
	deferred   bool
	waivesSync bool
	// holdsOffSweeper says that it is among the readers of the sweepGate.
	holdsOffSweeper bool

	savepoints []savepoint
	// bySavepoint says that SAVEPOINT began the transaction, so that releasing it commits.
	bySavepoint bool
	// leftOpen says that a script began it, and failed before its COMMIT.
	leftOpen bool
	// lone says that it is one statement's own.
	lone bool
	// measuredAt holds the count of changes at which the transaction measured a table.
	measuredAt map[catalog.Space]int64
	// collected is how many of the keys that reader has read are accounted for.
	collected int64
	// cancelled says that it holds nothing any more, and only waits for its client to end it.
	cancelled atomic.Bool
}

var errNestedBegin = errors.New("cannot start a transaction within a transaction")

func newTransaction(ctx context.Context) *transaction {
	return &transaction{waivesSync: session.WaivesSync(ctx)}
}

func (c *Conn) begin(ctx context.Context, readOnly bool) error {
	if c.tx != nil {
		return errNestedBegin
	}
	if readOnly || c.db.config.ReadOnly || c.settings.QueryOnly {
		t := newTransaction(ctx)
		err := t.startReading(ctx, c.db)
		if err == nil {
			c.tx = t
		}
		return err
	}
	if err := c.db.engine.confirmTerm(ctx); err != nil {
		return err
	}
	return c.beginUnconfirmed(ctx)
}

// beginUnconfirmed starts a writing transaction of which no client hears anything before its end.
func (c *Conn) beginUnconfirmed(ctx context.Context) error {
	t := newTransaction(ctx)
	writer, err := c.takeTurn(ctx)
	if err == nil {
		t.startWriting(c.db.engine, writer)
		c.tx = t
	}
	return err
}

func (t *transaction) startReading(ctx context.Context, db *DB) error {
	if err := db.CatchUp(ctx); err != nil {
		return err
	}
	snapshot, err := db.engine.store.Snapshot()
	if err != nil {
		return err
	}
	if err := db.engine.keepUp(snapshot); err != nil {
		snapshot.Close()
		return err
	}
	t.snapshot, t.reader, t.time, t.collected = snapshot, snapshot, db.engine.time.now(), 0
	return nil
}

func (t *transaction) startWriting(e *engine, writer kv.Tx) {
	if t.reader == nil {
		t.time = e.time.now()
	}
	t.writer, t.reader, t.began, t.deferred, t.collected = writer, writer, writer.Timestamp(), false, 0
	signal(e.sweeper.gate.eased)
	if t.waivesSync {
		writer.WaiveSync()
	}
}

// setIdle tells the store whether a writing transaction is waiting for its client. Only
// that time counts towards the busy timeout of the writers behind it.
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
	c.collectKeysRead()
	c.tx = nil
	c.admitSweeper(t)
	for _, rows := range slices.Backward(c.open) {
		if rows.within == t {
			rows.abandon(sqlerr.ErrTxDone)
		}
	}
	defer c.logIfLong(t, c.giveUpTurn())
	err := c.finish(t, commit)
	for table, changes := range c.state.Changed {
		// Statistics that saw changes which are now undone need refreshing too.
		if _, measured := t.measuredAt[table]; commit || measured {
			c.db.engine.catalog.Tracker(table).Add(changes)
			c.db.engine.refreshIfDue(table)
		}
	}
	c.state.EndTransaction()
	c.settings.DeferForeignKeys = false
	return err
}

// finish lets go of the snapshot or the turn, whatever happens.
func (c *Conn) finish(t *transaction, commit bool) (err error) {
	defer sqlerr.Catch(&err)
	if t.snapshot != nil {
		defer t.snapshot.Close()
	}
	switch {
	case t.writer == nil:
		return nil
	case commit:
		defer func() { _ = t.writer.Rollback() }() // which does nothing unless Commit panics
		if t.writer.Timestamp() != t.began {
			if err := errors.Join(c.db.engine.stampCommit(t), c.announceChanges(t)); err != nil {
				return err
			}
			c.db.engine.commits.note(c.owner, t.began+1)
		}
		posted, err := c.state.Commit(t.writer)
		if len(posted) > 0 {
			c.db.engine.workers.notePosted(posted)
		}
		return err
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
	tables := c.state.DeferredTables()
	if len(tables) == 0 {
		return nil
	}
	return c.runUpkeep(ctx, func(in planner.Input) (*plan.Plan, error) { return planner.BuildVerify(in, tables) })
}

// runUpkeep plans and runs, in the open transaction, work that its statements have left to be done. A nil plan has nothing to do.
func (c *Conn) runUpkeep(ctx context.Context, build func(planner.Input) (*plan.Plan, error)) error {
	view := c.tx.writer.View()
	defer view.Close()
	env := executor.Env{Reader: view, Tx: c.tx.writer}
	if err := c.complete(&env); err != nil {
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

// Begin implements session.Session.
func (c *Conn) Begin(ctx context.Context, mode session.Mode) error {
	if mode == session.Nested {
		defer c.leave(c.enter(errand{}))
		return c.worded(c.beginNested(ctx))
	}
	return c.worded(c.timed(ctx, "BEGIN", func() error { return c.beginManaged(ctx, mode) }))
}

// End implements session.Session.
func (c *Conn) End(ctx context.Context, outcome session.Outcome) error {
	if c.nested > 0 || outcome == session.Rollback {
		defer c.leave(c.enter(errand{}))
	}
	if c.nested > 0 {
		return c.worded(c.endNested(ctx, outcome))
	}
	defer func() { c.managed = false }()
	if outcome == session.Rollback {
		return c.worded(c.rollback())
	}
	defer c.leaveLine()
	return c.worded(c.timed(ctx, "COMMIT", func() error { return c.commitManaged(ctx) }))
}

func (c *Conn) beginManaged(ctx context.Context, mode session.Mode) (err error) {
	defer c.rollBackOnPanic(&err)
	if err := errors.Join(c.checkUsable(), ctx.Err()); err != nil {
		return err
	}
	if mode == session.Deferred {
		err = c.beginDeferred(ctx)
	} else {
		err = c.begin(ctx, mode == session.ReadOnly)
	}
	if err != nil {
		return err
	}
	c.managed = true
	c.setIdle(true)
	return nil
}

// commitManaged ends the transaction in any case.
func (c *Conn) commitManaged(ctx context.Context) (err error) {
	defer c.rollBackOnPanic(&err)
	if err := errors.Join(c.checkUsable(), ctx.Err(), c.checkNotCancelled()); err != nil {
		return errors.Join(err, c.rollback())
	}
	if c.tx == nil {
		return sqlerr.ErrTxDone
	}
	if err := c.releaseNextClaimant(ctx); err != nil {
		return errors.Join(err, c.rollback())
	}
	c.setIdle(false)
	return c.commitOrRollback(ctx)
}
