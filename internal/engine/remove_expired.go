package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/keyspace"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
)

// An expired row is hidden at once, but its cascades, triggers and feeds follow only when it is removed. A dump that left
// out the row and had none of those would be a state that no removal ever completes: children without their parent, a counter
// that is too high. So a dump starts with PRAGMA remove_expired, which does the sweeper's work inside the present transaction.
//
// A transaction that may not write does nothing unless some waiting row has such effects. If it has not read yet, and the database
// is open for writing, it has the rows removed in another transaction, and takes a new snapshot. Otherwise it rehearses that: it takes
// the writers' turn, removes the rows, reads on in the result, and rolls that back at its end. Writers wait meanwhile.

var errRehearsalTooLate = fmt.Errorf("%w: expired rows wait, and the database has changed since this transaction first read", sqlerr.ErrBusy)

func (c *Conn) removeExpired(ctx context.Context, s *parser.Pragma) error {
	if s.Arg != nil || s.Name.Schema != "" {
		return fmt.Errorf("PRAGMA %s takes no argument and no database's name", s.Name.Name)
	}
	mayWrite := !c.db.config.ReadOnly && !c.settings.QueryOnly
	switch t := c.tx; {
	case t == nil && c.db.config.ReadOnly:
		return errOpenedReadOnly
	case t == nil && c.settings.QueryOnly:
		return errQueryOnly
	case t == nil:
		return c.sweepAlone(ctx, false)
	case t.writer != nil && c.settings.QueryOnly:
		if due, err := c.duePerishables(true); len(due) == 0 {
			return err
		}
		return errQueryOnly
	case t.writer != nil:
		return c.sweepAll(ctx, false)
	case t.reader == nil:
		if err := c.startDeferredRead(ctx); err != nil {
			return err
		}
	}
	unread := c.tx.reader.KeysRead() == 0
	if due, err := c.duePerishables(true); len(due) == 0 {
		return err
	}
	if !c.tx.deferred || !mayWrite {
		return c.sweepForReader(ctx, unread)
	}
	if unread { // so it need not be stale
		c.tx.snapshot.Close()
		c.tx.snapshot, c.tx.reader = nil, nil
	}
	if err := c.stopDeferring(ctx); err != nil {
		return err
	}
	return c.sweepAll(ctx, false)
}

// sweepAlone is sweepAll in a transaction of its own.
func (c *Conn) sweepAlone(ctx context.Context, noticeableOnly bool) (err error) {
	defer c.rollBackOnPanic(&err)
	if err := c.begin(ctx, false); err != nil {
		return err
	}
	c.tx.lone = true
	if err := c.sweepAll(ctx, noticeableOnly); err != nil {
		return errors.Join(err, c.rollback())
	}
	return c.commitOrRollback(ctx)
}

// sweepNoticeable is sweepAlone in a session of its own.
func (h host) sweepNoticeable(ctx context.Context) error {
	c := h.connect()
	defer c.db.engine.roster.remove(c)
	defer c.leave(c.enter(errandOf("-- "+sweeping, false)))
	return c.sweepAlone(ctx, true)
}

// sweepForReader moves a transaction that may not write to a state without the rows that have expired for it.
func (c *Conn) sweepForReader(ctx context.Context, unread bool) error {
	t, e := c.tx, c.db.engine
	if _, rehearsed := t.snapshot.(*rehearsal); rehearsed {
		return nil
	}
	if c.admitSweeper(t); e.replica != nil {
		return c.sweepOnPrimary(ctx, unread)
	}
	if h := e.sweeper.latestHost(); h.db != nil && unread && len(c.open) == 0 {
		if err := c.cancellable(ctx, h.sweepNoticeable); err != nil && !isRefusal(err) && !errors.Is(err, sqlerr.ErrClosed) {
			return err
		}
		if err := c.renewSnapshot(); err != nil {
			return err
		}
		if due, err := c.duePerishables(true); len(due) == 0 {
			return err
		}
	}
	return c.rehearseSweeps(ctx, unread)
}

// renewSnapshot moves a transaction that has read nothing to the latest state. Its time stays, since more rows may have fallen due by now.
func (c *Conn) renewSnapshot() error {
	snapshot, err := c.db.engine.store.Snapshot()
	if err != nil {
		return err
	}
	c.collectKeysRead()
	c.tx.snapshot.Close()
	c.tx.snapshot, c.tx.reader, c.tx.collected = snapshot, snapshot, 0
	return nil
}

