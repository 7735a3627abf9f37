package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
)

// Barrier returns once new snapshots have every commit that any node had answered before the call.
func (n *Node) Barrier(ctx context.Context) error {
	end, err := n.askForEnd(ctx)
	if err != nil {
		return err
	}
	return n.Await(ctx, end.Number)
}

// Reach returns nil if the coordinator answers a question that is sent after the call. It waits for no commit to be applied.
func (n *Node) Reach(ctx context.Context) error {
	_, err := n.askForEnd(ctx)
	return err
}

// questions lets readers share the question of where the log ends. One is on its way at a time. A reader that arrives
// meanwhile cannot use its answer, which may be from before a commit that the reader has seen. So it waits for the next:
//
//	A arrives: question 1 ............ A is answered
//	      B and C arrive               question 2 ............ both are answered
type questions struct {
	mu     sync.Mutex
	next   *question // has readers, and has not been sent
	asking bool
}

type question struct {
	answered chan struct{}
	end      coord.Mark
	err      error
}

func (n *Node) askForEnd(ctx context.Context) (coord.Mark, error) {
	qs := &n.questions
	qs.mu.Lock()
	if qs.next == nil {
		qs.next = &question{answered: make(chan struct{})}
	}
	q := qs.next
	if !qs.asking {
		qs.asking = true
		go n.askQuestions() // so that the first reader's context ends only its own wait
	}
	qs.mu.Unlock()
	select {
	case <-q.answered:
		return q.end, q.err
	case <-ctx.Done():
		return coord.Mark{}, ctx.Err()
	}
}

func (n *Node) askQuestions() {
	for qs := &n.questions; ; {
		qs.mu.Lock()
		q := qs.next
		qs.next, qs.asking = nil, q != nil
		qs.mu.Unlock()
		if q == nil {
			return
		}
		q.end, q.err = n.readEnd()
		close(q.answered)
	}
}

func (n *Node) readEnd() (coord.Mark, error) {
	if n.life.Err() != nil {
		return coord.Mark{}, context.Cause(n.life)
	}
	held := n.window.position()
	end, err := within(n.life, n, n.coordinator.End)
	switch {
	case errors.Is(err, coord.ErrNoCluster):
		return end, n.halt(ErrForgotten)
	case err != nil && n.life.Err() == nil && !errors.Is(err, sqlerr.ErrUnavailable):
		return end, fmt.Errorf("%w: %w", sqlerr.ErrUnavailable, err)
	case err != nil:
		return end, err
	}
	if err := n.compare(end, "this node", held); err != nil {
		return end, n.halt(err)
	}
	return end, nil
}

// Await returns once new snapshots have the commit of that number. It waits for as long as the node goes on applying the log.
func (n *Node) Await(ctx context.Context, number uint64) error {
	for applied, waited := uint64(0), false; ; waited = true {
		if n.life.Err() != nil {
			return context.Cause(n.life)
		}
		store, err := n.window.store()
		if err != nil || store.Log().Span().End.Number >= number {
			return err
		}
		before := applied
		applied = n.applied.Load()
		if idle := applied == before && applied%2 == 0; waited && (idle || n.trouble.Load() != nil) {
			return n.stalled(number)
		}
		bounded, cancel := context.WithTimeout(ctx, n.opts.Timeout)
		unhook := context.AfterFunc(n.life, cancel)
		err = store.Log().Await(bounded, number)
		unhook()
		cancel()
		if err == nil {
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (n *Node) stalled(number uint64) error {
	err := fmt.Errorf("%w: this node has waited %v for commit %d", sqlerr.ErrUnavailable, n.opts.Timeout, number)
	if trouble := n.trouble.Load(); trouble != nil {
		return fmt.Errorf("%w: %s", err, (*trouble).Error())
	}
	return err
}

// Fresh returns an error once the node has not been known to be up to date for MaxLag, and until it is less than half
// of that behind. It costs one atomic load.
func (n *Node) Fresh() error {
	if stale := n.freshness.stale.Load(); stale != nil {
		return *stale
	}
	return nil
}

// stayFresh passes a barrier several times within MaxLag. So a node also goes stale when it reaches the coordinator but cannot keep up.
// An answer vouches only for the moment of its question, so the pause counts from there. After a slow answer there is no pause.
func (n *Node) stayFresh() {
	interval := min(n.opts.MaxLag/4, time.Second)
	for asked := n.freshness.confirmed(); sleep(n.life, interval-time.Since(asked)); {
		asked = time.Now()
		n.refresh(n.life)
	}
}

func (n *Node) refresh(ctx context.Context) {
	if asked := time.Now(); n.Barrier(ctx) == nil {
		n.freshness.confirm(asked)
	}
}

// freshness turns the time at which the node was last up to date into a flag, so that readers need no clock.
type freshness struct {
	stale  atomic.Pointer[error]
	maxLag time.Duration
	logger *slog.Logger

	mu       sync.Mutex
	deadline time.Time
	timer    *time.Timer
	ended    bool
}

func (f *freshness) init(maxLag time.Duration, logger *slog.Logger) {
	f.maxLag, f.logger, f.timer = maxLag, logger, time.AfterFunc(time.Hour, f.expire)
	f.timer.Stop()
}

// confirm says that the node had every commit that was answered before asOf. A stale node becomes fresh only if that is
// less than half of maxLag ago. Otherwise it could go stale again before the next answer, and refuse readers that it has just let in.
func (f *freshness) confirm(asOf time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.deadline = asOf.Add(f.maxLag); f.ended {
		return
	}
	left := time.Until(f.deadline)
	if f.timer.Reset(left); left > f.maxLag/2 && f.stale.Swap(nil) != nil {
		f.logger.Info("the node is up to date again")
	}
}

// confirmed returns the moment that confirm was last given.
func (f *freshness) confirmed() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.deadline.Add(-f.maxLag)
}

func (f *freshness) expire() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended || time.Now().Before(f.deadline) {
		return
	}
	err := fmt.Errorf("%w: this node has been cut off from it, or behind it, for more than max_lag (%v)", sqlerr.ErrUnavailable, f.maxLag)
	if f.stale.Swap(&err) == nil {
		f.logger.Warn("the node is cut off or behind, and serves no reads", "max_lag", f.maxLag)
	}
}

func (f *freshness) end(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	f.timer.Stop()
	f.stale.Store(&cause)
}
