// Package commitlog is the format of the commit log: a store's durable changes, in order. The archive
// keeps the log and a cluster replicates it, and neither looks inside an entry's writes.
//
// Commits are numbered without gaps, and those that became visible together count as one. Most are one entry.
// A transaction that has spilled is several, and counts only once its last is there. A first part voids any
// unfinished commit before it, so a rollback or a crash needs no entry of its own:
//
//	number   7    8    8    8    8    9
//	part     0    0    1    0    1    0
//	last     yes  no   no   no   yes  yes       the first try at 8 is void
//
// Each entry holds the checksum of the one that it follows. So two logs that agree on one position agree on all before it.
//
// This package is the engine's inside and may change.
package commitlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"
)

// MaxEntrySize bounds an encoded entry. It leaves room within etcd's default limit for a request.
const MaxEntrySize = 1 << 20

// A Position is a point in a log: the end of an entry.
type Position struct {
	Number uint64
	Sum    uint64
	Time   int64 // in nanoseconds since 1970
}

// An Entry is a commit, or a part of one.
type Entry struct {
	Number uint64
	Part   uint32
	Last   bool
	// NewEpoch says that the commit changes the store's epoch. Only a last part says so.
	NewEpoch bool
	// Time is when the entry was made, in nanoseconds since 1970. It never falls along a log.
	Time int64
	// Parent is the Sum of the part before, or for a first part, of the commit before.
	Parent uint64
	// Writes are in the store's own encoding.
	Writes []byte
}

// The bits of an entry's first byte.
const (
	lastFlag = 1 << iota
	epochFlag
	knownFlags = lastFlag | epochFlag
)

func (e Entry) appendHeader(to []byte) []byte {
	var flags byte
	if e.Last {
		flags |= lastFlag
	}
	if e.NewEpoch {
		flags |= epochFlag
	}
	to = binary.BigEndian.AppendUint64(append(to, flags), e.Parent)
	to = binary.BigEndian.AppendUint64(to, uint64(e.Time))
	return binary.AppendUvarint(binary.AppendUvarint(to, e.Number), uint64(e.Part))
}

// Append adds the entry's encoding, which does not hold its own length.
func (e Entry) Append(to []byte) []byte { return append(e.appendHeader(to), e.Writes...) }

// Position returns the point just after the entry.
func (e Entry) Position() Position {
	var header [32]byte
	var sum xxhash.Digest
	sum.Reset()
	_, _ = sum.Write(e.appendHeader(header[:0])) // a digest never fails
	_, _ = sum.Write(e.Writes)
	return Position{Number: e.Number, Sum: sum.Sum64(), Time: e.Time}
}

// ErrMalformed is the cause of every error of Decode.
var ErrMalformed = errors.New("an entry of the commit log is malformed")

// Decode returns an entry whose writes share data's memory.
func Decode(data []byte) (Entry, error) {
	const fixed = 1 + 8 + 8
	if len(data) <= fixed || len(data) > MaxEntrySize {
		return Entry{}, fmt.Errorf("%w: it has %d bytes", ErrMalformed, len(data))
	}
	if data[0]&^knownFlags != 0 {
		return Entry{}, fmt.Errorf("%w, or a later release wrote it: its flags are %#x", ErrMalformed, data[0])
	}
	number, n := binary.Uvarint(data[fixed:])
	part, m := binary.Uvarint(data[fixed+max(n, 0):])
	if n <= 0 || m <= 0 || part > math.MaxUint32 {
		return Entry{}, fmt.Errorf("%w: its number cannot be read", ErrMalformed)
	}
	return Entry{
		Number: number, Part: uint32(part), Last: data[0]&lastFlag != 0, NewEpoch: data[0]&epochFlag != 0,
		Parent: binary.BigEndian.Uint64(data[1:]), Time: int64(binary.BigEndian.Uint64(data[9:])), Writes: data[fixed+n+m:],
	}, nil
}
