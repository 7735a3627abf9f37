package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

type tx struct {
	reader
	store *store

	era        *era
	began      savepoint // the last commit before it
	savepoints []savepoint
	lastID     kv.Savepoint
	undone     []period // that end in the state they began in, ascending
	recalled   recall
	size       int // of its own writes in the buffer
	footprint  footprint
	spilled    bool         // so the tree holds the undo record
	adopted    *spaceCounts // the store's counts when it last took them in
	waived     bool         // its sync
	spillSize  int
	done       bool

	inner   bool // it is the store's own, and so is let in while the store follows
	undoing bool // all that it has spilled
	replays bool
	entries []commitlog.Entry // that its commit replays

	// Every statement that writes needs these, so they come with the transaction's own memory.
	ownHandle      handle
	firstStage     stage
	firstSavepoint [1]savepoint
}

func (s *store) begin(ctx context.Context, inner bool) (*tx, error) {
	if err := s.turn.Take(ctx); err != nil {
		return nil, err
	}
	t := &tx{store: s, inner: inner, spillSize: s.spillSize()}
	t.handle, t.ownHandle.writer, t.savepoints = &t.ownHandle, &t.state, t.firstSavepoint[:0]
	if err := t.start(); err != nil {
		s.turn.Pass()
		return nil, err
	}
	return t, nil
}

// start puts the transaction above the tree's newest state and the commits that wait to be written.
func (t *tx) start() error {
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resume()
	if err := s.writable(); err != nil {
		return err
	}
	if s.log.following.Load() && !t.inner {
		return kv.ErrFollowing
	}
	if _, err := s.enter(t.handle); err != nil {
		return err
	}
	t.waived = s.log.replicator != nil // which has the commit before this store does
	buf := s.buffer
	if buf == nil {
		buf = new(writebuf.Buffer)
	}
	if buf.Base != s.written { // which is never zero
		buf.Reset(s.written, s.expectedWrites)
		for _, c := range s.queue {
			for i := range c.writes {
				buf.Add(&c.writes[i])
			}
		}
	}
	s.buffer = nil
	head := s.head()
	t.era, t.began = s.era, savepoint{ts: head.ts, epoch: head.epoch}
	t.epoch, t.adopted = head.epoch, head.counts
	// The tree is ahead of the last commit if a crash or a full disk kept a spill from being undone.
	if t.spilled = s.written > head.ts; t.spilled {
		t.adopted = nil
	}
	t.startStage(&t.firstStage, buf, t.adopted)
	s.holder.Store(t)
	return nil
}

func (t *tx) startStage(next *stage, buf *writebuf.Buffer, counts *spaceCounts) {
	*next = stage{diskTs: buf.Base, buffer: buf, start: buf.Latest(), counts: counts}
	t.state, t.size = state{stage: next, ts: next.start}, 0
}

func (t *tx) Put(key, value []byte) error { return t.change(key, writebuf.Entry{Value: value}, +1) }

func (t *tx) Delete(key []byte) error {
	return t.change(key, writebuf.Entry{Kind: writebuf.Absent}, -1)
}

func (t *tx) change(key []byte, e writebuf.Entry, delta int8) error {
	t.handle.mu.Lock()
	defer t.handle.mu.Unlock()
	if err := cmp.Or(t.usable(), kv.CheckFirstByte(key)); err != nil {
		return err
	}
	if len(key) > kv.MaxKeySize {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", kv.ErrKeyTooLong, len(key), kv.MaxKeySize)
	}
	if err := t.admitAhead(len(key) + len(e.Value) + 2*lsm.EntryOverhead); err != nil {
		return err
	}
	e, err := t.writeChunks(key, e)
	if err == nil {
		err = t.write(key, e, delta)
	}
	return t.breakOn(err)
}

func (t *tx) write(key []byte, e writebuf.Entry, delta int8) error {
	return t.add(new(writebuf.NewWrite(key, e, delta)))
}

func (t *tx) add(w *writebuf.Write) error {
	t.record(w)
	if t.size < t.spillSize {
		return nil
	}
	return t.spill()
}

func (t *tx) record(w *writebuf.Write) {
	t.stage.buffer.Add(w)
	t.ts++
	t.size += w.Size()
	t.footprint.count(w)
	t.dead = t.dead.after(w)
}

// breakOn ends the transaction after an error that may have left a change half made. A full
// disk is found before the tree is touched, so the next Begin can undo what was spilled. Any
// other error stops all writing, and leaves that to the next Open.
func (t *tx) breakOn(err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(err, sqlerr.ErrClosed) && !isRefusal(err) {
		t.store.mu.Lock()
		err = t.store.fail(err)
		t.store.mu.Unlock()
	}
	t.handle.end(err)
	return err
}

