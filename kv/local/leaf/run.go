package leaf

import (
	"encoding/binary"
	"slices"

	"github.com/settdb/sett/kv/local/writebuf"
)

// A Run is a list of live keys and their entries, packed into bytes that hold no pointer,
// so that the garbage collector need not look at them. The zero value is empty.
type Run struct {
	slots []slot
	data  []byte // for each key: its length, its entry's kind, the key, and the value
}

// A slot locates one entry of a run, which starts where the one before ends.
type slot struct {
	end  uint32
	head uint32 // in a leaf, the key's first four bytes after those that all its keys share
}

const entryHeader = 3

// A run's weight is its bytes, and entryWeight more for each entry, since reading one from
// the tree takes time whatever its length. A full leaf has about 60 short rows, or 100 index entries.
const (
	entryWeight = 32
	fullWeight  = 6 << 10
)

// Len returns the number of keys.
func (r *Run) Len() int { return len(r.slots) }

// IsEnoughFor reports whether the run is long enough for so many leaves.
func (r *Run) IsEnoughFor(leaves int) bool { return r.weight() >= leaves*fullWeight }

func (r *Run) weight() int { return r.weightBefore(r.Len()) }

func (r *Run) weightBefore(i int) int { return int(r.start(i)) + i*entryWeight }

func (r *Run) start(i int) uint32 {
	if i == 0 {
		return 0
	}
	return r.slots[i-1].end
}

// At returns the i-th key and its entry, which share the run's memory.
func (r *Run) At(i int) (key []byte, e writebuf.Entry) {
	end := r.slots[i].end
	return unpack(r.data[r.start(i):end:end])
}

func (r *Run) key(i int) []byte {
	key, _ := r.At(i)
	return key
}

// Append copies a key and its entry to the end.
func (r *Run) Append(key []byte, e writebuf.Entry) {
	r.data = pack(r.data, key, e)
	r.slots = append(r.slots, slot{end: uint32(len(r.data))})
}

// appendFrom copies the entries of another run from low up to high.
func (r *Run) appendFrom(other *Run, low, high int) {
	shift := uint32(len(r.data)) - other.start(low)
	r.data = append(r.data, other.data[other.start(low):other.start(high)]...)
	r.slots = slices.Grow(r.slots, high-low)
	for _, s := range other.slots[low:high] {
		r.slots = append(r.slots, slot{end: s.end + shift})
	}
}

// AppendReversed copies the entries of another run, last first.
func (r *Run) AppendReversed(other *Run) {
	for i := other.Len() - 1; i >= 0; i-- {
		r.data = append(r.data, other.data[other.start(i):other.slots[i].end]...)
		r.slots = append(r.slots, slot{end: uint32(len(r.data))})
	}
}

// Reset empties the run. Its memory is used again, so earlier keys and entries become invalid.
func (r *Run) Reset() { r.slots, r.data = r.slots[:0], r.data[:0] }

func pack(data, key []byte, e writebuf.Entry) []byte {
	data = append(binary.LittleEndian.AppendUint16(data, uint16(len(key))), byte(e.Kind))
	return append(append(data, key...), e.Value...)
}

func unpack(packed []byte) (key []byte, e writebuf.Entry) {
	keyEnd := entryHeader + int(binary.LittleEndian.Uint16(packed))
	return packed[entryHeader:keyEnd:keyEnd], writebuf.Entry{Value: packed[keyEnd:], Kind: writebuf.Kind(packed[2])}
}
