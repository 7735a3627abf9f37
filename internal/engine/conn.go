package engine

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/settings"
)

// A Conn is the engine's implementation of session.Session, which documents its exported methods.
type Conn struct {
	db *DB
	// owner marks the temporary objects that belong to this connection.
	owner    catalog.Session
	settings settings.Settings
	tuning   settings.Tuning
	polled   polledVersion
	// told is nil until a pragma has set something.
	told *toldPragmas
	// statements is the engine's cache, unless the connection has functions of its own.
	statements *statementCache
	// state is what statements leave for later ones, such as the last inserted key.
	state executor.Session
	tx    *transaction // nil outside a transaction
	// managed says that Begin started the transaction, so that only End may end it.
	managed bool
	// nested counts the calls of Begin with session.Nested that End has yet to match.
	nested int
	open   []*result
	// spareArgs and spareResult are left by an ended statement, so that the next need not allocate its own.
	spareArgs   []value.Value
	spareResult *result
	// firstResult and firstOpen spare a connection that runs one statement two allocations.
	firstResult result
	firstOpen   [1]*result
	// claimant is the connection's place in the line for a due member, or nil.
	claimant *waiter
	// feed is the change feed that the connection follows, or nil.
	feed    *followedFeed
	watches setWatches
	mayOwn  bool // some statement has seen temporary objects of this connection, or made one
	closed  bool
	// waits says that a call of Wait is under way.
	waits bool

	// activity, place and ownStatements are for other goroutines. The last is statements, if that is not the engine's cache.
	activity      activity
	place         rosterPlace
	ownStatements atomic.Pointer[statementCache]
	isBackground  bool // it is the sweeper's
	asking        turnContext
	hasTurn       bool
	alarms        []*time.Timer // of a transaction that has the turn, one for each logger
	// waited runs from the connection's start, and keysRead from the last statement's end.
	waited   time.Duration
	keysRead int64
	// slot is that of the core on which the latest statement began.
	slot int
}

// Prepare implements session.Session.
func (c *Conn) Prepare(_ context.Context, text string) (session.Statement, error) {
	s, err := c.statements.prepare(text)
	return s, c.worded(err)
}

// Exec implements session.Session.
func (c *Conn) Exec(ctx context.Context, s session.Statement, args []driver.NamedValue) (session.Result, error) {
	if text, ok := s.(*script); ok {
		outcome, err := c.execScript(ctx, text, args)
		return outcome, c.worded(err)
	}
	outcome, err := c.drain(c.query(ctx, s, args))
	if one, ok := s.(*statement); ok && err == nil {
		outcome = c.reported(one, outcome)
	}
	return outcome, c.worded(err)
}

// Query implements session.Session.
func (c *Conn) Query(ctx context.Context, s session.Statement, args []driver.NamedValue) (*session.Rows, error) {
	if text, ok := s.(*script); ok {
		return c.rowsOf(c.queryScript(ctx, text, args))
	}
	return c.rowsOf(c.query(ctx, s, args))
}

// Status implements session.Session.
func (c *Conn) Status() session.Status {
	return session.Status{
		Err: c.checkUsable(), InTransaction: c.tx != nil, LeftOpen: c.tx != nil && c.tx.leftOpen,
		Compat: c.settings.Compat, BeginsImmediate: c.db.config.BeginsImmediate,
	}
}

// KeysRead returns how many keys the open transaction has read. It is for tests.
func (c *Conn) KeysRead() int64 { return c.tx.reader.KeysRead() }

// Close implements session.Session.
func (c *Conn) Close() error {
	if c.closed {
		return nil
	}
	c.closed = true
	defer c.db.engine.roster.remove(c)
	if c.tx != nil {
		defer c.leave(c.enter(errand{}))
	}
	for len(c.open) > 0 {
		c.open[0].abandon(sqlerr.ErrClosed)
	}
	err := c.rollback()
	c.leaveLine()
	c.Unwatch()
	if c.mayOwn {
		c.db.engine.workers.cleanUpLater(c.owner)
	}
	return err
}

func (c *Conn) checkUsable() error {
	switch {
	case c.managed && c.tx == nil:
		return sqlerr.ErrTxDone
	case c.closed || c.db.closed.Load():
		return sqlerr.ErrClosed
	}
	return nil
}

// query binds the arguments of a text that is not a script, and runs it.
func (c *Conn) query(ctx context.Context, prepared session.Statement, args []driver.NamedValue) (*result, error) {
	binder := argumentBinder{given: args, times: c.conventions()}
	s, ok := prepared.(*statement)
	if !ok { // the text is blank
		return c.newResult(), errors.Join(c.checkUsable(), binder.checkAllTaken())
	}
	values, err := binder.take(s, c.spareArgs)
	c.spareArgs = nil
	if err == nil {
		err = binder.checkAllTaken()
	}
	if err != nil {
		return nil, err
	}
	rows, err := c.run(ctx, s, values)
	if err == nil {
		rows.args = values
	}
	return rows, err
}

// drain reads a statement's rows to their end, and drops them.
func (c *Conn) drain(rows *result, err error) (session.Result, error) {
	if err != nil {
		return session.Result{}, err
	}
	defer rows.Recycle()
	for rows.Next() {
		continue
	}
	return session.Result{RowsAffected: rows.affected, LastInsertID: c.state.LastInsertID}, rows.err
}
