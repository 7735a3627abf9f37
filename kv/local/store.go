// Package local is the store on this machine: transactions over one tree of package lsm, called
// "the tree" throughout.
//
// The tree keeps versions of keys, each marked with a timestamp, and this package chooses the
// timestamps. A snapshot is just the timestamp of the last durable commit: for each key it reads
// the newest version that is not above that. A transaction collects its writes in a buffer,
// where each takes the next timestamp. A commit stores them all at the last of those.
//
//	tree   a@5 = 1   a@9 = 2   b@7 = 3   b@9 deleted
//	a snapshot at 7 reads a = 1, b = 3; one at 9 reads a = 2, and no b
//
// Each mechanism is explained where it starts: group commit in commit.go, transactions larger
// than memory in spill.go, savepoints in undo.go, ranks in bucket.go, the cache in package leaf,
// fill.go and warm.go, and failed writes in failure.go. Every write passes apply, in change.go,
// which also feeds the commit log, in log.go.
//
// This package is the engine's inside and may change.
package local

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/bloom"
	"github.com/settdb/sett/kv/local/leaf"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/turn"
	"github.com/settdb/sett/kv/local/watch"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A commitState is the store as of one commit, and what is known about it.
type commitState struct {
	ts     uint64
	epoch  uint64
	counts *spaceCounts
}

// Locks are taken in this order: a handle's, the store's, then any other.
type store struct {
	tree  *lsm.Tree
	cache *leaf.Cache
	// caching is false if the options turn the cache off. It then keeps only the leaves that cross long runs of dead keys.
	caching bool
	misses  chan miss // for the warmer
	warmer  sync.WaitGroup
	// persist is writeToTree. Tests put their faults here.
	persist    func(change) error
	spillBytes int // as the options have it; see spillSize

	turn     *turn.Lock
	holder   atomic.Pointer[tx] // of the turn
	log      commitLog
	handles  handles
	watchers watch.Set
	visible  atomic.Pointer[commitState] // what a new snapshot sees; replaced under mu
	epochs   atomic.Uint64
	// abandoned says that the tree may hold spills of a transaction that has ended.
	abandoned atomic.Bool

	commits atomic.Int64

	logger    *slog.Logger
	vacuuming sync.Mutex // taken before any other lock

	closed  atomic.Bool // set under mu
	closing chan struct{}
	close   func() error

	// These belong to the holder of the turn.
	buffer         *writebuf.Buffer // as the last transaction left it, if that can serve the next
	expectedWrites int              // as many as the last commit had
	largeKeys      *bloom.Filter

	mu         sync.Mutex
	queue      []*commit // not yet visible
	group      groupState
	written    uint64 // the newest timestamp in the tree, which may be a spill's
	era        *era
	garbage    garbage
	vacuumedAt int64 // the tree's count of bytes written when the last vacuum began
	loads      loadLog
	history    history
	building   map[string]chan struct{} // by space; closed when its counts are built
}

// Open opens or creates a store, and undoes a transaction that a crash cut short.
func Open(opts kv.Options) (kv.Store, error) {
	s, err := open(opts)
	if err != nil {
		return nil, fmt.Errorf("cannot open %q: %w", cmp.Or(opts.Dir, ":memory:"), err)
	}
	return s, nil
}

func open(opts kv.Options) (*store, error) {
	if opts.BusyTimeout < 0 || opts.SpillBytes < 0 || opts.LeafCache < 0 {
		return nil, fmt.Errorf("the busy timeout (%v), the spill size (%d) and the cache's size (%d) must not be negative",
			opts.BusyTimeout, opts.SpillBytes, opts.LeafCache)
	}
	tree, err := lsm.Open(lsm.Options{
		Dir: opts.Dir, NoSync: opts.NoSync, Key: opts.Key, Logger: opts.Logger, FreeSpace: opts.FreeSpace, CacheSize: opts.LeafCache,
		BeforeLock: opts.BeforeLock,
	})
	if err != nil {
		return nil, err
	}
	s := &store{
		tree:       tree,
		spillBytes: cmp.Or(opts.SpillBytes, lsm.MaxWriteSize),
		logger:     cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		misses:     make(chan miss, mostMisses),
		closing:    make(chan struct{}),
		building:   map[string]chan struct{}{},
	}
	s.turn = turn.New(cmp.Or(opts.BusyTimeout, kv.DefaultBusyTimeout), s.closing)
	s.close = sync.OnceValue(s.shutDown)
	s.log.clock = cmp.Or[clock.Clock](opts.Clock, clock.System{})
	s.group.done.L = &s.mu
	s.epochs.Store(opts.FirstEpoch)
	// A load or a note is written at the last commit's timestamp, so even a new store's must lie above Origin.
	s.persist, s.written, s.log.store = s.writeToTree, max(tree.Newest(), lsm.Origin+1), s
	s.handles.init()
	// A quarter is for leaves that have left the cache, which a reader still holds or the collector has yet to free.
	s.cache, s.caching = leaf.New(cmp.Or(opts.LeafCache-opts.LeafCache/4, deadRunsOnly), s.written), opts.LeafCache > 0
	if err = s.log.load(); err == nil {
		err = s.recoverSpill()
	}
	if err == nil {
		err = s.loadLargeKeys()
	}
	if err != nil {
		s.handles.endAll()
		close(s.closing)
		_ = tree.Close() // the first error says more
		return nil, err
	}
	s.warmer.Go(s.warm)
	s.log.tidy()
	s.mu.Lock()
	defer s.mu.Unlock()
	if tree.TakePostponedVacuum() {
		s.garbage.due = true
		s.tidyLater()
	}
	return s, nil
}

