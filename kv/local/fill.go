package local

import (
	"bytes"
	"slices"
	"sync"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/leaf"
	"github.com/settdb/sett/kv/local/writebuf"
)

// cacheable leaves out the store's own records, and the few keys that would leave a leaf no upper bound.
var cacheable = kv.Range{Start: []byte{kv.MinKeyByte}, End: []byte{0xff, 0xff}}

const (
	// longDeadRun is the number of steps over dead keys in a row from which a range is worth caching for that alone.
	longDeadRun = 16
	// deadRunsOnly is the memory for such ranges when the cache is off. Without them a queue would get slower with every job.
	deadRunsOnly = 256 << 10
	// firstRun is how many keys a scan first reads if it fills no leaf. Each later run has twice as many.
	firstRun = 4
	// A scan whose runs have grown past shortRun is likely to read all of a large fill, and so makes its own.
	shortRun = 64
	// A fill is checked against at most so many later writes, and some more for each dead key that it has found.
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
	length int       // of a scan's next run that is no leaf
	edge   []byte    // at which the last run ended, if the diskCursor can go on from there
	// deadSteps counts the last run's steps over versions that it has no use for, and longest the most in a row.
	deadSteps, longest int
}

// spareRuns spares each fill the growing of its run.
var spareRuns = sync.Pool{New: func() any { return new(leaf.Run) }}

// newFiller returns one that the handle closes when it ends, unless its user has.
func (h *handle) newFiller(ts uint64, reverse bool) *filler {
	f := &filler{handle: h, disk: h.diskCursor(ts, reverse), run: spareRuns.Get().(*leaf.Run), length: firstRun}
	h.fillers = append(h.fillers, f)
	return f
}

// close leaves the last run as it is, since Close may come while another goroutine still reads that.
func (f *filler) close() {
	h := f.handle
	if i := slices.Index(h.fillers, f); i >= 0 {
		h.fillers = slices.Delete(h.fillers, i, i+1)
		f.disk.close()
	}
}

// recycle is close for the filler's own user, who is done with the last run.
func (f *filler) recycle() {
	f.close()
	spareRuns.Put(f.run)
}

// leavesToFill returns how many leaves a reader at ts should fill on each side of a miss. That may be none.
func (h *handle) leavesToFill(ts uint64) int {
	if cache := h.store.cache; h.store.caching && ts >= max(h.wholeFrom, h.refusedBelow) && cache.Behind(ts) <= mostBehind {
		return cache.Wants(h.files.Size())
	}
	return 0
}

// fillForGet sees to the leaves around a key that a get has missed, and reports whether the cache may have it now.
func (h *handle) fillForGet(key []byte, ts uint64) bool {
	m, leaves := miss{key: key}, h.leavesToFill(ts)
	if leaves > 1 && h.store.leaveToWarmer(m) {
		return false
	}
	return h.fillAround(m, ts, leaves)
}

// fillAround caches so many leaves on both sides of a miss, and reports whether it has. If it read only
// upwards, each of many gets at random would stop at the leaf of an earlier one, and most fills would be short.
func (h *handle) fillAround(m miss, ts uint64, leaves int) bool {
	if leaves == 0 {
		return false
	}
	hole, isHole := h.store.cache.Hole(m.key, m.reverse, cacheable)
	if isHole {
		h.fill(bounds{hole, false}.from(m.key), ts, leaves)
		h.fill(bounds{hole, true}.from(m.key), ts, leaves)
	}
	return isHole
}

func (h *handle) fill(b bounds, ts uint64, leaves int) {
	if !b.Empty() {
		f := h.newFiller(ts, b.reverse)
		defer f.recycle()
		f.offer(f.read(b, extent{leaves: leaves}, nil))
	}
}

// forScan reads the run of a scan that starts at edge, and returns the range that it stands for. The cache may be nil.
func (f *filler) forScan(cache *leaf.Cache, edge []byte, scan bounds) kv.Range {
	keys, most, leaves := scan.Range, extent{leaves: 1, keys: f.length}, 0
	f.length = min(2*f.length, 1<<10)
	if cache != nil {
		if hole, isHole := cache.Hole(edge, scan.reverse, cacheable); isHole {
			keys, leaves = keys.Within(hole), f.handle.leavesToFill(f.disk.ts)
			if leaves > 1 && most.keys <= shortRun && f.handle.store.leaveToWarmer(miss{edge, scan.reverse}) {
				leaves = 0
			}
			if leaves > 0 {
				keys, most = hole, extent{leaves: leaves}
			}
			if leaves > 1 {
				f.handle.fill(bounds{hole, !scan.reverse}.from(edge), f.disk.ts, leaves)
			}
		}
	}
	found := f.read(bounds{keys, scan.reverse}.from(edge), most, &scan)
	if cache != nil && (leaves > 0 || f.longest >= longDeadRun) {
		f.offer(found)
	}
	return found
}

// An extent limits a run: it ends when it has enough for so many leaves, or has so many keys. Zero keys is no limit.
type extent struct{ leaves, keys int }

// read sets f.run to the first live keys of a range, and returns the range that those stand for.
// Needed is the range of a scan that waits for its next key, or nil.
func (f *filler) read(b bounds, most extent, needed *bounds) kv.Range {
	d, run := &f.disk, f.run
	if run.Reset(); b.reverse {
		run = spareRuns.Get().(*leaf.Run)
		defer spareRuns.Put(run)
		defer f.run.AppendReversed(run)
		run.Reset()
	}
	f.deadSteps, f.longest, d.bounds, d.steps = 0, 0, b, 0
	var key []byte
	var live bool
	if f.edge != nil && bytes.Equal(f.edge, b.near()) {
		key, live = d.next()
	} else {
		key, live = d.seek(b.near())
	}
	f.edge = nil
	for inRow := 0; key != nil; key, live = d.next() {
		dead, enough := d.steps, false
		if d.steps = 0; live {
			run.Append(key, d.entry())
			dead, enough = dead-1, run.IsEnoughFor(most.leaves) || run.Len() == most.keys
		}
		if dead > 0 {
			isNeeded := needed != nil && !needed.passed(key)
			if isNeeded {
				f.handle.reads.keys += int64(dead)
			}
			f.deadSteps, inRow = f.deadSteps+dead, inRow+dead
			f.longest = max(f.longest, inRow)
			enough = enough || inRow >= longDeadRun && (run.Len() > 0 || !isNeeded)
		}
		if enough {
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

// offer gives the cache the last run, with the writes that the tree has had since the run's state. If those
// are too many, or no longer known, the run is of use only to readers of that same state.
func (f *filler) offer(keys kv.Range) {
	h, ts := f.handle, f.disk.ts
	if f.disk.err != nil || ts < h.wholeFrom {
		return
	}
	fill := leaf.NewFill(keys, f.run, ts, f.longest >= longDeadRun)
	s := h.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loads.mayHaveMissed(h, keys) {
		h.refusedBelow = max(h.refusedBelow, ts+1)
		return
	}
	if s.cache.Add(fill, func(newest uint64) ([][]writebuf.Write, bool) {
		if newest-ts > uint64(mostBehind+f.deadSteps*behindPerDeadStep) {
			return nil, false
		}
		return s.history.between(ts, newest)
	}) {
		return
	}
	if h.refusedBelow = max(h.refusedBelow, ts+1); f.longest >= longDeadRun {
		s.cache.AddPast(fill)
	}
}
