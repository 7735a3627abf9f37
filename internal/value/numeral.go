package value

import (
	"math"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/value/decimal"
)

// ParseNumber reads all of s as a decimal numeral with an optional sign. It is a
// real if it has a point or an exponent, or is too large for an integer.
func ParseNumber(s string) (Value, bool) {
	n := scanNumeral(s)
	if !n.found || n.rest != "" || isSpace(s[0]) {
		return Null, false
	}
	return n.number(), true
}

// A numeral is the longest prefix of some text that spells a number.
type numeral struct {
	found, negative bool
	isReal          bool   // it has a point or an exponent
	whole, fraction string // digits
	exponent        int
	rest            string // the text after it
}

func scanNumeral(s string) (n numeral) {
	n.negative, s = cutSign(trimSpace(s))
	n.whole, s = cutDigits(s)
	if s != "" && s[0] == '.' {
		n.isReal = true
		n.fraction, s = cutDigits(s[1:])
	}
	if n.whole == "" && n.fraction == "" {
		return numeral{}
	}
	if s != "" && s[0]|0x20 == 'e' {
		negative, unsigned := cutSign(s[1:])
		if digits, rest := cutDigits(unsigned); digits != "" {
			const beyondAnyReal = 100_000
			exponent, _ := strconv.Atoi(digits) // clamped if out of range
			n.isReal, n.exponent, s = true, min(exponent, beyondAnyReal), rest
			if negative {
				n.exponent = -n.exponent
			}
		}
	}
	n.found, n.rest = true, s
	return n
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func trimSpace(s string) string {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	return s
}

func cutSign(s string) (negative bool, rest string) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[0] == '-', s[1:]
	}
	return false, s
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return s[:i], s[i:]
}

// alone reports whether only white space follows the numeral.
func (n numeral) alone() bool { return n.found && trimSpace(n.rest) == "" }

// beforeZeroByte reports whether a zero byte follows the numeral, which to
// SQLite's reader of reals is the end of the text, but not to its reader of integers.
func (n numeral) beforeZeroByte() bool { return strings.HasPrefix(trimSpace(n.rest), "\x00") }

// integer returns the whole part, clamped if it does not fit.
func (n numeral) integer() (i int64, fits bool) {
	if n.whole == "" {
		return 0, true
	}
	magnitude, _ := strconv.ParseUint(n.whole, 10, 64) // clamped if out of range
	if n.negative {
		return int64(-min(magnitude, 1<<63)), magnitude <= 1<<63
	}
	return int64(min(magnitude, math.MaxInt64)), magnitude <= math.MaxInt64
}

// real rounds the digits that fit in 64 bits, and like SQLite ignores the others.
func (n numeral) real() float64 {
	const full = (math.MaxUint64 - 9) / 10
	var mantissa uint64
	scale := n.exponent + len(n.whole)
	for _, digits := range [...]string{n.whole, n.fraction} {
		for i := 0; i < len(digits) && mantissa < full; i++ {
			mantissa = mantissa*10 + uint64(digits[i]-'0')
			scale--
		}
	}
	var f float64
	if mantissa < 1<<53 && -22 <= scale && scale <= 0 { // both operands are exact
		f = float64(mantissa) / math.Pow10(-scale)
	} else {
		digits := strconv.FormatUint(mantissa, 10)
		f = decimal.Number{Digits: digits, Point: len(digits) + scale}.Float()
	}
	if n.negative {
		return -f
	}
	return f
}

// number returns an integer where the numeral spells one that fits, else a real.
func (n numeral) number() Value {
	if !n.isReal {
		if i, fits := n.integer(); fits {
			return Int(i)
		}
	}
	return Real(n.real())
}
