package systest

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/testhook"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// A strictStore takes every liberty that kv allows a store in a scan. Its cursors give batches of uneven sizes,
// and write over them when they move. It divides a range into small parts, so that a few rows need many workers.
type strictStore struct {
	kv.Store
	partKeys         int
	forks, openForks atomic.Int64
	// inFork, if set, is called for each batch that a fork reads, and may fail it.
	inFork func() error
}

func openStrict(t *testing.T, partKeys int) (*sett.DB, *strictStore) {
	store := &strictStore{Store: must(local.Open(kv.Options{})), partKeys: partKeys}
	db := must(testhook.OpenOver(store)).(*sett.DB)
	t.Cleanup(func() { db.Close() })
	return db, store
}

func (s *strictStore) Snapshot() (kv.Snapshot, error) {
	snapshot, err := s.Store.Snapshot()
	if err != nil {
		return nil, err
	}
	return &strictSnapshot{Snapshot: snapshot, store: s}, nil
}

func (s *strictStore) Load(at kv.Snapshot, pairs []kv.Pair) error {
	return s.Store.Load(at.(*strictSnapshot).Snapshot, pairs)
}

type strictSnapshot struct {
	kv.Snapshot
	store  *strictStore
	isFork bool
}

func (s *strictSnapshot) Fork() kv.Snapshot {
	fork := s.Snapshot.Fork()
	if fork == nil {
		return nil
	}
	s.store.forks.Add(1)
	s.store.openForks.Add(1)
	return &strictSnapshot{Snapshot: fork, store: s.store, isFork: true}
}

func (s *strictSnapshot) Close() {
	if s.isFork {
		s.store.openForks.Add(-1)
	}
	s.Snapshot.Close()
}

// Divide reads another snapshot, so that this one's count of keys stays as it is.
func (s *strictSnapshot) Divide(keys kv.Range) (parts []kv.Range) {
	other := must(s.store.Store.Snapshot())
	defer other.Close()
	for n, cursor := 1, other.Scan(keys, false); cursor.Next(); n++ {
		if n%s.store.partKeys == 0 {
			cut := bytes.Clone(cursor.Key())
			parts, keys.Start = append(parts, kv.Range{Start: keys.Start, End: cut}), cut
		}
	}
	return append(parts, keys)
}

func (s *strictSnapshot) Scan(keys kv.Range, reverse bool) kv.Cursor {
	return &strictCursor{Cursor: s.Snapshot.Scan(keys, reverse), of: s}
}

type strictCursor struct {
	kv.Cursor
	of      *strictSnapshot
	batches int
	lent    [][]byte
	err     error
}

func (c *strictCursor) lend(b []byte) []byte {
	c.lent = append(c.lent, bytes.Clone(b))
	return c.lent[len(c.lent)-1]
}

func (c *strictCursor) spoil() {
	for _, b := range c.lent {
		for i := range b {
			b[i] = '#'
		}
	}
	c.lent = c.lent[:0]
}

func (c *strictCursor) NextBatch(batch []kv.Pair) (n int) {
	if c.spoil(); c.of.isFork && c.of.store.inFork != nil {
		c.err = c.of.store.inFork()
	}
	c.batches++
	for ; c.err == nil && n < min(len(batch), 1+c.batches*29%70) && c.Next(); n++ {
		var value []byte
		if value, c.err = c.Value(); c.err != nil {
			return 0
		}
		batch[n] = kv.Pair{Key: c.lend(c.Key()), Value: c.lend(value)}
	}
	return n
}

func (c *strictCursor) Err() error {
	if c.err != nil {
		return c.err
	}
	return c.Cursor.Err()
}

func (c *strictCursor) Close() {
	c.spoil()
	c.Cursor.Close()
}
