// Package btree is an immutable ordered map whose entries have weights.
//
// A change copies only the path from the root to its entry, so every state of a store can have
// its own map, and share nearly all of it with the others. Each node also holds the weight of
// each subtree. That finds the weight before a key, or the entry at a position, in O(log n):
//
//	var t *btree.Tree[string]
//	t = t.Put([]byte("a"), "", 40).Put([]byte("m"), "", 25)
//	t.Floor([]byte("p")) // at "m", with 40 before it
//	t.Nth(50)            // the same
//
// A large tree is seldom in the processor's cache, so a search costs a wait for memory at each
// level. Wide nodes make those few: four for ten thousand entries, where a binary tree has over a dozen.
//
// This package is the engine's inside and may change.
package btree

import (
	"bytes"
	"iter"
)

// fanout is the most slots that a node has. It fills 256 bytes with them.
const fanout = 13

// A Tree is a node, and the map of all entries below it. Nil is the empty tree.
//
// Each slot of a leaf is an entry. Each slot of another node is a child, with its lowest key and its whole weight.
type Tree[V any] struct {
	keys     keyList
	values   []V // of a leaf
	children [fanout]*Tree[V]
	weights  [fanout]int64
}

// An Entry is what a key has. The tree copies the keys that it is given, and nobody may change those that it returns.
type Entry[V any] struct {
	Key    []byte
	Value  V
	Weight int64
}

// A Place is an entry of a tree and its surroundings. It is zero where there is no entry.
type Place[V any] struct {
	Entry[V]
	Found  bool
	Next   []byte // the key of the following entry, or nil if this is the last
	Before int64  // the weight of the earlier entries
}

func (t *Tree[V]) isLeaf() bool { return t.values != nil }

func (t *Tree[V]) entry(slot int) Entry[V] {
	return Entry[V]{t.keys.at(slot), t.values[slot], t.weights[slot]}
}

// Sum returns the weight of all entries.
func (t *Tree[V]) Sum() int64 {
	if t == nil {
		return 0
	}
	return t.weightBefore(fanout)
}

func (t *Tree[V]) weightBefore(slot int) (sum int64) {
	for _, weight := range t.weights[:slot] {
		sum += weight
	}
	return sum
}

// Floor finds the last entry at or below key.
func (t *Tree[V]) Floor(key []byte) (p Place[V]) {
	for t != nil {
		slot := t.keys.floor(key)
		if slot < 0 {
			break
		}
		t = p.enter(t, slot)
	}
	return p
}

// Nth finds the entry that holds the n-th unit of weight, counting from zero, or else the last.
func (t *Tree[V]) Nth(n int64) (p Place[V]) {
	for t != nil {
		slot, last := 0, t.keys.len()-1
		for ; slot < last && n >= t.weights[slot]; slot++ {
			n -= t.weights[slot]
		}
		t = p.enter(t, slot)
	}
	return p
}

// enter narrows the place to one slot of a node, and returns the child there, if any.
func (p *Place[V]) enter(t *Tree[V], slot int) *Tree[V] {
	if p.Before += t.weightBefore(slot); slot+1 < t.keys.len() {
		p.Next = t.keys.at(slot + 1)
	}
	if t.isLeaf() {
		p.Entry, p.Found = t.entry(slot), true
	}
	return t.children[slot]
}

// Get returns the value at key, or the zero value.
func (t *Tree[V]) Get(key []byte) (value V) {
	if p := t.Floor(key); bytes.Equal(p.Key, key) {
		return p.Value
	}
	return value
}

// All yields the entries in key order.
func (t *Tree[V]) All() iter.Seq2[[]byte, V] {
	return func(yield func([]byte, V) bool) { _ = t == nil || t.walk(yield) }
}

func (t *Tree[V]) walk(yield func([]byte, V) bool) bool {
	for slot := range t.keys.len() {
		if t.isLeaf() && !yield(t.keys.at(slot), t.values[slot]) || !t.isLeaf() && !t.children[slot].walk(yield) {
			return false
		}
	}
	return true
}
