package value

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
)

// A key starts with a tag. An integer's tag also gives its length, so that
// longer positive numbers sort later and longer negative ones earlier.
const (
	tagNull     = 0x05
	tagBelowInt = 0x10 // a real below every integer
	tagZero     = 0x19 // minus or plus the length, 1 to 8, for the other integers
	tagAboveInt = 0x22 // a real above every integer
	tagText     = 0x30
	tagBlob     = 0x40

	markWhole    = 0x00 // the number is the integer just written
	markFraction = 0x01 // it lies between that integer and the next; its bits follow

	endOfString = 0x00
	escape      = 0x01 // 0x00 is written 0x01 0x01, and 0x01 is written 0x01 0x02
)

var errBadKey = fmt.Errorf("%w: a key cannot be decoded", sqlerr.ErrCorrupt)

// AppendKey appends v so that byte order is Compare's order, or its reverse if
// desc. Values that compare equal get the same bytes, and no key is a prefix of another.
func AppendKey(dst []byte, v Value, c Collation, desc bool) []byte {
	start := len(dst)
	switch v.kind {
	case KindNull:
		dst = append(dst, tagNull)
	case KindInt:
		dst = append(appendKeyInt(dst, int64(v.bits)), markWhole)
	case KindReal:
		dst = appendKeyReal(dst, math.Float64frombits(v.bits))
	case KindText:
		dst = appendKeyText(append(dst, tagText), v.data, c)
	case KindBlob:
		dst = appendKeyString(append(dst, tagBlob), v.data)
	}
	if desc {
		invert(dst[start:])
	}
	return dst
}

// AppendKeyPrefix appends the bytes that start the key of every text, or every
// blob, that starts with v.
func AppendKeyPrefix(dst []byte, v Value, c Collation, desc bool) []byte {
	dst = AppendKey(dst, v, c, desc)
	return dst[:len(dst)-1]
}

func appendKeyInt(dst []byte, n int64) []byte {
	size := (bits.Len64(uint64(n)) + 7) / 8
	tag := tagZero + size
	if n < 0 {
		size = max(1, (bits.Len64(uint64(^n))+7)/8)
		tag = tagZero - size
	}
	return appendBigEndian(append(dst, byte(tag)), uint64(n), size)
}

func appendBigEndian(dst []byte, n uint64, size int) []byte {
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(n>>shift))
	}
	return dst
}

func appendKeyReal(dst []byte, f float64) []byte {
	switch floor := math.Floor(f); {
	case f < -0x1p63:
		dst = append(dst, tagBelowInt)
	case f >= 0x1p63:
		dst = append(dst, tagAboveInt)
	case f == floor:
		return append(appendKeyInt(dst, int64(f)), markWhole)
	default:
		dst = append(appendKeyInt(dst, int64(floor)), markFraction)
	}
	ordered := math.Float64bits(f) ^ 1<<63
	if f < 0 {
		ordered = ^math.Float64bits(f)
	}
	return binary.BigEndian.AppendUint64(dst, ordered)
}

func appendKeyText(dst []byte, s string, c Collation) []byte {
	if c != NoCase || strings.IndexByte(s, 0) >= 0 {
		return appendKeyString(dst, c.Fold(s))
	}
	// Lowering the letters where they land spares the copy that Fold would make.
	start := len(dst)
	dst = appendKeyString(dst, s)
	for i := start; i < len(dst); i++ {
		dst[i] = lowerByte(dst[i])
	}
	return dst
}

