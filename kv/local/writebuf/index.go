package writebuf

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/kv"
)

// An index finds a key's place among the nodes. It is a tree of two levels, which is enough for
// a buffer, since that spills: sorted pages of nodes, and the first node of each page but the first.
type index struct {
	pages  [][]listed
	bounds []listed
}

// pageSize weighs the entries that an insertion moves against the number of pages.
const pageSize = 64

// A listed node has the start of its key beside it, which settles most comparisons without a look at the node.
type listed struct {
	start uint64 // see kv.KeyStart
	node  *Node
}

// A place lies before a slot of a page, or at its end. Only in the first page can it lie before the first slot.
type place struct{ page, slot int }

// seek returns the last node below key, or nil, and the place after that.
func (x *index) seek(key []byte) (*Node, place) {
	if len(x.pages) == 0 {
		return nil, place{}
	}
	start := kv.KeyStart(key)
	page := countBelow(x.bounds, start, key)
	slot := countBelow(x.pages[page], start, key)
	if slot == 0 {
		return nil, place{}
	}
	return x.pages[page][slot-1].node, place{page, slot}
}

func countBelow(sorted []listed, start uint64, key []byte) int {
	low, high := 0, len(sorted)
	for low < high {
		middle := int(uint(low+high) / 2)
		if l := sorted[middle]; l.start < start || l.start == start && bytes.Compare(l.node.Key, key) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// insert lists a node at the place that seek has given for its key.
func (x *index) insert(at place, node *Node) {
	if len(x.pages) == 0 {
		x.pages = append(x.pages, nil)
	}
	page := slices.Insert(x.pages[at.page], at.slot, listed{kv.KeyStart(node.Key), node})
	if len(page) == pageSize {
		upper := append(make([]listed, 0, pageSize), page[pageSize/2:]...)
		x.pages, x.bounds = slices.Insert(x.pages, at.page+1, upper), slices.Insert(x.bounds, at.page, upper[0])
		page = page[:pageSize/2]
	}
	x.pages[at.page] = page
}

// emptied returns an empty index. It keeps the memory of a lone page, which is all that most transactions need.
func (x *index) emptied() index {
	if len(x.pages) != 1 {
		return index{}
	}
	clear(x.pages[0])
	x.pages[0] = x.pages[0][:0]
	return *x
}
