package kv

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/settdb/sett/kv/lsm"
)

// A write is one change of a key. It never changes once made.
type write struct {
	entry
	stored []byte // see appendStored
	delta  int8   // what it adds to the number of keys
	cut    uint64 // if set, the timestamp at which a spill stores it
}

// newWrite copies key and value.
func newWrite(key []byte, e entry, delta int8) write {
	data := append(appendStored(make([]byte, 0, len(key)+1+len(e.value)), key), e.value...)
	e.value = data[len(key)+1:]
	return write{entry: e, stored: data[:len(key)+1], delta: delta}
}

func (w write) key() []byte { return bareKey(w.stored) }

func (w write) size() int { return len(w.stored) + len(w.value) + lsm.EntryOverhead }

func sizeOf(writes []write) (size int) {
	for _, w := range writes {
		size += w.size()
	}
	return size
}

// A buffer holds the writes that follow Badger's state at base. It only grows, and
// each write takes the next timestamp, so a timestamp is all that a savepoint or a
// view has to keep. Only the holder of the turn uses it.
type buffer struct {
	base uint64
	log  []write    // log[i] has the timestamp base+i+1
	head bufferNode // of a skip list over the log's keys

	spare []bufferNode // allocated together, and not yet in the list
}

const bufferLevels = 8 // each a quarter as dense as the one below

type bufferNode struct {
	start  uint64 // see KeyStart
	next   [bufferLevels]*bufferNode
	prev   *bufferNode
	key    []byte
	writes []int32 // the key's positions in the log, ascending
	first  [1]int32
}

// latest is the timestamp of the last write.
func (b *buffer) latest() uint64 { return b.base + uint64(len(b.log)) }

// between returns the writes after from, up to and including to.
func (b *buffer) between(from, to uint64) []write {
	return slices.Clip(b.log[from-b.base : to-b.base])
}

// atCuts returns the writes after from in the order of their keys, each marked with
// the first cut that includes it. Of a key's writes at one cut, it keeps the last.
func (b *buffer) atCuts(from uint64, cuts []uint64) []write {
	writes := make([]write, 0, b.latest()-from)
	for node := b.head.next[0]; node != nil; node = node.next[0] {
		var previous uint64
		for _, at := range node.writes {
			ts := b.base + uint64(at) + 1
			cut, _ := slices.BinarySearch(cuts, ts)
			if ts <= from {
				continue
			}
			w := b.log[at]
			if w.cut = cuts[cut]; w.cut == previous {
				writes = writes[:len(writes)-1]
			}
			writes, previous = append(writes, w), w.cut
		}
	}
	return writes
}

func (b *buffer) add(w write) {
	key := w.key()
	var path [bufferLevels]*bufferNode
	below := b.descend(key, &path)
	node := below.next[0]
	if node == nil || !bytes.Equal(node.key, key) {
		node = b.newNode()
		node.start, node.key, node.prev, node.writes = KeyStart(key), key, below, node.first[:0]
		if above := below.next[0]; above != nil {
			above.prev = node
		}
		for level := range min(1+bits.TrailingZeros32(rand.Uint32())/2, bufferLevels) {
			node.next[level], path[level].next[level] = path[level].next[level], node
		}
	}
	node.writes = append(node.writes, int32(len(b.log)))
	if len(b.log) == cap(b.log) { // append would grow a long one by only a quarter
		b.log = slices.Grow(b.log, len(b.log)+4)
	}
	b.log = append(b.log, w)
}

func (b *buffer) newNode() *bufferNode {
	if len(b.spare) == 0 {
		b.spare = make([]bufferNode, min(1+len(b.log)/2, 128))
	}
	node := &b.spare[0]
	b.spare = b.spare[1:]
	return node
}

// descend notes the last node below key on each level, and returns that of the lowest.
func (b *buffer) descend(key []byte, path *[bufferLevels]*bufferNode) *bufferNode {
	node, start := &b.head, KeyStart(key)
	for level := bufferLevels - 1; level >= 0; level-- {
		for next := node.next[level]; next != nil; next = node.next[level] {
			if next.start > start || next.start == start && bytes.Compare(next.key, key) >= 0 {
				break
			}
			node = next
		}
		path[level] = node
	}
	return node
}

// below returns the last node below key. That may be the head, whose key is nil.
func (b *buffer) below(key []byte) *bufferNode {
	var path [bufferLevels]*bufferNode
	return b.descend(key, &path)
}

// get returns the last write of key at or before ts, or nil.
func (b *buffer) get(key []byte, ts uint64) *write {
	if node := b.below(key).next[0]; node != nil && bytes.Equal(node.key, key) {
		return b.writeAt(node, ts)
	}
	return nil
}

func (b *buffer) writeAt(node *bufferNode, ts uint64) *write {
	seen, _ := slices.BinarySearch(node.writes, int32(ts-b.base))
	if seen == 0 {
		return nil
	}
	return &b.log[node.writes[seen-1]]
}
