package kv

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
)

// chunkSize is the length of the longest value that is stored whole. A longer one's
// chunks are ordinary writes, so they spill, roll back and stay visible as others do.
const chunkSize = 64 << 10

func largeKey(key []byte) []byte { return append([]byte{largeRecord}, key...) }

func chunkKey(key []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(append([]byte{chunkRecord}, key...), uint32(n))
}

// length is that of a chunked value.
func (e entry) length() int { return int(binary.BigEndian.Uint64(e.value)) }

// valueOf returns the value of key, whose entry is e.
func (se *session) valueOf(st state, key []byte, e entry) ([]byte, error) {
	if e.kind != chunked {
		return e.value, nil
	}
	value := make([]byte, 0, e.length())
	for n := 0; len(value) < e.length(); n++ {
		chunk := se.get(st, chunkKey(key, n))
		if !chunk.live() {
			return nil, fmt.Errorf("%w: part %d of a value of %d bytes is missing", sqlerr.ErrCorrupt, n, e.length())
		}
		value = append(value, chunk.value...)
	}
	return value, nil
}

// writeChunks stores value in chunks if it is large, deletes the chunks that key no
// longer needs, and returns the entry to store at key.
func (t *tx) writeChunks(key []byte, e entry) (entry, error) {
	var err error
	stale, n := t.chunksOf(key), 0
	if len(e.value) > chunkSize {
		t.store.largeKeys.add(key)
		for chunk := range slices.Chunk(e.value, chunkSize) {
			if err == nil {
				err = t.write(chunkKey(key, n), entry{value: chunk}, 0)
			}
			n++
		}
		e = entry{value: binary.BigEndian.AppendUint64(nil, uint64(len(e.value))), kind: chunked}
	}
	switch {
	case err != nil:
	case n > 0 && stale == 0:
		err = t.write(largeKey(key), entry{}, 0)
	case n == 0 && stale > 0:
		err = t.write(largeKey(key), entry{kind: absent}, 0)
	}
	for ; err == nil && n < stale; n++ {
		err = t.write(chunkKey(key, n), entry{kind: absent}, 0)
	}
	return e, err
}

func (t *tx) chunksOf(key []byte) int {
	if !t.store.largeKeys.mayHold(key) {
		return 0
	}
	if e := t.session.get(t.state, key); e.kind == chunked {
		return (e.length() + chunkSize - 1) / chunkSize
	}
	return 0
}

// largeKeys is a Bloom filter of the keys that have had a chunked value. It spares
// other writes a look at the value they replace.
type largeKeys struct {
	seed maphash.Seed
	bits []byte // nil while there are none
}

const largeKeysBits = 1 << 20

func (l *largeKeys) add(key []byte) {
	if l.bits == nil {
		l.seed, l.bits = maphash.MakeSeed(), make([]byte, largeKeysBits/8)
	}
	bit := maphash.Bytes(l.seed, key) % largeKeysBits
	l.bits[bit/8] |= 1 << (bit % 8)
}

func (l *largeKeys) mayHold(key []byte) bool {
	if l.bits == nil {
		return false
	}
	bit := maphash.Bytes(l.seed, key) % largeKeysBits
	return l.bits[bit/8]&(1<<(bit%8)) != 0
}

func (s *store) loadLargeKeys() error {
	opened, err := s.Snapshot()
	if err != nil {
		return err
	}
	defer opened.Close()
	c := opened.(snapshot).scan(PrefixRange([]byte{largeRecord}), false)
	for c.Next() {
		s.largeKeys.add(c.Key()[1:])
	}
	return c.Err()
}
