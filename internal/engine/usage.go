package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/percore"
)

// A cost is what some runs of a statement have taken.
type cost struct {
	calls, keysRead int64
	time, waiting   time.Duration
}

func (c cost) plus(more cost) cost {
	return cost{c.calls + more.calls, c.keysRead + more.keysRead, c.time + more.time, c.waiting + more.waiting}
}

// A usage adds up the costs of one statement. Each core adds to a line of memory of its own. A nil usage counts nothing.
type usage [percore.Slots]struct {
	calls, keysRead, time, waiting atomic.Int64
	_                              [32]byte
}

func (u *usage) add(at int, c cost) {
	if u == nil {
		return
	}
	slot := &u[at]
	slot.calls.Add(c.calls)
	slot.time.Add(int64(c.time))
	if c.keysRead != 0 {
		slot.keysRead.Add(c.keysRead)
	}
	if c.waiting != 0 {
		slot.waiting.Add(int64(c.waiting))
	}
}

func (u *usage) total() (sum cost) {
	if u == nil {
		return sum
	}
	for i := range u {
		slot := &u[i]
		waiting := time.Duration(slot.waiting.Load()) // first, so that it cannot exceed the time
		sum = sum.plus(cost{slot.calls.Load(), slot.keysRead.Load(), time.Duration(slot.time.Load()), waiting})
	}
	return sum
}

// namedUsages are those of the calls that have a name in place of a text: commands given as words, Begin and End. The names are few.
type namedUsages struct{ byName sync.Map }

func (n *namedUsages) of(name string) *usage {
	found, ok := n.byName.Load(name)
	if !ok {
		found, _ = n.byName.LoadOrStore(name, new(usage))
	}
	return found.(*usage)
}

func (n *namedUsages) each(yield func(string, *usage) bool) {
	n.byName.Range(func(name, u any) bool { return yield(name.(string), u.(*usage)) })
}

// takeKeysRead returns how many keys the connection has read since it was last asked.
func (c *Conn) takeKeysRead() int64 {
	c.collectKeysRead()
	keys := c.keysRead
	c.keysRead = 0
	return keys
}

// collectKeysRead must be called before the open transaction ends or gets another reader.
func (c *Conn) collectKeysRead() {
	if t := c.tx; t != nil && t.reader != nil {
		read := t.reader.KeysRead()
		c.keysRead, t.collected = c.keysRead+read-t.collected, read
	}
}
