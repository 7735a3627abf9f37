package tabular

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/value"
)

// A Notation is a way to write numbers.
type Notation byte

// The notations.
const (
	Bare  Notation = 0   // 1234.5
	Point Notation = '.' // 1,234.5
	Comma Notation = ',' // 1.234,5
)

// Thousands may also be set off by an apostrophe or a space.
var grouped = map[Notation]*regexp.Regexp{
	Point: regexp.MustCompile(`^-?[1-9]\d{0,2}([,'’ \x{a0}\x{202f}]\d{3})+(\.\d+)?$`),
	Comma: regexp.MustCompile(`^-?[1-9]\d{0,2}([.'’ \x{a0}\x{202f}]\d{3})+(,\d+)?$`),
}

// Parse reads a number. It also returns it in bare notation, for [Exact].
func (n Notation) Parse(text string) (number value.Value, bare string, ok bool) {
	if text == "" || !strings.ContainsAny(text[:1], "0123456789-+.,") {
		return value.Null, "", false
	}
	if n != Bare {
		// Digits between plain spaces, and no more, are as likely a telephone number.
		if strings.Trim(text, "-0123456789 ") != "" && grouped[n].MatchString(text) {
			text = strings.Map(n.dropGroupMark, text)
		}
		if n == Comma && strings.Contains(text, ".") {
			return value.Null, "", false
		}
		text = strings.Replace(text, string(rune(n)), ".", 1)
	}
	number, ok = value.ParseNumber(text)
	return number, text, ok
}

func (n Notation) dropGroupMark(r rune) rune {
	if r == rune(n) || r == '-' || '0' <= r && r <= '9' {
		return r
	}
	return -1
}

// Other returns another notation in which the text is a number.
func (n Notation) Other(text string) (other Notation, found bool) {
	for _, other := range []Notation{Comma, Point} {
		if other == n {
			continue
		}
		if _, _, ok := other.Parse(text); ok {
			return other, true
		}
	}
	return n, false
}

// MayMarkThousands reports whether the point in a bare number, as in 1.200, may be a mark between thousands.
func MayMarkThousands(text string) bool {
	return len(text) > 4 && text[len(text)-4] == '.' && grouped[Comma].MatchString(text)
}

// Exact reports whether a number keeps all that its text says. It does not if there is a
// leading zero or plus sign, as in a postcode or telephone number, or more digits than it can hold.
func Exact(number value.Value, bare string) bool {
	digits := strings.TrimPrefix(bare, "-")
	switch {
	case digits[0] == '+' || strings.HasSuffix(digits, "."):
		return false
	case len(digits) > 1 && digits[0] == '0' && '0' <= digits[1] && digits[1] <= '9':
		return false
	case number.Kind() == value.KindInt:
		return true
	case Overflows(number, bare):
		return false
	case len(digits) <= 15 && !strings.ContainsAny(digits, "eE"):
		return true
	}
	written := significantDigits(digits)
	rounded := strconv.FormatFloat(math.Abs(number.Real()), 'e', max(len(written)-1, 0), 64)
	shortest := strconv.FormatFloat(math.Abs(number.Real()), 'e', -1, 64)
	return written == significantDigits(rounded) || written == significantDigits(shortest)
}

// Overflows reports whether a whole number became a real for want of room.
func Overflows(number value.Value, bare string) bool {
	return number.Kind() == value.KindReal && !strings.ContainsAny(bare, ".eE")
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "0")
}
