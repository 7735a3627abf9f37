package local

import "bytes"

// leastMisses is how many lookups must miss before a gap is worth a seek.
const leastMisses = 16

// A gap is a range in which the tree has no key for a stage. A writer that adds keys in order
// first looks each up, and they all fall in one gap.
type gap struct {
	start, end []byte // stored keys; an end of nil is beyond all
	misses     int    // since the gap was found or of use
	patience   int    // more misses to wait for, since the last gaps were of no use
}

func (g *gap) holds(stored []byte) bool {
	if g.start == nil || bytes.Compare(stored, g.start) < 0 || g.end != nil && bytes.Compare(stored, g.end) >= 0 {
		return false
	}
	g.misses, g.patience = 0, 0
	return true
}

// missed notes an absent key, and now and then finds the gap above it.
func (g *gap) missed(h *handle, stored []byte) {
	if g.misses++; g.misses < leastMisses+g.patience {
		return
	}
	// An odd wait ends on another index when a writer goes back and forth between two.
	*g = gap{start: bytes.Clone(stored), patience: 2*g.patience + leastMisses + 1}
	g.end = h.neighbour(stored, false)
}
