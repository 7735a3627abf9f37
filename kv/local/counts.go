package local

import (
	"bytes"
	"cmp"
	"context"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/btree"
)

// spaceCounts holds the buckets of every counted space in one state.
type spaceCounts = btree.Tree[*buckets]

// countedSpaceOf returns the space that holds key and its buckets, which are nil if it is not counted.
func countedSpaceOf(counts *spaceCounts, key []byte) (space []byte, _ *buckets) {
	if at := counts.Floor(key); at.Found && bytes.HasPrefix(key, at.Key) {
		return at.Key, at.Value
	}
	return nil, nil
}

// datedCounts are a space's buckets at a timestamp. Replaying the writes between two
// timestamps moves them either way, so Put and Savepoint never touch them.
type datedCounts struct {
	counts *buckets
	ts     uint64
}

// countsOf returns a space's buckets in the reader's state, and remembers them.
func (r *reader) countsOf(ctx context.Context, space []byte) (*buckets, error) {
	counts, replayed, err := r.deriveCounts(ctx, space)
	if replayed {
		r.keep(space, counts)
	}
	return counts, err
}

// deriveCounts is countsOf without the remembering. It starts from the counts that were last remembered, or
// else from those at the start of the stage, and reports whether it had to replay writes on them.
func (r *reader) deriveCounts(ctx context.Context, space []byte) (_ *buckets, replayed bool, err error) {
	known, ok := r.ownDated[string(space)]
	if !ok {
		known, ok = r.stage.dated[string(space)]
	}
	if !ok {
		known.ts = r.stage.start
		known.counts, err = r.countsAtStart(ctx, space)
	}
	if err != nil || known.ts == r.ts {
		return known.counts, false, err
	}
	writes := r.stage.buffer.Between(min(known.ts, r.ts), max(known.ts, r.ts))
	counts, unfit := replay(known.counts, space, cmp.Compare(r.ts, known.ts), writes)
	for _, start := range unfit {
		if counts, err = r.balance(ctx, counts, space, start); err != nil {
			return nil, false, err
		}
	}
	return counts, true, nil
}

// keep remembers the counts of the reader's state: for its whole stage, unless that has newer ones.
func (r *reader) keep(space []byte, counts *buckets) {
	dated := &r.stage.dated
	if (*dated)[string(space)].ts > r.ts {
		dated = &r.ownDated
	}
	if *dated == nil {
		*dated = map[string]datedCounts{}
	}
	(*dated)[string(space)] = datedCounts{counts, r.ts}
}

// countsAtStart returns a space's buckets at the start of the reader's stage. They
// hold no write that a rollback could drop, so the store can have them too.
func (r *reader) countsAtStart(ctx context.Context, space []byte) (*buckets, error) {
	sg, h := r.stage, r.handle
	if counts := sg.counts.Get(space); counts != nil {
		return counts, nil
	}
	counts, err := h.obtainCounts(ctx, space, sg.start, func() (*buckets, error) {
		atStart := &reader{handle: h, state: state{stage: sg, ts: sg.start}}
		return atStart.cut(ctx, nil, space, kv.PrefixRange(space))
	})
	if err != nil {
		return nil, err
	}
	sg.counts = sg.counts.Put(space, counts, 0)
	return counts, nil
}

// obtainCounts derives a space's buckets at ts from the store's, or else builds and
// shares them. A caller that needs a build which is under way waits for it. Commits go on meanwhile.
func (h *handle) obtainCounts(ctx context.Context, space []byte, ts uint64, build func() (*buckets, error)) (*buckets, error) {
	s := h.store
	s.mu.Lock()
	for {
		head := *s.head()
		if counts := head.counts.Get(space); counts != nil {
			writes, ok := s.history.deltasBetween(head.ts, ts)
			ok = ok && !s.loads.mayHaveMissed(h, kv.PrefixRange(space))
			s.mu.Unlock()
			if !ok {
				return build() // for this reader alone, which is too far from the head
			}
			counts, _ = replay(counts, space, cmp.Compare(ts, head.ts), writes...)
			return counts, nil
		}
		built, underWay := s.building[string(space)]
		if !underWay {
			break
		}
		s.mu.Unlock()
		select {
		case <-built:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		s.mu.Lock()
	}
	built := make(chan struct{})
	s.building[string(space)] = built
	s.mu.Unlock()

	counts, err := build()
	if err == nil {
		h.shareCounts(space, datedCounts{counts, ts})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.building, string(space))
	close(built)
	return counts, err
}

// shareCounts carries counts to the visible and queued states that are not older.
func (h *handle) shareCounts(space []byte, t datedCounts) {
	s := h.store
	s.mu.Lock()
	visible := s.visible.Load().ts
	writes, ok := s.history.deltasBetween(t.ts, visible)
	s.mu.Unlock()
	if ok && visible > t.ts { // most of the way, without the lock
		t.counts, _ = replay(t.counts, space, +1, writes...)
		t.ts = visible
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loads.mayHaveMissed(h, kv.PrefixRange(space)) {
		return
	}
	s.revise(func(v *commitState) {
		if writes, ok := s.history.deltasBetween(t.ts, v.ts); ok && v.ts >= t.ts {
			t.counts, _ = replay(t.counts, space, +1, writes...)
			t.ts = v.ts
			v.counts = v.counts.Put(space, t.counts, 0)
		}
	})
}

// settleCounts returns the counts of all counted spaces in the transaction's present state.
func (t *tx) settleCounts() (*spaceCounts, error) {
	if err := t.adoptCounts(); err != nil || t.stage.counts == nil {
		return nil, err
	}
	settled := t.stage.counts
	for _, w := range t.stage.buffer.Between(t.stage.start, t.ts) {
		space, atStart := countedSpaceOf(t.stage.counts, w.Key())
		// Any write makes a new tree of buckets, so a space that has another than at the start is settled already.
		if atStart == nil || settled.Get(space) != atStart {
			continue
		}
		counts, _, err := t.deriveCounts(context.Background(), space)
		if err != nil {
			return nil, err
		}
		settled = settled.Put(space, counts, 0)
	}
	return settled, nil
}

// adoptCounts follows the spaces that others have counted or forgotten during the transaction.
func (t *tx) adoptCounts() error {
	t.store.mu.Lock()
	shared := t.store.head().counts
	t.store.mu.Unlock()
	if !t.spilled { // so its stage starts at the head
		t.stage.counts, t.adopted = shared, shared
	}
	if shared == t.adopted {
		return nil
	}
	for space := range t.adopted.All() {
		if shared.Get(space) == nil {
			t.stage.counts = t.stage.counts.Remove(space)
		}
	}
	for space := range shared.All() {
		if _, err := t.countsAtStart(context.Background(), space); err != nil {
			return err
		}
	}
	t.adopted = shared
	return nil
}
