package percore

import "sync/atomic"

// A Counter counts an event of every statement. Cores add to different lines of
// the processor's cache, so that they do not pass one line among them.
type Counter [Slots]struct {
	_     [56]byte
	count atomic.Int64
}

// Part returns the count of one slot. The caller may keep it.
func (c *Counter) Part(slot int) *atomic.Int64 { return &c[slot].count }

// Total adds up the parts.
func (c *Counter) Total() (sum int64) {
	for i := range c {
		sum += c[i].count.Load()
	}
	return sum
}
