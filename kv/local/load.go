package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// loadBatch bounds, in bytes, how long a load's write keeps a commit waiting for the tree.
const loadBatch = 256 << 10

// compactingAfterLoad is about how long compactions go on after a load.
const compactingAfterLoad = time.Second

func (s *store) Load(at kv.Snapshot, pairs []kv.Pair) error {
	own, ok := at.(snapshot)
	if !ok {
		return errors.New("a load needs a snapshot of the store")
	}
	defer s.log.keepWithinLimit()
	// The handle's lock keeps Close from taking the tree away meanwhile.
	own.handle.mu.Lock()
	defer own.handle.mu.Unlock()
	s.mu.Lock()
	err := cmp.Or(own.usable(), s.writable())
	if errors.Is(err, kv.ErrFollowing) && !s.log.following.Load() {
		err = nil // it leads again, and no transaction has started the next era yet
	}
	s.group.loaded = time.Now()
	s.mu.Unlock()

	for len(pairs) > 0 && err == nil {
		var batch []writebuf.Write
		if batch, err = firstBatchOf(pairs); err == nil {
			err, pairs = s.loadBatch(own.ts, batch), pairs[len(batch):]
		}
	}
	return err
}

// firstBatchOf returns the writes of as many pairs as make a batch. It copies their bytes into one allocation.
func firstBatchOf(pairs []kv.Pair) ([]writebuf.Write, error) {
	count, length := 0, 0
	for ; count < len(pairs) && length+count*lsm.EntryOverhead < loadBatch; count++ {
		pair := &pairs[count]
		if len(pair.Key) > kv.MaxKeySize || len(pair.Value) > kv.MaxLoadedValue {
			return nil, fmt.Errorf("a load takes keys of up to %d bytes and values of up to %d", kv.MaxKeySize, kv.MaxLoadedValue)
		}
		if err := kv.CheckFirstByte(pair.Key); err != nil {
			return nil, err
		}
		length += len(pair.Key) + 1 + len(pair.Value)
	}
	batch, data := make([]writebuf.Write, count), make([]byte, 0, length)
	for i, pair := range pairs[:count] {
		data = append(writebuf.AppendStored(data[len(data):], pair.Key), pair.Value...)
		batch[i].Stored, batch[i].Value = slices.Clip(data[:len(pair.Key)+1]), data[len(pair.Key)+1:]
		if pair.Delete {
			batch[i].Entry = writebuf.Entry{Kind: writebuf.Absent}
		}
	}
	return batch, nil
}

func (s *store) loadBatch(ts uint64, batch []writebuf.Write) error {
	demand := lsm.Demand{Bytes: s.withEntry(writebuf.SizeOf(batch)), Leave: lsm.ForUpdating}
	if err := cmp.Or(s.tree.Pace(context.Background()), s.admit(demand, s.awaitVacuum)); err != nil {
		return err
	}
	load := func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.apply(change{ts: ts, batches: [][]writebuf.Write{batch}, backdated: true})
	}
	if err := load(); !errors.Is(err, errBetweenParts) {
		return err
	}
	t, err := s.beginAlone(context.Background())
	if err != nil {
		return err
	}
	return cmp.Or(load(), t.Rollback())
}

// A loadLog remembers where loads have written. A reader that began before a load may not see its keys,
// so what it learns about such a range must not reach other readers. It is guarded by the store's mu.
type loadLog struct {
	count     atomic.Uint64 // of batches; a new handle reads it without the lock
	recent    []loadedRange
	forgotten uint64 // the last batch that recent no longer covers
}

// A loadedRange spans a run of batches that were loaded at one timestamp.
type loadedRange struct {
	kv.Range
	ts, last uint64 // last numbers the run's last batch
}

func (l *loadLog) add(ts uint64, keys kv.Range) {
	const remembered = 64
	if n := len(l.recent); n == 0 || l.recent[n-1].ts != ts {
		l.recent = append(l.recent, loadedRange{Range: keys, ts: ts})
	}
	if len(l.recent) > remembered {
		l.forgotten, l.recent = l.recent[0].last, l.recent[1:]
	}
	r := &l.recent[len(l.recent)-1]
	if bytes.Compare(keys.Start, r.Start) < 0 {
		r.Start = keys.Start
	}
	if bytes.Compare(keys.End, r.End) > 0 {
		r.End = keys.End
	}
	r.last = l.count.Add(1)
}

// mayHaveMissed reports whether keys may have been loaded in a range since a handle began.
func (l *loadLog) mayHaveMissed(h *handle, keys kv.Range) bool {
	for _, r := range l.recent {
		if r.last > h.loads && bytes.Compare(r.Start, keys.End) < 0 && bytes.Compare(keys.Start, r.End) < 0 {
			return true
		}
	}
	return l.forgotten > h.loads
}
