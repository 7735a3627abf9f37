package catalog

import (
	"hash/maphash"
	"maps"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// In a cluster, a replica's catalog sees rows change, but no statement that counts the changes. So the primary
// stores a table's tracker whenever its count passes a mark that matters to a plan, and replicas read it again.

// SplitSessions makes NewSession give only odd numbers, or only even ones. It is called once, after Load. A primary's
// sessions own all temporary objects, so a replica's sessions see none as long as their numbers are of the other kind.
func (c *Catalog) SplitSessions(odd bool) {
	if c.skippedSessions = 1; (c.lastSession.Load()%2 == 1) != odd {
		c.lastSession.Add(1)
	}
}

// Announce stores a table's tracker in a transaction that has made so many changes to the table,
// if those make a refresh due or the statistics worthless, or if the transaction has measured the table.
func (c *Catalog) Announce(tx kv.Tx, id Space, changes int64, measured bool) error {
	t := c.Tracker(id)
	statistics, before := t.current()
	after, dueAt := before+changes, refreshAfter(max(SmallTable, t.rows()))
	if !measured && (before < dueAt) == (after < dueAt) && t.Outgrown(before) == t.Outgrown(after) {
		return nil
	}
	schema, err := c.Schema(tx)
	if err != nil || schema.TableByID(id) == nil {
		return err
	}
	return putRecord(tx, layout.Statistics.KeyOf(id), storedTracker{id, statistics, after})
}

// StoredTrackers remembers which of the stored trackers a replica has read. The zero value has read none.
type StoredTrackers struct {
	tables map[uint64]Space // by the digests of their records
}

var digestSeed = maphash.MakeSeed()

// Reload takes in the stored trackers that have changed since the last call, and forgets those that are gone. It leaves the others, and so their plans.
func (c *Catalog) Reload(r kv.Reader, known *StoredTrackers) error {
	now := map[uint64]Space{}
	gone := map[Space]bool{}
	for table := range maps.Values(known.tables) {
		gone[table] = true
	}
	cursor := r.Scan(layout.Statistics.Span(), false)
	defer cursor.Close()
	for cursor.Next() {
		data, err := cursor.Value()
		if err != nil {
			return err
		}
		digest := maphash.Bytes(digestSeed, data)
		table, unchanged := known.tables[digest]
		if !unchanged {
			stored, err := decodeRecord[storedTracker](data)
			if err != nil {
				return err
			}
			table = stored.Table
			t := c.Tracker(table)
			t.mu.Lock()
			t.statistics.Store(stored.Statistics)
			t.changes.Store(stored.Changes)
			t.mu.Unlock()
		}
		now[digest] = table
		delete(gone, table)
	}
	if err := cursor.Err(); err != nil {
		return err
	}
	for table := range gone {
		c.ForgetTracker(table)
	}
	known.tables = now
	return nil
}
