package engine

import (
	"container/list"
	"sync"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
)

// If a commit woke every call that waits for a sorted set, they would all race for the writers' turn, most
// would find nothing, and an unlucky one could starve. The type lines keeps them in order instead.
//
// Those who wait for members of a sorted set stand in that set's line, in the order of their
// arrival. Only the first in a line takes from its set, and only the first is woken by a commit
// that feeds the set. When it leaves, it wakes the next, unless it knows that the set is empty.
// So three new members wake three waiters, one after the other, however many there are.
//
// A waiter for several sets joins all their lines at once. Any two waiters therefore have the same
// order in every line that they share, and the oldest of all is first in each of its lines.
type lines struct {
	store kv.Store

	mu    sync.Mutex
	bySet map[string]*line // only those with a waiter
}

type line struct {
	waiters list.List // of *waiter
	unwatch func()    // ends the first waiter's watch on the set
	// deferred are the waiters that could go on if only the set were empty.
	deferred map[*waiter]struct{}
}

// A waiter is one blocking call, and belongs to that call's goroutine.
type waiter struct {
	lines  *lines
	sets   []string
	wake   chan struct{}
	places map[string]*list.Element // by set; nil while it is in no line
}

func newLines(store kv.Store) *lines { return &lines{store: store, bySet: map[string]*line{}} }

func (l *lines) newWaiter(sets ...string) *waiter { return &waiter{lines: l, sets: sets} }

// join puts the waiter at the end of its sets' lines.
func (w *waiter) join() {
	l := w.lines
	l.mu.Lock()
	defer l.mu.Unlock()
	w.wake, w.places = make(chan struct{}, 1), map[string]*list.Element{}
	for _, set := range w.sets {
		if l.bySet[set] == nil {
			l.bySet[set] = &line{unwatch: l.store.Watch(catalog.SetPrefix(set), w.wake)}
		}
		if w.places[set] == nil { // a command may name a set twice
			w.places[set] = l.bySet[set].waiters.PushBack(w)
		}
	}
}

func (w *waiter) hasJoined() bool { return w.places != nil }

// isFirst reports whether nobody is ahead of the waiter, or would be if it joined the set's line.
func (w *waiter) isFirst(set string) bool {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	line := w.lines.bySet[set]
	return line == nil || line.first() == w
}

// hasFollowers reports whether anybody stands behind the waiter.
func (w *waiter) hasFollowers() bool {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	for _, place := range w.places {
		if place.Next() != nil {
			return true
		}
	}
	return false
}

// leave takes the waiter out of its lines, if it is in them. Where it was first, it wakes the next
// one, unless the set is among the empty ones. Only the holder of the writers' turn can know of any:
// for anybody else a commit may have come since they looked, whose signal would leave with them.
func (w *waiter) leave(empty map[string]bool) {
	l := w.lines
	l.mu.Lock()
	defer l.mu.Unlock()
	for set, place := range w.places {
		line := l.bySet[set]
		wasFirst := line.first() == w
		line.waiters.Remove(place)
		delete(line.deferred, w)
		if !wasFirst {
			continue
		}
		unwatch := line.unwatch
		if line.waiters.Len() == 0 {
			delete(l.bySet, set)
		} else if line.unwatch = l.store.Watch(catalog.SetPrefix(set), line.first().wake); empty[set] {
			line.wakeDeferred()
		} else {
			line.first().signal()
		}
		unwatch()
	}
	w.places = nil
}

// deferUntilEmpty has the waiter woken once the first in the set's line finds the set empty.
// That one is asked to look, since it may have done so just now.
func (w *waiter) deferUntilEmpty(set string) {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	if w.places == nil {
		return // it will look again when it has joined
	}
	line := w.lines.bySet[set]
	if line.deferred == nil {
		line.deferred = map[*waiter]struct{}{}
	}
	line.deferred[w] = struct{}{}
	line.first().signal()
}

// reportEmpty wakes those who have deferred to this waiter about these sets.
func (w *waiter) reportEmpty(empty map[string]bool) {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	for set := range w.places {
		if line := w.lines.bySet[set]; empty[set] && line.first() == w {
			delete(line.deferred, w)
			line.wakeDeferred()
		}
	}
}

// wakeFirst makes the first in each of these sets' lines look again.
func (l *lines) wakeFirst(sets []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, set := range sets {
		if line := l.bySet[set]; line != nil {
			line.first().signal()
		}
	}
}

func (l *line) first() *waiter { return l.waiters.Front().Value.(*waiter) }

func (l *line) wakeDeferred() {
	for w := range l.deferred {
		w.signal()
	}
	l.deferred = nil
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
