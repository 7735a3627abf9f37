package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/logrec"
	"github.com/settdb/sett/kv/local/lsm"
)

// A commitLog keeps the store's changes as entries of package commitlog, in records that package logrec lays out.
//
// An entry is written with its change (log_write.go), so the two share their sync and their fate. It is read back in
// log_read.go, deleted in log_trim.go, and applied to another store in log_replay.go. log_follow.go decides who may write.
//
// Its locks come after a handle's and before the store's, in the order in which they stand here.
type commitLog struct {
	store *store
	clock clock.Clock

	// order is held from the making of an entry, through its replication, until its change is applied.
	// Loads hold it even without a log, so that none is halfway when one starts.
	order sync.Mutex
	tail  logrec.Tail
	// foreign says that the tail's parts are a replay's. Its transaction may end without an undo, since it need not have spilled.
	foreign bool

	// storing is held with order, from the writing of a change until it is applied, but not while a replicator is waited for.
	// A checkpoint takes only this, since the replicator may be waiting for the archive that wants the checkpoint.
	storing sync.Mutex
	// sealDue says that a checkpoint may read the present memtable, which a load must therefore stay out of.
	sealDue bool

	// trimming is held while the state or a note is written. Trims go on while order waits for a replicator.
	trimming sync.Mutex

	started   atomic.Bool // as in state
	overdue   atomic.Bool // the log is over its limit, or has a gap
	following atomic.Bool // set under the store's mu

	// These are guarded by the store's mu.
	state      logrec.State
	end        logrec.Mark   // as new snapshots see it
	gap        uint64        // the last commit whose parts were not kept
	grown      chan struct{} // closed when end moves; nil unless somebody waits
	replicator kv.Replicator
	replaying  bool
}

var errNoLog = errors.New("the store keeps no commit log")

func (s *store) Log() kv.Log { return &s.log }

// load finds the log of a store that is opening.
func (l *commitLog) load() (err error) {
	files := l.store.tree.Files()
	defer files.Release()
	if l.state, err = logrec.ReadState(files); err != nil || !l.state.Started {
		return err
	}
	last, found, err := logrec.Last(files, l.state)
	if l.tail.End = l.state.Trimmed; found {
		l.tail.End = last.Mark()
	}
	if last.Gap {
		l.gap = last.Number
	}
	l.started.Store(true)
	l.publish()
	return err
}

// publish lets readers know of the tail's end. The caller holds order and the store's mu, and makes the commit visible before it lets go of mu.
func (l *commitLog) publish() {
	l.end = l.tail.End
	l.overdue.Store(l.isOverdue())
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

func (l *commitLog) Start(ctx context.Context, at commitlog.Position) error {
	if at.Number > math.MaxInt64 {
		return fmt.Errorf("a commit log cannot start at commit %d", at.Number)
	}
	return l.restart(ctx, true, at)
}

func (l *commitLog) Stop(ctx context.Context) error {
	if !l.started.Load() {
		return nil
	}
	return l.restart(ctx, false, commitlog.Position{})
}

// restart begins a new generation while nothing is on its way to the tree.
func (l *commitLog) restart(ctx context.Context, started bool, at commitlog.Position) error {
	t, err := l.store.beginAlone(ctx)
	if err != nil {
		return err
	}
	err = l.store.withTree(func() error {
		l.order.Lock()
		defer l.order.Unlock()
		l.trimming.Lock()
		defer l.trimming.Unlock()
		state, _ := l.current()
		state.Started, state.Generation, state.Trimmed = started, state.Generation+1, logrec.Mark{Position: at}
		if err := l.amend(state.Record(l.timestamp())); err != nil {
			return err
		}
		l.store.mu.Lock()
		defer l.store.mu.Unlock()
		l.state, l.tail, l.gap = state, logrec.Tail{End: state.Trimmed}, 0
		l.started.Store(started)
		l.publish()
		return nil
	})
	if err = cmp.Or(err, t.Rollback()); err == nil {
		l.report(l.sweep())
	}
	return err
}

func (l *commitLog) current() (logrec.State, logrec.Mark) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	return l.state, l.end
}

func (l *commitLog) Span() kv.LogSpan {
	state, end := l.current()
	return kv.LogSpan{Started: state.Started, Trimmed: state.Trimmed.Position, End: end.Position, Bytes: end.Offset - state.Trimmed.Offset}
}

func (l *commitLog) Await(ctx context.Context, number uint64) error {
	for s := l.store; ; {
		s.mu.Lock()
		if l.end.Number >= number {
			s.mu.Unlock()
			return nil
		}
		if l.grown == nil {
			l.grown = make(chan struct{})
		}
		grown := l.grown
		s.mu.Unlock()
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.closing:
			return sqlerr.ErrClosed
		}
	}
}

func (l *commitLog) Note(name string) (note []byte, err error) {
	err = l.store.withTree(func() error {
		files := l.store.tree.Files()
		defer files.Release()
		note = logrec.ReadNote(files, name)
		return nil
	})
	return note, err
}

func (l *commitLog) SetNote(name string, note []byte) error {
	if len(name) > kv.MaxKeySize || len(note) > kv.MaxLoadedValue {
		return fmt.Errorf("a note has a name of up to %d bytes, and up to %d itself", kv.MaxKeySize, kv.MaxLoadedValue)
	}
	return l.store.withTree(func() error {
		l.trimming.Lock()
		defer l.trimming.Unlock()
		return l.amend(logrec.NoteRecord(name, note, l.timestamp()))
	})
}

// timestamp is that at which to write the state or a note: one that the tree has had, so that nobody takes
// the write for a commit or a spill. The caller holds trimming, so a later write never has a lower one.
func (l *commitLog) timestamp() uint64 { return l.store.visible.Load().ts }

// amend durably writes records that belong to no change. A crash may keep only the first of them.
func (l *commitLog) amend(records ...lsm.Entry) error {
	var newest uint64
	var demand lsm.Demand
	for i := range records {
		newest, demand.Bytes = max(newest, records[i].Timestamp), demand.Bytes+records[i].Size()
	}
	if err := l.store.tree.Admit(demand); err != nil {
		return err
	}
	return l.store.tree.Append(newest, records)
}

// withTree keeps Close waiting while it runs use.
func (s *store) withTree(use func() error) error {
	var h handle
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, err := s.enter(&h); err != nil {
		return err
	}
	defer h.end(sqlerr.ErrClosed)
	return use()
}
