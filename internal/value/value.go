// Package value holds SQL values with SQLite's rules for converting, comparing
// and computing them, and their stored encodings.
package value

import "math"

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
