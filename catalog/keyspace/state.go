// Package keyspace lets a sorted set end as a whole, by expiry or by DEL, in a time that does not depend on its size.
//
// A set may have a [State], which is stored beside the table zsets. Its deadline hides all the set's members once it has
// passed. Its generation is a part of their keys, so that raising it leaves the name with no members:
//
//	zsets  'board'        'ann'      generation 0, which adds no bytes to a key
//	zsets  'board' 51 01  'bob'      generation 1, after DEL board and ZADD board 5 bob
//
// The rest of Sett knows nothing of this. It reads through [Hide] and writes through a [Tx], which show the present
// generation of each set that has not expired, under the keys of generation 0. Since a generation follows its set's name,
// the order of those keys is the stored one. Every other space passes through untouched.
//
// This package is internal to Sett and may change.
package keyspace

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A State is what is stored about a set besides its members. The zero State is not stored.
type State struct {
	// Deadline is the Unix millisecond from which the set is expired, or zero.
	Deadline   int64
	generation uint64
	// Remains says that keys of earlier generations are yet to be deleted.
	Remains bool
}

// ExpiredAt reports whether the set has expired by a Unix millisecond.
func (s State) ExpiredAt(now int64) bool { return s.Deadline != 0 && s.Deadline <= now }

// due returns the time from which the set has keys to remove, if it ever will.
func (s State) due() (at int64, ok bool) {
	if s.Remains {
		return 0, true
	}
	return s.Deadline, s.Deadline != 0
}

func (s State) record() []byte {
	record := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(s.Deadline)), s.generation)
	if s.Remains {
		return append(record, 1)
	}
	return append(record, 0)
}

var errDamaged = fmt.Errorf("%w: the expiry of a sorted set cannot be read", sqlerr.ErrCorrupt)

func decodeState(record []byte) (State, error) {
	var fields [3]uint64
	for i := range fields {
		field, size := binary.Uvarint(record)
		if size <= 0 {
			return State{}, errDamaged
		}
		fields[i], record = field, record[size:]
	}
	return State{Deadline: int64(fields[0]), generation: fields[1], Remains: fields[2] != 0}, nil
}

// generationTag, plus the number of bytes that follow, starts a generation in a key. It is above the first byte of any value.
const generationTag = 0x50

func (s State) appendGeneration(key []byte) []byte {
	if s.generation == 0 {
		return key
	}
	size := (bits.Len64(s.generation) + 7) / 8
	var number [8]byte
	binary.BigEndian.PutUint64(number[:], s.generation)
	return append(append(key, byte(generationTag+size)), number[len(number)-size:]...)
}

// cutGeneration reads what follows the name in a stored key.
func cutGeneration(tail []byte) (generation uint64, rest []byte) {
	if len(tail) == 0 || tail[0] <= generationTag || int(tail[0]-generationTag) >= len(tail) {
		return 0, tail
	}
	end := 1 + int(tail[0]-generationTag)
	for _, b := range tail[1:end] {
		generation = generation<<8 | uint64(b)
	}
	return generation, tail[end:]
}

// A name is that of a set, in the form that it has in keys.
type name []byte

func nameOf(set string) name { return layout.KeyPart{}.Append(nil, value.Text(set)) }

func (n name) stateKey() []byte { return append(layout.SetStates.Prefix(), n...) }

const timeSize = 8

func (n name) dueKey(at int64) []byte {
	return append(binary.BigEndian.AppendUint64(layout.SetsDue.Prefix(), uint64(at)), n...)
}

// A Due is a set that has keys to remove from some time on.
type Due struct {
	Set string
	At  int64  // a Unix millisecond
	Key []byte // of its place in the list
}

// DueBy yields the sets that have keys to remove by a Unix millisecond, earliest first. It starts beyond the key after, unless that is nil.
func DueBy(r kv.Reader, now int64, after []byte) iter.Seq2[Due, error] {
	return func(yield func(Due, error) bool) {
		prefix := layout.SetsDue.Prefix()
		keys := kv.Range{Start: prefix, End: kv.PrefixEnd(name(nil).dueKey(now))}
		if after != nil {
			keys.Start = kv.PrefixEnd(after)
		}
		if keys.Empty() {
			return
		}
		cursor := r.Scan(keys, false)
		defer cursor.Close()
		for cursor.Next() {
			whole := slices.Clone(cursor.Key())
			key := whole[len(prefix):]
			if len(key) <= timeSize || nameSize(key[timeSize:]) != len(key)-timeSize {
				yield(Due{}, errDamaged)
				return
			}
			set := value.DecodeKey(key[timeSize:], value.AffinityText, false).Text()
			if !yield(Due{set, int64(binary.BigEndian.Uint64(key)), whole}, nil) {
				return
			}
		}
		if err := cursor.Err(); err != nil {
			yield(Due{}, err)
		}
	}
}

// NextDue returns the time of the first set that DueBy will ever yield.
func NextDue(r kv.Reader, after []byte) (at int64, found bool, _ error) {
	for due, err := range DueBy(r, math.MaxInt64, after) {
		return due.At, err == nil, err
	}
	return 0, false, nil
}

// StateOf returns a set's state.
func StateOf(r kv.Reader, set string) (State, error) { return readState(r, nameOf(set)) }

func readState(r kv.Reader, n name) (State, error) {
	record, found, err := r.Get(n.stateKey())
	if err != nil || !found {
		return State{}, err
	}
	return decodeState(record)
}

func hasKeys(r kv.Reader, keys kv.Range) (bool, error) {
	cursor := r.Scan(keys, false)
	defer cursor.Close()
	return cursor.Next(), cursor.Err()
}
