package leaf

import (
	"bytes"
	"math"
	"runtime"
	"sort"

	"github.com/settdb/sett/kv"
)

// marks cut a leaf's slots into groups, and keep a copy of the last slot of each.
//
// A leaf is seldom in the processor's cache, and each load from memory takes as long as a thousand instructions.
// What counts is how many loads must wait for one another. A binary search of the keys would have six in a row. Here there
// are two: the leaf itself with its marks, and then, all at once, the slots and the entries of one group.
type marks struct {
	group int32 // slots
	last  [16]slot
}

func (m *marks) set(slots []slot) {
	m.group = int32((len(slots) + len(m.last) - 1) / len(m.last))
	for i := range m.last {
		if at := (i+1)*int(m.group) - 1; at >= 0 && at < len(slots) {
			m.last[i] = slots[at]
		} else {
			m.last[i] = slot{head: math.MaxUint32, end: math.MaxUint32}
		}
	}
}

// isBelow returns 1 or 0, without a branch that the processor could mispredict.
func (s slot) isBelow(head uint32) int { return int((uint64(s.head) - uint64(head)) >> 63) }

func (l *Leaf) headOf(key []byte) uint32 {
	return uint32(kv.KeyStart(key[min(int(l.shared), len(key)):]) >> 32)
}

// groupOf returns the slots among which the first that is not below head lies, their entries, and how many slots come before.
func (l *Leaf) groupOf(head uint32) (slots []slot, entries []byte, before int) {
	m, passed := &l.marks, 0
	for _, last := range m.last {
		passed += last.isBelow(head)
	}
	start, end := uint32(0), uint32(len(l.data))
	if passed > 0 {
		start = m.last[passed-1].end
	}
	if passed < len(m.last) {
		end = min(end, m.last[passed].end)
	}
	before = passed * int(m.group)
	return l.slots[before:min(before+int(m.group), l.Len())], l.data[start:end], before
}

// loadLines reads a byte of each line of memory of a few entries. The sum means nothing, but the compiler would drop a load that nothing uses.
func loadLines(entries []byte) (sum byte) {
	const line, most = 64, 8 * 64
	for at := min(len(entries), most) - 1; at >= 0; at -= line {
		sum += entries[at]
	}
	return sum
}

// Search returns the number of the run's keys that lie below key, which must be in the leaf's range.
func (l *Leaf) Search(key []byte) int {
	head := l.headOf(key)
	slots, entries, low := l.groupOf(head)
	runtime.KeepAlive(loadLines(entries))
	for _, s := range slots {
		low += s.isBelow(head)
	}
	high := low
	for high < l.Len() && l.slots[high].head == head {
		high++
	}
	return low + sort.Search(high-low, func(i int) bool { return bytes.Compare(l.key(low+i), key) >= 0 })
}
