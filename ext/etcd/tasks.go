package etcd

import (
	"context"
	"sync"
	"time"

	"github.com/settdb/sett/internal/cluster/coord"
)

// tasks are goroutines that stop together.
type tasks struct {
	ctx     context.Context // ends, with ErrClosed, when they are to stop
	cancel  context.CancelCauseFunc
	mu      sync.Mutex // keeps a start from racing with the wait in stop
	running sync.WaitGroup
}

func newTasks() *tasks {
	t := &tasks{}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	return t
}

// start reports false, and runs nothing, once stop has been called.
func (t *tasks) start(task func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.running.Go(task)
	return true
}

func (t *tasks) stop() {
	t.mu.Lock()
	t.cancel(coord.ErrClosed)
	t.mu.Unlock()
	t.running.Wait()
}

// pause returns early if ctx ends.
func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}
