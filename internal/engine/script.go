package engine

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// A script is a text of several statements. It is no transaction: if its third statement fails, the
// first two stay done, and the error starts with the third's line.
//
// A short script is parsed whole and cached. Each of its statements then keeps a plan, as one on its own
// does, and checks it just before it runs. So a statement sees what the earlier ones did to the schema and
// the pragmas. A long script is parsed as it runs, so a dump of any length needs the memory of only one statement.
type script struct {
	text string
	// parsed is nil if the script is long or has a syntax error, which must wait until its statement is reached.
	parsed []scriptStatement
}

type scriptStatement struct {
	*statement
	line int
}

func (*script) Describe() session.Kind { return session.Script }
func (*script) Effect() session.Effect { return session.Unbounded }

func (c *statementCache) prepareScript(text string) *script {
	unparsed := &script{text: text}
	if len(text) > longestCached || unparsed.length() > longestCachedScript {
		return unparsed
	}
	whole := &script{text: text}
	for s, err := range unparsed.statements {
		if err != nil {
			return unparsed
		}
		s.usage = new(usage)
		whole.parsed = append(whole.parsed, s)
	}
	c.add(text, whole, len(whole.parsed))
	return whole
}

// length counts the statements.
func (s *script) length() (n int) {
	if s.parsed != nil {
		return len(s.parsed)
	}
	for range parser.Split(s.text) {
		n++
	}
	return n
}

// statements yields each statement in turn, or else its syntax error.
func (s *script) statements(yield func(scriptStatement, error) bool) {
	if s.parsed != nil {
		for _, next := range s.parsed {
			if !yield(next, nil) {
				return
			}
		}
		return
	}
	for piece := range parser.Split(s.text) {
		if next, err := parseStatement(piece); !yield(scriptStatement{next, piece.Line}, err) {
			return
		}
	}
}

func (c *Conn) execScript(ctx context.Context, text *script, args []driver.NamedValue) (outcome session.Result, err error) {
	err = c.runScript(text, args, func(s *statement, values []value.Value) (err error) {
		if outcome, err = c.drain(c.run(ctx, s, values)); err == nil {
			outcome = c.reported(s, outcome)
		}
		return err
	})
	return outcome, err
}

// queryScript returns the rows of the last statement.
func (c *Conn) queryScript(ctx context.Context, text *script, args []driver.NamedValue) (rows *result, err error) {
	left := text.length()
	err = c.runScript(text, args, func(s *statement, values []value.Value) (err error) {
		if left--; left == 0 {
			rows, err = c.run(ctx, s, values)
		} else {
			_, err = c.drain(c.run(ctx, s, values))
		}
		return err
	})
	if rows != nil {
		rows.endsScript = true
	}
	return rows, err
}

func (c *Conn) runScript(text *script, args []driver.NamedValue, run func(*statement, []value.Value) error) error {
	// Arguments that do not fit are found before any statement has run.
	if len(args) > 0 {
		if err := c.checkArguments(text, args); err != nil {
			return err
		}
	}
	defer c.leave(c.enter(errand{})) // so that a cancel cannot be lost between two statements
	before := c.tx
	begun := false
	err := c.eachStatement(text, args, func(s *statement, values []value.Value) error {
		err := run(s, values)
		if err != nil && begun {
			return c.stoppedScript(err)
		}
		begun = true
		return err
	})
	if err != nil && c.tx != nil && c.tx != before {
		c.tx.leftOpen = true
	}
	return err
}

func (c *Conn) checkArguments(text *script, args []driver.NamedValue) error {
	var names scriptNames
	anyNamed := slices.ContainsFunc(args, isNamed)
	err := c.eachStatement(text, args, func(s *statement, _ []value.Value) error {
		if anyNamed {
			names.add(s)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return names.check(args)
}

func (c *Conn) eachStatement(text *script, args []driver.NamedValue, visit func(*statement, []value.Value) error) error {
	binder := argumentBinder{given: args, times: c.conventions(), inScript: true}
	for s, err := range text.statements {
		if err != nil {
			return err
		}
		values, err := binder.take(s.statement, nil)
		if err == nil {
			err = visit(s.statement, values)
		}
		if err != nil && c.settings.Compat { // the error must start with SQLite's words
			return err
		} else if err != nil {
			return fmt.Errorf("line %d: %w", s.line, err)
		}
	}
	return binder.checkAllTaken()
}
