package kv

import (
	"sync"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/lsm"
)

// A session is what a snapshot, or a transaction with its views, holds in Badger.
// Every call holds its lock, so that Close can wait for the call and then take
// the iterators away before Badger unmaps their memory.
type session struct {
	store *store
	// pinned is the timestamp from which it may need the history.
	pinned     uint64
	prev, next *session // guarded by the list's lock

	loads uint64 // how many batches had been loaded when it began

	mu       sync.Mutex
	ended    error // what calls return, once it has ended
	keysRead int64
	cursors  []*cursor
	files    *lsm.FileSet // a transaction takes a new one after each spill
	writer   *state       // the transaction's present state, or nil
	landing  *landing
	fresh    *freshRanges // or nil
	scratch  []byte
}

// sessions lists the open sessions, oldest first.
type sessions struct {
	mu          sync.Mutex
	first, last *session
}

// enter opens a session at the visible version.
func (s *store) enter(se *session) (*version, error) {
	list := &s.sessions
	list.mu.Lock()
	defer list.mu.Unlock()
	if s.closed.Load() {
		return nil, sqlerr.ErrClosed
	}
	se.loads = s.loads.count.Load()
	// A set that was current all the while holds the version: it is neither too old nor compacted too far.
	se.files = s.tree.Files()
	v := s.visible.Load()
	for ; !se.files.IsCurrent(); v = s.visible.Load() {
		se.files.Release()
		se.files = s.tree.Files()
	}
	se.store, se.pinned, se.prev = s, v.ts, list.last
	if list.last == nil {
		list.first = se
	} else {
		list.last.next = se
	}
	list.last = se
	return v, nil
}

func (list *sessions) remove(se *session) {
	list.mu.Lock()
	defer list.mu.Unlock()
	if se.prev == nil {
		list.first = se.next
	} else {
		se.prev.next = se.next
	}
	if se.next == nil {
		list.last = se.prev
	} else {
		se.next.prev = se.prev
	}
	se.prev, se.next = nil, nil
}

// oldest is the lowest timestamp that a session reads now or may read later.
func (list *sessions) oldest(visible uint64) uint64 {
	if se := list.front(); se != nil {
		return se.pinned
	}
	return visible
}

func (list *sessions) front() *session {
	list.mu.Lock()
	defer list.mu.Unlock()
	return list.first
}

func (list *sessions) endAll() {
	for se := list.front(); se != nil; se = list.front() {
		se.mu.Lock()
		se.end(sqlerr.ErrClosed)
		se.mu.Unlock()
	}
}

// end releases all that the session holds, and makes its later calls fail with reason.
func (se *session) end(reason error) {
	if se.ended != nil {
		return
	}
	se.ended = reason
	_ = se.land() // the store keeps any failure
	se.stopCursors(nil, reason)
	se.files.Release()
	se.store.keysRead.Add(se.keysRead)
	se.store.sessions.remove(se)
}

// stopCursors ends the open cursors of one reader, or of all if owner is nil.
func (se *session) stopCursors(owner *reader, reason error) {
	for i := len(se.cursors) - 1; i >= 0; i-- {
		if c := se.cursors[i]; owner == nil || c.owner == owner {
			c.stop(reason)
		}
	}
}
