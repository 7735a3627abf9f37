package local

import (
	"bytes"
	"errors"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A change is what goes to the tree at one stroke: a group of commits, a spill, or a batch of a load.
//
// The store remembers things about the tree in order to read less: cached leaves and counts. They
// would hide rows or invent them if they missed one write. So every change passes apply, through which
// alone a caller's key reaches persist. It tells the cache, unless that was done during the sync, and drops the leaves and counts that a load makes wrong.
// A commit brings its own counts, which its transaction has kept up to date.
type change struct {
	ts      uint64
	batches [][]writebuf.Write
	// backdated marks a load. Its writes belong to a past state, and so to every state since.
	backdated  bool
	durability lsm.Durability

	logging
	records []lsm.Entry // of the commit log, which go to the tree with it, and nowhere else
}

func (c change) putKeys(yield func([]byte) bool) {
	for _, batch := range c.batches {
		for i := range batch {
			if batch[i].Live() && !yield(batch[i].Key()) {
				return
			}
		}
	}
}

// apply writes a change, and tells all that must know of it. The caller holds mu, which it lets go of meanwhile.
func (s *store) apply(c change) error {
	write, logged := s.persist, s.log.state.Started || s.log.replicator != nil || c.backdated
	s.mu.Unlock()
	if logged {
		write = s.log.write
		s.log.order.Lock()
		defer s.log.order.Unlock()
		s.log.storing.Lock()
		defer s.log.storing.Unlock()
	}
	err := write(c)
	s.mu.Lock()
	switch {
	case err != nil && c.backdated && (isRefusal(err) || errors.Is(err, errBetweenParts) || errors.Is(err, sqlerr.ErrCommitUnknown)):
		return err // no transaction has read it, so none has to fail
	case err != nil:
		return s.fail(err)
	case logged:
		s.log.publish()
	}
	for _, batch := range c.batches {
		for _, w := range batch {
			if !w.Live() {
				s.noteDeletion(w.Stored)
			}
		}
	}
	if c.backdated {
		keys := rangeAround(c.batches[0])
		s.reviseThePast(c.batches[0], keys)
		s.loads.add(c.ts, keys)
		return nil
	}
	s.written = c.ts
	s.cache.Apply(c.ts, c.batches)
	s.watchers.Note(c.putKeys)
	return nil
}

// reviseThePast corrects what is known about the states that new readers start from. The
// history cannot carry a backdated write to them, since it has no place among the others.
func (s *store) reviseThePast(writes []writebuf.Write, keys kv.Range) {
	s.revise(func(v *commitState) {
		for i := 0; i < len(writes) && v.counts != nil; i++ {
			if space, counts := countedSpaceOf(v.counts, writes[i].Key()); counts != nil {
				v.counts = v.counts.Remove(space)
			}
		}
	})
	s.cache.Drop(keys)
}

// rangeAround returns the least range that holds the keys of some writes. It shares no memory with them.
func rangeAround(writes []writebuf.Write) kv.Range {
	byKey := func(a, b writebuf.Write) int { return bytes.Compare(a.Stored, b.Stored) }
	first, last := slices.MinFunc(writes, byKey), slices.MaxFunc(writes, byKey)
	return kv.Range{Start: bytes.Clone(first.Key()), End: []byte(keyAfter(last.Key()))}
}
