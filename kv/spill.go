package kv

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/lsm"
)

// A landing is a spill that is on its way to Badger while the transaction goes on. Until
// it ends, the stage above it looks keys up in the state before, and a scan waits.
type landing struct {
	stage  *stage
	before state
	done   chan struct{}
	// These are set when done is closed.
	dead deadRanges
	err  error
}

// spill moves the buffer to Badger, at timestamps that no snapshot sees yet.
func (t *tx) spill() error {
	s := t.store
	from, cuts := t.stage.start, t.cuts()
	if !t.spilled {
		from, cuts = cuts[0], cuts[1:]
	}
	// This comes first, since the last spill is still landing.
	writes := t.stage.buffer.atCuts(from, cuts)
	if err := t.session.land(); err != nil {
		return err
	}
	if err := cmp.Or(s.tree.Pace(context.Background()), s.tree.Admit(lsm.Demand{Bytes: int64(t.size)})); err != nil {
		return err
	}
	t.weigh(t.stage.buffer.between(t.stage.start, t.ts))
	counts, err := t.settleCounts()
	if err != nil {
		return err
	}
	if err := s.awaitDurable(t.era, t.began.ts); err != nil {
		return err
	}
	t.reviewFreshRanges()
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
		s.history.add(newSpan(t.stage.buffer.between(from, t.ts), t.ts))
	}
	// Badger may have no cut where these start.
	t.undone = slices.DeleteFunc(t.undone, func(p period) bool { return p.from > t.stage.start })
	l := &landing{before: t.state, done: make(chan struct{})}
	t.startStage(&buffer{base: t.ts, log: make([]write, 0, len(t.stage.buffer.log)*9/8)}, counts)
	l.stage, t.session.landing = t.stage, l
	go l.write(s, writes)
	return nil
}

// startSpilling stores the writes up to the first cut, atomically with the undo record. It needs the store's mu.
func (t *tx) startSpilling(cut uint64) error {
	s := t.store
	if err := s.writable(); err != nil {
		return err
	}
	writes := t.stage.buffer.between(s.written.ts, cut)
	s.history.add(newSpan(writes, cut))
	t.spilled = true
	record := entry{value: binary.BigEndian.AppendUint64(nil, t.began.ts)}
	return s.apply(change{ts: cut, batches: [][]write{writes, {newWrite([]byte{undoRecord}, record, 0)}}})
}

// write stores each write at its cut, with one sync for them all.
func (l *landing) write(s *store, writes []write) {
	defer close(l.done)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(writes) > 0 {
		l.err = s.apply(change{ts: l.stage.diskTs, batches: [][]write{writes}})
	}
	l.dead = s.written.dead
	s.trimHistory()
}

// land waits until Badger holds all that the session has spilled.
func (se *session) land() error {
	l := se.landing
	if l == nil {
		return nil
	}
	if <-l.done; l.err != nil {
		return l.err
	}
	se.landing, l.stage.dead = nil, l.dead
	se.files.Release()
	se.files = se.store.tree.Files()
	return nil
}

// cuts returns the timestamps of the buffered states that Badger must hold: each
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
	record := entryOf(files.Get(appendStored(nil, []byte{undoRecord}), s.written.ts))
	files.Release()
	committed := s.written.ts
	if record.live() {
		committed = binary.BigEndian.Uint64(record.value)
	}
	s.era = &era{durable: committed}
	s.visible.Store(&version{ts: committed})
	s.tree.SetHorizon(committed)
	s.abandoned.Store(record.live())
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
	t, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	s.abandoned.Store(false)
	return t.Rollback()
}
