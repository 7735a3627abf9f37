package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

// A window shows readers the node's store, which is another one after the folder has been mended. Reads must never
// go back, and the archive may be behind what they have seen. So a new store is shown only once it has come as far as the last.
type window struct {
	shown atomic.Pointer[shown]

	mu      sync.Mutex
	watches map[*watch]struct{}
}

type shown struct {
	store kv.Store // the one that is shown, or was last
	log   kv.Log
	// hidden is nil, or why the store must not be read.
	hidden error
}

// A watch lasts from one store to the next.
type watch struct {
	owner  *view
	prefix []byte
	wake   chan<- struct{}
	stop   func()
}

func (w *window) init(store kv.Store) {
	w.watches = map[*watch]struct{}{}
	w.shown.Store(&shown{store: store, log: store.Log()})
}

func (w *window) store() (kv.Store, error) {
	s := w.shown.Load()
	return s.store, s.hidden
}

// position is that of the newest state that readers can have seen.
func (w *window) position() commitlog.Position { return w.shown.Load().log.Span().End }

// offer shows a store, if it has come far enough.
func (w *window) offer(store kv.Store) {
	if w.shown.Load().store == store || store.Log().Span().End.Number < w.position().Number {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shown.Store(&shown{store: store, log: store.Log()})
	for watch := range w.watches {
		watch.stop()
		watch.stop = store.Watch(watch.prefix, watch.wake)
		signal(watch.wake)
	}
}

// hide comes before the store is closed.
func (w *window) hide(reason error) {
	if s := w.shown.Load(); s != nil {
		w.shown.Store(&shown{s.store, s.log, reason})
	}
}

// A view is a window as a kv.Store that only reads.
type view struct {
	window *window
	closed atomic.Bool
}

func (v *view) last() kv.Store { return v.window.shown.Load().store }

func (v *view) store() (kv.Store, error) {
	if v.closed.Load() {
		return nil, sqlerr.ErrClosed
	}
	return v.window.store()
}

func (v *view) Snapshot() (kv.Snapshot, error) {
	for {
		store, err := v.store()
		if err != nil {
			return nil, err
		}
		snapshot, err := store.Snapshot()
		if err == nil {
			return snapshot, nil
		}
		if now, hidden := v.window.store(); now == store && hidden == nil {
			return nil, err
		}
	}
}

func (v *view) Begin(context.Context) (kv.Tx, error) { return nil, kv.ErrFollowing }
func (v *view) Load(kv.Snapshot, []kv.Pair) error    { return kv.ErrFollowing }
func (v *view) Forget(space []byte)                  { v.last().Forget(space) }
func (v *view) Waste() int64                         { return v.last().Waste() }
func (v *view) Counters() kv.Counters                { return v.last().Counters() }
func (v *view) Log() kv.Log                          { return v.last().Log() }

// Vacuum changes no key, so every node may do it.
func (v *view) Vacuum(ctx context.Context) error {
	store, err := v.store()
	if err != nil {
		return err
	}
	return store.Vacuum(ctx)
}

func (v *view) Watch(prefix []byte, wake chan<- struct{}) (stop func()) {
	w := v.window
	w.mu.Lock()
	defer w.mu.Unlock()
	added := &watch{v, slices.Clone(prefix), wake, v.last().Watch(prefix, wake)}
	w.watches[added] = struct{}{}
	if v.closed.Load() {
		signal(wake)
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if _, watching := w.watches[added]; watching {
			added.stop()
			delete(w.watches, added)
		}
	}
}

func (v *view) Close() error {
	w := v.window
	w.mu.Lock()
	defer w.mu.Unlock()
	v.closed.Store(true)
	for watch := range w.watches {
		if watch.owner == v {
			signal(watch.wake)
		}
	}
	return nil
}
