package local

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/local/lsm"
)

const (
	// The store vacuums itself when deletes have left this much, and a quarter of its size.
	leastWaste = 8 << 20
	// It does so after an interval in which little was written: a busy tree compacts by itself.
	tidyInterval = time.Second
	quietBytes   = 1 << 20

	sampledDeletions = 256
)

// garbage is what is known of the deletions since the last vacuum. The tree would keep
// what they hide until enough later writes push them down to it.
type garbage struct {
	deletions int64
	sample    [][]byte // of their stored keys, drawn evenly
	swept     int64    // the bytes of the commit log's deleted records, as far as they had left the memtable
	due       bool     // a vacuum is wanted, whatever the sample says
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
	s.tidyLater()
}

func (s *store) noteSwept(bytes int64) {
	if bytes == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.garbage.swept += bytes
	s.tidyLater()
}

// noteRefusal hears that a write lacked room. Overwritten and undone rows are garbage that no
// sample shows, so a vacuum is worth a try if a good deal has been written since the last. It needs the store's mu.
func (s *store) noteRefusal() {
	if s.tree.Written()-s.vacuumedAt > max(quietBytes, s.tree.Size()/16) {
		s.garbage.due = true
		s.tidyLater()
	}
}

// tidyLater needs the store's mu.
func (s *store) tidyLater() {
	if s.garbage.watched {
		return
	}
	s.garbage.watched = true
	written := s.tree.Written()
	timer := time.NewTimer(tidyInterval)
	go func() {
		select {
		case <-timer.C:
			s.tidy(written)
		case <-s.closing:
		}
	}()
}

// tidy vacuums if the store has been quiet since it had written so much, and that is worthwhile.
func (s *store) tidy(written int64) {
	s.vacuuming.Lock()
	defer s.vacuuming.Unlock()
	s.mu.Lock()
	s.garbage.watched = false
	// What a spilled transaction replaces is no garbage until it ends.
	busy := s.tree.Written()-written > quietBytes || s.written > s.visible.Load().ts
	if busy && !s.closed.Load() {
		s.tidyLater()
	}
	s.mu.Unlock()
	if busy || s.closed.Load() || !s.isWasteful() {
		return
	}
	switch err := s.vacuum(context.Background(), true); {
	case errors.Is(err, lsm.ErrBusy):
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tidyLater()
	case err != nil && !errors.Is(err, sqlerr.ErrClosed):
		s.logger.Error("freeing the space of deleted rows failed", "error", err)
	}
}

// isWasteful needs the vacuuming lock, which keeps the tree open.
func (s *store) isWasteful() bool {
	g := s.sampledGarbage()
	if g.due || g.deletions == 0 && g.swept == 0 {
		return g.due
	}
	files := s.tree.Files()
	defer files.Release()
	return g.waste(files)+g.swept >= max(leastWaste, s.tree.Size()/4)
}

// wasteAt returns the size of a key's last deletion and of the version below, if the tree still has them.
func wasteAt(files *lsm.FileSet, stored []byte) (size int64) {
	last := files.Get(stored, ^uint64(0))
	if !last.Deleted || last.Timestamp == 0 {
		return 0
	}
	if below := files.Get(stored, last.Timestamp-1); below.Timestamp > 0 {
		size = below.Size()
	}
	return size + last.Size()
}

func (s *store) Vacuum(ctx context.Context) error {
	// An undo that lacked room comes first, since the rows that it brings back cannot be dropped until then.
	if err := s.undoAbandoned(ctx); err != nil {
		return err
	}
	return s.awaitVacuum(ctx)
}

func (s *store) awaitVacuum(ctx context.Context) error {
	done := make(chan error, 1)
	go func() {
		s.vacuuming.Lock()
		defer s.vacuuming.Unlock()
		if s.closed.Load() {
			done <- sqlerr.ErrClosed
		} else {
			done <- s.vacuum(ctx, false)
		}
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closing:
		return sqlerr.ErrClosed
	}
}

// vacuum needs the vacuuming lock.
func (s *store) vacuum(ctx context.Context, giveWay bool) error {
	s.mu.Lock()
	before := s.garbage
	s.garbage, s.vacuumedAt = garbage{watched: before.watched}, s.tree.Written()
	s.mu.Unlock()
	err := s.tree.Vacuum(ctx, giveWay)
	if err != nil && !errors.Is(err, sqlerr.ErrFull) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.garbage.due = s.garbage.due || giveWay
		if before.deletions > s.garbage.deletions {
			s.garbage.sample = before.sample
		}
		s.garbage.deletions += before.deletions
		s.garbage.swept += before.swept
	}
	return err
}
