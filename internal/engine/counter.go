package engine

import (
	"sync/atomic"

	"github.com/settdb/sett/catalog"
)

// A stripedCounter counts an event of every statement. Sessions add to different cache lines of
// the processor, so that they do not pass one line from core to core.
type stripedCounter [16]struct {
	_     [56]byte
	count atomic.Int64
}

func (c *stripedCounter) increment(by catalog.Session) { c[uint64(by)%uint64(len(c))].count.Add(1) }

func (c *stripedCounter) total() (sum int64) {
	for i := range c {
		sum += c[i].count.Load()
	}
	return sum
}
