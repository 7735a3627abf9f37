// Package immutable has a sorted map whose copies cost nothing.
//
//	var before immutable.Map[int]
//	after := before
//	after.Put([]byte("a"), 1) // before is still empty
package immutable

import (
	"iter"

	iradix "github.com/hashicorp/go-immutable-radix/v2"
)

// A Map is a value: assigning it takes a snapshot, which later changes do not reach. A change
// copies only the path to its key, and shares the rest with all snapshots. The zero Map is empty.
type Map[V any] struct{ tree *iradix.Tree[V] }

// Get returns the key's value, or the zero V.
func (m Map[V]) Get(key []byte) (value V) {
	if m.tree != nil {
		value, _ = m.tree.Get(key)
	}
	return value
}

// Put sets the key's value. It keeps the key, which must not be changed afterwards.
func (m *Map[V]) Put(key []byte, value V) {
	if m.tree == nil {
		m.tree = iradix.New[V]()
	}
	m.tree, _, _ = m.tree.Insert(key, value)
}

// Delete removes the key if it is there.
func (m *Map[V]) Delete(key []byte) {
	if m.tree != nil {
		m.tree, _, _ = m.tree.Delete(key)
	}
}

// HasUnder reports whether any key starts with prefix.
func (m Map[V]) HasUnder(prefix []byte) bool {
	for range m.Under(prefix) {
		return true
	}
	return false
}

// Under yields the values whose keys start with prefix, in the order of their keys.
// The loop's body may change the map, and the loop does not see that.
func (m Map[V]) Under(prefix []byte) iter.Seq[V] {
	return func(yield func(V) bool) {
		if m.tree != nil {
			m.tree.Root().WalkPrefix(prefix, func(_ []byte, value V) (stop bool) { return !yield(value) })
		}
	}
}
