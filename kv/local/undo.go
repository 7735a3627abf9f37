package local

import (
	"bytes"
	"cmp"
	"iter"

	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A period is the timestamps after from, up to and including to.
type period struct{ from, to uint64 }

// recallSize is the length of the longest period whose spilled keys are held in memory.
const recallSize = 1024

// A recall holds the keys that were spilled in a period. Finding any means reading
// whole memtables, so the rollbacks of nested savepoints share one search.
type recall struct {
	period
	keys map[uint64][][]byte // by timestamp
}

// undo returns to a savepoint by writing the earlier entry of each key changed since.
//
//	timestamp   11      (savepoint)   12      13      (undo)   14      15
//	            a = 1                 a = 2   b = 3            a = 1   b deleted
//
// Nothing is taken back, so views, counts and cached leaves need no special care. The period
// from 12 to 15 now has no net effect, and an undo to an earlier savepoint skips it.
func (t *tx) undo(p savepoint) error {
	if err := t.handle.awaitSpill(); err != nil {
		return err
	}
	t.epoch = p.epoch
	err := t.undoChanges(p.ts, t.changesSince(p.ts))
	if t.ts > p.ts {
		t.undone = append(t.undone, period{p.ts, t.ts})
	}
	return err
}

// changesSince returns the periods after ts that lie between the undone ones, which it forgets.
func (t *tx) changesSince(ts uint64) (changes []period) {
	to := t.ts
	for n := len(t.undone) - 1; n >= 0 && t.undone[n].from >= ts; n-- {
		if last := t.undone[n]; last.to < to {
			changes = append(changes, period{last.to, to})
		}
		to, t.undone = t.undone[n].from, t.undone[:n]
	}
	return append(changes, period{ts, to})
}

func (t *tx) undoChanges(ts uint64, changes []period) error {
	earlier, start := state{stage: t.stage, ts: ts}, t.stage.start
	spilled := period{ts, ts}
	var keys [][]byte
	for _, c := range changes {
		if c.from < start {
			spilled.to = max(spilled.to, min(c.to, start))
		}
		for _, w := range t.stage.buffer.Between(max(c.from, start), max(c.to, start)) {
			keys = append(keys, w.Key())
		}
	}
	if ts < start {
		earlier.stage = &stage{diskTs: ts}
	}
	if spilled.to-spilled.from > recallSize {
		return t.undoSpilled(ts)
	}
	now, seen := t.state, map[string]bool{}
	for _, key := range append(keys, t.recall(spilled)...) {
		if seen[string(key)] {
			continue
		}
		seen[string(key)] = true
		if err := t.restore(key, t.handle.get(earlier, key), t.handle.get(now, key)); err != nil {
			return err
		}
	}
	return nil
}

// recall returns the keys that were spilled in a period of at most recallSize.
func (t *tx) recall(p period) (keys [][]byte) {
	r := &t.recalled
	if p.from < p.to && (p.from < r.from || p.to > r.to) {
		*r = recall{period{p.to - min(recallSize, p.to-t.began.ts), p.to}, map[uint64][][]byte{}}
		for version := range t.versions(r.period) {
			r.keys[version.Timestamp] = append(r.keys[version.Timestamp], bytes.Clone(writebuf.BareKey(version.Key)))
		}
	}
	for ts := p.to; ts > p.from; ts-- {
		keys = append(keys, r.keys[ts]...)
	}
	return keys
}

// undoSpilled undoes any number of writes, without holding their keys in memory. It meets the changed
// keys in order, so one cursor that moves along with them finds each one's earlier entry.
func (t *tx) undoSpilled(ts uint64) error {
	if err := cmp.Or(t.spill(), t.handle.awaitSpill()); err != nil {
		return err
	}
	earlier := t.handle.diskCursor(ts, false)
	defer earlier.close()
	var last []byte
	for version := range t.versions(period{ts, t.ts}) {
		if bytes.Equal(version.Key, last) {
			continue
		}
		last = append(last[:0], version.Key...)
		t.handle.reads.keys++
		if err := t.restore(writebuf.BareKey(last), earlier.advanceTo(last), entryOf(version)); err != nil {
			return err
		}
	}
	return nil
}

// versions yields the tree's versions in a period, each key's newest first. It opens
// only the tables written since the period began.
func (t *tx) versions(p period) iter.Seq[lsm.Entry] {
	return func(yield func(lsm.Entry) bool) {
		it := t.handle.files.IterateSince(p.from)
		defer it.Close()
		for it.Seek([]byte{undoRecord + 1}); it.Valid(); it.Next() {
			if ts := it.Timestamp(); ts <= p.from || ts > p.to {
				continue
			}
			if t.handle.reads.keys++; !yield(it.Entry()) {
				return
			}
		}
	}
}

// restore gives key its earlier entry in place of the one it has now.
func (t *tx) restore(key []byte, old, now writebuf.Entry) error {
	if old.Kind == now.Kind && bytes.Equal(old.Value, now.Value) {
		return nil
	}
	return t.write(key, old, deltaOf(now, old))
}
