package catalog

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// This file says when a row has expired, and keeps the time of the last commit.
//
// An expiring index sorts rows by the moment from which their life is counted. So at any time the expired rows are one
// range at its low end, and the entry after that range tells when the next one is due. Times are in Unix milliseconds.

// MaxExpirySeconds bounds EXPIRE AFTER, so that a real holds any deadline to the millisecond. It is over 3,000 years.
const MaxExpirySeconds = 100_000_000_000

// An Expiry is the EXPIRE AFTER of an index.
type Expiry struct {
	Seconds int64 `json:"seconds"`
}

// Cutoff returns the highest value that has expired at a time.
func (e *Expiry) Cutoff(now int64) value.Value {
	return value.Real(float64(now-1000*e.Seconds) / 1000)
}

// Covers reports whether a row whose index starts with v has expired at a time.
func (e *Expiry) Covers(v value.Value, now int64) bool {
	return !v.IsNull() && value.Compare(v, e.Cutoff(now), value.Binary) <= 0
}

// dueAt returns the first time that Covers a number, or else a time that is very far off.
func (e *Expiry) dueAt(v value.Value) int64 {
	const farthest = 1 << 52
	due := int64(min(max(math.Floor(1000*v.Real()), -farthest), farthest)) + 1000*e.Seconds
	if !e.Covers(v, due) {
		due++
	}
	return due
}

// Expired returns the entries of an expiring index that have expired at a time.
func (x *Index) Expired(now int64) kv.Range { return x.upTo(x.Expiry.Cutoff(now)) }

func (x *Index) upTo(highest value.Value) kv.Range {
	r := x.RangeAt(x.Prefix(), 0)
	r.Bound([]value.Value{highest}, true, false)
	return r.Range
}

// OldestFirst opens a cursor on a range of an expiring index. It starts beyond the key after, unless that is nil.
func (x *Index) OldestFirst(r kv.Reader, keys kv.Range, after []byte) kv.Cursor {
	reverse := x.Parts[0].Desc
	if after != nil {
		if keys = x.Beyond(keys, after, reverse).Within(keys); keys.Empty() {
			keys = kv.Range{Start: x.Prefix(), End: x.Prefix()}
		}
	}
	return x.Reader(r, nil).Scan(keys, reverse)
}

// NextDue returns the time at which the oldest row beyond the entry after expires, if any ever does.
func (x *Index) NextDue(r kv.Reader, after []byte) (due int64, found bool, _ error) {
	cursor := x.OldestFirst(r, x.upTo(value.Real(math.Inf(1))), after)
	defer cursor.Close()
	if !cursor.Next() {
		return 0, false, cursor.Err()
	}
	var first [1]value.Value
	if err := x.BorrowParts(cursor.Key(), first[:]); err != nil {
		return 0, false, err
	}
	return x.Expiry.dueAt(first[0]), true, nil
}

// ExpiringIndexes yields every index with EXPIRE AFTER, whoever owns it.
func (s *Schema) ExpiringIndexes() iter.Seq[*Index] { return s.expiringIndexes.Under(nil) }

// HasExpiry reports whether anything in the database depends on the time.
func (s *Schema) HasExpiry() bool { return s.expiring > 0 || s.SetStates }

// CommitTime returns the time of the last commit that was made while the schema had expiry, or else zero.
func CommitTime(r kv.Reader) (int64, error) {
	data, found, err := r.Get(layout.Clock.Prefix())
	if err != nil || !found {
		return 0, err
	}
	stored, size := binary.Varint(data)
	if size <= 0 {
		return 0, fmt.Errorf("%w: the time of the last commit cannot be read", sqlerr.ErrCorrupt)
	}
	return stored, nil
}

// SetCommitTime stores a transaction's time, unless the stored one is as late.
func SetCommitTime(tx kv.Tx, now int64) error {
	stored, err := CommitTime(tx)
	if err == nil && now > stored {
		tx.Incidental(func() { err = tx.Put(layout.Clock.Prefix(), binary.AppendVarint(nil, now)) })
	}
	return err
}
