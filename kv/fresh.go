package kv

import (
	"bytes"
	"hash/maphash"
	"slices"
)

// freshRanges are ranges in which Badger had no key when a large transaction began to fill them.
// A filter of its writes then shows most absent keys there to be absent, which spares a bulk
// load the lookups of its unique checks. The filter never grows; it only says less as it fills.
type freshRanges struct {
	ranges []Range
	seed   maphash.Seed
	filter []uint64 // a Bloom filter that keeps each key's bits in one word

	last      []byte // the key of the latest lookup
	scattered int    // lookups since the last spill that were below the one before
}

// reviewFreshRanges comes before each spill. Rising keys need no filter, since a gap serves them.
func (t *tx) reviewFreshRanges() {
	switch se := t.session; {
	case !t.spilled:
		se.fresh = t.findFreshRanges()
	case se.fresh != nil && se.fresh.scattered < leastMisses:
		se.fresh = nil
	case se.fresh != nil:
		se.fresh.scattered = 0
	}
}

// findFreshRanges returns the gaps in Badger that hold a good share of the buffer's keys, or nil.
func (t *tx) findFreshRanges() *freshRanges {
	const samples = 16
	var keys [][]byte
	for node := t.stage.buffer.head.next[0]; node != nil; node = node.next[0] {
		keys = append(keys, node.key)
	}
	var ranges []Range
	stride := 1 + len(keys)/samples
	for i := 0; i+stride < len(keys); i += stride {
		if anyHolds(ranges, keys[i]) {
			continue
		}
		if gap := t.session.gapAround(keys[i]); gap.holds(keys[i+stride]) {
			ranges = append(ranges, gap)
		}
	}
	if ranges == nil {
		return nil
	}
	f := &freshRanges{ranges: ranges, seed: maphash.MakeSeed(), filter: make([]uint64, 1+t.store.spillBytes/2)}
	for _, key := range keys {
		f.add(key)
	}
	return f
}

func (r Range) holds(key []byte) bool {
	return bytes.Compare(r.Start, key) <= 0 && bytes.Compare(key, r.End) < 0
}

func anyHolds(ranges []Range, key []byte) bool {
	return slices.ContainsFunc(ranges, func(r Range) bool { return r.holds(key) })
}

// gapAround returns the range between key's neighbours in Badger. It is empty if Badger has key.
func (se *session) gapAround(key []byte) Range {
	gap, stored := Range{Start: []byte{0}, End: []byte{0xff}}, appendStored(nil, key)
	if below := se.neighbour(stored, true); below != nil {
		gap.Start = []byte(keyAfter(bareKey(below)))
	}
	if above := se.neighbour(stored, false); above != nil {
		gap.End = bareKey(above)
	}
	return gap
}

func (f *freshRanges) place(key []byte) (word *uint64, bits uint64) {
	hash := maphash.Bytes(f.seed, key)
	return &f.filter[(hash>>32)*uint64(len(f.filter))>>32], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func (f *freshRanges) add(key []byte) {
	word, bits := f.place(key)
	*word |= bits
}

// lacks reports whether key is certainly absent from every state of the transaction.
func (f *freshRanges) lacks(key []byte) bool {
	if !anyHolds(f.ranges, key) {
		return false
	}
	if bytes.Compare(key, f.last) < 0 {
		f.scattered++
	}
	f.last = append(f.last[:0], key...)
	word, bits := f.place(key)
	return *word&bits != bits
}