func (s *store) Begin(ctx context.Context) (kv.Tx, error) {
	t, err := s.beginClean(ctx, false)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// beginAlone starts a transaction of the store's own, and waits until all earlier commits are written.
func (s *store) beginAlone(ctx context.Context) (*tx, error) {
	for {
		t, err := s.beginClean(ctx, true)
		if err != nil {
			return nil, err
		}
		if s.awaitDurable(t.era, t.began.ts) == nil {
			return t, nil
		}
		_ = t.Rollback() // the next one starts a new era, or says why it cannot
	}
}

// beginClean first undoes any spills that an earlier transaction has left.
func (s *store) beginClean(ctx context.Context, inner bool) (*tx, error) {
	switch {
	case s.closed.Load():
		return nil, sqlerr.ErrClosed
	case !s.log.following.Load():
	case inner:
		s.depose()
	default:
		return nil, kv.ErrFollowing
	}
	if err := cmp.Or(s.tree.Start(), s.tree.Pace(ctx)); err != nil {
		return nil, err
	}
	for {
		t, err := s.begin(ctx, inner)
		if err != nil {
			return nil, err
		}
		if !t.spilled {
			return t, nil
		}
		if err := t.end(t.rollback, nil); err != nil {
			return nil, fmt.Errorf("undoing an unfinished transaction: %w", err)
		}
	}
}

func (s *store) Forget(space []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revise(func(v *commitState) { v.counts = v.counts.Remove(space) })
	s.cache.Drop(kv.PrefixRange(space))
}

func (s *store) Watch(prefix []byte, wake chan<- struct{}) (stop func()) {
	return s.watchers.Add(prefix, wake)
}

func (s *store) Counters() kv.Counters {
	reads := s.handles.reads()
	counters := kv.Counters{Commits: s.commits.Load(), KeysRead: reads.keys, Size: s.tree.Size()}
	counters.TurnWaiters, counters.TurnWaits, counters.Syncs = int64(s.turn.Waiting()), s.turn.Waits(), s.tree.Syncs()
	counters.Snapshots, counters.OldestSnapshot = s.handles.snapshots()
	if s.caching {
		counters.CacheUse, counters.CacheSize = reads.CacheUse, s.cache.Size()
	}
	return counters
}

// revise changes what is known about the visible state and the queued ones, oldest first.
func (s *store) revise(change func(*commitState)) {
	visible := *s.visible.Load()
	change(&visible)
	s.visible.Store(&visible)
	for _, c := range s.queue {
		change(&c.commitState)
	}
}

// head is the state after the last commit, durable or not. The caller holds mu.
func (s *store) head() *commitState {
	if n := len(s.queue); n > 0 {
		return &s.queue[n-1].commitState
	}
	return s.visible.Load()
}

func (s *store) Close() error { return s.close() }

func (s *store) shutDown() error {
	s.mu.Lock()
	s.closed.Store(true)
	era, last := s.era, s.head().ts
	s.mu.Unlock()
	close(s.closing)

	_ = s.awaitDurable(era, last) // the commits' own callers get any error
	s.handles.endAll()
	s.warmer.Wait()
	s.watchers.Close()
	s.cache.Clear()
	s.tree.StopCompacting()
	s.vacuuming.Lock()
	defer s.vacuuming.Unlock()
	if s.isWasteful() {
		s.tree.PostponeVacuum()
	}
	return s.tree.Close()
}

// Exists reports whether dir holds a store.
func Exists(dir string) bool { return lsm.Exists(dir) }
