package kv

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
)

// DefaultBusyTimeout holds where the options give none.
const DefaultBusyTimeout = 10 * time.Second

// A version is a committed state, and what is known about it.
type version struct {
	ts     uint64
	epoch  uint64
	counts *spaceCounts
	dead   deadRanges // known once the version is written
}

// Locks are taken in this order: a session's, the store's, then any other.
type store struct {
	disk *disk
	// persist is disk.write. Tests put their faults here.
	persist    func(ts uint64, batches ...[]write) error
	spillBytes int

	turn     turn
	sessions sessions
	watchers watchers
	visible  atomic.Pointer[version] // what a new snapshot sees; replaced under mu
	epochs   atomic.Uint64

	commits, keysRead atomic.Int64

	spareCores chan struct{} // holds a token for each scan that reads ahead

	logger    *slog.Logger
	vacuuming sync.Mutex // taken before any other lock

	closed  atomic.Bool // set under mu
	closing chan struct{}
	close   func() error

	// These belong to the holder of the turn.
	buffer    *buffer // as the last transaction left it, if that can serve the next
	largeKeys largeKeys

	mu      sync.Mutex
	queue   []*commit // not yet visible
	group   groupState
	written struct { // the newest state in Badger, which may be a spill's
		ts   uint64
		dead deadRanges
	}
	failure  error
	garbage  garbage
	history  history
	building map[string]chan struct{} // by space; closed when its counts are built
}

// Open opens or creates a store, and undoes a transaction that a crash cut short.
func Open(opts Options) (Store, error) {
	s, err := open(opts)
	if err != nil {
		return nil, fmt.Errorf("cannot open %q: %w", cmp.Or(opts.Dir, ":memory:"), err)
	}
	return s, nil
}

func open(opts Options) (*store, error) {
	if opts.BusyTimeout < 0 || opts.SpillBytes < 0 {
		return nil, fmt.Errorf("the busy timeout (%v) and the spill size (%d) must not be negative", opts.BusyTimeout, opts.SpillBytes)
	}
	if err := checkKeySize(opts.Key); err != nil {
		return nil, err
	}
	d, err := openDisk(opts)
	if err != nil {
		return nil, err
	}
	// A buffer must fit one Badger transaction, with the write that fills it.
	largestBuffer := d.batchLimit() - chunkSize - 2*MaxKeySize
	s := &store{
		disk:       d,
		persist:    d.write,
		spillBytes: min(cmp.Or(opts.SpillBytes, largestBuffer), largestBuffer),
		logger:     cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		closing:    make(chan struct{}),
		spareCores: make(chan struct{}, runtime.GOMAXPROCS(0)/segmentsAhead),
		building:   map[string]chan struct{}{},
	}
	s.turn = turn{busyTimeout: cmp.Or(opts.BusyTimeout, DefaultBusyTimeout), closed: s.closing, opened: time.Now()}
	s.close = sync.OnceValue(s.shutDown)
	s.group.done.L = &s.mu
	s.written.ts = max(d.db.MaxVersion(), beforeAll)
	s.visible.Store(&version{ts: s.written.ts})

	if err = s.recoverSpill(); err == nil {
		err = s.loadLargeKeys()
	}
	if err != nil {
		s.sessions.endAll()
		_ = d.close() // the first error says more
		return nil, err
	}
	return s, nil
}

func (s *store) Snapshot() (Snapshot, error) {
	parts := new(struct { // one allocation, as this is the hot path
		reader
		session session
		stage   stage
	})
	v, err := s.enter(&parts.session)
	if err != nil {
		return nil, err
	}
	parts.stage = stage{diskTs: v.ts, start: v.ts, dead: v.dead, counts: v.counts}
	parts.reader = reader{session: &parts.session, state: state{stage: &parts.stage, ts: v.ts}, epoch: v.epoch}
	return snapshot{&parts.reader}, nil
}

func (s *store) Begin(ctx context.Context) (Tx, error) {
	for {
		t, err := s.begin(ctx)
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
	s.written.dead = s.written.dead.without(space)
	s.revise(func(v *version) {
		v.counts = v.counts.remove(string(space))
		v.dead = v.dead.without(space)
	})
}

func (s *store) Counters() Counters {
	logs, tables := s.disk.usage()
	return Counters{Commits: s.commits.Load(), KeysRead: s.keysRead.Load(), Size: logs + tables}
}

// revise changes what is known about the visible version and the queued ones, oldest first.
func (s *store) revise(change func(*version)) {
	visible := *s.visible.Load()
	change(&visible)
	s.visible.Store(&visible)
	for _, c := range s.queue {
		change(&c.version)
	}
}

// head is the last committed version, durable or not. The caller holds mu.
func (s *store) head() *version {
	if n := len(s.queue); n > 0 {
		return &s.queue[n-1].version
	}
	return s.visible.Load()
}

// writable says why the store takes no writes. The caller holds mu.
func (s *store) writable() error {
	if s.closed.Load() {
		return sqlerr.ErrClosed
	}
	return s.failure
}

// fail stops all writing, since what Badger holds is no longer known. The caller holds mu.
func (s *store) fail(cause error) error {
	if s.failure == nil {
		s.failure = fmt.Errorf("a write failed, and the database takes no more until it is reopened: %w", cause)
	}
	return s.failure
}

func (s *store) Close() error { return s.close() }

func (s *store) shutDown() error {
	s.mu.Lock()
	s.closed.Store(true)
	last := s.head().ts
	s.mu.Unlock()
	close(s.closing)

	_ = s.awaitDurable(last) // the commits' own callers get any error
	s.sessions.endAll()
	s.watchers.signalAll()
	s.vacuuming.Lock()
	defer s.vacuuming.Unlock()
	// A spilled transaction lies above this, for the next Open to undo.
	s.disk.db.SetDiscardTs(s.visible.Load().ts)
	s.vacuumIfWasteful()
	if err := s.disk.close(); err != nil {
		return fmt.Errorf("closing the database: %w", err)
	}
	return nil
}
