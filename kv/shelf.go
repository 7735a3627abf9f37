package kv

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// shelfLife bounds how long an idle iterator keeps the files that a compaction has replaced.
const shelfLife = 50 * time.Millisecond

// A shelf passes iterators from one snapshot to the next, until something is written:
// an iterator does not see a memtable that was made after it.
type shelf struct {
	edition atomic.Int64 // counts the clearings; changed under mu

	mu        sync.Mutex
	iterators []*iterator // oldest first
	expiring  bool        // a clearing is due
}

// take returns nil if no iterator serves.
func (s *shelf) take(prefix []byte, reverse bool) *iterator {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, it := range slices.Backward(s.iterators) {
		if it.serves(prefix, reverse) {
			s.iterators = slices.Delete(s.iterators, i, i+1)
			return it
		}
	}
	return nil
}

// put keeps an iterator, or closes it if it was made before the last clearing.
func (s *shelf) put(it *iterator) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if it.edition != s.edition.Load() {
		it.Close()
		return
	}
	if len(s.iterators) == maxSpares {
		s.iterators[0].Close()
		s.iterators = slices.Delete(s.iterators, 0, 1)
	}
	s.iterators = append(s.iterators, it)
	if !s.expiring {
		s.expiring = true
		time.AfterFunc(shelfLife, s.expire)
	}
}

func (s *shelf) expire() {
	s.mu.Lock()
	s.expiring = false
	s.mu.Unlock()
	s.clear()
}

func (s *shelf) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.edition.Add(1)
	for _, it := range s.iterators {
		it.Close()
	}
	s.iterators = nil
}
