package btree

import (
	"bytes"
	"slices"
)

// leastSlots is how few slots a removal may leave in a node, before it is joined with a neighbour.
const leastSlots = fanout / 3

// A slot is an entry or a child, taken out of its node. A change takes out a node's slots, edits them, and makes new nodes.
type slot[V any] struct {
	Entry[V]
	child *Tree[V]
}

func (t *Tree[V]) appendSlots(slots []slot[V]) []slot[V] {
	for i := range t.keys.len() {
		s := slot[V]{Entry[V]{Key: t.keys.at(i), Weight: t.weights[i]}, t.children[i]}
		if t.isLeaf() {
			s.Value = t.values[i]
		}
		slots = append(slots, s)
	}
	return slots
}

func (t *Tree[V]) asSlot() slot[V] {
	return slot[V]{Entry[V]{Key: t.keys.at(0), Weight: t.Sum()}, t}
}

// nodeOf returns nil for no slots.
func nodeOf[V any](slots []slot[V]) *Tree[V] {
	if len(slots) == 0 {
		return nil
	}
	t := &Tree[V]{keys: keysOf(slots)}
	if slots[0].child == nil {
		t.values = make([]V, len(slots))
	}
	for i, s := range slots {
		if t.children[i], t.weights[i] = s.child, s.Weight; t.isLeaf() {
			t.values[i] = s.Value
		}
	}
	return t
}

// nodesOf returns one node, or two if the slots are too many. Appended says that the last slot is
// new. More will likely follow it, as when a tree is built in order, so the first node is then left nearly full.
// The second still gets two slots, which remove relies on.
func nodesOf[V any](slots []slot[V], appended bool) (first, second *Tree[V]) {
	cut := len(slots)
	if cut > fanout && appended {
		cut = fanout - 1
	} else if cut > fanout {
		cut /= 2
	}
	return nodeOf(slots[:cut]), nodeOf(slots[cut:])
}

// Put adds or replaces an entry.
func (t *Tree[V]) Put(key []byte, value V, weight int64) *Tree[V] {
	e := Entry[V]{key, value, weight}
	if t == nil {
		return nodeOf([]slot[V]{{Entry: e}})
	}
	first, second := t.put(e)
	if second == nil {
		return first
	}
	return nodeOf([]slot[V]{first.asSlot(), second.asSlot()})
}

func (t *Tree[V]) put(e Entry[V]) (first, second *Tree[V]) {
	at := t.keys.floor(e.Key)
	if !t.isLeaf() {
		at = max(at, 0)
		first, second = t.children[at].put(e)
		return t.withChildren(at, at+1, first, second)
	}
	if at >= 0 && bytes.Equal(t.keys.at(at), e.Key) {
		changed := *t
		changed.values = slices.Clone(t.values)
		changed.values[at], changed.weights[at] = e.Value, e.Weight
		return &changed, nil
	}
	slots := slices.Insert(t.appendSlots(make([]slot[V], 0, fanout+1)), at+1, slot[V]{Entry: e})
	return nodesOf(slots, at+2 == len(slots))
}

// withChildren puts up to two children in place of those from low up to high.
func (t *Tree[V]) withChildren(low, high int, first, second *Tree[V]) (_, _ *Tree[V]) {
	if high == low+1 && first != nil && second == nil && bytes.Equal(first.keys.at(0), t.keys.at(low)) { // so the keys can be shared
		changed := *t
		changed.children[low], changed.weights[low] = first, first.Sum()
		return &changed, nil
	}
	children := make([]slot[V], 0, 2)
	for _, child := range [...]*Tree[V]{first, second} {
		if child != nil {
			children = append(children, child.asSlot())
		}
	}
	appended := high == fanout // it matters only if the node overflows, and then its last child has split
	return nodesOf(slices.Replace(t.appendSlots(make([]slot[V], 0, fanout+1)), low, high, children...), appended)
}

// Remove drops the entry at key, if there is one.
func (t *Tree[V]) Remove(key []byte) *Tree[V] {
	if p := t.Floor(key); !p.Found || !bytes.Equal(p.Key, key) {
		return t
	}
	if t = t.remove(key); t != nil && !t.isLeaf() && t.keys.len() == 1 {
		return t.children[0]
	}
	return t
}

func (t *Tree[V]) remove(key []byte) *Tree[V] {
	at, slots := t.keys.floor(key), make([]slot[V], 0, fanout+leastSlots)
	if t.isLeaf() {
		return nodeOf(slices.Delete(t.appendSlots(slots), at, at+1))
	}
	// A node that is not the root has two slots at least, so the child is left with one, and has a neighbour.
	child := t.children[at].remove(key)
	low, high, second := at, at+1, (*Tree[V])(nil)
	switch {
	case child.keys.len() >= leastSlots:
	case at > 0:
		low--
		child, second = nodesOf(child.appendSlots(t.children[low].appendSlots(slots)), false)
	default:
		high++
		child, second = nodesOf(t.children[at+1].appendSlots(child.appendSlots(slots)), false)
	}
	changed, _ := t.withChildren(low, high, child, second) // it has not grown
	return changed
}
