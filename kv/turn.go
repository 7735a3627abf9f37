package kv

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
)

// A turn lets writers in one at a time, in the order of their arrival.
type turn struct {
	busyTimeout time.Duration
	closed      <-chan struct{}
	opened      time.Time
	idleSince   atomic.Int64 // counted from opened; zero while the holder is busy

	mu    sync.Mutex
	taken bool
	line  []chan struct{} // closing one hands it the turn
}

func (t *turn) take(ctx context.Context) error {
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

	err := t.wait(ctx, granted)
	if err != nil && !t.leaveLine(granted) {
		t.pass() // the turn came just as we gave up
	}
	return err
}

func (t *turn) wait(ctx context.Context, granted <-chan struct{}) error {
	for {
		patience := t.busyTimeout - t.idleFor()
		if patience <= 0 {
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

// leaveLine reports whether the writer was still waiting.
func (t *turn) leaveLine(granted chan struct{}) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.line, granted)
	if i >= 0 {
		t.line = slices.Delete(t.line, i, i+1)
	}
	return i >= 0
}

func (t *turn) pass() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setIdle(false)
	if len(t.line) == 0 {
		t.taken = false
		return
	}
	close(t.line[0])
	t.line = t.line[1:]
}

// setIdle runs around every statement and row, so it takes no lock.
func (t *turn) setIdle(idle bool) {
	if !idle {
		t.idleSince.Store(0)
	} else if t.idleSince.Load() == 0 {
		t.idleSince.Store(int64(max(time.Since(t.opened), 1)))
	}
}

func (t *turn) idleFor() time.Duration {
	if since := t.idleSince.Load(); since != 0 {
		return time.Since(t.opened) - time.Duration(since)
	}
	return 0
}
