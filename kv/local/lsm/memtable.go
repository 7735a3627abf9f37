package lsm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
	"unsafe"
)

// An inserter adds entries to a memtable or a backlog. Each is a skip list: a sorted linked list with further
// levels of links, each skipping more nodes than the one below. internals.go has its layout.
//
// Badger's Put searches from the head for each key, which is wasted on keys that come in order.
// An inserter keeps the path to the last key. For a higher key it climbs that path only until a link
// leads beyond the key, and searches down from there. A run of adjacent keys so takes one comparison each.
//
//	level 1   a ----------> m
//	level 0   a -> c -> f -> m      after d, e needs one look at f; g climbs to level 1, and comes down from d
//
// There is one inserter at a time, beside any number of readers. A node is complete before an atomic
// store links it in, from the lowest level up, as in Put.
type inserter struct {
	skipList
	// path has, on each level, the last node that is not above the last entry. It starts at the head.
	path [maxHeight]node
}

// A node is its offset in the arena. Zero is the end of a level.
type node uint32

func newInserter(list skipList) inserter {
	in := inserter{skipList: list}
	for level := range in.path {
		in.path[level] = list.head
	}
	return in
}

// link is a node's pointer to the next on a level.
func (s *skipList) link(n node, level int) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&s.arena[int(n)+nodeLinksAt+linkSize*level]))
}

func (s *skipList) next(n node, level int) node { return node(s.link(n, level).Load()) }

// compare orders a node, which is not the head, against an entry: by key, and then the newest first.
func (s *skipList) compare(n node, e *Entry) int {
	at, size := binary.NativeEndian.Uint32(s.arena[n+nodeKeyAt:]), binary.NativeEndian.Uint16(s.arena[n+nodeKeySizeAt:])
	end := at + uint32(size) - timestampSize
	if order := bytes.Compare(s.arena[at:end], e.Key); order != 0 {
		return order
	}
	return cmp.Compare(binary.BigEndian.Uint64(s.arena[end:]), ^e.Timestamp)
}

// seek moves the path to an entry's place, and reports whether its key and timestamp are there already.
func (in *inserter) seek(e *Entry) (found bool) {
	height := int(in.height.Load())
	// The path is right from this level up, and beyond is the first node there that is above the entry.
	right, beyond := 0, node(0)
	from := in.path[0]
	if from == in.head || in.compare(from, e) >= 0 {
		right, from = height, in.head
	}
	for below := node(0); right < height; right++ {
		next := in.next(in.path[right], right)
		if next == 0 || next != below && in.compare(next, e) > 0 {
			beyond = next
			break
		}
		below, from = next, in.path[right]
	}
	for level := right - 1; level >= 0; level-- {
		for next := in.next(from, level); next != beyond; next = in.next(from, level) {
			order := in.compare(next, e)
			if order > 0 {
				beyond = next
				break
			}
			from, found = next, order == 0
		}
		in.path[level] = from
	}
	return found
}

// put adds an entry, or replaces the value of the one with its key and timestamp. The arena must have room.
func (in *inserter) put(e *Entry, flags byte) {
	if in.seek(e) {
		in.storeValue(in.path[0], in.used.Load(), e, flags)
		return
	}
	height := min(1+bits.TrailingZeros32(rand.Uint32())/2, maxHeight)
	n := node(in.used.Load()+nodeAlignment-1) &^ (nodeAlignment - 1)
	keyAt := uint32(n) + nodeLinksAt + linkSize*uint32(height)
	keySize := len(appendKey(in.arena[keyAt:keyAt], e))
	binary.NativeEndian.PutUint32(in.arena[n+nodeKeyAt:], keyAt)
	binary.NativeEndian.PutUint16(in.arena[n+nodeKeySizeAt:], uint16(keySize))
	binary.NativeEndian.PutUint16(in.arena[n+nodeHeightAt:], uint16(height))
	in.storeValue(n, keyAt+uint32(keySize), e, flags)
	if height > int(in.height.Load()) {
		in.height.Store(int32(height))
	}
	for level := range height {
		before := in.link(in.path[level], level)
		binary.NativeEndian.PutUint32(in.arena[int(n)+nodeLinksAt+linkSize*level:], before.Load())
		before.Store(uint32(n))
		in.path[level] = n
	}
}

// storeValue writes an entry's value at an offset in the free part of the arena, and gives it to a node.
func (s *skipList) storeValue(n node, at uint32, e *Entry, flags byte) {
	size := uint32(len(append(append(s.arena[at:at], flags, e.Meta, noExpiry), e.Value...)))
	s.used.Store(at + size)
	(*atomic.Uint64)(unsafe.Pointer(&s.arena[n+nodeValueAt])).Store(uint64(size)<<32 | uint64(at))
}
