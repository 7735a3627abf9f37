package logrec

import (
	"bytes"
	"fmt"
	"iter"
	"math"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/local/lsm"
)

// errMissing is damage, unless a trim has come between. Only the caller can tell.
var errMissing = fmt.Errorf("%w: a record of the commit log is missing or malformed", sqlerr.ErrCorrupt)

// Commits yields the last part of each commit from a place on, and then an error, since the caller
// knows where the log ends and stops there. The items have memory of their own.
func Commits(files *lsm.FileSet, from Place) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		it := files.Iterate(false)
		defer it.Close()
		it.Seek(from.key(lastPart, 0))
		for next := from; ; {
			value := nextCommitRecord(it, next)
			for first := true; first || len(value) > 0; first = false {
				item, rest, err := cutItem(value)
				if value = rest; err == nil && item.Number < next.Number && len(rest) > 0 {
					continue
				}
				if err == nil && item.Number != next.Number {
					err = errMissing
				}
				if next.Number++; !yield(item, err) || err != nil {
					return
				}
			}
		}
	}
}

// nextCommitRecord returns the first at or after a place, or nil, and steps past its first piece. The next one is mostly there, which spares a seek.
func nextCommitRecord(it *lsm.Iterator, from Place) []byte {
	if sought := from.key(lastPart, 0); it.Valid() && bytes.Compare(it.Key(), sought) < 0 {
		it.Seek(sought)
	}
	for it.Valid() {
		at, part, ok := parseKey(it.Key())
		if !ok || at.Generation != from.Generation {
			break
		}
		if part == lastPart {
			first := bytes.Clone(it.Entry().Value)
			it.Next()
			return withLaterPieces(it.Files(), at, part, first)
		}
		it.Seek(at.key(lastPart, 0))
	}
	return nil
}

// withLaterPieces appends to a record's first piece.
func withLaterPieces(files *lsm.FileSet, at Place, part uint32, value []byte) []byte {
	for piece := 1; len(value) == piece*pieceSize; piece++ {
		value = append(value, files.Get(at.key(part, byte(piece)), newest).Value...)
	}
	return value
}

// Part returns a part that is not its commit's last.
func Part(files *lsm.FileSet, at Place, part uint32) (Item, error) {
	item, _, err := cutItem(withLaterPieces(files, at, part, files.Get(at.key(part, 0), newest).Value))
	return item, err
}

// Last returns the last commit of a started log, unless all are trimmed. It steps over no trimmed record.
func Last(files *lsm.FileSet, s State) (last Item, found bool, err error) {
	it := files.Iterate(true)
	defer it.Close()
	for below := (Place{s.Generation, math.MaxUint64}); ; below.Number-- {
		if it.Seek(below.key(lastPart, math.MaxUint8)); !it.Valid() {
			return Item{}, false, nil
		}
		at, part, ok := parseKey(it.Key())
		if !ok || at.Generation != s.Generation || at.Number <= s.Trimmed.Number {
			return Item{}, false, nil
		}
		if below = at; part == lastPart {
			for last, err = range Commits(files, at) {
				break
			}
			return last, err == nil, err
		}
	}
}
