package kv

import (
	"iter"
	"math/rand/v2"
)

// A tree is an immutable ordered map whose entries have weights: a treap that
// copies the path to each change. Nil is the empty tree.
type tree[V any] struct {
	value       V
	key         string
	left, right *tree[V]
	total       int64 // the weight of this subtree
	weight      int32
	priority    uint32
}

// A place is an entry of a tree and its surroundings.
type place[V any] struct {
	at, next *tree[V] // nil where there is none
	before   int64    // the weight of the entries before at
}

func (t *tree[V]) sum() int64 {
	if t == nil {
		return 0
	}
	return t.total
}

// with returns a copy of t's root above other subtrees.
func (t *tree[V]) with(left, right *tree[V]) *tree[V] {
	root := *t
	root.left, root.right = left, right
	root.total = left.sum() + int64(t.weight) + right.sum()
	return &root
}

// put adds or replaces an entry.
func (t *tree[V]) put(key string, value V, weight int) *tree[V] {
	switch {
	case t == nil:
		leaf := tree[V]{key: key, value: value, weight: int32(weight), priority: rand.Uint32()}
		return leaf.with(nil, nil)
	case key < t.key:
		left := t.left.put(key, value, weight)
		if left.priority > t.priority {
			return left.with(left.left, t.with(left.right, t.right))
		}
		return t.with(left, t.right)
	case key > t.key:
		right := t.right.put(key, value, weight)
		if right.priority > t.priority {
			return right.with(t.with(t.left, right.left), right.right)
		}
		return t.with(t.left, right)
	}
	root := tree[V]{key: t.key, value: value, weight: int32(weight), priority: t.priority}
	return root.with(t.left, t.right)
}

func (t *tree[V]) remove(key string) *tree[V] {
	switch {
	case t == nil:
		return nil
	case key < t.key:
		return t.with(t.left.remove(key), t.right)
	case key > t.key:
		return t.with(t.left, t.right.remove(key))
	}
	return t.left.join(t.right)
}

// join appends a tree whose keys are all higher.
func (t *tree[V]) join(right *tree[V]) *tree[V] {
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

// floor finds the last entry at or below key.
func (t *tree[V]) floor(key []byte) (p place[V]) {
	var passed int64
	for t != nil {
		if string(key) < t.key {
			p.next, t = t, t.left
			continue
		}
		p.at, p.before = t, passed+t.left.sum()
		passed, t = p.before+int64(t.weight), t.right
	}
	return p
}

// nth finds the entry that holds the n-th unit of weight, counting from zero.
func (t *tree[V]) nth(n int64) (p place[V]) {
	var passed int64
	for t != nil {
		before := passed + t.left.sum()
		if n < before {
			p.next, t = t, t.left
			continue
		}
		p.at, p.before = t, before
		passed, t = before+int64(t.weight), t.right
	}
	return p
}

// get returns the value at key, or the zero value.
func (t *tree[V]) get(key []byte) (value V) {
	if at := t.floor(key).at; at != nil && at.key == string(key) {
		return at.value
	}
	return value
}

// all yields the entries in key order.
func (t *tree[V]) all() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { t.walk(yield) }
}

func (t *tree[V]) walk(yield func(string, V) bool) bool {
	return t == nil || t.left.walk(yield) && yield(t.key, t.value) && t.right.walk(yield)
}
