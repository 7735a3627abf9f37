package local

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/kv"
)

// bounds are a range and the direction in which it is read. An edge is a place between keys, written
// as the key above it: a cursor at the edge "b" next finds "b" or above, or in reverse what is below "b".
type bounds struct {
	kv.Range
	reverse bool
}

// near returns the edge at which reading starts.
func (b *bounds) near() []byte {
	if b.reverse {
		return b.End
	}
	return b.Start
}

// far returns the edge at which reading ends.
func (b *bounds) far() []byte {
	if b.reverse {
		return b.Start
	}
	return b.End
}

// from returns the bounds with another near edge.
func (b bounds) from(edge []byte) bounds {
	if b.reverse {
		b.End = edge
	} else {
		b.Start = edge
	}
	return b
}

// upTo returns the bounds with key as the last that is read. It copies key.
func (b bounds) upTo(key []byte) bounds {
	if b.reverse {
		b.Start = bytes.Clone(key)
	} else {
		b.End = slices.Concat(key, []byte{0})
	}
	return b
}

// hasLeft reports whether any of the range lies beyond an edge.
func (b *bounds) hasLeft(edge []byte) bool {
	if b.reverse {
		return bytes.Compare(b.Start, edge) < 0
	}
	return bytes.Compare(edge, b.End) < 0
}

// passed reports whether key lies beyond the far edge.
func (b *bounds) passed(key []byte) bool {
	if b.reverse {
		return bytes.Compare(key, b.Start) < 0
	}
	return bytes.Compare(key, b.End) >= 0
}
