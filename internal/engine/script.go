package engine

import (
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// A script is a text of several statements. They are parsed one at a time as they run, and are not
// cached, so a dump of any length needs the memory of only one statement. A script is no transaction:
// if its third statement fails, the first two stay done, and the error starts with the third's line.
type script string

func (script) Describe() session.Kind { return session.Script }

func (c *Conn) execScript(ctx context.Context, text script, args []driver.NamedValue) (outcome session.Result, err error) {
	err = c.runScript(text, args, func(s *statement, values []value.Value) (err error) {
		outcome, err = c.drain(c.run(ctx, s, values))
		return err
	})
	return outcome, err
}

// queryScript returns the rows of the last statement.
func (c *Conn) queryScript(ctx context.Context, text script, args []driver.NamedValue) (rows *result, err error) {
	left := 0
	for range parser.Split(string(text)) {
		left++
	}
	err = c.runScript(text, args, func(s *statement, values []value.Value) (err error) {
		if left--; left == 0 {
			rows, err = c.run(ctx, s, values)
		} else {
			_, err = c.drain(c.run(ctx, s, values))
		}
		return err
	})
	return rows, err
}

func (c *Conn) runScript(text script, args []driver.NamedValue, run func(*statement, []value.Value) error) error {
	// Arguments that do not fit are found before any statement has run.
	if len(args) > 0 {
		var names scriptNames
		if err := c.eachStatement(text, args, func(s *statement, _ []value.Value) error { names.add(s); return nil }); err != nil {
			return err
		}
		if err := names.check(args); err != nil {
			return err
		}
	}
	before := c.tx
	err := c.eachStatement(text, args, run)
	if err != nil && c.tx != nil && c.tx != before {
		c.tx.leftOpen = true
	}
	return err
}

func (c *Conn) eachStatement(text script, args []driver.NamedValue, visit func(*statement, []value.Value) error) error {
	binder := argumentBinder{given: args, times: &c.db.config.Times, inScript: true}
	for piece := range parser.Split(string(text)) {
		s, err := parseStatement(piece)
		if err != nil {
			return err
		}
		values, err := binder.take(s)
		if err == nil {
			err = visit(s, values)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", piece.Line, err)
		}
	}
	return binder.checkAllTaken()
}
