package leaf

import "runtime"

// Prefetch brings into the processor's cache the memory that gets of these keys will read. It
// reports false, and does nothing, if the leaves are so few that they are likely to be there already.
//
// Most of a get's time is spent waiting for memory, three times in a row: for the leaf, its slots, and the entry. The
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
	const most = 32
	var leaves [most]*Leaf
	var entries [most]int
	keys = keys[:min(len(keys), most)]
	for i, key := range keys {
		leaves[i] = c.directory.seek(key, true).before()
	}
	for _, l := range leaves[:len(keys)] {
		if l != nil {
			sum += l.Len() + int(l.shared)
		}
	}
	for _, l := range leaves[:len(keys)] {
		for i := 0; l != nil && i < l.Len(); i += 8 {
			sum += int(l.slots[i].end)
		}
	}
	for i, l := range leaves[:len(keys)] {
		if l != nil {
			entries[i] = int(l.start(l.headsBelow(l.headOf(keys[i]))))
		}
	}
	for i, l := range leaves[:len(keys)] {
		if l != nil && entries[i] < len(l.data) {
			sum += int(l.data[entries[i]]) + int(l.data[min(entries[i]+63, len(l.data)-1)])
		}
	}
	return sum
}
