package engine

import (
	"sync/atomic"

	"github.com/settdb/sett/internal/percore"
)

// A stripedCounter counts an event of every statement. Cores add to different cache lines of
// the processor, so that they do not pass one line among them.
type stripedCounter [percore.Slots]struct {
	_     [56]byte
	count atomic.Int64
}

func (c *stripedCounter) increment() { c[percore.Slot()].count.Add(1) }

func (c *stripedCounter) total() (sum int64) {
	for i := range c {
		sum += c[i].count.Load()
	}
	return sum
}
