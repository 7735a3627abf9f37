package clock

import (
	"sync"
	"time"
)

// Times sum up how long something has taken, each time that it happened.
type Times struct {
	Count          int64
	Total, Longest time.Duration
}

// A Tally collects Times. It is safe for concurrent use.
type Tally struct {
	mu    sync.Mutex
	times Times
}

// AddSince counts something that began at a reading of Elapsed, and ends now.
func (t *Tally) AddSince(began time.Duration) {
	took := Elapsed() - began
	t.mu.Lock()
	defer t.mu.Unlock()
	t.times = Times{t.times.Count + 1, t.times.Total + took, max(t.times.Longest, took)}
}

// Times returns what has been counted so far.
func (t *Tally) Times() Times {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.times
}
