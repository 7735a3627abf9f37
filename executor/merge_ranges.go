package executor

import (
	"bytes"
	"container/heap"
	"sync/atomic"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// mostOpenRanges bounds the cursors that a mergeRanges holds. Each further range opens a cursor for every entry, and closes it again.
const mostOpenRanges = 32

// A mergeRanges serves a IN (1, 2) ORDER BY b from an index on (a, b).
//
// Each value of a is one range, whose keys are in the order of b. The operator keeps the next entry of
// every range in a heap, ordered by what follows the value of a in the key. So the first n rows cost one
// entry for each range and n more, however long the ranges are.
type mergeRanges struct {
	source
	plan    *plan.Scan
	ranges  *ranges
	decoder *layout.Decoder
	row     []value.Value
	reads   *atomic.Int64

	memory  account
	heads   rangeHeap
	cursors int  // how many are open
	given   bool // the entry on top of the heap has been given
}

// A rangeHead is the next entry of one range.
type rangeHead struct {
	reader layout.Reader
	rest   kv.Range  // the keys after the entry
	cursor kv.Cursor // on the entry, or nil if there are too many
	key    []byte
	fixed  int // the length of the prefix that the range's keys share
	number int // breaks ties
}

func (c *compiler) newMergeRanges(node *plan.MergeRanges) *mergeRanges {
	scan := node.Scan
	return &mergeRanges{
		source: source{c.m, c.live}, plan: scan, ranges: c.newRanges(scan),
		decoder: scan.Index.NewDecoder(scan.Columns), row: c.m.row(scan.Row, len(scan.Index.Table.Fields())),
		memory: account{m: c.m}, heads: rangeHeap{reverse: scan.Reverse},
	}
}

func (g *mergeRanges) open() {
	g.given = false
	g.ranges.open()
	g.m.countRead(&g.reads, g.plan.Index)
	for r, ok := g.ranges.next(); ok && g.m.tick(); r, ok = g.ranges.next() {
		head := &rangeHead{
			reader: g.plan.Index.Reader(g.ranges.visible(g.reader()), append([]int(nil), g.ranges.partitions...)),
			rest:   kv.Range{Start: bytes.Clone(r.Start), End: bytes.Clone(r.End)},
			fixed:  len(g.ranges.prefix), number: g.heads.Len(),
		}
		if g.advance(head) {
			g.heads.items = append(g.heads.items, head)
			g.memory.add(3*len(head.key) + 4*entryOverhead) // in proportion to the list, which is in memory already
		}
	}
	heap.Init(&g.heads)
}

// advance reads the range's next entry, and reports whether it has one.
func (g *mergeRanges) advance(h *rangeHead) bool {
	if h.cursor == nil {
		if isEmpty(h.rest) {
			return false
		}
		h.cursor = h.reader.Scan(h.rest, g.plan.Reverse)
		g.cursors++
		g.m.seeks += int64(h.reader.Seeks())
	}
	if g.m.steps++; !h.cursor.Next() {
		g.m.check(h.cursor.Err())
		g.release(h)
		return false
	}
	if h.key = append(h.key[:0], h.cursor.Key()...); g.cursors > mostOpenRanges {
		g.release(h)
		h.rest = beyond(h.rest, unpartitioned(g.plan.Index, h.key), g.plan.Reverse)
	}
	return true
}

func (g *mergeRanges) release(h *rangeHead) {
	if h.cursor != nil {
		h.cursor.Close()
		h.cursor = nil
		g.cursors--
	}
}

func (g *mergeRanges) next() bool {
	if g.given && g.heads.Len() > 0 {
		if g.advance(g.heads.items[0]) {
			heap.Fix(&g.heads, 0)
		} else {
			heap.Pop(&g.heads)
		}
	}
	if g.given = true; g.heads.Len() == 0 || !g.m.tick() {
		return false
	}
	head := g.heads.items[0]
	return g.m.check(g.decoder.Decode(head.key, g.record(head), g.row))
}

func (g *mergeRanges) record(h *rangeHead) []byte {
	if h.cursor == nil {
		record, _ := g.m.lookUp(h.reader, h.key)
		return record
	}
	record, err := h.cursor.Value()
	g.m.check(err)
	return record
}

func (g *mergeRanges) close() {
	for _, head := range g.heads.items {
		g.release(head)
	}
	g.heads.items = nil
	g.memory.release()
}

// A rangeHeap has on top the entry that is to be read first.
type rangeHeap struct {
	items   []*rangeHead
	reverse bool
}

func (h *rangeHeap) Len() int      { return len(h.items) }
func (h *rangeHeap) Swap(i, j int) { h.items[i], h.items[j] = h.items[j], h.items[i] }
func (h *rangeHeap) Push(x any)    { h.items = append(h.items, x.(*rangeHead)) }

func (h *rangeHeap) Pop() any {
	last := h.items[len(h.items)-1]
	h.items = h.items[:len(h.items)-1]
	return last
}

func (h *rangeHeap) Less(i, j int) bool {
	a, b := h.items[i], h.items[j]
	if order := bytes.Compare(a.key[a.fixed:], b.key[b.fixed:]); order != 0 {
		return order < 0 != h.reverse
	}
	return a.number < b.number
}
