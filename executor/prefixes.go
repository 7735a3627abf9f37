package executor

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// A prefixes is the outer half of a skip scan. On an index (port, day) it reads the first key, gives its
// port, and seeks past all the keys of that port to find the next. So it reads one key for each port.
type prefixes struct {
	source
	plan   *plan.Prefixes
	ranges *ranges
	rest   kv.Range // of the current range
}

func (c *compiler) newPrefixes(node *plan.Prefixes) *prefixes {
	return &prefixes{source: source{c.m, c.live}, plan: node, ranges: c.newRanges(node.Scan)}
}

func (p *prefixes) open() {
	p.ranges.open()
	p.rest = kv.Range{}
}

func (p *prefixes) close() {}

func (p *prefixes) next() bool {
	for p.m.tick() {
		if !isEmpty(p.rest) {
			if key := p.firstKey(); key != nil {
				return p.give(key)
			}
		}
		var more bool
		if p.rest, more = p.ranges.next(); !more {
			break
		}
	}
	return false
}

// firstKey returns nil if no key is left in the range.
func (p *prefixes) firstKey() []byte {
	reader := p.ranges.reader(p.reader())
	cursor := reader.Scan(p.rest, p.plan.Scan.Reverse)
	defer cursor.Close()
	if p.m.seeks += int64(reader.Seeks()); !cursor.Next() {
		p.m.check(cursor.Err())
		return nil
	}
	return unpartitioned(p.plan.Scan.Index, cursor.Key())
}

// unpartitioned returns a copy of a stored key in the form that ranges have, whichever partition it lies in.
func unpartitioned(index *catalog.Index, key []byte) []byte {
	return slices.Concat(index.Prefix(), index.Suffix(key))
}

// give decodes the key's first parts, and takes the keys that share them out of the range.
func (p *prefixes) give(key []byte) bool {
	p.rest = beyond(p.rest, p.m.decodePrefix(p.plan, key), p.plan.Scan.Reverse)
	return p.m.err == nil
}

// decodePrefix puts a key's first parts in the node's slots, and returns the start of the key that holds them.
func (m *machine) decodePrefix(node *plan.Prefixes, key []byte) []byte {
	index := node.Scan.Index
	end := len(index.Prefix())
	for i, slot := range node.Slots {
		size, err := value.KeySize(key[end:], index.Order[i].Desc)
		if !m.check(err) {
			break
		}
		m.values[slot] = value.DecodeKey(key[end:end+size], value.AffinityNone, index.Order[i].Desc)
		end += size
	}
	return key[:end]
}

// beyond returns what a reader of r has left, once it has passed all the keys that start with prefix.
func beyond(r kv.Range, prefix []byte, reverse bool) kv.Range {
	if reverse {
		return kv.Range{Start: r.Start, End: prefix}
	}
	return kv.Range{Start: kv.PrefixEnd(prefix), End: r.End}
}
