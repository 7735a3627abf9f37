package local

import (
	"cmp"
	"slices"

	"github.com/settdb/sett/kv/local/btree"
	"github.com/settdb/sett/kv/local/writebuf"
)

const (
	// deadRangesLimit bounds the memory of one set of dead ranges, in bytes.
	deadRangesLimit   = 1 << 20
	deadRangeOverhead = 96
	// stepCost and splitCost compare the work of stepping over a key, and of splitting
	// a range, with that of checking one write against a range.
	stepCost, splitCost = 16, 128
)

// A deadRange holds no live key from start up to end.
type deadRange struct {
	start, end string
	worth      int64 // about how many steps a jump over it saves
}

// deadRanges is an immutable set of disjoint ranges that hold no live key in one state.
//
// A cursor has to step over each key that its transaction's buffer deletes. If one transaction takes
// many jobs from the head of a queue, that would be all the jobs that it has taken. So a cursor that
// crosses a run of such keys notes the range, and later cursors jump it with one seek. Once the
// deletions are in the tree, the cache's leaves do that job.
//
// Any range may be left out, but none may hold a live key, or that key would be hidden. So every
// put splits the range around it, and a range that a view finds is checked against all
// later writes before the transaction gets it.
type deadRanges struct{ byStart *btree.Tree[deadRange] }

func (d deadRanges) find(key []byte) (deadRange, bool) {
	if at := d.byStart.Floor(key); at.Found && string(key) < at.Value.end {
		return at.Value, true
	}
	return deadRange{}, false
}

// add joins r with the ranges that it touches.
func (d deadRanges) add(r deadRange) deadRanges {
	for {
		last := d.byStart.Floor([]byte(r.end))
		if !last.Found || last.Value.end < r.start {
			return d.insert(r).bounded()
		}
		other := last.Value
		r = deadRange{min(r.start, other.start), max(r.end, other.end), max(r.worth, other.worth)}
		d.byStart = d.byStart.Remove(last.Key)
	}
}

func (d deadRanges) insert(r deadRange) deadRanges {
	if r.start < r.end {
		d.byStart = d.byStart.Put([]byte(r.start), r, int64(len(r.start)+len(r.end)+deadRangeOverhead))
	}
	return d
}

// after returns the set as it is after w: a put splits the range around its key.
func (d deadRanges) after(w *writebuf.Write) deadRanges {
	if d.byStart == nil || !w.Live() {
		return d
	}
	r, found := d.find(w.Key())
	if !found {
		return d
	}
	d.byStart = d.byStart.Remove([]byte(r.start))
	below := deadRange{r.start, string(w.Key()), r.worth / 2}
	above := deadRange{keyAfter(w.Key()), r.end, r.worth - below.worth}
	return d.insert(below).insert(above).bounded()
}

// carry adds what is left of r, which was dead before the later writes. It gives up
// when that is more work than finding the range again.
func (d deadRanges) carry(r deadRange, later []writebuf.Write) deadRanges {
	left, budget := deadRanges{}.insert(r), r.worth*stepCost+splitCost-int64(len(later))
	for i := 0; i < len(later) && budget >= 0; i++ {
		if split := left.after(&later[i]); split != left {
			left, budget = split, budget-splitCost
		}
	}
	if budget < 0 {
		return d
	}
	for _, piece := range left.byStart.All() {
		d = d.add(piece)
	}
	return d
}

// bounded keeps the ranges that save the most, once the set has outgrown its limit.
func (d deadRanges) bounded() deadRanges {
	if d.byStart.Sum() <= deadRangesLimit {
		return d
	}
	var ranges []deadRange
	for _, r := range d.byStart.All() {
		ranges = append(ranges, r)
	}
	slices.SortFunc(ranges, func(a, b deadRange) int { return cmp.Compare(b.worth, a.worth) })
	var kept deadRanges
	for ; kept.byStart.Sum() < deadRangesLimit/2; ranges = ranges[1:] {
		kept = kept.insert(ranges[0])
	}
	return kept
}

// keyAfter returns the lowest key above key.
func keyAfter(key []byte) string { return string(key) + "\x00" }
