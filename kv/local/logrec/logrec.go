// Package logrec lays a commit log out as records of the tree, and finds it there again.
//
//	00 'e' generation number part piece    entries
//	00 'n' name                            a note
//	00 's'                                 the State
//
// A part that is not its commit's last has a record of its own. A last part stands in a commit record, whose
// key has the highest part number, and which may hold several commits: it is then filed under the last of them.
// Readers go by the commit records, and look up only the parts that those call for. So a void part that was
// never deleted takes room, but misleads nobody. A long record is cut into pieces.
//
// These keys have no history. Only the newest version of each is ever read, and one is deleted by overwriting
// it at its own timestamp. So none of this needs a new timestamp, which would look like a commit.
//
// This package is the engine's inside and may change.
package logrec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/lsm"
)

const (
	// firstByte lies below the undo record, and so below all that an undo looks at.
	firstByte = 0x00

	entryRecord = 'e'
	noteRecord  = 'n'
	stateRecord = 's'

	// lastPart marks the key of a commit record.
	lastPart = math.MaxUint32
	// pieceSize keeps a record out of Badger's value log. A shorter piece, even an empty one, ends its record.
	pieceSize = 64 << 10
	// newest is the timestamp at which these records are read.
	newest = math.MaxUint64
)

// A Place is where the records of a commit begin. Each log that a store starts is of a new generation, so no key is in two logs.
type Place struct {
	Generation uint32
	Number     uint64
}

func (p Place) key(part uint32, piece byte) []byte {
	key := binary.BigEndian.AppendUint32(append(make([]byte, 0, entryKeySize), firstByte, entryRecord), p.Generation)
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(key, p.Number), part), piece, 0)
}

const entryKeySize = 2 + 4 + 8 + 4 + 1 + 1

// parseKey reports false for a key that is no entry record's.
func parseKey(key []byte) (at Place, part uint32, ok bool) {
	if len(key) != entryKeySize || key[0] != firstByte || key[1] != entryRecord {
		return Place{}, 0, false
	}
	return Place{binary.BigEndian.Uint32(key[2:]), binary.BigEndian.Uint64(key[6:])}, binary.BigEndian.Uint32(key[14:]), true
}

// A Mark is a position, and about how many bytes its log had taken by then.
type Mark struct {
	commitlog.Position
	Offset int64
}

// A State is what a store remembers of its log besides the entries. It changes with a trim, not with a commit.
type State struct {
	Started    bool
	Generation uint32
	Limit      int64 // zero stands for the default
	Trimmed    Mark
	Swept      Place // every record below it is deleted
}

// Kept returns the place below which no record is wanted.
func (s State) Kept() Place {
	if !s.Started {
		return Place{Generation: s.Generation + 1}
	}
	return Place{s.Generation, s.Trimmed.Number + 1}
}

// IsSwept reports whether all that is trimmed has been deleted too.
func (s State) IsSwept() bool { return s.Generation == 0 || s.Swept == s.Kept() }

// Record returns the state as a write.
func (s State) Record(ts uint64) lsm.Entry {
	value, _ := binary.Append(nil, binary.BigEndian, s) // it fails only for types without a fixed size
	return lsm.Entry{Key: []byte{firstByte, stateRecord, 0}, Value: value, Timestamp: ts}
}

// ReadState returns the zero state for a tree that has none.
func ReadState(files *lsm.FileSet) (s State, _ error) {
	if found := files.Get([]byte{firstByte, stateRecord, 0}, newest); !found.Deleted {
		if _, err := binary.Decode(found.Value, binary.BigEndian, &s); err != nil {
			return s, fmt.Errorf("%w: the commit log's state cannot be read: %w", sqlerr.ErrCorrupt, err)
		}
	}
	return s, nil
}

func noteKey(name string) []byte { return append(append([]byte{firstByte, noteRecord}, name...), 0) }

// NoteRecord returns the write that stores a note, or removes it if it is nil.
func NoteRecord(name string, note []byte, ts uint64) lsm.Entry {
	return lsm.Entry{Key: noteKey(name), Value: note, Timestamp: ts, Deleted: note == nil}
}

// ReadNote returns nil only if there is no such note.
func ReadNote(files *lsm.FileSet, name string) []byte {
	if found := files.Get(noteKey(name), newest); !found.Deleted {
		return append([]byte{}, found.Value...)
	}
	return nil
}

// A Sweep is a batch of deletions.
type Sweep struct {
	Deletions []lsm.Entry
	Bytes     int64 // of the records that had left the memtable, whose room only a compaction frees
	Next      Place // where to go on
}

// SweepOf returns deletions of the first records between two places, as many as suit one write. Sealed is as the tree gives it.
func SweepOf(files *lsm.FileSet, from, to Place, sealed uint64) Sweep {
	const most = 4096
	sweep, end := Sweep{Next: to}, to.key(0, 0)
	it := files.Iterate(false)
	defer it.Close()
	var last []byte
	for it.Seek(from.key(0, 0)); it.Valid() && bytes.Compare(it.Key(), end) < 0; it.Next() {
		if bytes.Equal(it.Key(), last) {
			continue
		}
		if len(sweep.Deletions) == most {
			sweep.Next, _, _ = parseKey(it.Key())
			break
		}
		last = bytes.Clone(it.Key())
		if e := it.Entry(); !e.Deleted {
			sweep.Deletions = append(sweep.Deletions, lsm.Entry{Key: last, Timestamp: e.Timestamp, Deleted: true})
			if e.Timestamp <= sealed {
				sweep.Bytes += e.Size()
			}
		}
	}
	return sweep
}
