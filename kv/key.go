package kv

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// A Range is the keys k with Start <= k < End. Both ends are required.
type Range struct{ Start, End []byte }

// Empty reports whether no key can lie in the range.
func (r Range) Empty() bool { return bytes.Compare(r.Start, r.End) >= 0 }

// Holds reports whether key lies in the range.
func (r Range) Holds(key []byte) bool {
	return bytes.Compare(r.Start, key) <= 0 && bytes.Compare(key, r.End) < 0
}

// Within returns the part of the range that lies in another.
func (r Range) Within(outer Range) Range {
	if bytes.Compare(r.Start, outer.Start) < 0 {
		r.Start = outer.Start
	}
	if bytes.Compare(r.End, outer.End) > 0 {
		r.End = outer.End
	}
	return r
}

// CheckFirstByte refuses a key that is empty, or lies among a store's own records.
func CheckFirstByte(key []byte) error {
	if len(key) == 0 || key[0] < MinKeyByte {
		return fmt.Errorf("a key must start with a byte of %#x or more", MinKeyByte)
	}
	return nil
}

// CheckEncryptionKey accepts nil, which stands for no key.
func CheckEncryptionKey(key []byte) error {
	if n := len(key); key != nil && n != 16 && n != 24 && n != 32 {
		return fmt.Errorf("an encryption key has 16, 24 or 32 bytes, and this one has %d", n)
	}
	return nil
}

// PrefixRange returns the keys that start with prefix, which must hold a byte
// other than 0xff.
func PrefixRange(prefix []byte) Range {
	return Range{Start: prefix, End: PrefixEnd(prefix)}
}

// PrefixEnd returns the lowest key above all that start with prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(prefix[:i:i], prefix[i]+1)
		}
	}
	return nil
}

// KeyStart returns a key's first eight bytes as a number, which settles most comparisons.
func KeyStart(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var start [8]byte
	copy(start[:], key)
	return binary.BigEndian.Uint64(start[:])
}

// CommonPrefix returns how many bytes two keys begin with alike.
func CommonPrefix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
