// Package mask reads a store as if some of its keys were not there.
//
// An expired row stays in the store until it is removed, but no statement may see it. [Over] lays a [Mask] over a
// reader, and all that is built on readers then leaves the row out. With the keys a, b, c and d, of which b is
// hidden, a scan gives a, c and d, a count gives 3, and a scan that skips two keys starts at d.
//
// This package is the engine's inside and may change.
package mask

import (
	"bytes"
	"slices"
	"sort"

	"github.com/settdb/sett/kv"
)

// A Mask says which keys of one space are hidden, in one state of the store.
type Mask interface {
	// Hides judges a key that the store has. It may also give a range around the key in which all keys are hidden.
	Hides(key, value []byte) (hidden bool, run kv.Range, err error)
	// Runs lists the hidden keys of r. Its runs may reach beyond r. If finding them would take more
	// than about most reads, it may decline, and the caller must ask Hides of each key.
	Runs(r kv.Range, most int64) (runs List, ok bool, err error)
}

// A Run is a range whose keys are all hidden.
type Run struct {
	kv.Range
	// Single says that the store has exactly one key in it, so that it need not be counted.
	Single bool
}

// Key returns the run of one key that the store has.
func Key(key []byte) Run {
	end := append(slices.Clip(key), 0)
	return Run{Range: kv.Range{Start: end[:len(key):len(key)], End: end}, Single: true}
}

// A List is runs that do not overlap, in order. It is a Mask that many goroutines can share.
type List []Run

// Sort puts the runs in order.
func (l List) Sort() {
	slices.SortFunc(l, func(a, b Run) int { return bytes.Compare(a.Start, b.Start) })
}

// from returns the runs that end after key.
func (l List) from(key []byte) List {
	return l[sort.Search(len(l), func(i int) bool { return bytes.Compare(l[i].End, key) > 0 }):]
}

// Hides implements Mask.
func (l List) Hides(key, _ []byte) (hidden bool, run kv.Range, _ error) {
	if l = l.from(key); len(l) == 0 || !l[0].Holds(key) {
		return false, run, nil
	}
	if !l[0].Single {
		run = l[0].Range
	}
	return true, run, nil
}

// Runs implements Mask.
func (l List) Runs(r kv.Range, _ int64) (runs List, ok bool, _ error) {
	l = l.from(r.Start)
	return l[:sort.Search(len(l), func(i int) bool { return bytes.Compare(l[i].Start, r.End) >= 0 })], true, nil
}
