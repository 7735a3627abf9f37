// Package treap is an immutable ordered map whose entries have weights.
//
// A change copies only the path from the root to its entry, so every state of a store can have
// its own map, and share nearly all of it with the others. Each node also holds the weight of
// its subtree. That finds the weight before a key, or the entry at a position, in O(log n):
//
//	var t *treap.Tree[string]
//	t = t.Put("a", "", 40).Put("m", "", 25)
//	t.Floor([]byte("p")) // at "m", with 40 before it
//	t.Nth(50)            // the same
//
// Random priorities, ordered as in a heap, keep the tree balanced.
//
// This package is the engine's inside and may change.
package treap

import (
	"iter"
	"math/rand/v2"
)

// A Tree is an entry, and the map of it and all below it. Nil is the empty tree.
type Tree[V any] struct {
	Value       V
	Key         string
	left, right *Tree[V]
	total       int64 // the weight of this subtree
	Weight      int32
	priority    uint32
}

// A Place is an entry of a tree and its surroundings.
type Place[V any] struct {
	At, Next *Tree[V] // nil where there is none
	Before   int64    // the weight of the entries before at
}

// Sum returns the weight of all entries.
func (t *Tree[V]) Sum() int64 {
	if t == nil {
		return 0
	}
	return t.total
}

// with returns a copy of t's root above other subtrees.
func (t *Tree[V]) with(left, right *Tree[V]) *Tree[V] {
	root := *t
	root.left, root.right = left, right
	root.total = left.Sum() + int64(t.Weight) + right.Sum()
	return &root
}

// Put adds or replaces an entry.
func (t *Tree[V]) Put(key string, value V, weight int) *Tree[V] {
	switch {
	case t == nil:
		leaf := Tree[V]{Key: key, Value: value, Weight: int32(weight), priority: rand.Uint32()}
		return leaf.with(nil, nil)
	case key < t.Key:
		left := t.left.Put(key, value, weight)
		if left.priority > t.priority {
			return left.with(left.left, t.with(left.right, t.right))
		}
		return t.with(left, t.right)
	case key > t.Key:
		right := t.right.Put(key, value, weight)
		if right.priority > t.priority {
			return right.with(t.with(t.left, right.left), right.right)
		}
		return t.with(t.left, right)
	}
	root := Tree[V]{Key: t.Key, Value: value, Weight: int32(weight), priority: t.priority}
	return root.with(t.left, t.right)
}

// An Addition is weight for the last entry at or below a key.
type Addition struct {
	Key    []byte
	Weight int32
}

// Add makes some additions, and calls changed with each entry that they leave with another weight. It goes down the tree
// once for all of them, so it copies no entry twice. It reorders the additions, and ignores those that are below every entry.
func (t *Tree[V]) Add(additions []Addition, changed func(*Tree[V])) *Tree[V] {
	t, _, _ = t.add(additions, changed)
	return t
}

// add also returns the weight that the tree has taken, and that of the additions which belong to an entry before it.
func (t *Tree[V]) add(additions []Addition, changed func(*Tree[V])) (_ *Tree[V], taken, before int64) {
	if t == nil || len(additions) == 0 {
		for _, a := range additions {
			before += int64(a.Weight)
		}
		return t, 0, before
	}
	below := 0
	for i, a := range additions {
		if string(a.Key) < t.Key {
			additions[i], additions[below] = additions[below], a
			below++
		}
	}
	left, takenLeft, before := t.left.add(additions[:below], changed)
	right, takenRight, own := t.right.add(additions[below:], changed)
	if left == t.left && right == t.right && own == 0 {
		return t, 0, before
	}
	root, taken := new(*t), takenLeft+own+takenRight
	root.left, root.right, root.Weight, root.total = left, right, t.Weight+int32(own), t.total+taken
	if own != 0 {
		changed(root)
	}
	return root, taken, before
}

// Remove drops the entry at key, if there is one.
func (t *Tree[V]) Remove(key string) *Tree[V] {
	switch {
	case t == nil:
		return nil
	case key < t.Key:
		return t.with(t.left.Remove(key), t.right)
	case key > t.Key:
		return t.with(t.left, t.right.Remove(key))
	}
	return t.left.join(t.right)
}

// join appends a tree whose keys are all higher.
func (t *Tree[V]) join(right *Tree[V]) *Tree[V] {
	switch {
	case t == nil:
		return right
	case right == nil:
		return t
	case t.priority > right.priority:
		return t.with(t.left, t.right.join(right))
	}
	return right.with(t.join(right.left), right.right)
}

// Floor finds the last entry at or below key.
func (t *Tree[V]) Floor(key []byte) (p Place[V]) {
	var passed int64
	for t != nil {
		if string(key) < t.Key {
			p.Next, t = t, t.left
			continue
		}
		passed += t.total - t.right.Sum() // the right subtree is read next anyway, and the left one may be far off in memory
		p.At, p.Before, t = t, passed-int64(t.Weight), t.right
	}
	return p
}

// Nth finds the entry that holds the n-th unit of weight, counting from zero.
func (t *Tree[V]) Nth(n int64) (p Place[V]) {
	var passed int64
	for t != nil {
		before := passed + t.left.Sum()
		if n < before {
			p.Next, t = t, t.left
			continue
		}
		p.At, p.Before = t, before
		passed, t = before+int64(t.Weight), t.right
	}
	return p
}

// Get returns the value at key, or the zero value.
func (t *Tree[V]) Get(key []byte) (value V) {
	if at := t.Floor(key).At; at != nil && at.Key == string(key) {
		return at.Value
	}
	return value
}

// All yields the entries in key order.
func (t *Tree[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.walk(yield) }
}

func (t *Tree[V]) walk(yield func(string, V) bool) bool {
	return t == nil || t.left.walk(yield) && yield(t.Key, t.Value) && t.right.walk(yield)
}