func (t *tx) View() kv.Snapshot {
	return view{&reader{handle: t.handle, state: t.state, epoch: t.epoch}}
}

func (t *tx) NewEpoch() uint64 {
	t.epoch = t.store.epochs.Add(1)
	return t.epoch
}

func (t *tx) SetIdle(idle bool) {
	if t.store.holder.Load() == t {
		t.store.turn.SetIdle(idle)
	}
}

func (t *tx) SetEviction(evict func()) {
	if t.store.holder.Load() == t {
		t.store.turn.SetEviction(evict)
	}
}

func (t *tx) WaiveSync() { t.waived = true }

func (t *tx) Commit() error {
	var refused error
	err := t.end(func() (uint64, error) {
		if t.ts > t.began.ts || t.epoch != t.began.epoch {
			if refused = t.admit(0); refused != nil {
				return t.rollback()
			}
		}
		return t.commit()
	}, sqlerr.ErrTxDone)
	t.store.log.keepWithinLimit()
	return cmp.Or(err, refused)
}

func (t *tx) Rollback() error {
	if err := t.end(t.rollback, nil); !isRefusal(err) {
		return err
	}
	// Nobody will see its writes, and the next Begin undoes them. But it may have read a commit that was then refused.
	return t.await(t.began.ts)
}

// end runs finish, passes the turn on, and waits for the timestamp that finish returned.
func (t *tx) end(finish func() (uint64, error), ifDone error) error {
	t.handle.mu.Lock()
	if t.done {
		t.handle.mu.Unlock()
		return ifDone
	}
	t.done = true
	var ts uint64
	err := t.usable()
	if err == nil {
		ts, err = finish()
		err = t.breakOn(err)
	}
	t.handle.end(sqlerr.ErrTxDone)
	t.handle.mu.Unlock()

	if t.passTurn(err == nil); err != nil {
		return err
	}
	return t.await(ts)
}

// passTurn does nothing if the transaction has been deposed. Settled says that its commit, or its undoing, is in the queue.
func (t *tx) passTurn(settled bool) {
	if s := t.store; s.holder.CompareAndSwap(t, nil) {
		if t.spilled {
			s.abandoned.Store(!settled)
		}
		s.turn.Pass()
	}
}

// await returns once the commits up to ts are visible, and on the disk unless the transaction has waived that.
func (t *tx) await(ts uint64) error {
	err := t.store.awaitDurable(t.era, ts)
	if err != nil && ts > t.began.ts && ts <= t.era.doubtful && !t.undoing {
		return t.era.doubt
	}
	if err != nil || t.waived {
		return err
	}
	return t.store.tree.Sync(ts)
}

func (t *tx) commit() (uint64, error) {
	if err := t.handle.awaitSpill(); err != nil {
		return 0, err
	}
	// A new epoch or an entry needs a write to commit with, and this one is harmless.
	if t.spilled || t.ts == t.began.ts && (t.epoch != t.began.epoch || len(t.entries) > 0) {
		t.record(new(writebuf.NewWrite([]byte{undoRecord}, writebuf.Entry{Kind: writebuf.Absent}, 0)))
	}
	for accepted := t.ts == t.began.ts; !accepted; {
		counts, err := t.settleCounts()
		if err != nil {
			return 0, err
		}
		c := &commit{
			commitState: commitState{ts: t.ts, epoch: t.epoch, counts: counts},
			span:        span{writes: t.stage.buffer.Between(t.stage.start, t.ts), end: t.ts, size: t.size},
			waived:      t.waived,
			undoing:     t.undoing,
			replayed:    t.replays,
			entries:     t.entries,
		}
		c.stored = t.stage.buffer.Since(t.stage.start)
		if accepted, err = t.store.enqueue(c, t.adopted); err != nil {
			return 0, err
		}
	}
	t.store.buffer, t.store.expectedWrites = t.stage.buffer, int(t.ts-t.stage.start)
	return t.ts, nil
}

// rollback drops the buffer. A transaction that has spilled commits its own undoing instead.
func (t *tx) rollback() (uint64, error) {
	if !t.spilled {
		return t.began.ts, nil
	}
	t.undoing, t.entries = true, nil
	t.savepoints = nil
	if err := t.undo(t.began); err != nil {
		return 0, err
	}
	if err := t.store.tree.Admit(lsm.Demand{Bytes: int64(t.size)}); err != nil {
		return 0, err
	}
	return t.commit()
}