// duePerishables lists those of which something has expired for the transaction. It may leave out those whose removal no query could notice.
func (c *Conn) duePerishables(noticeableOnly bool) (due []perishable, _ error) {
	schema, err := c.db.engine.catalog.Schema(c.tx.reader)
	if err != nil {
		return nil, err
	}
	for _, p := range perishablesOf(schema) {
		if !slices.Contains([]catalog.Session{0, c.owner}, p.table.Owner) {
			continue
		}
		if noticeableOnly {
			if noticeable, err := c.isNoticeable(schema, p); err != nil {
				return nil, err
			} else if !noticeable {
				continue
			}
		}
		if at, found, err := p.nextDue(c.tx.reader, nil); err != nil {
			return nil, err
		} else if found && at <= c.tx.time {
			due = append(due, p)
		}
	}
	return due, nil
}

// isNoticeable reports whether a query could notice the removal of what has expired. It never could that of a deleted set's keys.
func (c *Conn) isNoticeable(schema *catalog.Schema, p perishable) (bool, error) {
	if p.space != layout.SetsDue {
		return hasDependents(schema, p.table), nil
	}
	r := c.tx.reader
	for due, err := range keyspace.DueBy(r, c.tx.time, nil) {
		if err != nil {
			return false, err
		}
		state, stateErr := keyspace.StateOf(r, due.Set)
		isQueue, queueErr := catalog.HasJobState(r, due.Set)
		if err := errors.Join(stateErr, queueErr); err != nil || state.ExpiredAt(c.tx.time) && (isQueue || hasDependents(schema, p.table)) {
			return err == nil, err
		}
	}
	return false, nil
}

func hasDependents(schema *catalog.Schema, table *catalog.Table) bool {
	return len(schema.Children(table))+len(schema.Feeds(table))+len(schema.TriggersOn(&table.Object)) > 0
}

// sweepAll makes one pass over all that has expired. As the sweeper does, it passes over what cannot be removed.
func (c *Conn) sweepAll(ctx context.Context, noticeableOnly bool) error {
	due, err := c.duePerishables(noticeableOnly)
	if err != nil {
		return err
	}
	for _, p := range due {
		s := sweep{perishable: p, stuck: true} // so it never looks back, whatever triggers add
		for {
			at, found, err := s.nextDue(c.tx.writer, s.after)
			if err != nil {
				return err
			} else if !found || at > c.tx.time {
				break
			}
			if err = s.step(ctx, c, time.Time{}); isFatal(err) {
				return err
			}
			c.db.engine.workers.report(sweeping, err)
		}
	}
	return nil
}

// rehearseSweeps moves a reading transaction to the state that sweepAll would leave. One that has not read yet may move past later commits too.
func (c *Conn) rehearseSweeps(ctx context.Context, unread bool) error {
	t, e := c.tx, c.db.engine
	writer, err := c.takeTurn(ctx)
	if err != nil {
		return err
	}
	now := t.time
	if writer.Timestamp() != t.snapshot.Timestamp() {
		if !unread || len(c.open) > 0 {
			return c.refuseTurn(writer, errRehearsalTooLate)
		}
		now = e.time.now()
	}
	changes := c.state.TotalChanges
	c.tx = &transaction{reader: writer, writer: writer, time: now, lone: true}
	err = guard(func() error { return c.sweepAll(ctx, true) })
	c.tx, c.state.TotalChanges = t, changes
	if c.state.EndTransaction(); err != nil {
		return c.refuseTurn(writer, err)
	}
	writer.SetIdle(true)
	t.snapshot = &rehearsal{Snapshot: writer.View(), writer: writer, earlier: t.snapshot}
	t.reader, t.time, t.deferred, t.collected = t.snapshot, now, false, 0
	return nil
}

// A rehearsal is a view of writes that are undone when it closes.
type rehearsal struct {
	kv.Snapshot
	writer  kv.Tx
	earlier kv.Snapshot // which open rows may still be reading
}

func (r *rehearsal) Close() {
	r.Snapshot.Close()
	r.earlier.Close()
	_ = r.writer.Rollback() // the next Begin undoes whatever this could not
}
