package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A groupHint is shared by a hash aggregate and the scan below it. The aggregate says what it groups by, and the
// scan says which number a worker has given to the row in the slots. Numbers start again with each part.
type groupHint struct {
	keys []plan.SortKey
	// stepReads is all that the aggregate needs of a row whose number it has met before.
	stepReads plan.SlotSet

	number int      // of the row in the slots, or none
	groups []*group // by number, or nil where that is yet to be looked up
}

// A numbering gives the same number to rows whose GROUP BY values are identical, so that the aggregate
// needs to look up a group only for the first of them. It is a cache, and so much quicker than that lookup: it
// builds no key, and knows no collation. 'a' and 'A' may be one group with two numbers, and where there are
// many different values, most rows get no number at all.
type numbering struct {
	keys    []eval
	row     []value.Value // their values for the row in the slots
	count   int
	values  []value.Value // those of each number in turn
	text    textArena
	buckets [1 << numberingBits]int16 // each has one more than a number, or zero
}

const (
	numberingBits = 11
	mostNumbers   = 1 << (numberingBits - 1)
	// mostNumberedText bounds the copies of the keys, since a computed key can be far longer than its row.
	mostNumberedText = smallestBuffer / 2
)

func (c *compiler) newNumbering(groupBy []plan.SortKey) *numbering {
	return &numbering{keys: c.evals(plan.KeyExprs(groupBy)), row: make([]value.Value, len(groupBy))}
}

func (n *numbering) reset() {
	n.count, n.values = 0, n.values[:0]
	n.text.reset()
	clear(n.buckets[:])
}

// number returns the number of the row in the slots, or none.
func (n *numbering) number() int {
	const mostProbes = 4
	if n.count == mostNumbers {
		return none
	}
	var hash uint64
	for i, key := range n.keys {
		v := key()
		n.row[i], hash = v, 3*hash+v.QuickHash()
	}
	for probe := range uint64(mostProbes) {
		bucket := &n.buckets[(hash>>(64-numberingBits)+probe)%uint64(len(n.buckets))]
		if *bucket == 0 {
			return n.add(bucket)
		}
		if number := int(*bucket - 1); n.matches(number) {
			return number
		}
	}
	return none
}

// matches reports whether the row's values are those of a number.
func (n *numbering) matches(number int) bool {
	known := n.values[number*len(n.row):]
	for i := range n.row {
		if !value.Identical(n.row[i], known[i]) {
			return false
		}
	}
	return true
}

// add gives the row the next number, or none if there is no room for its text.
func (n *numbering) add(bucket *int16) int {
	if n.text.size+sizeOf(n.row) > mostNumberedText {
		return none
	}
	for _, v := range n.row {
		n.text.keep(&v)
		n.values = append(n.values, v)
	}
	n.count++
	*bucket = int16(n.count)
	return n.count - 1
}
