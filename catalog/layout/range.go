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
	unique int     // how many of next end a unique index's key unless one is NULL, or 0
	room   *[]byte // in whose spare capacity new ends are built, or nil
}

// RangeAt returns the keys that start with prefix, which holds the first fixed parts.
func (x *Keys) RangeAt(prefix []byte, fixed int) KeyRange { return x.RangeIn(nil, prefix, fixed) }

// RangeIn is RangeAt for a caller that makes one range after another. The range keeps its ends in room, and
// so allocates nothing once that has grown. It is valid until room is used again.
func (x *Keys) RangeIn(room *[]byte, prefix []byte, fixed int) KeyRange {
	if room != nil {
		*room = (*room)[:0]
	}
	r := KeyRange{prefix: prefix, next: x.shape.Order[fixed:], room: room}
	if x.shape.Unique {
		r.unique = max(0, x.shape.Declared-fixed)
	}
	r.Start, r.End = prefix, r.after(prefix)
	return r
}

// join returns a new key: start, and then values as the next parts.
func (r *KeyRange) join(start []byte, values ...value.Value) []byte {
	var room []byte
	if r.room != nil {
		room = *r.room
	}
	used := len(room)
	room = append(room, start...)
	for i, v := range values {
		room = r.next[i].Append(room, v)
	}
	if r.room != nil {
		*r.room = room
	}
	return slices.Clip(room[used:])
}

// after returns the lowest key above all that start with key, whose first byte is never 0xff.
func (r *KeyRange) after(key []byte) []byte {
	for key[len(key)-1] == 0xff {
		key = key[:len(key)-1]
	}
	end := r.join(key)
	end[len(end)-1]++
	return end
}

// NotNull leaves out the keys whose next part is NULL.
func (r *KeyRange) NotNull() {
	r.cut(r.join(r.prefix, value.Null), false, true)
}

// Bound keeps the keys whose next parts, as a row, compare above values, or below
// them if upper. Those parts must all have one direction.
func (r *KeyRange) Bound(values []value.Value, upper, exclusive bool) {
	if null := slices.IndexFunc(values, value.Value.IsNull); null >= 0 {
		values, exclusive = values[:null], true // no row that ties up to here compares either way
	}
	r.cut(r.join(r.prefix, values...), upper, exclusive)
	if upper {
		r.NotNull()
	}
}

// NoteNullInPrefix says that one of the fixed parts is NULL, which BoundByKey needs to know.
func (r *KeyRange) NoteNullInPrefix() { r.unique = 0 }

// BoundByKey keeps the keys that lie on one side of those whose next parts are values: the side on which the
// first of those parts rises, or falls if upper. The parts may differ in direction, and NULL is a value like any
// other. A unique index's key ends with its own parts unless one is NULL, and then so does the bound.
func (r *KeyRange) BoundByKey(values []value.Value, upper, exclusive bool) {
	if 0 < r.unique && r.unique < len(values) && !slices.ContainsFunc(values[:r.unique], value.Value.IsNull) {
		values = values[:r.unique]
	}
	r.cut(r.join(r.prefix, values...), upper, exclusive)
}

// StartsWith keeps the keys whose next part is of v's kind, text or blob, and starts with it.
func (r *KeyRange) StartsWith(v value.Value) {
	key := value.AppendKeyPrefix(slices.Clip(r.prefix), v, r.next[0].Collation, r.next[0].Desc)
	r.cut(key, false, false)
	r.cut(key, true, false)
}

// cut moves one end of the range to the keys that start with key.
func (r *KeyRange) cut(key []byte, upper, exclusive bool) {
	atEnd := upper != r.next[0].Desc
	if atEnd != exclusive {
		key = r.after(key)
	}
	if atEnd && bytes.Compare(key, r.End) < 0 {
		r.End = key
	} else if !atEnd && bytes.Compare(key, r.Start) > 0 {
		r.Start = key
	}
}
