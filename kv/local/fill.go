package local

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/leaf"
	"github.com/settdb/sett/kv/local/writebuf"
)

// cacheable leaves out the store's own records, and the few keys that would leave a leaf no upper bound.
var cacheable = kv.Range{Start: []byte{kv.MinKeyByte}, End: []byte{0xff, 0xff}}

const (
	// longDeadRun is the number of steps over dead keys in a row from which a range is worth caching for that alone.
	longDeadRun = 16
	// firstRun is how many keys a scan first reads that fills no leaf. Each later run has twice as many.
	firstRun = 4
	// mostBehind is how many writes a fill may be checked against, besides some for each dead key that it has found.
	mostBehind, behindPerDeadStep = 1024, 16
)

// A filler reads runs of live keys from the tree, for a reader that the cache could not serve, and offers them to the cache.
//
// A deleted key stays in the tree until a compaction drops it, and has to be stepped over. At the head of a
// queue, that would be every job ever done. So a run that crosses many is always offered, however short. But a filler
// crosses them only when its reader needs the next key, never to make a leaf longer.
type filler struct {
	handle *handle
	owner  *reader // whose cursor it serves, if any
	disk   diskCursor
	run    *leaf.Run // the last that it read, in ascending order
	spare  leaf.Run
	length int    // of a scan's next run that is no leaf
	edge   []byte // at which the last run ended, if the diskCursor can go on from there
	// deadSteps counts the last run's steps over versions that it has no use for, and longest the most in a row.
	deadSteps, longest int
}

// newFiller returns one that the handle closes when it ends, unless its user has.
func (h *handle) newFiller(ts uint64, reverse bool) *filler {
	f := &filler{handle: h, disk: h.diskCursor(ts, reverse), run: new(leaf.Run), length: firstRun}
	h.fillers = append(h.fillers, f)
	return f
}

func (f *filler) close() {
	h := f.handle
	if i := slices.Index(h.fillers, f); i >= 0 {
		h.fillers = slices.Delete(h.fillers, i, i+1)
		f.disk.close()
	}
}

// forScan reads the run of a scan that starts at edge, and returns the range that it stands for. The cache may be nil.
func (f *filler) forScan(cache *leaf.Cache, edge []byte, scan bounds) kv.Range {
	keys, length, hole, wanted := scan.Range, f.length, kv.Range{}, false
	if f.length < 1<<10 {
		f.length *= 2
	}
	if cache != nil {
		var isHole bool
		if hole, isHole = cache.Hole(edge, scan.reverse, cacheable); isHole {
			keys, wanted = keys.Within(hole), f.handle.mayFill(f.disk.ts)
		}
	}
	if wanted {
		keys, length = hole, 0
	}
	found := f.read(bounds{keys, scan.reverse}.from(edge), length, &scan)
	if cache != nil && (wanted || f.longest >= longDeadRun) {
		f.offer(found)
	}
	return found
}

// fillAround caches the leaves on both sides of a key that a get has missed. If it read only upwards, each
// of many gets at random would stop at the leaf of an earlier one, and most leaves would be short.
func (h *handle) fillAround(key []byte, ts uint64) {
	hole, isHole := h.store.cache.Hole(key, false, cacheable)
	for _, reverse := range []bool{false, true} {
		if side := (bounds{hole, reverse}).from(key); isHole && !side.Empty() {
			f := h.newFiller(ts, reverse)
			f.offer(f.read(side, 0, nil))
			f.close()
		}
	}
}

// read sets f.run to the first live keys of a range: as many as length, or with zero as fill a leaf.
// It returns the range that those stand for. Needed is the range of a scan that waits for its next key, or nil.
func (f *filler) read(b bounds, length int, needed *bounds) kv.Range {
	d, run := &f.disk, f.run
	if b.reverse {
		run = &f.spare
		defer f.run.AppendReversed(run)
	}
	run.Reset()
	f.run.Reset()
	f.deadSteps, f.longest, d.bounds = 0, 0, b
	var key []byte
	var live bool
	if d.steps = 0; f.edge != nil && bytes.Equal(f.edge, b.near()) {
		key, live = d.next()
	} else {
		key, live = d.seek(b.near())
	}
	f.edge = nil
	for inRow := 0; key != nil; key, live = d.next() {
		dead := d.steps
		if d.steps = 0; live {
			run.Append(key, d.entry())
			dead--
		}
		isNeeded := needed != nil && !needed.passed(key)
		if dead > 0 {
			f.deadSteps, inRow = f.deadSteps+dead, inRow+dead
			f.longest = max(f.longest, inRow)
			if isNeeded {
				f.handle.reads.keys += int64(dead)
			}
		}
		if live && (run.IsFull() || run.Len() == length) || inRow >= longDeadRun && (run.Len() > 0 || !isNeeded) {
			b = b.upTo(key)
			f.edge = b.far()
			break
		}
		if live {
			inRow = 0
		}
	}
	return b.Range
}

// mayFill reports whether a reader at ts that has missed should read a whole leaf.
func (h *handle) mayFill(ts uint64) bool {
	cache := h.store.cache
	return cache.Behind(ts) <= mostBehind && cache.Wants()
}

// offer gives the cache the last run, with the writes that the tree has had since the run's state.
func (f *filler) offer(keys kv.Range) {
	h, ts := f.handle, f.disk.ts
	if f.disk.err != nil || ts < h.wholeFrom {
		return
	}
	keys = kv.Range{Start: bytes.Clone(keys.Start), End: bytes.Clone(keys.End)}
	fill := leaf.Fill{Keys: keys, Run: f.run, Timestamp: ts, Dead: f.longest >= longDeadRun}
	s := h.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loads.mayHaveMissed(h, keys) {
		return
	}
	var later [][]writebuf.Write
	known := s.written-ts <= uint64(mostBehind+f.deadSteps*behindPerDeadStep)
	if known {
		later, known = s.history.between(ts, s.written)
	}
	if known {
		s.cache.Add(fill, later)
	} else if fill.Dead {
		s.cache.AddPast(fill)
	}
}
