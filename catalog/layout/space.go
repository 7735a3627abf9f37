// Package layout decides which keys and bytes stand for a row.
//
// The store is one ordered map from keys to records. Each table and each index gets a [Space] in it:
// a range of keys with a prefix of their own. There it keeps one [Entry] for each row. The row
// (7, 'ann') of users (id INTEGER PRIMARY KEY, name TEXT), with an index on name, is two entries:
//
//	users    key 40 | 1a 07 00                      record 2b 03 'ann'
//	by_name  key 41 | 30 'ann' 00 | 1a 07 00        record empty
//
// Three things always hold. No space's prefix starts another's. Keys compare as bytes the way that
// their values compare in SQL, so a condition becomes a [KeyRange]. And a record holds only what
// its key cannot give back.
//
// These bytes are the stored format, which docs/format.md describes, and they must not change. The
// Go API is internal to Sett and may change.
package layout

import (
	"encoding/binary"

	"github.com/settdb/sett/kv"
)

// A Space is the key range of one table or index. Its number is never used again.
type Space uint64

// The spaces below FirstUserSpace are the same in every database.
const (
	Header     Space = iota // one key, with the format version and the last space given out
	Objects                 // a table's, view's or dropped feed's definition, by its ID
	Retired                 // the spaces whose keys are yet to be deleted
	Statistics              // by the table's ID
	Sets
	SetsByScore
	Sequence
	LastEvents // by the outbox's ID
	Building   // the spaces of indexes that are being built
	SetStates  // a sorted set's deadline and generation, by its name
	SetsDue    // the sorted sets that have keys to remove, by the time from which they do

	Clock Space = 11 // one key, with the time of the last commit

	// The tables of queues.
	Jobs     Space = 13
	DeadJobs Space = 14
	Queues   Space = 15

	FirstUserSpace Space = 16
)

// Prefix starts the space's keys: one byte for the first spaces, and for the
// others a marker and a varint.
func (s Space) Prefix() []byte {
	const longMarker = 0xf0
	if s < longMarker-kv.MinKeyByte {
		return []byte{byte(kv.MinKeyByte + s)}
	}
	return binary.AppendUvarint([]byte{longMarker}, uint64(s))
}

// Span returns the range that holds all the keys of the space.
func (s Space) Span() kv.Range { return kv.PrefixRange(s.Prefix()) }

// KeyOf returns the key under which the fixed space s keeps something about another.
func (s Space) KeyOf(other Space) []byte {
	return binary.BigEndian.AppendUint64(s.Prefix(), uint64(other))
}