func appendKeyString(dst []byte, s string) []byte {
	dst = slices.Grow(dst, len(s)+1)
	start := 0
	for i := range len(s) {
		if s[i] <= escape {
			dst = append(append(dst, s[start:i]...), escape, s[i]+1)
			start = i + 1
		}
	}
	return append(append(dst, s[start:]...), endOfString)
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// KeyIsExact reports whether DecodeKey gives v back as it is, rather than some
// value equal to it, in a column of this collation and affinity.
func KeyIsExact(v Value, c Collation, a Affinity) bool {
	switch v.kind {
	case KindReal:
		f := math.Float64frombits(v.bits)
		if f != math.Floor(f) || f < -0x1p63 || f >= 0x1p63 {
			return true
		}
		return a == AffinityReal && v.bits != 1<<63 // not -0.0
	case KindInt:
		return a != AffinityReal
	case KindText:
		return c == Binary || c.Fold(v.data) == v.data
	default:
		return true
	}
}

// KeySize returns the length of the value that key starts with.
func KeySize(key []byte, desc bool) (int, error) {
	if len(key) == 0 {
		return 0, errBadKey
	}
	var flip byte
	if desc {
		flip = 0xff
	}
	size := 0
	switch tag := int(key[0] ^ flip); {
	case tag == tagNull:
		size = 1
	case tag == tagBelowInt || tag == tagAboveInt:
		size = 9
	case tag > tagBelowInt && tag < tagAboveInt:
		size = 2 + max(tag-tagZero, tagZero-tag)
		if size <= len(key) && key[size-1]^flip != markWhole {
			size += 8
		}
	case tag == tagText || tag == tagBlob:
		size = bytes.IndexByte(key, endOfString^flip) + 1
	}
	if size == 0 || size > len(key) {
		return 0, errBadKey
	}
	return size, nil
}

// DecodeKey returns the value of a key that KeySize has measured. A whole number
// is an integer unless the affinity is real.
func DecodeKey(key []byte, a Affinity, desc bool) Value {
	if desc {
		var room [32]byte
		key = append(room[:0], key...)
		invert(key)
	}
	tag := int(key[0])
	switch {
	case tag == tagNull:
		return Null
	case tag == tagText:
		return Text(unescapeKey(key[1 : len(key)-1]))
	case tag == tagBlob:
		return Blob(unescapeKey(key[1 : len(key)-1]))
	case tag == tagBelowInt || tag == tagAboveInt || len(key) > 2+max(tag-tagZero, tagZero-tag):
		ordered := binary.BigEndian.Uint64(key[len(key)-8:])
		if ordered>>63 == 0 {
			return Real(math.Float64frombits(^ordered))
		}
		return Real(math.Float64frombits(ordered ^ 1<<63))
	}
	var n int64
	if tag < tagZero {
		n = -1
	}
	for _, b := range key[1 : len(key)-1] {
		n = n<<8 | int64(b)
	}
	if a == AffinityReal {
		return Real(float64(n))
	}
	return Int(n)
}

// NaturalKey returns the value and the length of what key starts with, if that is the commonest part of
// a key: a whole number, not negative, in ascending order. Otherwise the length is zero.
func NaturalKey(key []byte) (n int64, size int) {
	if len(key) == 0 || key[0]-tagZero > 8 {
		return 0, 0
	}
	mark := 1 + int(key[0]-tagZero)
	if mark >= len(key) || key[mark] != markWhole {
		return 0, 0
	}
	for _, b := range key[1:mark] {
		n = n<<8 | int64(b)
	}
	return n, mark + 1
}

// BorrowKey is DecodeKey, but borrows text or a blob that the key holds as it is.
func BorrowKey(key []byte, a Affinity, desc bool) Value {
	if desc || key[0] < tagText || bytes.IndexByte(key, escape) >= 0 {
		return DecodeKey(key, a, desc)
	}
	if key[0] == tagText {
		return Text(borrow(key[1 : len(key)-1]))
	}
	return Blob(borrow(key[1 : len(key)-1]))
}

func unescapeKey(b []byte) string {
	if bytes.IndexByte(b, escape) < 0 {
		return string(b)
	}
	plain := make([]byte, 0, len(b))
	for i := 0; i < len(b); i++ {
		if b[i] == escape && i+1 < len(b) {
			i++
			plain = append(plain, b[i]-1)
		} else {
			plain = append(plain, b[i])
		}
	}
	return string(plain)
}
