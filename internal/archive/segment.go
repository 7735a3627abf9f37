package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/settdb/sett/kv/commitlog"
)

const (
	// fullSegment is the size, before compression, at which a segment takes no more entries.
	fullSegment      = 4 << 20
	maxSegment       = fullSegment + commitlog.MaxEntrySize + 1<<10
	maxStoredSegment = maxSegment + 1<<10 // what does not compress grows by a few bytes
	// requestCost is what a segment adds to the log's bytes besides its entries, since a restore has to ask for each.
	requestCost = 4 << 10
)

// A cursor is a place between two entries of a log. It may lie inside a commit, since a large one spans segments.
type cursor struct {
	commit commitlog.Position // the last that is whole
	part   uint32             // of the next entry
	sum    uint64             // of the last entry
}

func cursorAt(p commitlog.Position) cursor { return cursor{commit: p, sum: p.Sum} }

func (c cursor) precedes(e commitlog.Entry) bool {
	return e.Number == c.commit.Number+1 && e.Part == c.part && e.Parent == c.sum
}

// advance moves over an entry, unless that is not the next.
func (c *cursor) advance(e commitlog.Entry) bool {
	if !c.precedes(e) {
		return false
	}
	if p := e.Position(); e.Last {
		*c = cursorAt(p)
	} else {
		c.part, c.sum = c.part+1, p.Sum
	}
	return true
}

// beyond reports whether the cursor has passed an entry of a later commit than that of this number.
func (c cursor) beyond(number uint64) bool {
	return c.commit.Number > number || c.commit.Number == number && c.part > 0
}

// A segment holds the entries between two cursors. It has none if it only records that the database was closed.
type segment struct {
	number    uint64
	from, to  cursor
	through   int64 // a time at which the log ended at to, or zero
	logBytes  int64 // in the history so far, this segment's included
	published bool  // the history had its record by then
	entries   []commitlog.Entry
	size      int // of the entries, at most, when encoded
}

// segmentHeader is stored big-endian. Each entry follows it after its length, and then all is compressed.
type segmentHeader struct {
	Commit            commitlog.Position
	Part              uint32
	Sum               uint64
	Through, LogBytes int64
	Published         bool
}

// successor returns an empty segment that follows s.
func (s *segment) successor() *segment {
	return &segment{number: s.number + 1, from: s.to, to: s.to, logBytes: s.logBytes + requestCost}
}

func (s *segment) add(e commitlog.Entry) bool {
	const overhead = 36 // an entry's length and header, at most
	if !s.to.advance(e) {
		return false
	}
	s.entries = append(s.entries, e)
	s.size += overhead + len(e.Writes)
	s.logBytes += int64(overhead + len(e.Writes))
	return true
}

// end returns the last moment that the history covers, if this is its last segment.
func (s *segment) end() int64 { return max(s.to.commit.Time, s.through) }

func (s *segment) encode() []byte {
	header := segmentHeader{s.from.commit, s.from.part, s.from.sum, s.through, s.logBytes, s.published}
	data, _ := binary.Append(make([]byte, 0, binary.Size(header)+s.size), binary.BigEndian, header) // its size is fixed
	var entry []byte
	for _, e := range s.entries {
		entry = e.Append(entry[:0])
		data = append(binary.AppendUvarint(data, uint64(len(entry))), entry...)
	}
	return s2.Encode(nil, data)
}

var errBrokenChain = errors.New("it does not continue the log before it")

func decodeSegment(stored []byte) (*segment, error) {
	if size, err := s2.DecodedLen(stored); err != nil || size > maxSegment {
		return nil, errors.New("its length is malformed")
	}
	data, err := s2.Decode(nil, stored)
	if err != nil {
		return nil, err
	}
	var header segmentHeader
	n, err := binary.Decode(data, binary.BigEndian, &header)
	if err != nil {
		return nil, fmt.Errorf("its header is malformed: %w", err)
	}
	from := cursor{header.Commit, header.Part, header.Sum}
	s := &segment{from: from, to: from, through: header.Through, published: header.Published}
	for data = data[n:]; len(data) > 0; {
		length, n := binary.Uvarint(data)
		if n <= 0 || length > uint64(len(data)-n) {
			return nil, errors.New("an entry's length is malformed")
		}
		e, err := commitlog.Decode(slices.Clip(data[n:][:length]))
		if err != nil {
			return nil, err
		}
		if !s.add(e) {
			return nil, errBrokenChain
		}
		data = data[n:][length:]
	}
	s.logBytes = header.LogBytes
	return s, nil
}
