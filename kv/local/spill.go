package local

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A transaction may be larger than memory, and than one atomic write to the tree. When its buffer
// is full it spills: the writes go to the tree, at timestamps above the last commit, where no
// snapshot looks. They become visible all at once, when the commit moves the visible timestamp.
//
// After a crash the tree would hold half a transaction. So the first spill also stores the undo
// record, with the timestamp at which the transaction began, and the commit deletes it. An
// opening that finds the record reads at that timestamp, and undoes all that lies above.
//
//	timestamp   10            11 ... 900               901 ... 1800   1801 ... 1850
//	            last commit   spill, and undo record   spill          commit, and no record
//
// A spill keeps only a key's last write. But a savepoint's state must stay readable, so the spill
// is cut at each open savepoint, and keeps a key's last write before each cut.

// A backgroundSpill is one that is on its way to the tree while the transaction goes on. The
// transaction already has a new, empty buffer. Until the spill ends, a key that is not in that one is
// looked up in the state before the spill, which still has the old buffer. A scan waits.
type backgroundSpill struct {
	stage  *stage
	before state
	done   chan struct{}
	err    error // set when done is closed
}

// spill moves the buffer to the tree, at timestamps that no snapshot sees yet.
func (t *tx) spill() error {
	s := t.store
	from, cuts := t.stage.start, t.cuts()
	if !t.spilled {
		from, cuts = cuts[0], cuts[1:]
	}
	// This comes first, so that it overlaps with the writing of the last spill.
	writes := t.stage.buffer.AtCuts(from, cuts)
	if err := t.handle.awaitSpill(); err != nil {
		return err
	}
	if err := cmp.Or(s.tree.Pace(context.Background()), s.tree.Admit(lsm.Demand{Bytes: t.withEntry(t.size)})); err != nil {
		return err
	}
	t.weigh(t.stage.buffer.Between(t.stage.start, t.ts))
	counts, err := t.settleCounts()
	if err != nil {
		return err
	}
	if err := s.awaitDurable(t.era, t.began.ts); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !t.spilled {
		if err := t.startSpilling(from); err != nil {
			return err
		}
	}
	if err := s.writable(); err != nil {
		return err
	}
	if from < t.ts {
		s.history.add(newSpan(t.stage.buffer.Between(from, t.ts), t.ts))
	}
	// An undo skips the periods that have no net effect. Once a period's writes are merged with
	// their neighbours' in this spill, it can no longer be told apart, so such periods are forgotten.
	t.undone = slices.DeleteFunc(t.undone, func(p period) bool { return p.from > t.stage.start })
	l := &backgroundSpill{before: t.state, done: make(chan struct{})}
	t.startStage(new(stage), writebuf.New(t.ts, int(t.ts-t.stage.buffer.Base)*9/8), counts)
	l.stage, t.handle.backgroundSpill = t.stage, l
	go l.write(s, t.spillOf(t.ts, writes))
	return nil
}

// startSpilling stores the writes up to the first cut, atomically with the undo record. It needs the store's mu.
func (t *tx) startSpilling(cut uint64) error {
	s := t.store
	if err := s.writable(); err != nil {
		return err
	}
	writes := t.stage.buffer.Between(s.written, cut)
	s.history.add(newSpan(writes, cut))
	t.spilled = true
	record := writebuf.Entry{Value: binary.BigEndian.AppendUint64(nil, t.began.ts)}
	return s.apply(t.spillOf(cut, writes, []writebuf.Write{writebuf.NewWrite([]byte{undoRecord}, record, 0)}))
}

func (t *tx) spillOf(ts uint64, batches ...[]writebuf.Write) change {
	c := change{ts: ts, batches: batches, logging: logging{part: true, replayed: t.replays}}
	if t.undoing {
		c.undoing = len(batches)
	}
	return c
}

// write stores each write at its cut, with one sync for them all.
func (l *backgroundSpill) write(s *store, c change) {
	defer close(l.done)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(c.batches[0]) > 0 {
		l.err = s.apply(c)
	}
	s.trimHistory()
}

func (l *backgroundSpill) hasEnded() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// awaitSpill waits until the tree holds all that the handle has spilled.
func (h *handle) awaitSpill() error {
	l := h.backgroundSpill
	if l == nil {
		return nil
	}
	if <-l.done; l.err != nil {
		return l.err
	}
	h.backgroundSpill, h.wholeFrom = nil, l.stage.diskTs
	h.files.Release()
	h.files = h.store.tree.Files()
	return nil
}

// cuts returns the timestamps of the buffered states that the tree must hold: each
// savepoint's, and the present one.
func (t *tx) cuts() []uint64 {
	var cuts []uint64
	for _, p := range t.savepoints {
		cuts = append(cuts, p.ts)
	}
	cuts = slices.Compact(append(cuts, t.ts))
	return slices.DeleteFunc(cuts, func(ts uint64) bool { return ts <= t.stage.start })
}

// recoverSpill finds the last commit, and rolls back a transaction that had spilled when its process
// ended. Readers do not see that one in any case, so if the folder cannot be written, the undoing
// is left to the first Begin. If it is cut short, the undo record is still there for the next Open.
func (s *store) recoverSpill() error {
	files := s.tree.Files()
	record := entryOf(files.Get(writebuf.AppendStored(nil, []byte{undoRecord}), s.written))
	files.Release()
	committed := s.written
	if record.Live() {
		committed = binary.BigEndian.Uint64(record.Value)
	}
	s.era = &era{durable: committed}
	s.visible.Store(&commitState{ts: committed, epoch: s.epochs.Load()})
	s.tree.SetHorizon(committed)
	s.abandoned.Store(record.Live())
	if err := s.undoAbandoned(context.Background()); err != nil && s.tree.Start() == nil && !errors.Is(err, sqlerr.ErrFull) {
		return err
	}
	return nil
}

// undoAbandoned undoes the spills of a transaction that ended without the room or the time to do so.
func (s *store) undoAbandoned(ctx context.Context) error {
	if !s.abandoned.Load() {
		return nil
	}
	t, err := s.beginClean(ctx, true)
	if err != nil {
		return err
	}
	s.abandoned.Store(false)
	return t.Rollback()
}
