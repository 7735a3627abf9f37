// Package turn lets writers in one at a time, in the order of their arrival.
//
// It is a lock whose waiters can give up. A writer waits for as long as its context allows,
// however long the holder works. Only a holder that sits idle, waiting for its own user, makes
// the others fail with ErrBusy, since it has probably been left open by mistake. A holder that
// can be evicted, as one in another process can, is told to go instead.
//
// This package is the engine's inside and may change.
package turn

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/sqlerr"
)

// A Lock is safe for concurrent use.
type Lock struct {
	busyTimeout time.Duration
	closed      <-chan struct{}
	opened      time.Time
	idleSince   atomic.Int64 // counted from opened; zero while the holder is busy
	waits       clock.Tally

	mu    sync.Mutex
	taken bool
	line  []chan struct{} // closing one hands it the turn
	evict func()          // the holder's, or nil
}

// New returns a free lock. Its waiters get ErrClosed once closed is.
func New(busyTimeout time.Duration, closed <-chan struct{}) *Lock {
	return &Lock{busyTimeout: busyTimeout, closed: closed, opened: time.Now()}
}

// Waiting counts the writers in line.
func (t *Lock) Waiting() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.line)
}

// Waits sums up the calls of Take that found the turn taken, and have returned.
func (t *Lock) Waits() clock.Times { return t.waits.Times() }

// Take waits for the turn. After nil, the caller must pass it on.
func (t *Lock) Take(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t.mu.Lock()
	if !t.taken {
		t.taken = true
		t.mu.Unlock()
		return nil
	}
	granted := make(chan struct{})
	t.line = append(t.line, granted)
	t.mu.Unlock()

	defer t.waits.AddSince(clock.Elapsed())
	err := t.wait(ctx, granted)
	if err != nil && !t.leaveLine(granted) {
		t.Pass() // the turn came just as we gave up
	}
	return err
}

func (t *Lock) wait(ctx context.Context, granted <-chan struct{}) error {
	for {
		patience := t.busyTimeout - t.idleFor()
		if patience <= 0 && t.evictIdleHolder() {
			patience = evictionPause
		} else if patience <= 0 {
			return fmt.Errorf("%w: another transaction has sat idle for %v; it was probably left open without COMMIT or ROLLBACK",
				sqlerr.ErrBusy, t.busyTimeout)
		}
		select {
		case <-granted:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-t.closed:
			return sqlerr.ErrClosed
		case <-time.After(patience):
		}
	}
}

// evictionPause is how long a waiter gives an evicted holder before it looks again.
const evictionPause = 10 * time.Millisecond

// evictIdleHolder reports whether it is worth waiting on. It holds the lock, so that it cannot evict a later holder.
func (t *Lock) evictIdleHolder() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.idleFor() < t.busyTimeout {
		return true
	}
	if t.evict != nil {
		t.evict()
	}
	return t.evict != nil
}

// SetEviction gives the function that makes the present holder go.
func (t *Lock) SetEviction(evict func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.evict = evict
}

// leaveLine reports whether the writer was still waiting.
func (t *Lock) leaveLine(granted chan struct{}) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.line, granted)
	if i >= 0 {
		t.line = slices.Delete(t.line, i, i+1)
	}
	return i >= 0
}

// Pass hands the turn to the first in line.
func (t *Lock) Pass() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.SetIdle(false)
	t.evict = nil
	if len(t.line) == 0 {
		t.taken = false
		return
	}
	close(t.line[0])
	t.line = t.line[1:]
}

// SetIdle says whether the holder is waiting for its user. It runs around every statement and row, so it takes no lock.
func (t *Lock) SetIdle(idle bool) {
	if !idle {
		t.idleSince.Store(0)
	} else if t.idleSince.Load() == 0 {
		t.idleSince.Store(int64(max(time.Since(t.opened), 1)))
	}
}

func (t *Lock) idleFor() time.Duration {
	if since := t.idleSince.Load(); since != 0 {
		return time.Since(t.opened) - time.Duration(since)
	}
	return 0
}
