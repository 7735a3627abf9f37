package engine

import (
	"context"
	"os"
	"syscall"

	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
)

// This file holds what a session does for a program that was written for SQLite, besides deferring its transactions.

// worded returns an error as it is to leave the session.
func (c *Conn) worded(err error) error {
	switch {
	case err == nil:
		return nil
	case c.settings.Compat:
		return sqlerr.ForSQLite(c.inCluster(err))
	}
	return sqlerr.ForSett(c.inCluster(err))
}

// conventions returns the rules by which the session's arguments and results are converted.
func (c *Conn) conventions() *govalue.TimeFormat {
	if c.settings.Compat {
		return &c.db.compatTimes
	}
	return &c.db.config.Times
}

// reported returns what Exec says of a statement. SQLite's drivers give changes(), which a statement
// that is no INSERT, UPDATE or DELETE leaves alone. So the COMMIT of a script reports the insert before it.
func (c *Conn) reported(s *statement, outcome session.Result) session.Result {
	if c.settings.Compat {
		if _, isCommand := s.Statement.(*parser.Command); !isCommand {
			outcome.RowsAffected = c.state.Changes
		}
	}
	return outcome
}

// Check implements session.Session.
func (c *Conn) Check(ctx context.Context, prepared session.Statement) error {
	if text, ok := prepared.(*script); ok {
		for first, err := range text.statements { // the others may need what it makes
			if err != nil {
				return c.worded(err)
			}
			return c.Check(ctx, first.statement)
		}
	}
	s, ok := prepared.(*statement)
	if !ok {
		return nil
	}
	switch s.planned().(type) {
	case *parser.Select, *parser.Insert, *parser.Update, *parser.Delete,
		*parser.CreateTable, *parser.CreateIndex, *parser.CreateTrigger, *parser.AlterTable, *parser.Drop:
		return c.worded(c.plan(ctx, s))
	}
	return nil
}

// plan makes a statement's plan for the schema that the session sees now, and leaves it in the cache.
func (c *Conn) plan(ctx context.Context, s *statement) (err error) {
	defer c.leave(c.enter(errand{}))
	defer sqlerr.Catch(&err)
	if err := c.checkUsable(); err != nil {
		return err
	}
	if c.tx != nil && c.tx.cancelled.Load() { // what it could see is gone, and running the statement will say so
		return nil
	}
	var env executor.Env
	if c.tx != nil && c.tx.reader != nil {
		env.Reader = c.tx.reader
	} else {
		snapshot, err := c.db.engine.store.Snapshot()
		if err != nil {
			return err
		}
		defer snapshot.Close()
		env.Reader = snapshot
	}
	if err := c.complete(&env); err != nil {
		return err
	}
	_, err = c.compile(ctx, s, env.Schema)
	return err
}

// Register implements session.Session.
func (c *Conn) Register(add func(*function.Set)) {
	c.settings.Functions = c.settings.Functions.Clone()
	add(c.settings.Functions)
	c.db.engine.sweeper.serve(c.db, c.settings.Functions)
	c.db.engine.cluster.offer(c.settings.Functions)
	// A statement keeps one plan, and no other session can use this one's. In the shared cache, they would take turns replanning.
	if c.statements == &c.db.engine.statements {
		c.statements = new(statementCache)
		c.ownStatements.Store(c.statements)
	}
}

// removeIfEmpty makes way for a database's folder. SQLite takes an empty
// file for a new database, so programs make one first, often with os.CreateTemp.
func removeIfEmpty(path string) (removed bool) {
	file, err := os.Lstat(path)
	// Unlike os.Remove, Unlink cannot take the folder that another goroutine has just made there.
	return err == nil && file.Mode().IsRegular() && file.Size() == 0 && syscall.Unlink(path) == nil
}
