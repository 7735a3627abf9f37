package catalog

import (
	"context"
	"time"

	"github.com/settdb/sett/kv"
)

const (
	// MaxBacklog is how many events all asynchronous indexes together may have yet to see
	// when a writer takes the turn.
	MaxBacklog = 50_000

	applyBatch = 1000 // events of one index in one transaction
	// applyDelay lets the events of many small commits share a transaction, and its sync.
	applyDelay = 10 * time.Millisecond
)

// Posted tells the applier that a commit has added events for asynchronous indexes.
func (c *Catalog) Posted(events int64) {
	c.backlog.Add(events)
	signal(c.posted)
}

// Throttle makes a writer help apply events, before its own turn, while there are too many.
// If the disk has no room for that, the writer goes ahead, since it may be the one that frees some.
func (c *Catalog) Throttle(ctx context.Context) error {
	for c.backlog.Load() > MaxBacklog {
		if err := c.updateIndexes(ctx, c.applySome); isRefusal(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// CatchUp returns once an index has seen all events up to seq, or has been dropped.
func (c *Catalog) CatchUp(ctx context.Context, index *Index, seq int64) error {
	for done := false; !done; {
		if err := c.updateIndexes(ctx, func(tx kv.Tx) error {
			if err := c.applySome(tx); err != nil {
				return err
			}
			schema, err := c.Schema(tx)
			if err != nil {
				return err
			}
			done = true
			for live := range schema.AsyncIndexes() {
				if live.Space != index.Space {
					continue
				}
				for next, err := range live.Backlog(tx) {
					done = next.Seq > seq
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (c *Catalog) applyAll() error {
	for c.backlog.Load() > 0 {
		if c.backlog.Load() < applyBatch {
			time.Sleep(applyDelay)
		}
		if err := c.closing.Err(); err != nil {
			return err
		}
		if err := c.updateIndexes(c.closing, c.applySome); err != nil {
			return err
		}
	}
	return nil
}

// updateIndexes runs a transaction that applies events. If that fails they wait
// again, though it may have counted them as done.
func (c *Catalog) updateIndexes(ctx context.Context, apply func(kv.Tx) error) error {
	before := c.backlog.Load()
	err := c.update(ctx, apply)
	if err != nil {
		c.Posted(max(0, before-c.backlog.Load()))
	}
	return err
}

// applySome applies a batch of each index's events and deletes them, in one transaction,
// so a kill leaves each event either applied or waiting.
func (c *Catalog) applySome(tx kv.Tx) error {
	schema, err := c.Schema(tx)
	if err != nil {
		return err
	}
	for index := range schema.AsyncIndexes() {
		applied := 0
		for event, err := range index.Backlog(tx) {
			if err == nil {
				err = event.apply(tx)
			}
			if err != nil {
				return err
			}
			if applied++; applied == applyBatch {
				break
			}
		}
	}
	return c.countBacklog(tx, schema)
}

// countBacklog corrects the running count, which commits only ever raise.
func (c *Catalog) countBacklog(r kv.Reader, schema *Schema) error {
	var total int64
	for index := range schema.AsyncIndexes() {
		lag, err := index.Lag(r)
		if err != nil {
			return err
		}
		total += lag
	}
	c.backlog.Store(total)
	return nil
}

// apply is idempotent: after REINDEX, the index is ahead of the events that still wait.
func (e Event) apply(tx kv.Tx) error {
	for _, entry := range []*Entry{e.Old, e.New} {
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
