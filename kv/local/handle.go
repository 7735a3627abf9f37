package local

import (
	"runtime"
	"sync"
	"time"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/percore"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/lsm"
)

// A handle is what a snapshot, or a transaction with its views, holds in the tree: its files and
// its fillers. Every call holds its lock, so that Close can wait for the call and then take those
// away before the tree unmaps their memory.
type handle struct {
	store  *store
	parent *handle // of a fork
	// pinned is the timestamp from which it may need the history.
	pinned     uint64
	list       *handleList
	prev, next *handle // guarded by the list's lock

	loads uint64 // how many batches had been loaded when it began
	// taken is a snapshot's reading of clock.Coarse. It is zero for a fork or a transaction.
	taken time.Duration
	parts *snapshotParts // that a snapshot's handle is one of

	mu      sync.Mutex
	ended   error // what calls return, once it has ended
	reads   reads
	fillers []*filler
	files   *lsm.FileSet // a transaction takes a new one after each spill
	// wholeFrom is the lowest timestamp of which the files have every version. A view of an earlier stage
	// misses none that it needs, since its buffer hides them, but what it finds in the files is no use to others.
	wholeFrom uint64
	// refusedBelow is one more than the highest timestamp at which the cache could not take a fill.
	// The next would most likely fare the same, so readers of that state and earlier ones make none.
	refusedBelow    uint64
	writer          *state // the transaction's present state, or nil
	backgroundSpill *backgroundSpill
}

// reads counts the work of readers.
type reads struct {
	keys int64
	kv.CacheUse
}

func (r *reads) add(more reads) {
	r.keys, r.Hits, r.Misses = r.keys+more.keys, r.Hits+more.Hits, r.Misses+more.Misses
}

// handles holds the open handles in one list for each core, so that readers on different cores share no lock.
type handles struct{ lists []handleList }

// A handleList holds handles oldest first. A fork may be out of order, but then its parent stands for it.
type handleList struct {
	mu          sync.Mutex
	first, last *handle
	reads       reads    // of those that have ended
	_           [64]byte // keeps two lists out of one line of memory
}

func (all *handles) init() {
	all.lists = make([]handleList, min(runtime.GOMAXPROCS(0), percore.Slots)) // each commit looks at them all
}

func (all *handles) pick() *handleList { return &all.lists[percore.Slot()%len(all.lists)] }

// enter opens a handle at the visible state, which it returns. A fork opens at its parent's instead.
func (s *store) enter(h *handle) (v *commitState, err error) {
	list := s.handles.pick()
	list.mu.Lock()
	defer list.mu.Unlock()
	if s.closed.Load() {
		return nil, sqlerr.ErrClosed
	}
	if p := h.parent; p != nil {
		h.loads, h.files, h.pinned = p.loads, p.files.Retain(), p.pinned
	} else {
		h.loads = s.loads.count.Load()
		// A set that was current all the while holds that state: it is neither too old nor compacted too far.
		h.files = s.tree.Files()
		for v = s.visible.Load(); !h.files.IsCurrent(); v = s.visible.Load() {
			h.files.Release()
			h.files = s.tree.Files()
		}
		h.pinned = v.ts
	}
	h.store, h.list, h.prev = s, list, list.last
	if list.last == nil {
		list.first = h
	} else {
		list.last.next = h
	}
	list.last = h
	return v, nil
}

func (list *handleList) remove(h *handle) {
	list.mu.Lock()
	defer list.mu.Unlock()
	if h.prev == nil {
		list.first = h.next
	} else {
		h.prev.next = h.next
	}
	if h.next == nil {
		list.last = h.prev
	} else {
		h.next.prev = h.prev
	}
	h.prev, h.next = nil, nil
	list.reads.add(h.reads)
}

func (list *handleList) front() *handle {
	list.mu.Lock()
	defer list.mu.Unlock()
	return list.first
}

// oldest is the lowest timestamp that a handle reads now or may read later.
func (all *handles) oldest(visible uint64) uint64 {
	for i := range all.lists {
		list := &all.lists[i]
		list.mu.Lock() // once a handle has left the list, its memory may serve another
		if h := list.first; h != nil {
			visible = min(visible, h.pinned)
		}
		list.mu.Unlock()
	}
	return visible
}

// reads adds up those of the handles that have ended.
func (all *handles) reads() (total reads) {
	for i := range all.lists {
		list := &all.lists[i]
		list.mu.Lock()
		total.add(list.reads)
		list.mu.Unlock()
	}
	return total
}

// snapshots counts those that are open, and gives the age of the oldest.
func (all *handles) snapshots() (open int64, oldest time.Duration) {
	now := clock.Elapsed()
	for i := range all.lists {
		list := &all.lists[i]
		list.mu.Lock()
		for h := list.first; h != nil; h = h.next {
			if h.taken != 0 {
				open, oldest = open+1, max(oldest, now-h.taken)
			}
		}
		list.mu.Unlock()
	}
	return open, oldest
}

func (all *handles) endAll() {
	for i := range all.lists {
		for h := all.lists[i].front(); h != nil; h = all.lists[i].front() {
			h.mu.Lock()
			h.end(sqlerr.ErrClosed)
			h.mu.Unlock()
		}
	}
}

// end releases all that the handle holds, and makes its later calls fail with reason.
func (h *handle) end(reason error) {
	if h.ended != nil {
		return
	}
	h.ended = reason
	_ = h.awaitSpill() // the store keeps any failure
	h.closeFillers(nil)
	h.files.Release()
	h.list.remove(h)
}

// closeFillers closes those of one reader's cursors, or all if owner is nil.
func (h *handle) closeFillers(owner *reader) {
	for i := len(h.fillers) - 1; i >= 0; i-- {
		if f := h.fillers[i]; owner == nil || f.owner == owner {
			f.close()
		}
	}
}
