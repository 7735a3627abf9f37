package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

// A write does not change an asynchronous index. It adds an event to the index's outbox, in its own transaction,
// and the applier later makes the change and deletes the event, again in one transaction. So at every commit
// the index and its waiting events together match the table, whenever the process is killed.
//
// The applier competes for the writers' turn like any writer, and so could fall behind for ever. To bound the
// backlog, a writer that finds more than MaxBacklog events waiting applies some itself before it begins.

const (
	// MaxBacklog is how many events all asynchronous indexes together may have yet to see
	// when a writer takes the turn.
	MaxBacklog = 50_000

	applyBatch = 1000 // events of one index in one transaction
	// applyLimit ends a transaction that serves many indexes, since other writers wait for it.
	applyLimit = 8 * applyBatch
	// applyDelay lets the events of many small commits share a transaction, and its sync.
	applyDelay = 10 * time.Millisecond
)

// notePosted tells the applier how many events a commit has added for asynchronous indexes, by their spaces.
func (w *workers) notePosted(events map[catalog.Space]int64) {
	w.backlog.add(events)
	signal(w.posted)
}

// throttle makes a writer help apply events, before its own turn, while there are too many.
// If the disk has no room for that, the writer goes ahead, since it may be the one that frees some.
func (w *workers) throttle(ctx context.Context) error {
	for w.backlog.total.Load() > MaxBacklog {
		if err := w.applySome(ctx, w.backlog.indexes()); isRefusal(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// catchUp returns once an index has seen all events up to seq, or has been dropped.
func (w *workers) catchUp(ctx context.Context, index *catalog.Index, seq int64) error {
	for {
		if err := w.applySome(ctx, []catalog.Space{index.Space}); err != nil {
			return err
		}
		if behind, err := w.isBehind(index.Space, seq); err != nil || !behind {
			return err
		}
	}
}

// isBehind reports whether an index has yet to see some event up to seq.
func (w *workers) isBehind(space catalog.Space, seq int64) (behind bool, err error) {
	err = w.view(func(r kv.Reader, schema *catalog.Schema) error {
		if index := schema.AsyncIndex(space); index != nil {
			for next, err := range index.Backlog(r) {
				behind = next.Seq <= seq
				return err
			}
		}
		return nil
	})
	return behind, err
}

func (w *workers) applyAll() error {
	for w.backlog.total.Load() > 0 {
		if w.backlog.total.Load() < applyBatch && !w.sleep(applyDelay) {
			return w.closing.Err()
		}
		if err := w.applySome(w.closing, w.backlog.indexes()); err != nil {
			return err
		}
	}
	return nil
}

// applySome applies a batch of each of these indexes' events and deletes them, in one
// transaction, so a kill leaves each event either applied or waiting.
func (w *workers) applySome(ctx context.Context, indexes []catalog.Space) error {
	uncounted := map[catalog.Space]int64{}
	err := w.update(ctx, func(tx kv.Tx) error {
		schema, err := w.catalog.Schema(tx)
		for i, total := 0, 0; i < len(indexes) && total < applyLimit && err == nil; i++ {
			space, index, applied := indexes[i], schema.AsyncIndex(indexes[i]), 0
			if index != nil {
				if applied, err = index.ApplyEvents(tx, applyBatch); err != nil {
					return err
				}
			}
			var fall int64
			fall, err = w.backlog.recount(tx, space, index)
			total, uncounted[space] = total+applied, max(fall, int64(applied))
		}
		return err
	})
	if err != nil && len(uncounted) > 0 {
		w.notePosted(uncounted) // they wait again
	}
	return err
}

// waitForIndex runs WAIT FOR INDEX: it applies the events that the index had waiting at the call.
func (c *Conn) waitForIndex(ctx context.Context, name parser.TableName) error {
	if c.tx != nil && c.tx.writer != nil {
		return errors.New("WAIT FOR INDEX cannot run in a writing transaction, which holds the turn that the index needs to catch up")
	}
	if err := c.db.engine.confirmTerm(ctx); err != nil {
		return err
	}
	var index *catalog.Index
	var lag, last int64
	err := c.db.engine.workers.view(func(r kv.Reader, schema *catalog.Schema) (err error) {
		if index, err = planner.IndexNamed(schema.For(c.owner), name); err != nil {
			return err
		}
		if lag, err = index.Lag(r); lag > 0 && err == nil {
			last, err = catalog.LastEvent(r, index.Outbox)
		}
		return err
	})
	if lag == 0 || err != nil {
		return err
	}
	return cmp.Or(c.db.engine.workers.catchUp(ctx, index, last), c.checkUsable())
}
