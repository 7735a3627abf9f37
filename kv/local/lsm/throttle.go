package lsm

import (
	"context"
	"sync/atomic"
	"time"
)

// A throttle slows writers while compactions lag behind them. Badger would stop them dead
// instead, inside a write, for as long as a compaction takes. Here each write runs up a debt of
// time in proportion to its size and to the lag, and the next writer sleeps it off.
type throttle struct {
	until     atomic.Pointer[time.Time] // when the debt is paid; nil if it has been
	suspended atomic.Bool               // compactions lack room, so waiting would not help them
}

const (
	// delayPerMiB is charged for each table by which level 0 is over levelZeroThrottled.
	delayPerMiB = 10 * time.Millisecond
	// longestDelay bounds the debt, and so any one wait.
	longestDelay = 50 * time.Millisecond
)

// charge needs the writing lock.
func (t *Tree) charge(bytes int64) {
	lag := len(t.files.Load().levels[0]) - levelZeroThrottled
	if lag <= 0 || t.throttle.suspended.Load() {
		t.throttle.until.Store(nil)
		return
	}
	debt := delayPerMiB * time.Duration(int64(lag)*bytes) >> 20
	if until := t.throttle.until.Load(); until != nil {
		debt += max(0, time.Until(*until))
	}
	t.throttle.until.Store(new(time.Now().Add(min(debt, longestDelay))))
}

// Pace waits, for a short time at most, if writers are ahead of compactions. Call it before a write.
func (t *Tree) Pace(ctx context.Context) error {
	until := t.throttle.until.Load()
	if until == nil || time.Until(*until) < time.Millisecond { // a timer would sleep for longer
		return nil
	}
	select {
	case <-time.After(time.Until(*until)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
