package lsm

import "fmt"

// Badger would pass each write through a transaction, a channel and two goroutines, which takes several
// times as long as the work itself. So the caller's goroutine does that work here: it appends the entries
// to the log, just as Badger would, and puts them in a backlog of the memtable. Badger's own writer
// sees only the links that start logs (see log.go), and the writing lock keeps the two apart.

// A batch is the entries of one write.
type batch struct {
	entries []Entry // each at its own timestamp
	newest  uint64  // of those
	atomic  bool
	// meanwhile, unless it is nil, runs while the disk works on the sync.
	meanwhile func()
}

// Commit stores entries atomically at the timestamp ts, to which it sets their own. The last entry of a key
// wins, and keys in order go fastest. With EntryOverhead added to each, they must keep within MaxWriteSize.
//
// After ErrFull nothing has been written, and the tree takes writes again once there is room.
// After any other error the entries may or may not be there, and the tree takes no more.
//
// If the commit is synced, and meanwhile is not nil, that runs between the start and the end of the sync. It must not call the tree.
func (t *Tree) Commit(ts uint64, entries []Entry, durability Durability, meanwhile func()) error {
	for i := range entries {
		entries[i].Timestamp = ts
	}
	return t.write(batch{entries: entries, newest: ts, atomic: true, meanwhile: meanwhile}, durability)
}

// Append stores entries at their own timestamps, of which the highest is newest.
// A crash may keep only the first of them; in all else it is as Commit.
func (t *Tree) Append(newest uint64, entries []Entry) error {
	return t.write(batch{entries: entries, newest: newest}, Synced)
}

// write is the one way into the tree. It finds the batch a log with room, stores it, and syncs.
func (t *Tree) write(b batch, durability Durability) error {
	if err := t.Start(); err != nil {
		return err
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	if err := t.failed(); err != nil {
		return err
	}
	size, room := b.measure()
	if room > memtableSlack {
		return t.fail(fmt.Errorf("a write of %d entries and %d bytes is too large for a memtable", len(b.entries), size))
	}
	if l := t.current.Load(); l == nil || l.isFull() {
		if err := t.rotate(); err != nil {
			return err
		}
	}
	l := t.current.Load()
	if durability == Waived && t.syncsWrites() {
		var err error
		if durability, err = t.waive(l); err != nil {
			return err
		}
	}
	t.newest, l.used = max(t.newest, b.newest), true
	syncs := durability == Synced && t.syncsWrites()
	if l.file != nil {
		t.record = l.encode(t.record[:0], b)
		l.append(t.record, syncs)
	}
	t.insert(l, b, room, syncs)
	if l.measure(); syncs {
		if b.meanwhile != nil {
			b.meanwhile()
		}
		if err := t.syncLog(l); err != nil {
			return err
		}
	}
	t.written.Add(size)
	t.charge(size)
	return nil
}

// measure adds up the sizes of the entries, and the most room that they can take in a skip list.
func (b batch) measure() (size, room int64) {
	for i := range b.entries {
		size += b.entries[i].Size()
	}
	return size, size + int64(len(b.entries)*EntryOverhead)
}

// flags are those of an entry of the batch.
func (b batch) flags(e *Entry) (flags byte) {
	if b.atomic {
		flags |= flagInCommit
	}
	if e.Deleted {
		flags |= flagDeleted
	}
	return flags
}

// Size is about what an entry takes in a table or a log.
func (e *Entry) Size() int64 {
	const overhead = 20 // its timestamp, its header, and an offset or a checksum
	return int64(len(e.Key) + len(e.Value) + overhead)
}
