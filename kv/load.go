package kv

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// loadBatch bounds, in bytes, how long a load's write keeps a commit waiting for Badger.
const loadBatch = 256 << 10

// loadEcho is about how long Badger goes on compacting after a load.
const loadEcho = time.Second

func (s *store) Load(at Snapshot, pairs []Pair) error {
	own, ok := at.(snapshot)
	if !ok {
		return errors.New("a load needs a snapshot of the store")
	}
	// The session's lock keeps Close from taking Badger away meanwhile.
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
		batch, size = append(batch, w), size+len(pair.Key)+len(pair.Value)+writeOverhead
		if err = checkFirstByte(pair.Key); err == nil && (size >= loadBatch || i == len(pairs)-1) {
			if err = s.disk.admit(copies*int64(size) + headroom); err == nil {
				err = s.persist(own.ts, batch)
			}
			batch, size = nil, 0
		}
	}
	return err
}
