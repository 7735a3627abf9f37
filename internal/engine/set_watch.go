package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/settdb/sett/catalog/keyspace"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/kv"
)

// A client watches a set, reads it, and later writes on the condition that what it read still holds. So a commit that
// its read could not see must count as a change. That is why a watch starts under the writers' turn: no transaction
// is then half done, and giving the turn back waits until all earlier commits are visible.

const (
	// mostWatchedBytes bounds the watches of a session. Each counts as its name and watchOverhead.
	mostWatchedBytes = 16 << 20
	watchOverhead    = 128
)

var errWatchesTooMany = fmt.Errorf("too many watched keys: they may take %d MiB", mostWatchedBytes>>20)

// setWatches are those of one connection.
type setWatches struct {
	byName map[string]setWatch
	bytes  int
}

// A setWatch is a set as it was when its watch began.
type setWatch struct {
	set      *executor.WatchedSet
	commits  uint64
	deadline int64 // zero if it had none, or had expired already
}

// Watch implements session.Watcher.
func (c *Conn) Watch(ctx context.Context, sets []string) error {
	return c.inCluster(c.timed(ctx, "WATCH", func() error { return c.watchAll(ctx, sets) }))
}

func (c *Conn) watchAll(ctx context.Context, sets []string) error {
	if err := c.checkUsable(); err != nil {
		return err
	} else if c.tx != nil {
		return errors.New("cannot watch within a transaction")
	}
	turn, err := c.takeTurn(ctx)
	if err != nil {
		return err
	}
	for _, name := range sets {
		if err = c.watch(turn, name); err != nil {
			break
		}
	}
	return c.refuseTurn(turn, err)
}

func (c *Conn) watch(latest kv.Reader, name string) error {
	w := &c.watches
	if _, watched := w.byName[name]; watched {
		return nil
	} else if w.bytes+len(name)+watchOverhead > mostWatchedBytes {
		return errWatchesTooMany
	}
	state, err := keyspace.StateOf(latest, name)
	if err != nil {
		return err
	}
	if state.ExpiredAt(c.db.engine.time.now()) {
		state.Deadline = 0
	}
	if w.byName == nil {
		w.byName = map[string]setWatch{}
	}
	set := c.db.engine.watched.Add(name)
	w.byName[set.Name()] = setWatch{set, set.Commits(), state.Deadline}
	w.bytes += len(name) + watchOverhead
	return nil
}

// Disturbed implements session.Watcher.
func (c *Conn) Disturbed() bool {
	defer c.leave(c.enter(errand{}))
	if c.tx == nil { // the session has been cancelled
		return true
	}
	for _, w := range c.watches.byName {
		if w.set.Commits() != w.commits || w.deadline != 0 && w.deadline <= c.tx.time {
			return true
		}
	}
	return false
}

// Unwatch implements session.Watcher.
func (c *Conn) Unwatch() {
	for _, w := range c.watches.byName {
		c.db.engine.watched.Remove(w.set)
	}
	c.watches = setWatches{}
}
