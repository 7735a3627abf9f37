// Package clock is where an engine gets the time: from the system, or from a test.
package clock

import (
	"sync"
	"time"
)

// A Clock is safe for concurrent use. It may step back.
type Clock interface {
	Now() time.Time
	// Alarm returns a channel that is closed once it is at, or later. It may also be closed early.
	Alarm(at time.Time) (rings <-chan struct{}, cancel func())
}

// System is the machine's clock.
type System struct{}

// Now implements Clock.
func (System) Now() time.Time { return time.Now() }

// Alarm implements Clock.
func (System) Alarm(at time.Time) (rings <-chan struct{}, cancel func()) {
	// A timer does not notice when the clock is set, or while the machine is suspended.
	const longest = time.Minute
	ring := make(chan struct{})
	timer := time.AfterFunc(min(time.Until(at), longest), func() { close(ring) })
	return ring, func() { timer.Stop() }
}

// A Manual is a clock for tests, which moves only when it is told to.
type Manual struct {
	mu     sync.Mutex
	now    time.Time
	held   bool
	alarms map[chan struct{}]time.Time
}

// NewManual returns a clock that shows now.
func NewManual(now time.Time) *Manual {
	return &Manual{now: now, alarms: map[chan struct{}]time.Time{}}
}

// Now implements Clock.
func (m *Manual) Now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now
}

// Alarm implements Clock.
func (m *Manual) Alarm(at time.Time) (rings <-chan struct{}, cancel func()) {
	ring := make(chan struct{})
	m.change(func() { m.alarms[ring] = at })
	return ring, func() { m.change(func() { delete(m.alarms, ring) }) }
}

// Set moves the clock to any time.
func (m *Manual) Set(now time.Time) { m.change(func() { m.now = now }) }

// Advance moves the clock on, or back if d is negative.
func (m *Manual) Advance(d time.Duration) { m.change(func() { m.now = m.now.Add(d) }) }

// Hold keeps all alarms from ringing for as long as it is on. Expired rows then stay in the store.
func (m *Manual) Hold(on bool) { m.change(func() { m.held = on }) }

func (m *Manual) change(apply func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	apply()
	for ring, at := range m.alarms {
		if !m.held && !at.After(m.now) {
			close(ring)
			delete(m.alarms, ring)
		}
	}
}
