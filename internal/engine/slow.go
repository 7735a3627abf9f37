package engine

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/settdb/sett/internal/clock"
)

// A timing adds up the time that a statement spends in Sett, without what its caller spends between rows.
// That takes two readings of the clock for each row, so there is one only if there is a logger.
// Where the caller spends next to nothing, the time from the start to the last row will do.
type timing struct {
	ctx            context.Context
	text           string
	spent, waiting time.Duration
	behind         *holding // what it waited for, if that is known
	rows           int64
	prompt         bool // the caller has said so of itself
}

func (t *timing) add(began time.Duration) { t.spent += clock.Elapsed() - began }

// timingOf describes the statement that has just been dispatched.
func (c *Conn) timingOf(ctx context.Context, e errand, waiting time.Duration) timing {
	t := timing{ctx: ctx, text: e.text, waiting: waiting}
	if t.add(e.began); waiting > 0 {
		c.activity.mu.Lock()
		defer c.activity.mu.Unlock()
		t.behind = c.activity.behind
	}
	return t
}

// timed calls do as if it were a statement of this name that begins or ends a transaction.
func (c *Conn) timed(ctx context.Context, name string, do func() error) error {
	e, waited := errandOf(name, true), c.waited
	defer c.leave(c.enter(e))
	err := do()
	t := c.timingOf(ctx, e, c.waited-waited)
	c.db.engine.named.of(name).add(c.slot, cost{1, c.takeKeysRead(), t.spent, t.waiting})
	c.logIfSlow(&t, err)
	return err
}

func (c *Conn) logIfSlow(t *timing, err error) {
	logger := c.db.config.Store.Logger
	if logger == nil || t.spent < c.db.config.Slow {
		return
	}
	// An error's text is left out, since it may quote the arguments.
	attrs := []slog.Attr{
		slog.String("sql", excerpt(t.text)), slog.Duration("duration", t.spent), slog.Int64("rows", t.rows), slog.Bool("failed", err != nil),
		slog.Duration("waiting", t.waiting), slog.Duration("working", t.spent-t.waiting), slog.Int64("session", int64(c.owner)),
	}
	if h := t.behind; h != nil {
		attrs = append(attrs,
			slog.Int64("holder_session", int64(h.session)), slog.Int("holder_process", h.process), slog.String("holder_sql", excerpt(h.latest)))
	}
	logger.LogAttrs(t.ctx, slog.LevelWarn, "slow statement", attrs...)
}

// A long transaction holds up the writers of every process. So that of a guest goes to the
// owner's log too, which is where an operator looks, and which does not depend on the guest's next call.

// logIfLong is called once a transaction has passed the turn on. A statement's own transaction is logged as that statement.
func (c *Conn) logIfLong(t *transaction, held holding) {
	if held.session != 0 && !t.lone {
		for db := c.db; db != nil; db = db.host {
			db.logIfLong(held, false)
		}
	}
}

// watchTransaction sees to a warning while the transaction still has the turn, since one that has been forgotten never ends.
func (c *Conn) watchTransaction() {
	if c.alarms != nil {
		return
	}
	for db := c.db; db != nil; db = db.host {
		if db.config.Store.Logger != nil {
			c.alarms = append(c.alarms, c.setAlarm(db))
		}
	}
}

func (c *Conn) setAlarm(listener *DB) *time.Timer {
	patience := max(listener.config.Slow, time.Second)
	return time.AfterFunc(patience, func() {
		if held := c.holding(); c.db.engine.holder.Load() == c && held.to-held.from >= patience && !c.db.closed.Load() {
			listener.logIfLong(held, true)
		}
	})
}

func (db *DB) logIfLong(held holding, open bool) {
	if logger := db.config.Store.Logger; logger != nil && held.to-held.from >= db.config.Slow {
		logger.LogAttrs(context.Background(), slog.LevelWarn, "long transaction",
			slog.String("sql", excerpt(held.latest)), slog.String("first_sql", excerpt(held.first)), slog.Duration("duration", held.to-held.from),
			slog.Bool("open", open), slog.Int64("session", int64(held.session)), slog.Int("process", held.process))
	}
}

// excerpt bounds a statement's text.
func excerpt(text string) string {
	const longest = 2000
	if text = strings.TrimSpace(text); len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}
