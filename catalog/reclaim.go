package catalog

import (
	"bytes"
	"time"

	"github.com/settdb/sett/kv"
)

const (
	reclaimBatch = 2000 // keys a transaction: other writers wait a few milliseconds at most
	reclaimRetry = 5 * time.Second
)

// reclaimForever deletes the keys of retired spaces, whenever there are any.
// Snapshots from before a drop still see them, as they do any deleted key.
func (c *Catalog) reclaimForever() {
	retired := make(chan struct{}, 1)
	defer c.store.Watch(spaceRetired.prefix(), retired)()
	for {
		var retry <-chan time.Time
		if c.reclaimRetired() != nil {
			retry = time.After(reclaimRetry) // most likely a transaction was left open
		}
		select {
		case <-c.closing.Done():
			return
		case <-retired:
		case <-retry:
		}
	}
}

func (c *Catalog) reclaimRetired() error {
	snapshot, err := c.store.Snapshot()
	if err != nil {
		return err
	}
	spaces, err := readRecords[Space](snapshot, spaceRetired)
	snapshot.Close()
	if err != nil {
		return err
	}
	for _, space := range spaces {
		c.store.Forget(space.prefix())
		c.tallies.Delete(space)
		for rest := space.span(); rest.Start != nil; {
			if err := c.closing.Err(); err != nil {
				return err
			}
			if err := c.update(c.closing, func(tx kv.Tx) error { return reclaimSome(tx, space, &rest) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// reclaimSome deletes a batch of keys and moves rest.Start past them, or to nil at the end.
func reclaimSome(tx kv.Tx, space Space, rest *kv.Range) error {
	cursor := tx.Scan(*rest, false)
	defer cursor.Close()
	for deleted := 0; cursor.Next(); deleted++ {
		if deleted == reclaimBatch {
			rest.Start = bytes.Clone(cursor.Key())
			return nil
		}
		if err := tx.Delete(cursor.Key()); err != nil {
			return err
		}
	}
	if err := cursor.Err(); err != nil {
		return err
	}
	rest.Start = nil
	if err := tx.Delete(spaceStatistics.keyOf(space)); err != nil {
		return err
	}
	return tx.Delete(spaceRetired.keyOf(space))
}
