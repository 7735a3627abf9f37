// Package percore spreads what every statement changes over several slots, so that
// goroutines on different cores share neither a lock nor a line of the processor's cache.
//
// This package is internal and may change.
package percore

import (
	"sync"
	"sync/atomic"
)

// Slots bounds what Slot returns.
const Slots = 16

var (
	dealt atomic.Uint32
	// nearby hands a goroutine the slot that was last used on its core, since a sync.Pool keeps an item for each.
	nearby = sync.Pool{New: func() any { return new(int(dealt.Add(1) % Slots)) }}
)

// Slot returns the slot of the caller's core. That is only a hint: two cores may get the same one.
func Slot() int {
	slot := nearby.Get().(*int)
	nearby.Put(slot)
	return *slot
}
