package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// A blocking call is a loop: it looks at a snapshot, and if what it wants is not there, it sleeps until
// a commit touches the keys that it watches. It starts to watch before it looks, so that no commit can
// fall between the look and the sleep. A signal only means "look again", so a needless one does no harm.

// Wait implements session.Session.
func (c *Conn) Wait(ctx context.Context, until session.Condition) (_ []session.Row, err error) {
	if c.tx != nil {
		return nil, errors.New("cannot wait within a transaction, which would see no change")
	}
	c.waits = true
	defer func() { c.waits, err = false, c.inCluster(err) }()
	switch until := until.(type) {
	case session.FeedChanges:
		defer c.leave(c.enter(errandOf("-- following change feed "+until.Feed, false)))
		return c.awaitChanges(ctx, until)
	case session.DueMember:
		defer c.leave(c.enter(errandOf("-- claiming a job", false)))
		return c.awaitDueMember(ctx, until.Set)
	}
	return nil, fmt.Errorf("cannot wait for a %T", until)
}

// queryOwn runs a query that the engine itself has written.
func (c *Conn) queryOwn(ctx context.Context, text string, args ...value.Value) (*result, error) {
	s, err := c.statements.prepare(text)
	if err != nil {
		return nil, err
	}
	return c.run(ctx, s.(*statement), args)
}

// An attempt is one try of a blocking call. If it is not done, again is when to try once more
// even if nothing has changed, or zero.
type attempt func() (done bool, again time.Time, err error)

// awaitInLine calls try until it is done. If the first try is not, the waiter joins its lines.
// The caller must make it leave them.
func (c *Conn) awaitInLine(ctx context.Context, w *waiter, try attempt) error {
	if !w.hasJoined() {
		if done, _, err := try(); done || err != nil {
			return err
		}
		w.join()
	}
	return c.await(ctx, w.wake, try)
}

// awaitKeys calls try until it is done, again after each commit that puts a key with one of the prefixes.
func (c *Conn) awaitKeys(ctx context.Context, prefixes [][]byte, try attempt) error {
	changed := make(chan struct{}, 1)
	for _, prefix := range prefixes {
		defer c.db.engine.store.Watch(prefix, changed)()
	}
	return c.await(ctx, changed, try)
}

// await calls try at once and at each signal, until it is done. It holds neither the writers' turn nor
// a snapshot in between. The signals must be on already, so that no commit slips between a try and the wait.
func (c *Conn) await(ctx context.Context, wake <-chan struct{}, try attempt) error {
	for {
		done, again, err := try()
		if done || err != nil {
			return err
		}
		if err := c.sleep(ctx, wake, again); err != nil {
			return c.explained(err)
		}
	}
}

// sleep waits for a signal, or until a time if that is not zero.
func (c *Conn) sleep(ctx context.Context, wake <-chan struct{}, until time.Time) error {
	ctx = c.startWaiting(ctx, aCommit)
	defer c.stopWaiting()
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	select {
	case <-wake:
	case <-due:
	case <-c.db.closing:
		return sqlerr.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
