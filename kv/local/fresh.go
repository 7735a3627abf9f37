package local

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/bloom"
	"github.com/settdb/sett/kv/local/writebuf"
)

// freshRanges are ranges in which the tree had no key when a large transaction began to fill them.
// A filter of its writes then shows most absent keys there to be absent, which spares a bulk
// load the lookups of its unique checks. The filter never grows; it only says less as it fills.
type freshRanges struct {
	ranges  []kv.Range
	written *bloom.Filter

	last      []byte // the key of the latest lookup
	scattered int    // lookups since the last spill that were below the one before
}

// reviewFreshRanges comes before each spill. Rising keys need no filter, since a gap serves them.
func (t *tx) reviewFreshRanges() {
	switch h := t.handle; {
	case !t.spilled:
		h.fresh = t.findFreshRanges()
	case h.fresh != nil && h.fresh.scattered < leastMisses:
		h.fresh = nil
	case h.fresh != nil:
		h.fresh.scattered = 0
	}
}

// findFreshRanges returns the gaps in the tree that hold a good share of the buffer's keys, or nil.
func (t *tx) findFreshRanges() *freshRanges {
	const samples = 16
	var keys [][]byte
	for node := t.stage.buffer.First(); node != nil; node = node.Next() {
		keys = append(keys, node.Key)
	}
	var ranges []kv.Range
	stride := 1 + len(keys)/samples
	for i := 0; i+stride < len(keys); i += stride {
		if anyHolds(ranges, keys[i]) {
			continue
		}
		if gap := t.handle.gapAround(keys[i]); gap.Holds(keys[i+stride]) {
			ranges = append(ranges, gap)
		}
	}
	if ranges == nil {
		return nil
	}
	f := &freshRanges{ranges: ranges, written: bloom.New(4 * t.store.spillBytes)}
	for _, key := range keys {
		f.written.Add(key)
	}
	return f
}

func anyHolds(ranges []kv.Range, key []byte) bool {
	return slices.ContainsFunc(ranges, func(r kv.Range) bool { return r.Holds(key) })
}

// gapAround returns the range between key's neighbours in the tree. It is empty if the tree has key.
func (h *handle) gapAround(key []byte) kv.Range {
	gap, stored := kv.Range{Start: []byte{0}, End: []byte{0xff}}, writebuf.AppendStored(nil, key)
	if below := h.neighbour(stored, true); below != nil {
		gap.Start = []byte(keyAfter(writebuf.BareKey(below)))
	}
	if above := h.neighbour(stored, false); above != nil {
		gap.End = writebuf.BareKey(above)
	}
	return gap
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
	return !f.written.MayHold(key)
}
