// Package value holds SQL values with SQLite's rules for converting, comparing
// and computing them, and their stored encodings.
//
//	value.Add(value.Text("1.5 kg"), value.Int(2)) // the real 3.5
//
// This package is internal to Sett and may change.
package value

import (
	"fmt"
	"math"
	"unsafe"
)

// MaxSize is the most bytes that text or a blob may hold.
const MaxSize = 1_000_000_000

// ErrTooBig refuses text or a blob longer than MaxSize.
var ErrTooBig = fmt.Errorf("string or blob too big: the limit is %d bytes", MaxSize)

// A Kind is a storage class.
type Kind uint8

// The storage classes.
const (
	KindNull Kind = iota
	KindInt
	KindReal
	KindText
	KindBlob
)

// String returns the name that typeof() gives.
func (k Kind) String() string {
	return [...]string{"null", "integer", "real", "text", "blob"}[k]
}

// A Value is immutable. The zero Value is NULL, and a real is never NaN.
type Value struct {
	kind Kind
	json bool   // text made by a JSON function, which another one embeds unquoted
	bits uint64 // an integer, or a real's bits
	data string // text or a blob
}

// Null is SQL's NULL.
var Null Value

// Int returns an integer.
func Int(n int64) Value { return Value{kind: KindInt, bits: uint64(n)} }

// Real returns a real, or NULL for NaN.
func Real(f float64) Value {
	if math.IsNaN(f) {
		return Null
	}
	return Value{kind: KindReal, bits: math.Float64bits(f)}
}

// Text returns text, which may hold any bytes.
func Text(s string) Value { return Value{kind: KindText, data: s} }

// Blob returns a blob of the string's bytes.
func Blob(s string) Value { return Value{kind: KindBlob, data: s} }

// Bool returns 1 or 0.
func Bool(b bool) Value {
	if b {
		return Int(1)
	}
	return Int(0)
}

// Kind returns the storage class.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// JSON returns text that JSON functions embed as it is, rather than as a string.
func JSON(s string) Value { return Value{kind: KindText, json: true, data: s} }

// IsJSON reports whether v was made by [JSON].
func (v Value) IsJSON() bool { return v.json }

// Plain returns v without the mark of [JSON], which does not outlive an expression.
func (v Value) Plain() Value {
	v.json = false
	return v
}

// Identical reports whether a and b have the same kind and the same bits or bytes.
func Identical(a, b Value) bool { return a.kind == b.kind && a.bits == b.bits && a.data == b.data }

// QuickHash is equal for values that are [Identical]. It is for a cache, where a collision costs little:
// of long text it reads only a part, and it has no seed. Its high bits are the best.
func (v Value) QuickHash() uint64 {
	const odd = 0x9e3779b97f4a7c15
	s, hash := v.data, v.bits
	switch n := len(s); {
	case n >= 4:
		// The four words overlap as they must, so that no branch depends on the length.
		word := func(s string) uint64 {
			_ = s[3]
			return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24
		}
		inset := min(n>>3, 1) << 2
		hash = (word(s)<<32|word(s[inset:]))*odd ^ (word(s[n-4-inset:])<<32 | word(s[n-4:]))
	case n > 0:
		hash = uint64(s[0])<<16 | uint64(s[n/2])<<8 | uint64(s[n-1])
	}
	return (hash ^ hash>>32) * odd
}

// Equal is [Identical], in the form that go-cmp looks for. It is not SQL's equality.
func (v Value) Equal(other Value) bool { return Identical(v, other) }

// Size returns roughly how many bytes of memory v holds.
func (v Value) Size() int { return int(unsafe.Sizeof(v)) + len(v.data) }

func (v Value) isNumber() bool { return v.kind == KindInt || v.kind == KindReal }
