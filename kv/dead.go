package kv

import (
	"cmp"
	"slices"
	"strings"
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

// deadRanges is an immutable set of disjoint ranges that are dead in one state.
// It is only a hint: any range may be left out.
type deadRanges struct{ byStart *tree[deadRange] }

func (d deadRanges) find(key []byte) (deadRange, bool) {
	if at := d.byStart.floor(key).at; at != nil && string(key) < at.value.end {
		return at.value, true
	}
	return deadRange{}, false
}

// add joins r with the ranges that it touches.
func (d deadRanges) add(r deadRange) deadRanges {
	for {
		last := d.byStart.floor([]byte(r.end)).at
		if last == nil || last.value.end < r.start {
			return d.insert(r).bounded()
		}
		other := last.value
		r = deadRange{min(r.start, other.start), max(r.end, other.end), max(r.worth, other.worth)}
		d.byStart = d.byStart.remove(other.start)
	}
}

func (d deadRanges) insert(r deadRange) deadRanges {
	if r.start < r.end {
		d.byStart = d.byStart.put(r.start, r, len(r.start)+len(r.end)+deadRangeOverhead)
	}
	return d
}

// after returns the set as it is after w: a put splits the range around its key.
func (d deadRanges) after(w write) deadRanges {
	if d.byStart == nil || !w.live() {
		return d
	}
	r, found := d.find(w.key())
	if !found {
		return d
	}
	d.byStart = d.byStart.remove(r.start)
	below := deadRange{r.start, string(w.key()), r.worth / 2}
	above := deadRange{keyAfter(w.key()), r.end, r.worth - below.worth}
	return d.insert(below).insert(above).bounded()
}

func (d deadRanges) afterAll(writes []write) deadRanges {
	for i := 0; i < len(writes) && d.byStart != nil; i++ {
		d = d.after(writes[i])
	}
	return d
}

// carry adds what is left of r, which was dead before the later writes. It gives up
// when that is more work than finding the range again.
func (d deadRanges) carry(r deadRange, later ...[]write) deadRanges {
	left, budget := deadRanges{}.insert(r), r.worth*stepCost+splitCost
	for _, batch := range later {
		if budget -= int64(len(batch)); budget < 0 {
			return d
		}
		for _, w := range batch {
			if split := left.after(w); split != left {
				if left, budget = split, budget-splitCost; budget < 0 {
					return d
				}
			}
		}
	}
	for _, piece := range left.byStart.all() {
		d = d.add(piece)
	}
	return d
}

// bounded keeps the ranges that save the most, once the set has outgrown its limit.
func (d deadRanges) bounded() deadRanges {
	if d.byStart.sum() <= deadRangesLimit {
		return d
	}
	var ranges []deadRange
	for _, r := range d.byStart.all() {
		ranges = append(ranges, r)
	}
	slices.SortFunc(ranges, func(a, b deadRange) int { return cmp.Compare(b.worth, a.worth) })
	var kept deadRanges
	for ; kept.byStart.sum() < deadRangesLimit/2; ranges = ranges[1:] {
		kept = kept.insert(ranges[0])
	}
	return kept
}

// without drops the ranges that start in a space.
func (d deadRanges) without(space []byte) deadRanges {
	for start := range d.byStart.all() {
		if strings.HasPrefix(start, string(space)) {
			d.byStart = d.byStart.remove(start)
		}
	}
	return d
}

// keyAfter returns the lowest key above key.
func keyAfter(key []byte) string { return string(key) + "\x00" }
