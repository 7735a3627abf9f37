// Package watch wakes those who wait for a key with some prefix to be put, and to be readable.
//
// Those are two moments. A write reaches the tree first, and Note marks the prefixes that it
// matches. Its commit becomes visible later, and Publish then wakes their watchers. For a
// transaction that spills, the two lie far apart, and its writes are not kept in between.
//
// The prefixes lie in a radix tree, so matching a write costs at most the length of its key,
// and adding or removing a watcher the length of its prefix, however many watchers there are.
//
// This package is the engine's inside and may change.
package watch

import (
	"bytes"
	"iter"
	"sync"
)

type watcher struct{ wake chan<- struct{} }

// A Set holds watchers. It is safe for concurrent use, and its zero value is empty.
type Set struct {
	mu   sync.Mutex
	root prefixNode
	// unpublished says that there are writes which Note has seen, and readers cannot yet see.
	unpublished bool
	closed      bool
	marked      map[*prefixNode]struct{}
}

// A prefixNode stands for the labels on the path from the root to it, joined. Each node but
// the root has watchers, or at least two children.
type prefixNode struct {
	label    []byte
	parent   *prefixNode
	children map[byte]*prefixNode // by the first byte of their labels
	watchers map[*watcher]struct{}
}

// Add has wake signalled, without blocking, until stop is called.
func (all *Set) Add(prefix []byte, wake chan<- struct{}) (stop func()) {
	w := &watcher{wake: wake}
	all.mu.Lock()
	defer all.mu.Unlock()
	node := all.root.insert(prefix)
	if node.watchers == nil {
		node.watchers = map[*watcher]struct{}{}
	}
	node.watchers[w] = struct{}{}
	// The writes that have gone by may have matched, and there is no looking at them again.
	if all.unpublished {
		all.mark(node)
	}
	if all.closed {
		w.signal()
	}
	return sync.OnceFunc(func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if delete(node.watchers, w); len(node.watchers) == 0 {
			delete(all.marked, node)
			node.prune()
		}
	})
}

// Note marks the watched prefixes of the keys that have been put.
func (all *Set) Note(put iter.Seq[[]byte]) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.unpublished = true; len(all.root.children)+len(all.root.watchers) > 0 {
		all.markPrefixes(put)
	}
}

func (all *Set) markPrefixes(put iter.Seq[[]byte]) {
	for key := range put {
		for node, rest := &all.root, key; node != nil; node, rest = node.follow(rest) {
			if len(node.watchers) > 0 {
				all.mark(node)
			}
		}
	}
}

func (all *Set) mark(node *prefixNode) {
	if all.marked == nil {
		all.marked = map[*prefixNode]struct{}{}
	}
	all.marked[node] = struct{}{}
}

// Publish wakes the watchers of the marked prefixes. All that Note has seen must be visible by now.
func (all *Set) Publish() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for node := range all.marked {
		node.signal()
	}
	// A map that is cleared instead would cost every later commit as much as its largest size.
	all.marked, all.unpublished = nil, false
}

// Close wakes every watcher, and any that is added later.
func (all *Set) Close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.closed = true
	for nodes := []*prefixNode{&all.root}; len(nodes) > 0; nodes = nodes[1:] {
		nodes[0].signal()
		for _, child := range nodes[0].children {
			nodes = append(nodes, child)
		}
	}
}

func (w *watcher) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (n *prefixNode) signal() {
	for w := range n.watchers {
		w.signal()
	}
}

// follow returns the child whose label starts key, or nil, and what key has after the label.
func (n *prefixNode) follow(key []byte) (child *prefixNode, rest []byte) {
	if len(key) == 0 {
		return nil, nil
	}
	if child = n.children[key[0]]; child == nil || !bytes.HasPrefix(key, child.label) {
		return nil, nil
	}
	return child, key[len(child.label):]
}

// insert returns the node of a prefix, which it makes if need be.
func (n *prefixNode) insert(prefix []byte) *prefixNode {
	for len(prefix) > 0 {
		child := n.children[prefix[0]]
		if child == nil {
			return n.adopt(&prefixNode{label: bytes.Clone(prefix)})
		}
		shared := 1
		for shared < min(len(prefix), len(child.label)) && prefix[shared] == child.label[shared] {
			shared++
		}
		if shared < len(child.label) {
			fork := n.adopt(&prefixNode{label: child.label[:shared:shared]})
			child.label = child.label[shared:]
			fork.adopt(child)
			child = fork
		}
		n, prefix = child, prefix[shared:]
	}
	return n
}

func (n *prefixNode) adopt(child *prefixNode) *prefixNode {
	if n.children == nil {
		n.children = map[byte]*prefixNode{}
	}
	n.children[child.label[0]], child.parent = child, n
	return child
}

// prune takes a node out of the tree if it has no watchers and is no fork.
func (n *prefixNode) prune() {
	if n.parent == nil || len(n.watchers) > 0 || len(n.children) > 1 {
		return
	}
	delete(n.parent.children, n.label[0])
	for _, only := range n.children {
		only.label = append(bytes.Clone(n.label), only.label...)
		n.parent.adopt(only)
	}
	n.parent.prune()
}
