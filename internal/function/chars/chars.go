// Package chars reads and writes text as SQLite does. Unlike unicode/utf8 it lets
// ill-formed text through, and it builds no text longer than a value may be.
//
//	chars.Encode(0xD800) // "\xed\xa0\x80", a lone surrogate
//
// This package is internal to Sett and may change.
package chars

import (
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// BeforeZero returns s up to its first zero byte, where many functions see its end.
func BeforeZero(s string) string {
	if end := strings.IndexByte(s, 0); end >= 0 {
		return s[:end]
	}
	return s
}

// Cut splits off the first character: a lead byte with all the continuation bytes
// after it, or any other single byte.
func Cut(s string) (first, rest string) {
	n := min(1, len(s))
	if s != "" && s[0] >= 0xC0 {
		for n < len(s) && !utf8.RuneStart(s[n]) {
			n++
		}
	}
	return s[:n], s[n:]
}

// Count returns how many characters [Cut] finds in s.
func Count(s string) int {
	n := 0
	for ; s != ""; n++ {
		_, s = Cut(s)
	}
	return n
}

// Decode returns the code of the first character, or 0 if s is empty.
func Decode(s string) (code uint32, rest string) {
	if s == "" {
		return 0, ""
	}
	if s[0] < 0xC0 {
		return uint32(s[0]), s[1:]
	}
	first, rest := Cut(s)
	code = uint32(first[0] & (0xFF >> bits.LeadingZeros8(^first[0])))
	for i := 1; i < len(first); i++ {
		code = code<<6 | uint32(first[i]&0x3F)
	}
	if code < utf8.RuneSelf || utf16.IsSurrogate(rune(code)) {
		code = utf8.RuneError
	}
	return code, rest
}

// Encode returns the low 21 bits of code in UTF-8, even if they are no character.
func Encode(code uint32) string {
	tail := func(shift int) byte { return 0x80 | byte(code>>shift)&0x3F }
	switch {
	case utf8.ValidRune(rune(code)):
		return string(rune(code))
	case code < 0x10000:
		return string([]byte{0xE0 | byte(code>>12), tail(6), tail(0)})
	}
	return string([]byte{0xF0 | byte(code>>18)&7, tail(12), tail(6), tail(0)})
}

// CutHex reads exactly n hexadecimal digits, eight at most.
func CutHex(s string, n int) (code uint32, rest string, ok bool) {
	if len(s) < n {
		return 0, s, false
	}
	parsed, err := strconv.ParseUint(s[:n], 16, 32)
	if err != nil {
		return 0, s, false
	}
	return uint32(parsed), s[n:], true
}

// CutDigits splits s after its leading decimal digits.
func CutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return s[:n], s[n:]
}
