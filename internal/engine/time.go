package engine

import (
	"sync/atomic"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/kv"
)

// Whether a row has expired depends on the time, so a transaction takes its time once, as it takes its snapshot or the turn.
// That time never runs backwards, whatever the clock does: it is at least that of every earlier transaction of this process,
// and of the last commit before it, which is stored with that commit's writes. Nothing below the engine reads a clock to judge expiry.

// A timeline gives transactions their times, in Unix milliseconds.
type timeline struct {
	clock  clock.Clock
	latest atomic.Int64 // that it has given
}

// resumeExpiry starts from the last commit's time, and has the rows removed that have expired since.
func (e *engine) resumeExpiry(r kv.Reader, schema *catalog.Schema) error {
	if !schema.HasExpiry() {
		return nil
	}
	stored, err := catalog.CommitTime(r)
	e.time.latest.Store(stored)
	e.sweeper.start()
	return err
}

func (t *timeline) now() int64 {
	now := t.clock.Now().UnixMilli()
	for {
		if latest := t.latest.Load(); now <= latest || t.latest.CompareAndSwap(latest, now) {
			return max(now, latest)
		}
	}
}

// reach keeps later times from falling before one that is known to have passed.
func (t *timeline) reach(passed int64) {
	for latest := t.latest.Load(); latest < passed && !t.latest.CompareAndSwap(latest, passed); {
		latest = t.latest.Load()
	}
}

// alarm rings by the time that now gives due.
func (t *timeline) alarm(due int64) (rings <-chan struct{}, cancel func()) {
	if due <= t.latest.Load() {
		return t.clock.Alarm(time.Time{})
	}
	return t.clock.Alarm(time.UnixMilli(due))
}

// timeOf returns the time of a statement that reads this schema. A query outside a transaction looks at the clock only if that can matter.
func (c *Conn) timeOf(schema *catalog.Schema) int64 {
	switch {
	case c.tx != nil && c.tx.reader != nil:
		return c.tx.time
	case schema.HasExpiry():
		return c.db.engine.time.now()
	}
	return 0
}

// stampCommit adds the time to a transaction that has written, if the database has a use for it.
func (e *engine) stampCommit(t *transaction) error {
	schema, err := e.catalog.Schema(t.writer)
	if err != nil || !schema.HasExpiry() {
		return err
	}
	e.sweeper.start()
	return catalog.SetCommitTime(t.writer, t.time)
}
