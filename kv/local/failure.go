package local

import (
	"errors"
	"fmt"

	"github.com/settdb/sett/internal/sqlerr"
)

// An era is a stretch of the store's life in which no write has failed.
//
// A writer reads the commits that still wait in the queue, so when one of those cannot be
// written, all that came after it must fail too. If the tree may hold a part of the write, the
// store stays failed until it is reopened. But if the tree refused it whole, for lack of room,
// the next transaction drops the queue and starts a new era from what the tree holds. That era
// uses the lost timestamps again, so whoever waits for a timestamp must know which era's.
type era struct {
	failure error
	durable uint64 // the timestamp of the last commit that it has made visible, or began with
}

// writable says why the store takes no writes. The caller holds mu.
func (s *store) writable() error {
	if s.closed.Load() {
		return sqlerr.ErrClosed
	}
	return s.era.failure
}

// fail ends the era. The caller holds mu.
func (s *store) fail(cause error) error {
	switch e := s.era; {
	case e.failure != nil:
	case errors.Is(cause, sqlerr.ErrFull):
		e.failure = cause
	default:
		e.failure = fmt.Errorf("a write failed, and the database takes no more until it is reopened: %w", cause)
	}
	return s.era.failure
}

// resume starts a new era after a refusal. The caller holds mu and the turn.
func (s *store) resume() {
	if errors.Is(s.era.failure, sqlerr.ErrFull) {
		s.era, s.queue, s.buffer = &era{durable: s.era.durable}, nil, nil
		s.history.dropAfter(s.written)
	}
}
