package sett

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
)

type savepoint struct {
	name string
	mark kv.Savepoint
}

func (c *Conn) savepoint(ctx context.Context, name string) error {
	if c.tx == nil {
		if err := c.begin(ctx, false); err != nil {
			return err
		}
		c.tx.bySavepoint = true
	}
	s := savepoint{name: name}
	if c.tx.writer != nil {
		s.mark = c.tx.writer.Savepoint()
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
	return 0, fmt.Errorf("no such savepoint: %s", name)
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
	if err := t.writer.RollbackTo(t.savepoints[i].mark); err != nil {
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
		t.writer.Release(t.savepoints[i].mark)
	}
	t.savepoints = t.savepoints[:i]
	return nil
}
