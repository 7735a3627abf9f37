package lsm

import (
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4/skl"
	"github.com/dgraph-io/badger/v4/y"
)

// A backlog holds writes that are in the log, and on their way into the memtable.
//
// A memtable is larger than the processor's caches, so finding the place of a key in it would be the largest
// cost of a commit. A write therefore goes to a small skip list, the open backlog. When that is full, another
// goroutine merges it into the memtable, and writes go on in a new one.
//
//	write → open backlog → merging backlog → memtable
//
// No reader waits for that. Entries move only to the right, and are in the next place before they leave the
// last, so a reader that looks from left to right misses none. One that it finds twice counts once.
// A memtable takes in its backlogs before it is flushed.
type backlog struct {
	entries *skl.Skiplist
	list    skipList // inside entries
	room    int64    // the most that its entries can take in the memtable
	merged  sync.Once
	// leisurely says that its merge is to offer its core.
	leisurely atomic.Bool
}

// backlogSize holds several hundred small entries. A larger write gets a backlog of its own.
const backlogSize = 64 << 10

// A merge takes about a millisecond, or as long as several syncs. The system often queues a thread that it wakes
// behind the merging one, though another core is idle, and if that thread is a writer's, a whole group waits. So a merge
// offers its core after every few entries. On a busy machine that can cost it a time slice each. So it makes
// offers only while the writers wait for syncs, which leaves it time to spare, and stops once one waits for it.
const entriesPerOffer = 24

// insert makes a batch readable, which takes at most so much room in a skip list. It needs the writing lock.
func (t *Tree) insert(l *log, b batch, room int64, syncs bool) {
	open := l.open.Load()
	if open == nil || open.entries.MemSize()+room > backlogSize {
		t.startMerge(l)
		entries := skl.NewSkiplist(max(backlogSize, room+roomForHead))
		open = &backlog{entries: entries, list: skipListOf(entries)}
		l.open.Store(open)
	}
	open.room += room
	open.leisurely.Store(syncs)
	l.filled.Add(room)
	in := newInserter(open.list)
	for i := range b.entries {
		in.put(&b.entries[i], b.flags(&b.entries[i]))
	}
	if room > backlogSize {
		t.startMerge(l)
	}
}

// startMerge has any open backlog merged in the background. It needs the writing lock.
func (t *Tree) startMerge(l *log) {
	if l.closeBacklog() {
		t.background.Go(l.merge)
	}
}

// closeBacklog makes the open backlog the merging one, and reports whether there was one. It needs the writing lock.
func (l *log) closeBacklog() bool {
	open := l.open.Load()
	if open == nil {
		return false
	}
	l.finishMerge()
	l.filled.Store(max(l.entries.MemSize(), l.inBacklogs) + open.room)
	l.inBacklogs += open.entries.MemSize()
	l.merging.Store(open)
	l.open.Store(nil)
	return true
}

// merge returns once the merging backlog is in the memtable. It does the work itself if nobody has begun.
func (l *log) merge() {
	b := l.merging.Load()
	if b == nil {
		return
	}
	b.merged.Do(func() {
		in, it := newInserter(l.list), b.entries.NewIterator()
		defer it.Close()
		merged := 0
		for it.SeekToFirst(); it.Valid(); it.Next() {
			if merged++; merged%entriesPerOffer == 0 && b.leisurely.Load() {
				offerCore()
			}
			v := it.Value()
			in.put(&Entry{Key: y.ParseKey(it.Key()), Timestamp: y.ParseTs(it.Key()), Value: v.Value, Meta: v.UserMeta}, v.Meta)
		}
		l.merging.Store(nil)
	})
}

// finishMerge is merge for a caller that waits for it, and has the writing lock.
func (l *log) finishMerge() {
	if b := l.merging.Load(); b != nil {
		b.leisurely.Store(false)
		l.merge()
	}
}

// mergeAll returns once the memtable has all that the log has. It needs the writing lock.
func (l *log) mergeAll() {
	l.closeBacklog()
	l.finishMerge()
}

// A backlogIterator walks whichever backlog was in one place at its last Seek.
type backlogIterator struct {
	*skl.UniIterator // over walked
	place            *atomic.Pointer[backlog]
	walked           *backlog
	reverse          bool
}

func (it *backlogIterator) Seek(key []byte) {
	b := it.place.Load()
	if b != nil && b != it.walked {
		it.UniIterator = b.entries.NewUniIterator(it.reverse)
	}
	if it.walked = b; b != nil {
		it.UniIterator.Seek(key)
	}
}

func (it *backlogIterator) Valid() bool { return it.walked != nil && it.UniIterator.Valid() }

// Close has nothing to do, as the garbage collector frees a backlog.
func (it *backlogIterator) Close() error { return nil }
