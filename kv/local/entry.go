package local

import (
	"slices"

	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// The first bytes of the store's own records. Those of the commit log start with 0, and are in package logrec.
const (
	undoRecord  = 0x01 // the timestamp to go back to, while a transaction has spilled
	largeRecord = 0x02 // + key: the key has a chunked value
	chunkRecord = 0x03 // + key + number: a chunk of that value
)

// entryOf shares the version's value.
func entryOf(version lsm.Entry) writebuf.Entry {
	if version.Deleted {
		return writebuf.Entry{Kind: writebuf.Absent}
	}
	return writebuf.Entry{Value: version.Value, Kind: writebuf.Kind(version.Meta)}
}

func versionOf(w *writebuf.Write) lsm.Entry {
	if !w.Live() {
		return lsm.Entry{Key: w.Stored, Timestamp: w.Cut, Deleted: true}
	}
	return lsm.Entry{Key: w.Stored, Timestamp: w.Cut, Value: w.Value, Meta: byte(w.Kind)}
}

// writeToTree stores a change atomically at its timestamp. The last write of a key wins.
// A lone batch whose writes have cuts is stored at those instead, and not atomically.
func (s *store) writeToTree(c change) error {
	count := len(c.records)
	for _, batch := range c.batches {
		count += len(batch)
	}
	const few = 8 // fit on the stack
	versions := slices.Grow(make([]lsm.Entry, 0, few), count)
	for _, record := range c.records { // their keys are the lowest
		record.Timestamp = c.ts
		versions = append(versions, record)
	}
	for _, batch := range c.batches {
		for i := range batch {
			versions = append(versions, versionOf(&batch[i]))
		}
	}
	if len(c.batches) == 1 && len(c.batches[0]) > 0 && c.batches[0][0].Cut != 0 {
		return s.tree.Append(c.ts, versions)
	}
	if c.backdated || c.part {
		return s.tree.Commit(c.ts, versions, c.durability, nil)
	}
	// The cache keeps each write's timestamp, so it can take those of a commit before any reader may see them.
	// If the sync then fails, none ever will: the tree takes no more writes, so no later commit gets that timestamp.
	return s.tree.Commit(c.ts, versions, c.durability, func() { s.cache.Apply(c.ts, c.batches) })
}
