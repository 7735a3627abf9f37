// Package redis lists the sorted-set commands, and holds Redis's rules for their arguments and scores.
//
//	redis.MinScore(value.Text("(0")) // 5e-324, the least score that the bound lets in
//
// This package is internal to Sett and may change.
package redis

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/value"
)

// A Reader turns an argument, which is not NULL, into the value that SQL is to use.
// Its errors have Redis's words.
type Reader func(arg value.Value) (value.Value, error)

func refuse(reason string, arg value.Value) (value.Value, error) {
	return value.Null, Refuse(reason, "%s: %.40q", reason, arg.Text())
}

// Text reads a key, a member or a pattern.
func Text(arg value.Value) (value.Value, error) { return value.Text(arg.Text()), nil }

// Score reads a score or an increment.
func Score(arg value.Value) (value.Value, error) { return float(arg, "value is not a valid float") }

// Weight reads a factor of WEIGHTS.
func Weight(arg value.Value) (value.Value, error) { return float(arg, "weight value is not a float") }

// Timeout reads a number of seconds.
func Timeout(arg value.Value) (value.Value, error) {
	seconds, err := float(arg, "timeout is not a float or out of range")
	switch {
	case seconds.Real() < 0:
		return refuse("timeout is negative", arg)
	case seconds.Real() > math.MaxInt64/1000:
		return refuse("timeout is out of range", arg)
	}
	return seconds, err
}

func isNumber(arg value.Value) bool {
	return arg.Kind() == value.KindInt || arg.Kind() == value.KindReal
}

func float(arg value.Value, refusal string) (value.Value, error) {
	if isNumber(arg) {
		return value.Real(arg.Real()), nil
	}
	f, err := parseFloat(arg.Text())
	if err != nil {
		return refuse(refusal, arg)
	}
	return value.Real(f), nil
}

// parseFloat reads what C's strtod does, but for NaN. A number that is too large
// or too small gives infinity or zero, with strconv.ErrRange.
func parseFloat(text string) (float64, error) {
	text = value.Lower(text)
	digits, _, _ := strings.Cut(text, "e")
	if strings.Contains(text, "x") {
		var hasExponent bool
		if digits, _, hasExponent = strings.Cut(text, "p"); !hasExponent {
			text += "p0" // which Go asks of a hexadecimal number
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case math.IsNaN(f) || strings.Contains(text, "_"):
		return 0, strconv.ErrSyntax
	case f == 0 && err == nil && strings.ContainsAny(digits, "123456789abcdef"):
		return f, strconv.ErrRange
	}
	return f, err
}

// Integer reads any 64-bit integer.
func Integer(arg value.Value) (value.Value, error) {
	return Between(math.MinInt64, math.MaxInt64, NotInteger)(arg)
}

// Milliseconds returns a reader of a time in units of so many milliseconds.
func Milliseconds(unit int64) Reader {
	return func(arg value.Value) (value.Value, error) {
		n, err := Integer(arg)
		if n.Int() > math.MaxInt64/unit || n.Int() < math.MinInt64/unit {
			return refuse(invalidExpireTime, arg)
		}
		return value.Int(n.Int() * unit), err
	}
}

// AtLeast returns a reader of the integers from least on.
func AtLeast(least int64, refusal string) Reader { return Between(least, math.MaxInt64, refusal) }

// Between returns a reader of the integers from least to most. As text they have no plus sign or leading zero.
func Between(least, most int64, refusal string) Reader {
	return func(arg value.Value) (value.Value, error) {
		n := value.AffinityInteger.Apply(arg.Plain())
		if !isNumber(arg) {
			parsed, _ := strconv.ParseInt(arg.Text(), 10, 64)
			if n = value.Int(parsed); n.Text() != arg.Text() {
				return refuse(refusal, arg)
			}
		}
		if n.Kind() != value.KindInt || n.Int() < least || n.Int() > most {
			return refuse(refusal, arg)
		}
		return n, nil
	}
}

// Cursor reads that of SCAN and ZSCAN.
func Cursor(arg value.Value) (value.Value, error) {
	const reason = "invalid cursor"
	n, err := Between(0, 0, reason)(arg)
	if err != nil {
		return n, Refuse(reason, "%s (it is always 0, since one call gives every match): %.40q", reason, arg.Text())
	}
	return n, nil
}

// Within returns a reader of the integers from least to most, which gives Redis's reason only for another integer.
// The error's own text has the explanation.
func Within(least, most int64, reason, explanation string) Reader {
	read := Between(least, most, explanation)
	return func(arg value.Value) (value.Value, error) {
		n, err := read(arg)
		if err == nil {
			return n, nil
		} else if _, notInteger := Integer(arg); notInteger != nil {
			return n, Refuse(NotInteger, "%v", err)
		}
		return n, Refuse(reason, "%v", err)
	}
}

// MinScore reads the low end of a range of scores as the least score within it, or NULL if there is none.
func MinScore(arg value.Value) (value.Value, error) { return scoreBound(arg, math.Inf(1)) }

// MaxScore is MinScore for the high end.
func MaxScore(arg value.Value) (value.Value, error) { return scoreBound(arg, math.Inf(-1)) }

func scoreBound(arg value.Value, inward float64) (value.Value, error) {
	if isNumber(arg) {
		return value.Real(arg.Real()), nil
	}
	// Redis is more lenient here than with a score: it takes nothing as 0, and lets leading space and overflow pass.
	var bound float64
	text, exclusive := strings.CutPrefix(arg.Text(), "(")
	if text != "" {
		var err error
		if bound, err = parseFloat(strings.TrimLeft(text, " \t\n\v\f\r")); errors.Is(err, strconv.ErrSyntax) {
			return refuse("min or max is not a float", arg)
		}
	}
	switch {
	case !exclusive:
		return value.Real(bound), nil
	case bound == inward:
		return value.Null, nil
	}
	return value.Real(math.Nextafter(bound, inward)), nil
}

// MinMember reads the low end of a lex range as the least value within it.
func MinMember(arg value.Value) (value.Value, error) { return memberBound(arg, '(') }

// MaxMember reads the high end of a lex range as the least value above it.
func MaxMember(arg value.Value) (value.Value, error) { return memberBound(arg, '[') }

// memberBound gives the member that is named or, after the bracket past, the very next one.
func memberBound(arg value.Value, past byte) (value.Value, error) {
	switch text := arg.Text(); {
	case text == "-":
		return value.Text(""), nil
	case text == "+":
		return value.Blob(""), nil // which sorts above all text
	case text == "" || text[0] != '(' && text[0] != '[':
		const reason = "min or max not valid string range item"
		return value.Null, Refuse(reason, "%s (write -, +, [member or (member): %.40q", reason, text)
	case text[0] == past:
		return value.Text(text[1:] + "\x00"), nil
	default:
		return value.Text(text[1:]), nil
	}
}
