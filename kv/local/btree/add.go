package btree

// An Adder makes a tree that differs from another only in its weights. It copies no node twice, however many additions pass that.
type Adder[V any] struct{ from, made *Tree[V] }

// Adder starts from t, which it leaves as it is.
func (t *Tree[V]) Adder() Adder[V] { return Adder[V]{t, t} }

// Add gives more weight to the last entry at or below key. It does nothing if there is none.
func (a *Adder[V]) Add(key []byte, weight int64) {
	for old, own := a.from, &a.made; old != nil; {
		slot := old.keys.floor(key)
		if slot < 0 {
			return
		}
		if *own == old {
			*own = new(*old)
		}
		(*own).weights[slot] += weight
		old, own = old.children[slot], &(*own).children[slot]
	}
}

// Finish returns the new tree, and calls changed with each entry that has another weight in it. No Add may follow.
func (a *Adder[V]) Finish(changed func(Entry[V])) *Tree[V] {
	a.made.compare(a.from, changed)
	return a.made
}

func (t *Tree[V]) compare(old *Tree[V], changed func(Entry[V])) {
	if t == old {
		return
	}
	for slot := range fanout {
		if t.children[slot] != old.children[slot] {
			t.children[slot].compare(old.children[slot], changed)
		} else if t.weights[slot] != old.weights[slot] {
			changed(t.entry(slot))
		}
	}
}
