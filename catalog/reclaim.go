package catalog

import (
	"bytes"

	"github.com/settdb/sett/kv"
)

const reclaimBatch = 2000 // keys a transaction: other writers wait a few milliseconds at most

func retire(tx kv.Tx, space Space) error { return putRecord(tx, spaceRetired.keyOf(space), space) }

// reclaimRetired deletes the keys of retired spaces. Snapshots from before a drop
// still see them, as they do any deleted key.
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
	for _, about := range []Space{spaceStatistics, spaceLastEvents, spaceRetired} {
		if err := tx.Delete(about.keyOf(space)); err != nil {
			return err
		}
	}
	return nil
}
