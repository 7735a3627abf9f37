// Package merge reads several sorted streams as one. A scan of a partitioned index merges its
// partitions this way, and a sort that outgrew memory merges the runs in its file.
//
// Merging (a, d) with (b, c) gives a, b, c, d. Equal keys come in the order in which their sources
// were added, which keeps a sort stable. A source is advanced only once the caller has finished with
// its item, so nothing is copied.
//
// This package is internal to Sett and may change.
package merge

import (
	"bytes"
	"slices"
)

// A Source is a stream of items in the order of their keys.
type Source interface {
	// Advance moves to the next item and returns its key, which must stay valid until the
	// next call. It reports false at the end of the stream, or with an error.
	Advance() (key []byte, ok bool, err error)
}

// A Merger yields the items of its sources in order. The zero value merges in ascending order.
type Merger[S Source] struct {
	// heap is a binary heap of the sources that have an item. The current one is first.
	heap       []head[S]
	descending bool
	filled     bool // each source has been advanced to its first item
	started    bool // Next has been called
	err        error
}

type head[S Source] struct {
	source S
	key    []byte
	number int // breaks ties
}

// Reset empties the merger, makes room for a number of sources, and says which way they are sorted.
func (m *Merger[S]) Reset(sources int, descending bool) {
	*m = Merger[S]{heap: make([]head[S], 0, sources), descending: descending}
}

// Add adds a source. It must not be called after Start or Next.
func (m *Merger[S]) Add(source S) {
	m.heap = append(m.heap, head[S]{source: source, number: len(m.heap)})
}

// Next moves to the next item. It is false at the end, and from the first error of any source on.
func (m *Merger[S]) Next() bool {
	switch {
	case !m.started:
		m.fill()
		m.started = true
	case m.err == nil && len(m.heap) > 0:
		if !m.advance(&m.heap[0]) {
			last := len(m.heap) - 1
			m.heap[0], m.heap = m.heap[last], m.heap[:last]
		}
		m.siftDown(0)
	}
	return m.err == nil && len(m.heap) > 0
}

// Current returns the source that is on the current item. Next must have returned true.
func (m *Merger[S]) Current() S { return m.heap[0].source }

// Err returns the first error of any source.
func (m *Merger[S]) Err() error { return m.err }

// Start reads the first item of each source, for a caller that wants any error of that before
// it calls Next. Calling it is optional.
func (m *Merger[S]) Start() error {
	m.fill()
	return m.err
}

func (m *Merger[S]) fill() {
	if m.filled {
		return
	}
	m.filled = true
	kept := 0
	for i := range m.heap {
		if m.advance(&m.heap[i]) {
			m.heap[kept] = m.heap[i]
			kept++
		}
	}
	m.heap = slices.Delete(m.heap, kept, len(m.heap))
	for i := kept/2 - 1; i >= 0; i-- {
		m.siftDown(i)
	}
}

func (m *Merger[S]) advance(h *head[S]) bool {
	key, ok, err := h.source.Advance()
	if h.key = key; m.err == nil {
		m.err = err
	}
	return ok
}

func (m *Merger[S]) siftDown(at int) {
	for child := 2*at + 1; child < len(m.heap); at, child = child, 2*child+1 {
		if child+1 < len(m.heap) && m.before(child+1, child) {
			child++
		}
		if !m.before(child, at) {
			return
		}
		m.heap[at], m.heap[child] = m.heap[child], m.heap[at]
	}
}

func (m *Merger[S]) before(i, j int) bool {
	a, b := &m.heap[i], &m.heap[j]
	if c := bytes.Compare(a.key, b.key); c != 0 {
		return (c < 0) != m.descending
	}
	return a.number < b.number
}
