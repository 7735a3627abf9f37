package executor

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/mask"
	"github.com/settdb/sett/planner/plan"
)

// This file computes the key ranges of a scan when it opens, once parameters and outer rows are known.
//
// On an index (a, b), the condition a IN (2, 1, 2) AND b > 5 gives two ranges: the keys after (1, 5) that
// start with 1, and those after (2, 5) that start with 2. The values are sorted and their repeats dropped,
// so the ranges never overlap and the rows come in the index's order.

// ranges turns a scan's expressions into key ranges that do not overlap, in reading order.
type ranges struct {
	plan    *plan.Scan
	matches []match
	bounds  []bound
	pattern eval
	guard   test   // or nil
	masker  masker // or nil
	// partition has a match for each part of the partition key, if the plan narrows that.
	partition  []match
	partitions []int // those of the current combination; none means all

	startsWith string
	more       bool // some combination of the matches' values is still to come
	prefix     []byte
	room       []byte     // for the ends of the current ranges
	pending    []kv.Range // the rest of the current combination's
}

// A match is the values that one part of the key runs through.
type match struct {
	values []eval
	query  *subquery
	keys   [][]byte
	at     int
	isNull bool // its one value is
}

type bound struct {
	exprs  []eval
	values []value.Value
}

func (c *compiler) newRanges(node *plan.Scan) *ranges {
	r := &ranges{plan: node, masker: c.newMasker(node)}
	if c.rereading != nil {
		c.rereading.tables = append(c.rereading.tables, node.Index.Table.ID)
	}
	for _, equal := range node.Equal {
		r.matches = append(r.matches, c.newMatch(equal))
	}
	for _, part := range node.Partition {
		var own match // stays empty if the values are those of r.matches[part.Equal]
		if part.Equal < 0 {
			own = c.newMatch(part.Match)
		}
		r.partition = append(r.partition, own)
	}
	for _, b := range node.Bounds {
		r.bounds = append(r.bounds, bound{exprs: c.evals(b.Values)})
	}
	if node.Pattern != nil {
		r.pattern = c.eval(node.Pattern.Text)
	}
	if node.Guard != nil {
		r.guard = c.test(node.Guard)
	}
	return r
}

func (c *compiler) newMatch(node plan.Match) match {
	compiled := match{values: c.evals(node.Values)}
	if node.Query != nil {
		compiled.query = c.subquery(node.Query)
	}
	return compiled
}

func (r *ranges) open() {
	r.more, r.pending = r.guard == nil || r.guard(), r.pending[:0]
	for i := range r.matches {
		r.more = r.more && r.matches[i].open(&r.plan.Equal[i], r.plan.Index.Order[i], r.plan.Reverse)
	}
	for i := range r.partition {
		if node := &r.plan.Partition[i]; node.Equal < 0 {
			r.more = r.more && r.partition[i].open(&node.Match, r.plan.Index.Table.PartitionKey[i], false)
		}
	}
	for i := range r.bounds {
		r.bounds[i].values = evalInto(r.bounds[i].values, r.bounds[i].exprs)
	}
	if r.pattern != nil {
		r.startsWith = r.plan.Pattern.Prefix(r.pattern().Text())
	}
}

// open reports whether any value can match.
func (x *match) open(node *plan.Match, part catalog.KeyPart, reverse bool) bool {
	x.keys, x.at, x.isNull = x.keys[:0], 0, false
	add := func(v value.Value) {
		if v.IsNull() && !node.MatchNull {
			return
		}
		x.isNull = v.IsNull()
		n := len(x.keys)
		x.keys = slices.Grow(x.keys, 1)[:n+1] // keeps the buffer of an earlier run
		x.keys[n] = part.Append(x.keys[n][:0], node.Affinity.ForComparison(v))
	}
	for _, v := range x.values {
		add(v())
	}
	if x.query != nil {
		for _, row := range x.query.allRows().withoutNull {
			add(row[node.Item])
		}
	}
	if len(x.keys) > 1 {
		slices.SortFunc(x.keys, bytes.Compare)
		if x.keys = slices.CompactFunc(x.keys, bytes.Equal); reverse {
			slices.Reverse(x.keys)
		}
	}
	return len(x.keys) > 0
}

// nextPrefix returns the next combination of the matches' values, as the start of a key.
func (r *ranges) nextPrefix() ([]byte, bool) {
	if !r.more {
		return nil, false
	}
	r.prefix = append(r.prefix[:0], r.plan.Index.Prefix()...)
	for i := range r.matches {
		r.prefix = append(r.prefix, r.matches[i].keys[r.matches[i].at]...)
	}
	if r.partitions = r.partitions[:0]; len(r.partition) > 0 {
		r.addPartitions(nil, 0)
	}
	r.more = false
	for i := len(r.matches) - 1; i >= 0 && !r.more; i-- {
		x := &r.matches[i]
		x.at = (x.at + 1) % len(x.keys)
		r.more = x.at > 0
	}
	return r.prefix, true
}

// addPartitions adds those of the partition keys that start with key, which holds the parts before i.
func (r *ranges) addPartitions(key []byte, i int) {
	table := r.plan.Index.Table
	if i == len(r.partition) {
		if partition := layout.PartitionOf(key, table.Partitions); !slices.Contains(r.partitions, partition) {
			r.partitions = append(r.partitions, partition)
		}
		return
	}
	choices := r.partition[i].keys
	if at := r.plan.Partition[i].Equal; at >= 0 {
		current, part := r.matches[at].keys[r.matches[at].at], r.plan.Index.Order[at]
		choices = [][]byte{table.PartitionKey[i].Append(nil, value.DecodeKey(current, value.AffinityNone, part.Desc))}
	}
	for j := 0; j < len(choices) && len(r.partitions) < table.Partitions; j++ {
		r.addPartitions(append(key, choices[j]...), i+1)
	}
}

// reader returns the index in the partitions of the latest range.
func (r *ranges) reader(store kv.Reader) layout.Reader {
	return r.plan.Index.Reader(r.visible(store), r.partitions)
}

// visible returns the store without the index's hidden entries.
func (r *ranges) visible(store kv.Reader) kv.Reader {
	if r.masker != nil {
		if hidden := r.masker(store); hidden != nil {
			return mask.Over(store, hidden)
		}
	}
	return store
}

// next returns a range that is valid until the next call. It may be empty.
func (r *ranges) next() (kv.Range, bool) {
	if len(r.pending) > 0 {
		last := r.pending[0]
		r.pending = r.pending[:0]
		return last, true
	}
	prefix, ok := r.nextPrefix()
	if !ok {
		return kv.Range{}, false
	}
	first := r.plan.Index.RangeIn(&r.room, prefix, len(r.matches))
	for i := range r.matches {
		if r.matches[i].isNull {
			first.NoteNullInPrefix()
		}
	}
	for i := range r.bounds {
		r.plan.Bounds[i].Narrow(&first, r.bounds[i].values)
	}
	if r.pattern != nil {
		// A pattern reads a blob as text, and blobs lie in a range of their own.
		second := first
		first.StartsWith(value.Text(r.startsWith))
		second.StartsWith(value.Blob(""))
		if r.plan.Reverse != r.plan.Index.Order[len(r.matches)].Desc {
			first, second = second, first
		}
		r.pending = append(r.pending, second.Range)
	}
	return first.Range, true
}

func (r *ranges) isLast() bool { return !r.more && len(r.pending) == 0 }

func isEmpty(r kv.Range) bool { return bytes.Compare(r.Start, r.End) >= 0 }
