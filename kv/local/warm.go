package local

import "bytes"

// A cache that has room for the whole database is warmed in large fills, each of which takes as long as dozens of gets.
// A lookup would be that much slower if it made one itself, for the sake of later lookups that may never come. So it
// reads just what it needs from the tree, and leaves a note of its miss for one goroutine, the warmer.
//
// The warmer is a reader like any other, with a snapshot of its own. No result depends on it: a note may be dropped.

// A miss is a key that the cache did not hold, or in reverse the keys just below it.
type miss struct {
	key     []byte
	reverse bool
}

// mostMisses is how many notes may wait, which keeps the warmer busy while the readers are.
const mostMisses = 16

// leaveToWarmer reports whether the reader need not fill the cache around a miss. It does need to in a transaction that has
// spilled: the warmer's snapshot lacks those writes.
func (s *store) leaveToWarmer(m miss) bool {
	if s.cache.Behind(s.visible.Load().ts) > mostBehind {
		return false
	}
	if len(s.misses) < mostMisses {
		select {
		case s.misses <- miss{bytes.Clone(m.key), m.reverse}:
		default:
		}
	}
	return true
}

// warm fills the cache around the readers' misses, until the store closes.
func (s *store) warm() {
	for {
		select {
		case m := <-s.misses:
			s.warmAround(m)
		case <-s.closing:
			return
		}
	}
}

func (s *store) warmAround(m miss) {
	h := new(handle)
	v, err := s.enter(h)
	if err != nil {
		return // the store is closing
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended == nil {
		h.fillAround(m, v.ts, h.leavesToFill(v.ts))
		h.end(errSnapshotClosed)
	}
}
