package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// A savepoint is a named state of a transaction. Until the transaction can write, its mark is empty.
type savepoint struct {
	name string
	mark mark
}

// A mark is a state that a writing transaction can go back to.
type mark struct {
	writes kv.Savepoint
	drops  executor.Drops
}

func (c *Conn) mark() mark { return mark{c.tx.writer.Savepoint(), c.state.Drops} }

func (c *Conn) undoTo(m mark) error {
	c.state.Drops = m.drops
	return c.tx.writer.RollbackTo(m.writes)
}

func (c *Conn) savepoint(ctx context.Context, name string) error {
	if c.tx == nil {
		var err error
		if c.settings.Compat {
			err = c.beginDeferred(ctx)
		} else {
			err = c.begin(ctx, false)
		}
		if err != nil {
			return err
		}
		c.tx.bySavepoint = true
	}
	s := savepoint{name: name}
	if c.tx.writer != nil {
		s.mark = c.mark()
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
	return 0, sqlerr.NoSuch("savepoint", name, "")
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
	if err := c.undoTo(t.savepoints[i].mark); err != nil {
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
		t.writer.Release(t.savepoints[i].mark.writes)
	}
	t.savepoints = t.savepoints[:i]
	return nil
}

// nestedName names the savepoints of session.Nested. They can share it, since the innermost hides the others.
const nestedName = "sett"

func (c *Conn) beginNested(ctx context.Context) error {
	switch err := cmp.Or(c.checkUsable(), c.checkNotCancelled()); {
	case err != nil:
		return err
	case c.tx == nil:
		return errors.New("cannot nest a transaction: none is open")
	case c.tx.deferred && !c.settings.QueryOnly && !c.db.config.ReadOnly:
		// If the part read first, any commit before its first write would have that refused.
		if err := c.stopDeferring(ctx); err != nil {
			return err
		}
		c.setIdle(true)
	case c.tx.writer == nil:
		return sqlerr.ErrReadOnly
	}
	c.nested++
	return c.savepoint(ctx, nestedName)
}

func (c *Conn) endNested(ctx context.Context, outcome session.Outcome) error {
	if c.nested--; c.tx == nil { // a failure took the whole transaction with it
		if outcome == session.Commit {
			return sqlerr.ErrTxDone
		}
		return nil
	}
	if c.tx.cancelled.Load() {
		if outcome == session.Commit {
			return errTxCancelled
		}
		return nil
	}
	if outcome == session.Commit {
		return c.release(ctx, nestedName)
	}
	return cmp.Or(c.rollbackTo(nestedName), c.release(ctx, nestedName))
}
