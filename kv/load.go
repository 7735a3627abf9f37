package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/kv/lsm"
)

// loadBatch bounds, in bytes, how long a load's write keeps a commit waiting for the tree.
const loadBatch = 256 << 10

// loadEcho is about how long compactions go on after a load.
const loadEcho = time.Second

func (s *store) Load(at Snapshot, pairs []Pair) error {
	own, ok := at.(snapshot)
	if !ok {
		return errors.New("a load needs a snapshot of the store")
	}
	// The session's lock keeps Close from taking the tree away meanwhile.
	own.session.mu.Lock()
	defer own.session.mu.Unlock()
	s.mu.Lock()
	err := cmp.Or(own.usable(), s.writable())
	s.group.loaded = time.Now()
	s.mu.Unlock()

	var batch []write
	size := 0
	for i := 0; i < len(pairs) && err == nil; i++ {
		pair := pairs[i]
		if len(pair.Key) > MaxKeySize || len(pair.Value) > MaxLoadedValue {
			return fmt.Errorf("a load takes keys of up to %d bytes and values of up to %d", MaxKeySize, MaxLoadedValue)
		}
		w := write{stored: appendStored(nil, pair.Key), entry: entry{value: pair.Value}}
		if pair.Delete {
			w.kind = absent
		}
		batch, size = append(batch, w), size+w.size()
		if err = checkFirstByte(pair.Key); err == nil && (size >= loadBatch || i == len(pairs)-1) {
			err = s.loadBatch(own.ts, batch, size)
			batch, size = nil, 0
		}
	}
	return err
}

func (s *store) loadBatch(ts uint64, batch []write, size int) error {
	if err := cmp.Or(s.tree.Pace(context.Background()), s.admit(lsm.Demand{Bytes: int64(size), Leave: lsm.ForUpdating})); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.apply(change{ts: ts, batches: [][]write{batch}, backdated: true})
}
