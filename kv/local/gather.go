package local

import (
	"runtime"
	"time"
)

// Left alone, writers settle into two groups that take turns, and each sync serves only half of them. So whoever is
// about to write a group first waits for the writers of the last one to come back, for about as long as that write took.
// Many writers take longer to come back than few, and have more to gain, so it waits up to twice as long for them.
// It does not wait for one that has only just appeared: background work, for example, commits once and then rests.
//
// Goroutines of this process come back within microseconds, so it yields for as long as commits keep coming. Then it
// sleeps, and the commit that completes the group wakes it. To go on yielding would take a processor from writers
// that come over the network, and keep the runtime from polling for them. But they may not come at all, and an idle
// process's timer can be a millisecond late. So after a sleep that has cost more than it gained, there is none for a while.
// One such sleep may only mean that a writer was held up, so that rest starts short, and grows with each one in a row.

const (
	longestGather = time.Millisecond
	// fewWriters get the time of one write to come back. More get more, in proportion.
	fewWriters = 4
	// mostIdleYields take some tens of microseconds.
	mostIdleYields = 128
	// shortestSleep is about what it costs to be woken.
	shortestSleep = 50 * time.Microsecond
	// longestRest is how many times as long as a vain sleep the rest after it can be.
	longestRest = 16
)

// gathering is guarded by the store's mu.
type gathering struct {
	seen    [4]int        // the writers that were waiting when each of the last writes ended, the latest first
	writers int           // that are expected back
	took    time.Duration // by the last write
	loaded  time.Time     // when a load last began

	complete   chan struct{} // closed when the expected are waiting; nil unless somebody sleeps until then
	restsUntil time.Time
	rest       time.Duration // a plain factor: how many times as long as the next vain sleep the rest after it is
}

// noteWritten expects back only as many writers as there have been for a while. One commit is seen by up to two writes:
// the one that it waits behind, and its own. So it takes an earlier write to show that a writer comes again.
// Either of two will do, since a regular writer is late for one now and then.
func (g *gathering) noteWritten(waiting int, took time.Duration) {
	g.seen = [...]int{waiting, g.seen[0], g.seen[1], g.seen[2]}
	g.writers, g.took = min(waiting, max(g.seen[2], g.seen[3])), took
}

func (g *gathering) noteQueued(commits int) {
	if g.complete != nil && commits >= g.writers {
		close(g.complete)
		g.complete = nil
	}
}

// gather lets go of mu while it waits.
func (s *store) gather() {
	g := &s.group.gathering
	if len(s.queue) >= g.writers {
		return
	}
	start := time.Now()
	if start.Sub(g.loaded) < compactingAfterLoad {
		return // it would wait behind the load's compactions, for a time slice each
	}
	patience := min(g.took*time.Duration(min(max(g.writers, fewWriters), 2*fewWriters))/fewWriters, longestGather)
	for idle := 0; len(s.queue) < g.writers && idle < mostIdleYields && time.Since(start) < min(g.took, longestGather)/2; idle++ {
		before := len(s.queue)
		s.mu.Unlock()
		runtime.Gosched()
		if s.mu.Lock(); len(s.queue) > before {
			idle = 0
		}
	}
	if left := patience - time.Since(start); len(s.queue) < g.writers && left > shortestSleep && !start.Before(g.restsUntil) {
		s.sleepUntilGathered(left)
	}
}

func (s *store) sleepUntilGathered(patience time.Duration) {
	g, before, start := &s.group.gathering, len(s.queue), time.Now()
	complete, timeout := make(chan struct{}), time.NewTimer(patience)
	defer timeout.Stop()
	g.complete = complete
	s.mu.Unlock()
	select {
	case <-complete:
	case <-timeout.C:
	}
	s.mu.Lock()
	g.complete = nil

	// A sleep that ran out has still paid if the group has grown by a larger factor than its time.
	slept, gained := time.Since(start), len(s.queue)-before
	if slept >= patience && time.Duration(gained)*g.took < time.Duration(before)*slept {
		g.restsUntil, g.rest = time.Now().Add(g.rest*slept), min(max(4*g.rest, 1), longestRest)
	} else {
		g.rest /= 4
	}
}
