// Package writebuf holds a transaction's writes until they go to the disk.
//
// A transaction must read its own writes in key order, let a cursor go on in the state that it
// opened in, and go back to a savepoint. One structure serves all three: a log that only grows,
// in which each write takes the next timestamp, and a sorted list of the log's keys.
//
//	timestamp   11      12      13
//	log         a = 1   b = 2   a = 3
//	list        a → [11, 13]    b → [12]
//
// A reader at timestamp 12 finds a = 1. So a savepoint or a view is just a timestamp, and copies nothing.
//
// This package is the engine's inside and may change.
package writebuf

import (
	"bytes"
	"cmp"
	"slices"
)

// A Buffer holds the writes that follow the disk's state at Base. It belongs to one goroutine at a time.
type Buffer struct {
	Base  uint64
	log   []Write // log[i] has the timestamp base+i+1
	head  Node    // of the list
	index index

	nodes []Node // the latest that were allocated together, as far as they are in the list
}

// A Node is one key of the list.
type Node struct {
	next, prev *Node
	Key        []byte
	writes     []int32  // the key's positions in the log, ascending
	first      [1]int32 // the memory of writes, while there is one
}

// New returns an empty buffer with room for so many writes.
func New(base uint64, writes int) *Buffer { return &Buffer{Base: base, log: make([]Write, 0, writes)} }

// Reset makes the buffer as New would, but uses the memory of some nodes again. The writes that it has returned stay valid,
// and the nodes do not.
func (b *Buffer) Reset(base uint64, writes int) {
	clear(b.nodes)
	*b = Buffer{Base: base, log: make([]Write, 0, writes), index: b.index.emptied(), nodes: b.nodes[:0]}
}

// First returns the node of the lowest key, or nil.
func (b *Buffer) First() *Node { return b.head.next }

// Next returns the node of the next key, or nil.
func (n *Node) Next() *Node { return n.next }

// Previous returns the node of the key before, or else the head, whose key is nil.
func (n *Node) Previous() *Node { return n.prev }

// Latest is the timestamp of the last write.
func (b *Buffer) Latest() uint64 { return b.Base + uint64(len(b.log)) }

// Between returns the writes after from, up to and including to.
func (b *Buffer) Between(from, to uint64) []Write {
	return slices.Clip(b.log[from-b.Base : to-b.Base])
}

// Since returns writes that have the effect of those after from. If they are many, it returns
// only the last of each key, and in the order of the keys, which is how the tree takes them fastest.
func (b *Buffer) Since(from uint64) []Write {
	const many = 64
	count := b.Latest() - from
	if count < many {
		return b.Between(from, b.Latest())
	}
	writes := make([]Write, 0, count)
	for node := b.First(); node != nil; node = node.Next() {
		if last := node.writes[len(node.writes)-1]; b.Base+uint64(last) >= from {
			writes = append(writes, b.log[last])
		}
	}
	return writes
}

// AtCuts returns the writes after from in the order of their keys, each marked with
// the first cut that includes it. Of a key's writes at one cut, it keeps the last.
func (b *Buffer) AtCuts(from uint64, cuts []uint64) []Write {
	writes := make([]Write, 0, b.Latest()-from)
	for node := b.head.next; node != nil; node = node.next {
		var previous uint64
		for _, at := range node.writes {
			ts := b.Base + uint64(at) + 1
			cut, _ := slices.BinarySearch(cuts, ts)
			if ts <= from {
				continue
			}
			w := b.log[at]
			if w.Cut = cuts[cut]; w.Cut == previous {
				writes = writes[:len(writes)-1]
			}
			writes, previous = append(writes, w), w.Cut
		}
	}
	return writes
}

// Add appends a write, at the next timestamp.
func (b *Buffer) Add(w *Write) {
	key := w.Key()
	below, at := b.index.seek(key)
	below = cmp.Or(below, &b.head)
	node := below.next
	if node == nil || !bytes.Equal(node.Key, key) {
		node = b.newNode()
		node.next, node.prev, node.Key, node.writes = below.next, below, key, node.first[:0]
		if below.next = node; node.next != nil {
			node.next.prev = node
		}
		b.index.insert(at, node)
	}
	node.writes = append(node.writes, int32(len(b.log)))
	if len(b.log) == cap(b.log) { // append would grow a long one by only a quarter
		b.log = slices.Grow(b.log, len(b.log)+4)
	}
	b.log = append(b.log, *w)
}

func (b *Buffer) newNode() *Node {
	if len(b.nodes) == cap(b.nodes) {
		b.nodes = make([]Node, 0, min(1+2*len(b.nodes), 128))
	}
	b.nodes = b.nodes[:len(b.nodes)+1]
	return &b.nodes[len(b.nodes)-1]
}

// Below returns the last node below key. That may be the head, whose key is nil.
func (b *Buffer) Below(key []byte) *Node {
	below, _ := b.index.seek(key)
	return cmp.Or(below, &b.head)
}

// Get returns the last write of key at or before ts, or nil.
func (b *Buffer) Get(key []byte, ts uint64) *Write {
	if node := b.Below(key).next; node != nil && bytes.Equal(node.Key, key) {
		return b.WriteAt(node, ts)
	}
	return nil
}

// WriteAt returns the last write of a node's key at or before ts, or nil.
func (b *Buffer) WriteAt(node *Node, ts uint64) *Write {
	seen, _ := slices.BinarySearch(node.writes, int32(ts-b.Base))
	if seen == 0 {
		return nil
	}
	return &b.log[node.writes[seen-1]]
}
