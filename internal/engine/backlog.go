package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
)

// A backlog knows which asynchronous indexes have events waiting, and about how many, so that
// nobody has to look at those that have none.
//
// A count may be too high, which costs one needless look. It is too low only until the commit
// that added the events has told of them. That holds because only the holder of the writers'
// turn lowers a count, to what it finds in the outbox.
type backlog struct {
	total atomic.Int64 // read by every writer, without the lock

	mu     sync.Mutex
	events map[catalog.Space]int64 // by the index's space; never zero
}

func (b *backlog) add(events map[catalog.Space]int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for index, n := range events {
		if n > 0 {
			b.events[index] += n
			b.total.Add(n)
		}
	}
}

// recount takes an index's count from its outbox, and returns by how much it fell.
// The index is nil if it has been dropped.
func (b *backlog) recount(r kv.Reader, space catalog.Space, index *catalog.Index) (fall int64, err error) {
	var lag int64
	if index != nil {
		if lag, err = index.Lag(r); err != nil {
			return 0, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	fall = b.events[space] - lag
	b.total.Add(-fall)
	if lag == 0 {
		delete(b.events, space)
	} else {
		b.events[space] = lag
	}
	if len(b.events) == 0 {
		b.events = map[catalog.Space]int64{} // since walking a map costs as much as its largest size
	}
	return fall, nil
}

// indexes returns those that have events, in an order that varies, so that none is always last.
func (b *backlog) indexes() []catalog.Space {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.events))
}

// load counts the events that a store holds when it is opened.
func (b *backlog) load(r kv.Reader, schema *catalog.Schema) error {
	b.events = map[catalog.Space]int64{}
	for index := range schema.AsyncIndexes() {
		if _, err := b.recount(r, index.Space, index); err != nil {
			return err
		}
	}
	return nil
}
