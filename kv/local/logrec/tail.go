package logrec

import (
	"encoding/binary"
	"fmt"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/lsm"
)

const (
	// EntryOverhead is about what an entry takes in the tree besides its writes.
	EntryOverhead = 64
	// packedSize is the size from which a commit record takes no more commits. A reader reads a whole one to find one.
	packedSize = 16 << 10
)

// A Tail is the end of a log: its last commit, and what has come of the next.
type Tail struct {
	End   Mark
	Parts uint32 // of the unfinished commit
	// Dropped says that those parts are not kept. The commit will be a gap in the log.
	Dropped bool

	part   Mark  // the end of the last of them
	latest int64 // the highest time so far, which may be a void part's
}

// TailBefore returns the tail that a first part claims to follow.
func TailBefore(e commitlog.Entry) Tail {
	return Tail{End: Mark{Position: commitlog.Position{Number: e.Number - 1, Sum: e.Parent}}}
}

// Void forgets the unfinished commit.
func (t *Tail) Void() { *t = Tail{End: t.End, latest: t.latest} }

// Unfinished returns the bytes of the unfinished commit.
func (t *Tail) Unfinished() int64 { return t.tip().Offset - t.End.Offset }

func (t *Tail) tip() Mark {
	if t.Parts > 0 {
		return t.part
	}
	return t.End
}

// Next returns an entry that follows, to which the caller adds the rest.
func (t *Tail) Next(now int64) commitlog.Entry {
	return commitlog.Entry{Number: t.End.Number + 1, Part: t.Parts, Parent: t.tip().Sum, Time: max(now, t.latest, t.End.Time)}
}

// Check returns ErrDiverged unless the entry follows. A first part may follow any unfinished commit.
func (t *Tail) Check(e commitlog.Entry) error {
	before := t.End
	if e.Part > 0 {
		before = t.tip()
	}
	switch {
	case e.Number != t.End.Number+1 || e.Part != 0 && e.Part != t.Parts:
		return fmt.Errorf("%w: it is part %d of commit %d, and part %d of commit %d is due", kv.ErrDiverged, e.Part, e.Number, t.Parts, t.End.Number+1)
	case e.Parent != before.Sum:
		return fmt.Errorf("%w: part %d of commit %d follows an entry with another checksum", kv.ErrDiverged, e.Part, e.Number)
	case e.Time < before.Time:
		return fmt.Errorf("%w: part %d of commit %d is older than the entry before it", kv.ErrDiverged, e.Part, e.Number)
	}
	return nil
}

// Add moves the tail past an entry that follows.
func (t *Tail) Add(e commitlog.Entry) {
	if e.Part == 0 {
		t.Void()
	}
	after := Mark{e.Position(), t.tip().Offset + int64(len(e.Writes)) + EntryOverhead}
	if t.latest = max(t.latest, e.Time); e.Last {
		*t = Tail{End: after, latest: t.latest}
	} else {
		t.Parts, t.part = t.Parts+1, after
	}
}

// Store is Add, and returns the records that keep the entries, without a timestamp. Only the last entry may be an unfinished part.
func (t *Tail) Store(generation uint32, entries []commitlog.Entry) (records []lsm.Entry) {
	var value []byte
	for i, e := range entries {
		dropped := t.Dropped && e.Part > 0
		if t.Add(e); dropped && !e.Last {
			continue
		}
		value = appendItem(value, Item{Entry: e, Offset: t.tip().Offset, Gap: dropped})
		if at := (Place{generation, e.Number}); !e.Last {
			records, value = appendPieces(records, at, e.Part, value), nil
		} else if len(value) >= packedSize || i+1 == len(entries) || !entries[i+1].Last {
			records, value = appendPieces(records, at, lastPart, value), nil
		}
	}
	return records
}

func appendPieces(records []lsm.Entry, at Place, part uint32, value []byte) []lsm.Entry {
	for piece := 0; piece*pieceSize <= len(value); piece++ {
		rest := value[piece*pieceSize:]
		records = append(records, lsm.Entry{Key: at.key(part, byte(piece)), Value: rest[:min(len(rest), pieceSize)]})
	}
	return records
}

// An Item is an entry as a record holds it: after its offset and the gap's flag, as one varint, and its length in 4 bytes.
type Item struct {
	commitlog.Entry
	Offset int64 // of its end
	Gap    bool  // the commit's other parts were not kept
}

// Mark returns the point just after the item.
func (i Item) Mark() Mark { return Mark{i.Position(), i.Offset} }

const lengthSize = 4

func appendItem(to []byte, i Item) []byte {
	if to == nil {
		to = make([]byte, 0, len(i.Writes)+EntryOverhead)
	}
	head := uint64(i.Offset) << 1
	if i.Gap {
		head |= 1
	}
	to = append(binary.AppendUvarint(to, head), make([]byte, lengthSize)...)
	start := len(to)
	to = i.Append(to)
	binary.BigEndian.PutUint32(to[start-lengthSize:], uint32(len(to)-start))
	return to
}

func cutItem(value []byte) (_ Item, rest []byte, _ error) {
	head, n := binary.Uvarint(value)
	if n <= 0 || len(value) < n+lengthSize || int64(binary.BigEndian.Uint32(value[n:])) > int64(len(value)-n-lengthSize) {
		return Item{}, nil, errMissing
	}
	start := n + lengthSize
	end := start + int(binary.BigEndian.Uint32(value[n:]))
	e, err := commitlog.Decode(value[start:end:end])
	if err != nil {
		return Item{}, nil, fmt.Errorf("%w: %w", errMissing, err)
	}
	return Item{Entry: e, Offset: int64(head >> 1), Gap: head&1 != 0}, value[end:], nil
}
