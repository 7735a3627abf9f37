package catalog

import (
	"encoding/binary"

	"github.com/settdb/sett/kv"
)

// A Space is the key range of one table or index. Its number is never used again.
type Space uint64

// The spaces below firstUserSpace are fixed.
const (
	spaceHeader     Space = iota // one key
	spaceObjects                 // a table's, view's or dropped feed's definition, by its ID
	spaceRetired                 // the spaces whose keys are yet to be deleted
	spaceStatistics              // by the table's ID
	spaceSets
	spaceSetsByScore
	spaceSequence
	spaceLastEvents // by the outbox's ID
	spaceBuilding   // the spaces of indexes that are being built

	firstUserSpace Space = 16
)

// prefix starts the space's keys: one byte for the first spaces, and for the
// others a marker and a varint.
func (s Space) prefix() []byte {
	const longMarker = 0xf0
	if s < longMarker-kv.MinKeyByte {
		return []byte{byte(kv.MinKeyByte + s)}
	}
	return binary.AppendUvarint([]byte{longMarker}, uint64(s))
}

func (s Space) span() kv.Range { return kv.PrefixRange(s.prefix()) }

// keyOf returns the key under which the fixed space s keeps something about another.
func (s Space) keyOf(other Space) []byte {
	return binary.BigEndian.AppendUint64(s.prefix(), uint64(other))
}
