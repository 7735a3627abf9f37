package local

import (
	"sync"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/lsm"
)

// A handle is what a snapshot, or a transaction with its views, holds in the tree: its files and
// its cursors. Every call holds its lock, so that Close can wait for the call and then take those
// away before the tree unmaps their memory.
type handle struct {
	store *store
	// pinned is the timestamp from which it may need the history.
	pinned     uint64
	prev, next *handle // guarded by the list's lock

	parent *handle // of a fork
	loads  uint64  // how many batches had been loaded when it began

	mu              sync.Mutex
	ended           error // what calls return, once it has ended
	keysRead        int64
	cacheUse        kv.CacheUse
	cursors         []*cursor
	files           *lsm.FileSet // a transaction takes a new one after each spill
	writer          *state       // the transaction's present state, or nil
	backgroundSpill *backgroundSpill
	fresh           *freshRanges // or nil
	scratch         []byte
}

// handles lists the open handles, oldest first.
type handles struct {
	mu          sync.Mutex
	first, last *handle
}

// enter opens a handle at the visible state.
func (s *store) enter(h *handle) (*commitState, error) {
	list := &s.handles
	list.mu.Lock()
	defer list.mu.Unlock()
	if s.closed.Load() {
		return nil, sqlerr.ErrClosed
	}
	h.loads = s.loads.count.Load()
	// A set that was current all the while holds that state: it is neither too old nor compacted too far.
	h.files = s.tree.Files()
	v := s.visible.Load()
	for ; !h.files.IsCurrent(); v = s.visible.Load() {
		h.files.Release()
		h.files = s.tree.Files()
	}
	h.store, h.pinned, h.prev = s, v.ts, list.last
	if list.last == nil {
		list.first = h
	} else {
		list.last.next = h
	}
	list.last = h
	return v, nil
}

func (s *store) enterBeside(h, other *handle) bool {
	list := &s.handles
	list.mu.Lock()
	defer list.mu.Unlock()
	if s.closed.Load() {
		return false
	}
	h.store, h.pinned, h.loads, h.files, h.prev = s, other.pinned, other.loads, other.files.Retain(), list.last
	list.last.next, list.last = h, h
	return true
}

func (list *handles) remove(h *handle) {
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
}

// oldest is the lowest timestamp that a handle reads now or may read later.
func (list *handles) oldest(visible uint64) uint64 {
	if h := list.front(); h != nil {
		return h.pinned
	}
	return visible
}

func (list *handles) front() *handle {
	list.mu.Lock()
	defer list.mu.Unlock()
	return list.first
}

func (list *handles) endAll() {
	for h := list.front(); h != nil; h = list.front() {
		h.mu.Lock()
		h.end(sqlerr.ErrClosed)
		h.mu.Unlock()
	}
}

// end releases all that the handle holds, and makes its later calls fail with reason.
func (h *handle) end(reason error) {
	if h.ended != nil {
		return
	}
	h.ended = reason
	_ = h.awaitSpill() // the store keeps any failure
	h.stopCursors(nil, reason)
	h.files.Release()
	h.store.keysRead.Add(h.keysRead)
	h.store.handles.remove(h)
}

// stopCursors ends the open cursors of one reader, or of all if owner is nil.
func (h *handle) stopCursors(owner *reader, reason error) {
	for i := len(h.cursors) - 1; i >= 0; i-- {
		if c := h.cursors[i]; owner == nil || c.owner == owner {
			c.stop(reason)
		}
	}
}
