package kv

import (
	"context"
	"encoding/binary"
	"slices"
)

// spill moves the buffer to Badger, at timestamps that no snapshot sees yet.
func (t *tx) spill() error {
	s := t.store
	if err := s.disk.admit(copies * int64(t.size)); err != nil {
		return err
	}
	t.onDisk += t.size
	counts, err := t.settleCounts()
	if err != nil {
		return err
	}
	if err := s.awaitDurable(t.began.ts); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	cuts := t.cuts()
	if !t.spilled && len(cuts) > 1 { // the undo record goes first, in an atomic write
		if err := t.spillCuts(cuts[:1]); err != nil {
			return err
		}
		cuts = cuts[1:]
	}
	if err := t.spillCuts(cuts); err != nil {
		return err
	}
	// Badger may have no cut where these start.
	t.undone = slices.DeleteFunc(t.undone, func(p period) bool { return p.from > t.stage.start })
	s.discardUnseen()
	t.startStage(&buffer{base: t.ts}, counts)
	t.session.spills++
	t.session.closeSpares()
	return nil
}

// cuts returns the timestamps of the buffered states that Badger must hold: each
// savepoint's, and the present one. It needs the store's mu.
func (t *tx) cuts() []uint64 {
	var cuts []uint64
	for _, p := range t.savepoints {
		cuts = append(cuts, p.ts)
	}
	cuts = slices.Compact(append(cuts, t.ts))
	return slices.DeleteFunc(cuts, func(ts uint64) bool { return ts <= t.store.written.ts })
}

// spillCuts stores each write at the first cut that includes it, with one sync for
// them all. It needs the store's mu.
func (t *tx) spillCuts(cuts []uint64) error {
	s := t.store
	if err := s.writable(); err != nil || len(cuts) == 0 {
		return err
	}
	from, to := s.written.ts, cuts[len(cuts)-1]
	writes := t.stage.buffer.between(from, to)
	s.history.add(newSpan(writes, to))
	if t.spilled { // so the undo record is there, and this need not be atomic
		writes = t.stage.buffer.atCuts(from, cuts)
	}
	batches := [][]write{writes}
	if !t.spilled {
		t.spilled = true
		record := entry{value: binary.BigEndian.AppendUint64(nil, t.began.ts)}
		batches = append(batches, []write{newWrite([]byte{undoRecord}, record, 0)})
	}
	return s.writeBatches(to, batches)
}

// recoverSpill rolls back a transaction that had spilled when its process ended.
// If this is cut short too, the undo record is still there for the next Open.
func (s *store) recoverSpill() error {
	record, err := lookUp(s.disk.everything, appendStored(nil, []byte{undoRecord}))
	if err != nil || !record.live() {
		return err
	}
	s.visible.Store(&version{ts: binary.BigEndian.Uint64(record.value)})
	t, err := s.Begin(context.Background())
	if err != nil {
		return err
	}
	return t.Rollback()
}
