package clock

import (
	"sync/atomic"
	"time"
)

var started = time.Now()

// Elapsed returns the time since the process started, which is never zero and never steps back. It is for
// measuring durations on a hot path: it reads one of the system's clocks, where time.Now reads two.
func Elapsed() time.Duration { return max(time.Since(started), 1) }

// coarseness is how long Coarse goes on giving one reading, if the timer is on time.
const coarseness = 10 * time.Millisecond

var (
	recent atomic.Int64 // a reading of Elapsed, or zero once that is stale
	expiry = time.AfterFunc(0, func() { recent.Store(0) })
)

// Coarse returns a reading of Elapsed from the last few milliseconds. Most calls read no clock, and nothing runs while nobody calls.
func Coarse() time.Duration {
	if reading := recent.Load(); reading != 0 {
		return time.Duration(reading)
	}
	now := Elapsed()
	if recent.CompareAndSwap(0, int64(now)) {
		expiry.Reset(coarseness)
	}
	return now
}
