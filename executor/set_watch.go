package executor

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/internal/value"
)

// This file counts the commits that change a sorted set, for as long as some session watches it.
// While nobody watches any, it costs a write one atomic load.

// WatchedSets are those of one store. The zero value has none.
type WatchedSets struct {
	mu     sync.Mutex
	byName map[string]*WatchedSet
	count  atomic.Int64 // of byName
}

// A WatchedSet is shared by all that watch one name.
type WatchedSet struct {
	name     string
	watchers int // guarded by the mutex of WatchedSets
	commits  atomic.Uint64
}

// Name returns the set's name.
func (s *WatchedSet) Name() string { return s.name }

// Commits counts those that have changed the set. Each is counted before any other transaction can see it.
func (s *WatchedSet) Commits() uint64 { return s.commits.Load() }

// Add starts a watch. The caller holds the writers' turn, so that no transaction has changed the set unnoticed.
func (w *WatchedSets) Add(name string) *WatchedSet {
	w.mu.Lock()
	defer w.mu.Unlock()
	set := w.byName[name]
	if set == nil {
		if w.byName == nil {
			w.byName = map[string]*WatchedSet{}
		}
		set = &WatchedSet{name: strings.Clone(name)}
		w.byName[set.name] = set
		w.count.Add(1)
	}
	set.watchers++
	return set
}

// Remove ends a watch that Add has started.
func (w *WatchedSets) Remove(set *WatchedSet) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if set.watchers--; set.watchers == 0 {
		delete(w.byName, set.name)
		w.count.Add(-1)
	}
}

func (w *WatchedSets) isEmpty() bool { return w == nil || w.count.Load() == 0 }

func (w *WatchedSets) find(name string) *WatchedSet {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byName[name]
}

// noteMemberChange takes a row of zsets as it was and as it is to be.
func (m *machine) noteMemberChange(old, row []value.Value) {
	if m.Session.Watched.isEmpty() || old != nil && row != nil && old[0].Equal(row[0]) && old[1].Equal(row[1]) && old[2].Equal(row[2]) {
		return
	}
	if old != nil {
		m.noteSetChange(old[0].Text())
	}
	if row != nil {
		m.noteSetChange(row[0].Text())
	}
}

// noteSetChange has the commit counted for a set. Removing what is left of an expired set changes nothing that can be seen.
func (m *machine) noteSetChange(name string) {
	s := m.Session
	if s.Watched.isEmpty() {
		return
	}
	set := s.Watched.find(name)
	if set == nil || s.disturbed[set] || m.sets != nil && m.setHasExpired(name) {
		return
	}
	if s.disturbed == nil {
		s.disturbed = map[*WatchedSet]bool{}
	}
	s.disturbed[set] = true
}

// noteDeadlineChange is called before a set gets a deadline, or loses any that it has.
func (m *machine) noteDeadlineChange(name string, gets bool) {
	if m.Session.Watched.isEmpty() {
		return
	}
	if state, err := m.sets.State(name); m.check(err) && (gets || state.Deadline != 0) {
		m.noteSetChange(name)
	}
}
