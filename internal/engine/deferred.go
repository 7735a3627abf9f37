package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/settings"
)

// A program that was written for SQLite may keep a plain BEGIN open just to read, and write through another
// connection meanwhile. It would wait for itself if BEGIN took the writers' turn. So under compat=sqlite such a
// transaction is deferred: it holds nothing at first, takes a snapshot at its first read, and the turn at its first write.
//
// It stays serializable because it may write only if all that it has read is still true:
//
//	A: BEGIN; SELECT n FROM t       reads 1
//	B: UPDATE t SET n = n + 1       commits
//	A: UPDATE t SET n = 2           is refused as busy, and A can only read on or start again
//
// As in SQLite, any session's commit makes a snapshot stale, whatever it changed. The commits of background
// work do not: they change no row, and a program with one connection must never be told that it is busy. The
// sweeper does change rows, so it waits instead (sweep_gate.go).

var errStaleSnapshot = sqlerr.InSQLite(
	fmt.Errorf("%w: another connection has written since this transaction first read", sqlerr.ErrBusy), sqlerr.CodeBusySnapshot, "")

// beginDeferred starts a transaction that holds nothing yet.
func (c *Conn) beginDeferred(ctx context.Context) error {
	if c.tx != nil {
		return errNestedBegin
	}
	c.tx = newTransaction(ctx)
	c.tx.deferred = true
	return nil
}

// startDeferredRead gives a deferred transaction its snapshot.
func (c *Conn) startDeferredRead(ctx context.Context) error {
	t, gate := c.tx, &c.db.engine.sweeper.gate
	if c.db.config.ReadOnly { // so it cannot go stale
		return t.startReading(ctx, c.db)
	}
	t.holdsOffSweeper = true
	err := gate.enter(ctx, c.owner)
	if err == nil {
		err = t.startReading(ctx, c.db)
	}
	if err != nil {
		c.admitSweeper(t)
		return err
	}
	gate.note(c.owner, t.snapshot.Timestamp())
	return nil
}

// admitSweeper is for a transaction that has no more use for a fresh snapshot.
func (c *Conn) admitSweeper(t *transaction) {
	if t.holdsOffSweeper {
		t.holdsOffSweeper = false
		c.db.engine.sweeper.gate.leave(c.owner)
	}
}

// stopDeferring gives a deferred transaction the writers' turn. If that fails, the transaction is as it was.
func (c *Conn) stopDeferring(ctx context.Context) error {
	t := c.tx
	if t.snapshot == nil || c.db.config.Cluster.LocalReads {
		if err := c.db.engine.confirmTerm(ctx); err != nil {
			return err
		}
	}
	writer, err := c.takeTurn(ctx)
	if err != nil {
		return err
	}
	if t.snapshot != nil {
		// The first test allows for a commit that was noted and then failed.
		if read := t.snapshot.Timestamp(); read != writer.Timestamp() && read < c.db.engine.commits.latestNotBy(c.owner) {
			return c.refuseTurn(writer, errStaleSnapshot)
		}
		if !slices.ContainsFunc(c.open, func(rows *result) bool { return rows.within == t }) {
			t.snapshot.Close()
			t.snapshot = nil
		}
	}
	c.collectKeysRead()
	t.startWriting(c.db.engine, writer)
	c.admitSweeper(t)
	for i := range t.savepoints {
		t.savepoints[i].mark = c.mark()
	}
	return nil
}

// readsData reports whether a statement that does not write can tell one state of the database from another.
// One that cannot, such as SELECT last_insert_rowid(), does not tie a deferred transaction to a snapshot.
func (c *Conn) readsData(s *statement) (reads bool) {
	switch statement := s.Statement.(type) {
	case *parser.Select:
		if statement.Core != nil && statement.Core.From != nil { // the usual case, which needs no search
			return true
		}
		parser.Visit(statement, func(*parser.Source) { reads = true })
		return reads
	case *parser.Pragma:
		return !slices.Contains(settings.Pragmas(), catalog.FoldName(string(statement.Name.Name)))
	}
	return true
}
