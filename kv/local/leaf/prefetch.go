package leaf

import "runtime"

// mostPrefetched is how many keys have their memory loaded together.
const mostPrefetched = 32

// Prefetch brings into the processor's cache the memory that gets of these keys will read. It
// reports false, and does nothing, if the leaves are so few that they are likely to be there already.
//
// Most of a get's time is spent waiting for memory, twice in a row (see marks). The
// processor can wait for many loads at once, but only if they are close together in the code. So this takes each of those
// steps for all the keys before the next.
func (c *Cache) Prefetch(keys [][]byte) bool {
	const processorCache = 8 << 20
	if c.Size() < processorCache {
		return false
	}
	runtime.KeepAlive(c.load(keys))
	return true
}

// load returns a sum of what it has loaded, since the compiler would drop a load that nothing uses.
func (c *Cache) load(keys [][]byte) (sum int) {
	var leaves [mostPrefetched]*Leaf
	keys = keys[:min(len(keys), mostPrefetched)]
	for i, key := range keys {
		leaves[i] = c.directory.seek(key, true).before()
	}
	for _, l := range leaves[:len(keys)] {
		if l != nil {
			sum += l.Len() + int(l.marks.last[0].end+l.marks.last[8].end+l.marks.last[15].end)
		}
	}
	var slots [mostPrefetched][]slot
	var entries [mostPrefetched][]byte
	for i, l := range leaves[:len(keys)] {
		if l != nil {
			slots[i], entries[i], _ = l.groupOf(l.headOf(keys[i]))
		}
	}
	for i, group := range slots[:len(keys)] {
		if len(group) > 0 {
			sum += int(group[0].end+group[len(group)-1].end) + int(entries[i][0])
		}
	}
	for _, group := range entries[:len(keys)] {
		sum += int(loadLines(group))
	}
	return sum
}

// loadLogs is load for the recording of some writes. That waits three times in a row: for a leaf, for its log and
// the end of its range, and for the end of its log.
func loadLogs(writes []placedWrite) (sum int) {
	for _, w := range writes {
		sum += len(w.leaf.Keys.End) + len(w.leaf.overflow) + int(w.leaf.logged.Load())
	}
	for _, w := range writes {
		sum += len(w.leaf.log.Load().records()) + int(w.leaf.Keys.End[0])
	}
	for _, w := range writes {
		if records := w.leaf.log.Load().records(); len(records) > 0 {
			sum += int(records[len(records)-1])
		}
	}
	return sum
}
