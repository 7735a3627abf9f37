package local

import (
	"errors"
	"fmt"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// An era is a stretch of the store's life in which no write has failed.
//
// A writer reads the commits that still wait in the queue, so when one of those cannot be
// written, all that came after it must fail too. If the tree may hold a part of the write, the
// store stays failed until it is reopened. But if the tree refused it whole, for lack of room or because the store follows,
// the next transaction drops the queue and starts a new era from what the tree holds. That era
// uses the lost timestamps again, so whoever waits for a timestamp must know which era's.
type era struct {
	failure error
	durable uint64 // the timestamp of the last commit that it has made visible, or began with

	// The commits up to doubtful that are not durable here may be in a replicator's log all the same. They get doubt in place of failure.
	doubtful uint64
	doubt    error
}

// isRefusal reports whether an error has left the tree as it was, and may pass.
func isRefusal(err error) bool {
	return errors.Is(err, sqlerr.ErrFull) || errors.Is(err, kv.ErrFollowing)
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
	case e.failure != nil && (!isRefusal(e.failure) || isRefusal(cause) || errors.Is(cause, sqlerr.ErrCommitUnknown)):
	case isRefusal(cause):
		e.failure = cause
	default:
		e.failure = fmt.Errorf("a write failed, and the database takes no more until it is reopened: %w", cause)
	}
	return s.era.failure
}

// resume starts a new era after a refusal. The caller holds mu and the turn.
func (s *store) resume() {
	for s.era.failure != nil && s.group.writing { // Follow ends an era at any moment
		s.group.done.Wait()
	}
	if s.era.failure != nil && isRefusal(s.era.failure) {
		s.era, s.queue, s.buffer = &era{durable: s.era.durable}, nil, nil
		s.history.dropAfter(s.written)
	}
}
