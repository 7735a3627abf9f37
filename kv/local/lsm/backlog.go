package lsm

import (
	"bytes"
	"slices"
	"sort"
	"sync"

	"github.com/dgraph-io/badger/v4/y"
)

// A backlog is a large commit that is in the log, and on its way into the memtable.
//
// Inserting its keys takes most of a large commit's time, and cannot fail. So another goroutine does it,
// while the writer syncs, is answered, and starts on its next transaction. No reader waits for that: the
// entries are in order, so readers take them for one more source, just above the memtable. An entry that
// is in both counts once. There is at most one backlog, since the next write and the next log first finish it.
type backlog struct {
	batch
	into *log
	once sync.Once
}

// fewestInBacklog is about the number of entries whose insertion outlasts the waking of another core.
const fewestInBacklog = 256

// suitsBacklog reports whether a batch is large, and has one timestamp and rising keys.
func (b batch) suitsBacklog() bool {
	if !b.atomic || len(b.entries) < fewestInBacklog {
		return false
	}
	for i := 1; i < len(b.entries); i++ {
		if bytes.Compare(b.entries[i-1].Key, b.entries[i].Key) >= 0 {
			return false
		}
	}
	return true
}

// insert makes a batch readable. It needs the writing lock, and no backlog.
func (t *Tree) insert(l *log, b batch) {
	if !b.suitsBacklog() {
		l.insert(b)
		return
	}
	t.backlog.Store(&backlog{batch: b, into: l})
	t.background.Go(t.finishBacklog)
}

// finishBacklog returns once any backlog is in its memtable. It does the work itself if nobody has begun.
func (t *Tree) finishBacklog() {
	if b := t.backlog.Load(); b != nil {
		b.once.Do(func() {
			b.into.insert(b.batch)
			t.backlog.Store(nil)
		})
	}
}

// backlog returns the entries that the set's newest memtable may still lack. Call it before reading that.
func (f *FileSet) backlog() []Entry {
	if b := f.tree.backlog.Load(); b != nil && len(f.memtables) > 0 && f.memtables[0] == b.into.entries {
		return b.entries
	}
	return nil
}

// getFromBacklog is a memtable's Get.
func (f *FileSet) getFromBacklog(key []byte, ts uint64) y.ValueStruct {
	entries := f.backlog()
	i, found := slices.BinarySearchFunc(entries, key, func(e Entry, key []byte) int { return bytes.Compare(e.Key, key) })
	if !found || entries[i].Timestamp > ts {
		return y.ValueStruct{}
	}
	return valueOf(&entries[i])
}

func valueOf(e *Entry) y.ValueStruct {
	return y.ValueStruct{Meta: batch{}.flags(e), UserMeta: e.Meta, Value: e.Value, Version: e.Timestamp}
}

// A backlogIterator walks the backlog that a set had at the last Seek.
type backlogIterator struct {
	files   *FileSet
	reverse bool
	entries []Entry
	at      int
	key     []byte
}

func (it *backlogIterator) Seek(sought []byte) {
	it.entries = it.files.backlog()
	it.at = sort.Search(len(it.entries), func(i int) bool {
		it.at = i
		order := y.CompareKeys(it.Key(), sought)
		return order > 0 || order == 0 && !it.reverse
	})
	if it.reverse {
		it.at--
	}
}

func (it *backlogIterator) Next() {
	if it.reverse {
		it.at--
	} else {
		it.at++
	}
}

func (it *backlogIterator) Valid() bool { return 0 <= it.at && it.at < len(it.entries) }

func (it *backlogIterator) Key() []byte {
	it.key = appendKey(it.key[:0], &it.entries[it.at])
	return it.key
}

func (it *backlogIterator) Value() y.ValueStruct { return valueOf(&it.entries[it.at]) }

func (it *backlogIterator) Close() error { return nil }
