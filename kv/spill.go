package kv

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/dgraph-io/badger/v4"
)

// spill moves the buffer to Badger, at timestamps that no snapshot sees yet.
func (t *tx) spill() error {
	s := t.store
	counts, err := t.settleCounts()
	if err != nil {
		return err
	}
	if err := s.awaitDurable(t.began.ts); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Cutting the writes at each savepoint leaves its state in Badger, at its timestamp.
	for _, p := range t.savepoints {
		if err := t.spillUpTo(p.ts); err != nil {
			return err
		}
	}
	if err := t.spillUpTo(t.ts); err != nil {
		return err
	}
	s.discardUnseen()
	t.startStage(&buffer{base: t.ts}, counts)
	t.session.spills++
	t.session.closeSpares()
	return nil
}

// spillUpTo needs the store's mu.
func (t *tx) spillUpTo(ts uint64) error {
	s := t.store
	if err := s.writable(); err != nil || ts <= s.written.ts {
		return err
	}
	writes := t.stage.buffer.between(s.written.ts, ts)
	batches := [][]write{writes}
	if !t.spilled {
		t.spilled = true
		record := entry{value: binary.BigEndian.AppendUint64(nil, t.began.ts)}
		batches = append(batches, []write{newWrite([]byte{undoRecord}, record, 0)})
	}
	s.history.add(newSpan(writes, ts))
	return s.writeBatches(ts, batches)
}

// undo returns to a savepoint by writing the earlier entry of each key changed since.
// Nothing is taken back, so views, counts and dead ranges need no special care.
func (t *tx) undo(p savepoint) error {
	t.epoch = p.epoch
	if p.ts >= t.stage.start {
		return t.undoBuffered(p.ts)
	}
	if err := t.spill(); err != nil {
		return err
	}
	return t.undoSpilled(p.ts)
}

func (t *tx) undoBuffered(ts uint64) error {
	buf, earlier, now := t.stage.buffer, state{stage: t.stage, ts: ts}, t.ts
	for i, w := range buf.between(ts, now) {
		if buf.get(w.key(), now) != &buf.log[ts-buf.base+uint64(i)] {
			continue // a later write of the key will restore it
		}
		if err := t.restore(earlier, w.key(), w.entry); err != nil {
			return err
		}
	}
	return nil
}

// undoSpilled asks Badger for the versions above ts. It opens only the tables that
// hold one, all of which it has written since then.
func (t *tx) undoSpilled(ts uint64) error {
	earlier := state{stage: &stage{diskTs: ts}, ts: ts}
	it := t.store.disk.at(t.ts).NewIterator(badger.IteratorOptions{AllVersions: true, SinceTs: ts})
	defer it.Close()
	var last []byte
	for it.Seek([]byte{undoRecord + 1}); it.Valid(); it.Next() {
		if bytes.Equal(it.Item().Key(), last) {
			continue
		}
		last = it.Item().KeyCopy(last)
		now, err := readItem(it.Item(), nil)
		if err == nil {
			err = t.restore(earlier, bareKey(last), now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restore gives key its earlier entry in place of the one it has now.
func (t *tx) restore(earlier state, key []byte, now entry) error {
	old, err := t.session.get(earlier, key)
	if err != nil || old.kind == now.kind && bytes.Equal(old.value, now.value) {
		return err
	}
	var delta int8
	if !now.live() {
		delta = +1
	} else if !old.live() {
		delta = -1
	}
	return t.write(key, old, delta)
}

// recoverSpill rolls back a transaction that had spilled when its process ended.
// If this is cut short too, the undo record is still there for the next Open.
func (s *store) recoverSpill() error {
	record, err := lookUp(s.disk.everything, appendStored(nil, []byte{undoRecord}))
	if err != nil || !record.live() {
		return err
	}
	s.visible.Store(&version{ts: binary.BigEndian.Uint64(record.value)})
	t, err := s.begin(context.Background())
	if err == nil {
		t.spilled = true
		err = t.Rollback()
	}
	if err != nil {
		return fmt.Errorf("undoing an unfinished transaction: %w", err)
	}
	return nil
}
