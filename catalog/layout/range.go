package layout

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A KeyRange is the keys of an index that share their first parts, narrowed by
// bounds on the parts that follow.
type KeyRange struct {
	kv.Range
	prefix []byte
	next   []KeyPart
}

// RangeAt returns the keys that start with prefix, which holds the first fixed parts.
func (x *Keys) RangeAt(prefix []byte, fixed int) KeyRange {
	return KeyRange{kv.PrefixRange(prefix), slices.Clip(prefix), x.shape.Order[fixed:]}
}

// NotNull leaves out the keys whose next part is NULL.
func (r *KeyRange) NotNull() {
	r.cut(r.next[0].Append(r.prefix, value.Null), false, true)
}

// Bound keeps the keys whose next parts, as a row, compare above values, or below
// them if upper. Those parts must all have one direction.
func (r *KeyRange) Bound(values []value.Value, upper, exclusive bool) {
	key := r.prefix
	for i, v := range values {
		if v.IsNull() {
			exclusive = true // no row that ties up to here compares either way
			break
		}
		key = r.next[i].Append(key, v)
	}
	r.cut(key, upper, exclusive)
	if upper {
		r.NotNull()
	}
}

// StartsWith keeps the keys whose next part is of v's kind, text or blob, and starts with it.
func (r *KeyRange) StartsWith(v value.Value) {
	key := value.AppendKeyPrefix(r.prefix, v, r.next[0].Collation, r.next[0].Desc)
	r.cut(key, false, false)
	r.cut(key, true, false)
}

// cut moves one end of the range to the keys that start with key.
func (r *KeyRange) cut(key []byte, upper, exclusive bool) {
	atEnd := upper != r.next[0].Desc
	if atEnd != exclusive {
		key = kv.PrefixEnd(key)
	}
	if atEnd && bytes.Compare(key, r.End) < 0 {
		r.End = key
	} else if !atEnd && bytes.Compare(key, r.Start) > 0 {
		r.Start = key
	}
}
