package local

import (
	"errors"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// loggedWriteSize bounds a change in a store with a log. Its entry is smaller than it, so the two fit one write to the tree.
const loggedWriteSize = lsm.MaxWriteSize/2 - 8<<10

// A logging says what a change is to the log.
type logging struct {
	part     bool // it is a spill, so its commit goes on
	newEpoch bool
	// undoing counts its first batches that undo a spilled transaction. They are not logged, and void that one's parts.
	undoing int
	// replayed says that it comes from another store's log. It then brings the last parts of the commits that it completes.
	replayed bool
	entries  []commitlog.Entry
}

// errBetweenParts turns a load away until the unfinished commit has ended.
var errBetweenParts = errors.New("a load cannot be logged between the parts of a transaction")

// largestChange is the most that a group or a spill may have.
func (s *store) largestChange() int {
	if s.log.started.Load() {
		return loggedWriteSize
	}
	return lsm.MaxWriteSize
}

// spillSize is that of a full buffer. It leaves room for the write that fills it.
func (s *store) spillSize() int {
	return min(s.spillBytes, s.largestChange()-chunkSize-2*kv.MaxKeySize)
}

// withEntry returns the most that the tree takes for writes of a size.
func (s *store) withEntry(size int) int64 {
	if s.log.started.Load() {
		return 2 * int64(size)
	}
	return int64(size)
}

func (t *tx) withEntry(size int) int64 {
	if t.undoing {
		return int64(size)
	}
	return t.store.withEntry(size)
}

// write persists a change with its entry, if it has one. The caller holds order and storing.
func (l *commitLog) write(c change) error {
	s := l.store
	if c.undoing > 0 || l.foreign && !c.replayed {
		l.void()
	}
	if c.undoing == len(c.batches) || c.replayed && len(c.entries) == 0 {
		return s.persist(c)
	}
	if c.replayed {
		return l.persistWith(c, c.entries...)
	}
	s.mu.Lock()
	replicator, refused := l.replicator, l.following.Load() || c.backdated && l.replaying
	s.mu.Unlock()
	switch started := l.started.Load(); {
	case refused:
		return kv.ErrFollowing
	case !started && replicator != nil:
		return errNoLog
	case !started:
		return s.persist(c)
	case c.backdated && l.tail.Parts > 0:
		return errBetweenParts
	}
	if replicator != nil {
		return l.replicate(replicator, c, l.entryOf(c))
	}
	return l.persistWith(c, l.entryOf(c))
}

// entryOf keeps the order of the writes, in which the last of each key wins.
func (l *commitLog) entryOf(c change) commitlog.Entry {
	e, size := l.tail.Next(l.clock.Now().UnixNano()), 0
	for _, batch := range c.batches[c.undoing:] {
		const lengths = 6
		size += writebuf.SizeOf(batch) - len(batch)*(lsm.EntryOverhead-lengths)
	}
	e.Last, e.NewEpoch, e.Writes = !c.part, c.newEpoch, make([]byte, 0, size)
	for _, batch := range c.batches[c.undoing:] {
		for i := range batch {
			if batch[i].Stored[0] != undoRecord {
				e.Writes = batch[i].AppendEncoded(e.Writes)
			}
		}
	}
	return e
}

// persistWith writes a change and entries at one stroke. The caller holds order, and for a load, storing too.
func (l *commitLog) persistWith(c change, entries ...commitlog.Entry) error {
	if c.backdated && l.sealDue {
		if err := l.store.tree.Seal(); err != nil {
			return err
		}
		l.sealDue = false
	}
	state, _ := l.current()
	if entries[0].Part == 0 {
		l.void()
	}
	if !entries[0].Last && l.tail.Unfinished() > limitOf(state) {
		l.dropParts()
	}
	tail := l.tail
	c.records = tail.Store(state.Generation, entries)
	if err := l.store.persist(c); err != nil {
		return err
	}
	if l.tail.Dropped && entries[0].Last {
		l.store.mu.Lock()
		l.gap = entries[0].Number
		l.store.mu.Unlock()
	}
	l.tail, l.foreign = tail, c.replayed && tail.Parts > 0
	return nil
}

// void forgets any unfinished commit. The caller holds order.
func (l *commitLog) void() {
	l.dropParts()
	l.tail.Void()
	l.foreign = false
}

// dropParts deletes those of the unfinished commit, and keeps none of the rest. The caller holds order.
func (l *commitLog) dropParts() {
	if l.tail.Parts > 0 && !l.tail.Dropped {
		l.tail.Dropped = true
		l.report(l.sweepParts(l.tail.End.Number + 1))
	}
}
