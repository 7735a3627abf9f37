package function

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/function/printf"
	"github.com/settdb/sett/internal/value"
)

func encodingScalars() []entry[Scalar] {
	return []entry[Scalar]{
		pure("hex", 1, 1, toHex),
		strict("unhex", 1, 2, fromHex),
		pure("char", 0, many, fromCodes),
		unary("unicode", firstCode),
		strict("unistr", 1, 1, unescape),
		pure("quote", 1, 1, quote("%Q")),
		pure("unistr_quote", 1, 1, quote("%#Q")),
		pure("zeroblob", 1, 1, zeroBlob),
		scalar("randomblob", 1, 1, Volatile, randomBlob),
	}
}

func toHex(args []value.Value) (value.Value, error) {
	s := args[0].Text()
	if len(s) > value.MaxSize/2 {
		return value.Null, value.ErrTooBig
	}
	return value.Text(fmt.Sprintf("%X", s)), nil
}

// fromHex allows the characters of its second argument between pairs of digits.
func fromHex(args []value.Value) (value.Value, error) {
	ignored := map[uint32]bool{}
	if len(args) == 2 {
		for rest := args[1].Text(); rest != ""; {
			var code uint32
			code, rest = chars.Decode(rest)
			ignored[code] = true
		}
	}
	var blob []byte
	for s := chars.BeforeZero(args[0].Text()); s != ""; {
		if pair, rest, ok := chars.CutHex(s, 2); ok {
			blob, s = append(blob, byte(pair)), rest
			continue
		}
		_, _, halfPair := chars.CutHex(s, 1)
		code, rest := chars.Decode(s)
		if halfPair || !ignored[code] {
			return value.Null, nil
		}
		s = rest
	}
	return value.Blob(string(blob)), nil
}

func fromCodes(args []value.Value) (value.Value, error) {
	var b chars.Builder
	for _, v := range args {
		code := v.Int()
		if code < 0 || code > utf8.MaxRune {
			code = utf8.RuneError
		}
		b.Add(chars.Encode(uint32(code)))
	}
	return b.Result(value.Text)
}

func firstCode(v value.Value) value.Value {
	code, _ := chars.Decode(v.Text())
	if code == 0 {
		return value.Null
	}
	return value.Int(int64(int32(code)))
}

// unescape reads \XXXX, \uXXXX, \+XXXXXX, \UXXXXXXXX and \\, up to any zero byte.
func unescape(args []value.Value) (value.Value, error) {
	var b chars.Builder
	s := chars.BeforeZero(args[0].Text())
	tail := args[0].Text()[len(s):]
	for {
		literal, escape, found := strings.Cut(s, `\`)
		b.Add(literal)
		if !found {
			b.Add(tail)
			return b.Result(value.Text)
		}
		code, ok := uint32('\\'), true
		switch mark, digits := chars.Cut(escape); mark {
		case `\`:
			s = digits
		case "u":
			code, s, ok = chars.CutHex(digits, 4)
		case "+":
			code, s, ok = chars.CutHex(digits, 6)
		case "U":
			code, s, ok = chars.CutHex(digits, 8)
		default:
			code, s, ok = chars.CutHex(escape, 4)
		}
		if !ok {
			return value.Null, errors.New("invalid Unicode escape")
		}
		b.Add(chars.Encode(code))
	}
}

// quote returns a function that writes an SQL literal, with the given format for text.
func quote(textFormat string) body {
	return func(args []value.Value) (value.Value, error) {
		v := args[0]
		switch {
		case v.Kind() == value.KindText:
			return printf.Format(textFormat, v)
		case v.Kind() == value.KindReal:
			return value.Text(realLiteral(v)), nil
		case len(v.Text()) > (value.MaxSize-len("X''"))/2:
			return value.Null, value.ErrTooBig
		}
		return value.Text(v.SQL()), nil
	}
}

// realLiteral spells a real so that both SQL and JSON can read it.
func realLiteral(v value.Value) string { return strings.Replace(v.Text(), "Inf", "9.0e+999", 1) }

func zeroBlob(args []value.Value) (value.Value, error) {
	size := max(args[0].Int(), 0)
	if size > value.MaxSize {
		return value.Null, value.ErrTooBig
	}
	return value.Blob(strings.Repeat("\x00", int(size))), nil
}

func randomBlob(_ *Env, args []value.Value) (value.Value, error) {
	size := max(args[0].Int(), 1)
	if size > value.MaxSize {
		return value.Null, value.ErrTooBig
	}
	blob := make([]byte, size)
	rand.Read(blob)
	return value.Blob(string(blob)), nil
}
