package executor

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"

	"github.com/settdb/sett/kv"
)

// A sort by comparisons looks at each of a million items twenty times, and at their keys, which lie all
// over memory, whenever two heads are equal. So many items are sorted by radix. They are dealt into 256
// buckets by the first bits in which their heads differ, and each bucket is sorted likewise. Where all
// heads are equal, they are replaced by the next eight bytes of the keys.
//
//	heads   ab.. b1.. aa.. b1..   →   [aa..] [ab..] [b1.. b1..]   and the last two get new heads

const (
	// fewItems are sorted faster by comparisons.
	fewItems = 48
	// fewTies are compared by their keys, since new heads would cost as much.
	fewTies = 3
	// deepestHead is the last offset in the keys from which heads are taken. It bounds the recursion,
	// and keeps the size of a key that has ended within the one byte that setHeads has for it.
	deepestHead = 64
)

// sortItems sorts items whose heads come from an offset in their keys. Up
// to there the keys are equal, if those that end earlier are padded with zeros.
func (s *sorter) sortItems(items []item, offset int) {
	for len(items) > fewTies && s.m.err == nil {
		var differing uint64
		for i := range items {
			differing |= items[i].head ^ items[0].head
		}
		if differing != 0 {
			if len(items) <= fewItems {
				break
			}
			for _, size := range s.deal(items, uint(max(0, bits.Len64(differing)-8))) {
				s.sortItems(items[:size], offset)
				items = items[size:]
			}
			return
		}
		if offset += 8; offset > deepestHead {
			break
		}
		s.setHeads(items, offset)
	}
	if len(items) > 1 && s.m.err == nil {
		slices.SortFunc(items, s.compare)
	}
}

// setHeads takes them from an offset in the keys. If all keys have ended, the heads break their ties as compare does.
func (s *sorter) setHeads(items []item, offset int) {
	ended := !slices.ContainsFunc(items, func(it item) bool { return int(it.keySize) > offset })
	for i := 0; i < len(items) && s.m.tick(); i++ {
		if it := &items[i]; ended {
			it.head = uint64(it.keySize)<<56 | uint64(it.start)
		} else {
			it.head = kv.KeyStart(s.keyOf(*it)[min(offset, int(it.keySize)):])
		}
	}
}

// deal orders items, in place, by the byte that lies so many bits up in their heads. It returns how many have each value.
func (s *sorter) deal(items []item, shift uint) (sizes [256]int) {
	for i := range items {
		sizes[byte(items[i].head>>shift)]++
	}
	var next [256]int // in each bucket, the first place that may hold another's item
	for bucket := 1; bucket < len(next); bucket++ {
		next[bucket] = next[bucket-1] + sizes[bucket-1]
	}
	end := 0
	for bucket, size := range sizes {
		// Each swap sends one item home. Moving on, and coming back for the item that it got in exchange,
		// lets the processor wait for several places in memory at once.
		for end += size; next[bucket] < end && s.m.err == nil; {
			for i := next[bucket]; i < end && s.m.tick(); i++ {
				home := &next[byte(items[i].head>>shift)]
				items[i], items[*home] = items[*home], items[i]
				*home++
			}
		}
	}
	return sizes
}

func (s *sorter) compare(a, b item) int {
	if !s.m.tick() {
		return 0 // as interruptible does, without its call
	}
	if a.head != b.head {
		return cmp.Compare(a.head, b.head)
	}
	if c := bytes.Compare(s.keyOf(a), s.keyOf(b)); c != 0 {
		return c
	}
	return a.start - b.start
}
