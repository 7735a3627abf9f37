package catalog

import (
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// ApplyEvents brings an asynchronous index up to date with its oldest events, at most limit of them, and deletes those.
func (x *Index) ApplyEvents(tx kv.Tx, limit int) (applied int, err error) {
	for event, err := range x.Backlog(tx) {
		if err == nil {
			err = event.apply(tx)
		}
		if applied++; err != nil || applied == limit {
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
