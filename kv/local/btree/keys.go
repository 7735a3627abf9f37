package btree

import (
	"bytes"
	"encoding/binary"
)

// A keyList is a node's keys, in order and in one piece of memory, so that a search follows no pointer to each.
// It starts with the offset of each key and that of its own end. The keys' bytes follow.
type keyList []byte

const offsetSize = 4

func keysOf[V any](slots []slot[V]) keyList {
	start := offsetSize * (len(slots) + 1)
	size := start
	for i := range slots {
		size += len(slots[i].Key)
	}
	list := make(keyList, start, size)
	for i := range slots {
		binary.LittleEndian.PutUint32(list[offsetSize*i:], uint32(len(list)))
		list = append(list, slots[i].Key...)
	}
	binary.LittleEndian.PutUint32(list[start-offsetSize:], uint32(size))
	return list
}

func (l keyList) offset(i int) int { return int(binary.LittleEndian.Uint32(l[offsetSize*i:])) }

func (l keyList) len() int { return l.offset(0)/offsetSize - 1 }

func (l keyList) at(i int) []byte {
	end := l.offset(i + 1)
	return l[l.offset(i):end:end]
}

// floor returns the position of the last key at or below one, or -1.
func (l keyList) floor(key []byte) int {
	low, high := 0, l.len()
	for low < high {
		if middle := (low + high) / 2; bytes.Compare(key, l.at(middle)) < 0 {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low - 1
}
