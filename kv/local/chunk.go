package local

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/bloom"
	"github.com/settdb/sett/kv/local/writebuf"
)

// chunkSize is the length of the longest value that is stored whole. A longer one's
// chunks are ordinary writes, so they spill, roll back and stay visible as others do.
const chunkSize = kv.MaxLoadedValue

const (
	chunkNumberSize = 4
	// longestValue is far beyond any that is ever put. It keeps a length from another store's log from being just anything.
	longestValue = 1 << 36
)

// isLength reports whether these bytes can be the entry of a chunked value.
func isLength(value []byte) bool {
	return len(value) == 8 && binary.BigEndian.Uint64(value) > chunkSize && binary.BigEndian.Uint64(value) <= longestValue
}

func largeKey(key []byte) []byte { return append([]byte{largeRecord}, key...) }

func chunkKey(key []byte, n int) []byte {
	return binary.BigEndian.AppendUint32(append([]byte{chunkRecord}, key...), uint32(n))
}

// lengthOf returns the length of a chunked value.
func lengthOf(e writebuf.Entry) int { return int(binary.BigEndian.Uint64(e.Value)) }

// valueOf returns the value of key, whose entry is e.
func (h *handle) valueOf(st state, key []byte, e writebuf.Entry) ([]byte, error) {
	if e.Kind != writebuf.Chunked {
		return e.Value, nil
	}
	const trusted = 1 << 30 // beyond that, memory is taken only for chunks that are there
	value := make([]byte, 0, min(lengthOf(e), trusted))
	for n := 0; len(value) < lengthOf(e); n++ {
		chunk := h.get(st, chunkKey(key, n))
		if !chunk.Live() {
			return nil, fmt.Errorf("%w: part %d of a value of %d bytes is missing", sqlerr.ErrCorrupt, n, lengthOf(e))
		}
		value = append(value, chunk.Value...)
	}
	return value, nil
}

// writeChunks stores value in chunks if it is large, deletes the chunks that key no
// longer needs, and returns the entry to store at key.
func (t *tx) writeChunks(key []byte, e writebuf.Entry) (writebuf.Entry, error) {
	var err error
	stale, n := t.chunksOf(key), 0
	if len(e.Value) > chunkSize {
		t.store.noteLargeKey(key)
		for chunk := range slices.Chunk(e.Value, chunkSize) {
			if err == nil {
				err = t.write(chunkKey(key, n), writebuf.Entry{Value: chunk}, 0)
			}
			n++
		}
		e = writebuf.Entry{Value: binary.BigEndian.AppendUint64(nil, uint64(len(e.Value))), Kind: writebuf.Chunked}
	}
	switch {
	case err != nil:
	case n > 0 && stale == 0:
		err = t.write(largeKey(key), writebuf.Entry{}, 0)
	case n == 0 && stale > 0:
		err = t.write(largeKey(key), writebuf.Entry{Kind: writebuf.Absent}, 0)
	}
	for ; err == nil && n < stale; n++ {
		err = t.write(chunkKey(key, n), writebuf.Entry{Kind: writebuf.Absent}, 0)
	}
	return e, err
}

func (t *tx) chunksOf(key []byte) int {
	if !t.store.largeKeys.MayHold(key) {
		return 0
	}
	if e := t.handle.get(t.state, key); e.Kind == writebuf.Chunked {
		return (lengthOf(e) + chunkSize - 1) / chunkSize
	}
	return 0
}

// noteLargeKey adds to the filter of the keys that have had a chunked value, which spares
// other writes a look at the value they replace. Most stores never need one.
func (s *store) noteLargeKey(key []byte) {
	if s.largeKeys == nil {
		s.largeKeys = bloom.New(128 << 10)
	}
	s.largeKeys.Add(key)
}

func (s *store) loadLargeKeys() error {
	opened, err := s.Snapshot()
	if err != nil {
		return err
	}
	defer opened.Close()
	c := opened.(snapshot).scan(kv.PrefixRange([]byte{largeRecord}), false)
	for c.Next() {
		s.noteLargeKey(c.Key()[1:])
	}
	return c.Err()
}
