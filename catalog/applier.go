package catalog

import (
	"context"
	"time"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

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

// Posted tells the applier how many events a commit has added for asynchronous indexes, by their spaces.
func (c *Catalog) Posted(events map[Space]int64) {
	c.backlog.add(events)
	signal(c.posted)
}

// Throttle makes a writer help apply events, before its own turn, while there are too many.
// If the disk has no room for that, the writer goes ahead, since it may be the one that frees some.
func (c *Catalog) Throttle(ctx context.Context) error {
	for c.backlog.total.Load() > MaxBacklog {
		if err := c.applySome(ctx, c.backlog.indexes()); isRefusal(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// CatchUp returns once an index has seen all events up to seq, or has been dropped.
func (c *Catalog) CatchUp(ctx context.Context, index *Index, seq int64) error {
	for {
		if err := c.applySome(ctx, []Space{index.Space}); err != nil {
			return err
		}
		if behind, err := c.isBehind(index.Space, seq); err != nil || !behind {
			return err
		}
	}
}

// isBehind reports whether an index has yet to see some event up to seq.
func (c *Catalog) isBehind(space Space, seq int64) (behind bool, err error) {
	err = c.view(func(r kv.Reader, schema *Schema) error {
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

func (c *Catalog) applyAll() error {
	for c.backlog.total.Load() > 0 {
		if c.backlog.total.Load() < applyBatch && !c.sleep(applyDelay) {
			return c.closing.Err()
		}
		if err := c.applySome(c.closing, c.backlog.indexes()); err != nil {
			return err
		}
	}
	return nil
}

// applySome applies a batch of each of these indexes' events and deletes them, in one
// transaction, so a kill leaves each event either applied or waiting.
func (c *Catalog) applySome(ctx context.Context, indexes []Space) error {
	uncounted := map[Space]int64{}
	err := c.update(ctx, func(tx kv.Tx) error {
		schema, err := c.Schema(tx)
		for i, total := 0, 0; i < len(indexes) && total < applyLimit && err == nil; i++ {
			space, index, applied := indexes[i], schema.AsyncIndex(indexes[i]), 0
			if index != nil {
				if applied, err = index.applyBatch(tx); err != nil {
					return err
				}
			}
			var fall int64
			fall, err = c.backlog.recount(tx, space, index)
			total, uncounted[space] = total+applied, max(fall, int64(applied))
		}
		return err
	})
	if err != nil && len(uncounted) > 0 {
		c.Posted(uncounted) // they wait again
	}
	return err
}

// applyBatch applies the oldest events.
func (x *Index) applyBatch(tx kv.Tx) (applied int, err error) {
	for event, err := range x.Backlog(tx) {
		if err == nil {
			err = event.apply(tx)
		}
		if applied++; err != nil || applied == applyBatch {
			return applied, err
		}
	}
	return applied, nil
}

// apply is idempotent: after REINDEX, the index is ahead of the events that still wait.
func (e Event) apply(tx kv.Tx) error {
	for _, entry := range []*layout.Entry{e.Old, e.New} {
		if entry == nil {
			continue
		}
		// Looking first keeps a ranked index's counts true.
		_, found, err := tx.Get(entry.Key)
		if err == nil && found {
			err = tx.Delete(entry.Key)
		}
		if err != nil {
			return err
		}
	}
	if e.New != nil {
		if err := tx.Put(e.New.Key, e.New.Record); err != nil {
			return err
		}
	}
	return tx.Delete(e.key)
}
