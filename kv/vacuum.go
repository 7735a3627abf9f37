package kv

import (
	"bytes"
	"context"
	"math/rand/v2"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	// The store vacuums itself when deletes have left this much, and a quarter of its size.
	leastWaste = 8 << 20
	// It does so after an interval in which little was written: a busy Badger compacts by itself.
	tidyInterval = time.Second
	quietBytes   = 1 << 20

	sampledDeletions = 256
)

// garbage is what is known of the deletions since the last vacuum. Badger would keep
// what they hide until enough later writes push them down to it.
type garbage struct {
	deletions int64
	sample    [][]byte // of their stored keys, drawn evenly
	watched   bool     // a call of tidy is due
}

// noteDeletion needs the store's mu.
func (s *store) noteDeletion(stored []byte) {
	g := &s.garbage
	if g.deletions++; len(g.sample) < sampledDeletions {
		g.sample = append(g.sample, bytes.Clone(stored))
	} else if i := rand.Int64N(g.deletions); i < sampledDeletions {
		g.sample[i] = bytes.Clone(stored)
	}
	if !g.watched {
		s.tidyLater(s.written.ts)
	}
}

// tidyLater needs the store's mu.
func (s *store) tidyLater(deletedBy uint64) {
	s.garbage.watched = true
	written := s.disk.written.Load()
	timer := time.NewTimer(tidyInterval)
	go func() {
		select {
		case <-timer.C:
			s.tidy(deletedBy, written)
		case <-s.closing:
		}
	}()
}

// tidy waits until the store is quiet and no snapshot is older than the deletions.
func (s *store) tidy(deletedBy uint64, written int64) {
	s.vacuuming.Lock()
	defer s.vacuuming.Unlock()
	s.mu.Lock()
	s.garbage.watched = false
	switch {
	case s.writable() != nil:
	case s.disk.written.Load()-written > quietBytes:
		s.tidyLater(s.written.ts)
	case s.sessions.oldest(s.visible.Load().ts) < deletedBy:
		s.tidyLater(deletedBy)
	default:
		s.mu.Unlock()
		s.vacuumIfWasteful()
		return
	}
	s.mu.Unlock()
}

// vacuumIfWasteful needs the vacuuming lock.
func (s *store) vacuumIfWasteful() {
	s.mu.Lock()
	deletions, sample := s.garbage.deletions, append([][]byte(nil), s.garbage.sample...)
	failed := s.failure != nil
	s.mu.Unlock()
	if failed || deletions == 0 {
		return
	}
	var waste int64
	for _, stored := range sample {
		waste += s.disk.wasteAt(stored) * deletions / int64(len(sample))
	}
	if logs, tables := s.disk.usage(); waste < max(leastWaste, (logs+tables)/4) {
		return
	}
	if err := s.vacuum(); err != nil {
		s.logger.Error("freeing the space of deleted rows failed", "error", err)
	}
}

// wasteAt returns the size of a key's last deletion and of the version below, if Badger still has them.
func (d *disk) wasteAt(stored []byte) (size int64) {
	it := d.everything.NewKeyIterator(stored, badger.IteratorOptions{})
	defer it.Close()
	if it.Rewind(); !it.Valid() || !it.Item().IsDeletedOrExpired() {
		return 0
	}
	size = storedSize(it.Item())
	if it.Next(); it.Valid() {
		size += storedSize(it.Item())
	}
	return size
}

func (s *store) Vacuum(ctx context.Context) error {
	done := make(chan error, 1)
	go func() {
		s.vacuuming.Lock()
		defer s.vacuuming.Unlock()
		s.mu.Lock()
		err := s.writable()
		s.mu.Unlock()
		if err == nil {
			err = s.vacuum()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// vacuum needs the vacuuming lock.
func (s *store) vacuum() error {
	s.mu.Lock()
	s.discardUnseen()
	oldest, before := s.sessions.oldest(s.visible.Load().ts), s.garbage
	s.garbage = garbage{watched: before.watched}
	s.mu.Unlock()
	err := s.disk.compact(oldest)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.garbage.deletions, s.garbage.sample = s.garbage.deletions+before.deletions, before.sample
	}
	return err
}
