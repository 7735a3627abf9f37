package function

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/function/printf"
	"github.com/settdb/sett/internal/value"
)

func textScalars() []entry[Scalar] {
	return []entry[Scalar]{
		unary("length", length),
		unary("octet_length", func(v value.Value) value.Value { return value.Int(int64(len(v.Text()))) }),
		unary("lower", func(v value.Value) value.Value { return value.Text(value.Lower(v.Text())) }),
		unary("upper", upper),
		strict("substr", 2, 3, substring),
		strict("substring", 2, 3, substring),
		strict("instr", 2, 2, position),
		strict("trim", 1, 2, trim(strings.CutPrefix, strings.CutSuffix)),
		strict("ltrim", 1, 2, trim(strings.CutPrefix)),
		strict("rtrim", 1, 2, trim(strings.CutSuffix)),
		pure("replace", 3, 3, replace),
		pure("concat", 1, many, func(args []value.Value) (value.Value, error) { return join("", args) }),
		pure("concat_ws", 2, many, joinWithSeparator),
		pure("format", 0, many, format),
		pure("printf", 0, many, format),
	}
}

// skip passes up to n characters of s. Unlike chars.Cut, and like SQLite's length
// and substr, it takes a run of stray continuation bytes for one character.
func skip(s string, n int64) (rest string, skipped int64) {
	i := 0
	for ; skipped < n && i < len(s) && s[i] != 0; skipped++ {
		multibyte := s[i] >= utf8.RuneSelf
		for i++; multibyte && i < len(s) && !utf8.RuneStart(s[i]); {
			i++
		}
	}
	return s[i:], skipped
}

func length(v value.Value) value.Value {
	if v.Kind() == value.KindBlob {
		return value.Int(int64(len(v.Text())))
	}
	_, n := skip(v.Text(), math.MaxInt64)
	return value.Int(n)
}

func upper(v value.Value) value.Value {
	b := []byte(v.Text())
	for i, c := range b {
		if 'a' <= c && c <= 'z' {
			b[i] -= 'a' - 'A'
		}
	}
	return value.Text(string(b))
}

func substring(args []value.Value) (value.Value, error) {
	s, start, count := args[0].Text(), args[1].Int(), int64(math.MaxInt64)
	if len(args) == 3 {
		count = args[2].Int()
	}
	size := int64(len(s))
	if args[0].Kind() == value.KindBlob {
		if s == "" {
			return value.Null, nil // as in SQLite
		}
		from, to := span(start, count, size)
		return value.Blob(s[min(from, size):min(to, size)]), nil
	}
	if start < 0 {
		size = int64(chars.Count(chars.BeforeZero(s)))
	}
	from, to := span(start, count, size)
	s, _ = skip(s, from)
	rest, _ := skip(s, to-from)
	return value.Text(s[:len(s)-len(rest)]), nil
}

// span turns substr's arguments into offsets, which may lie past the end. Start
// counts from 1, or back from size; a negative count reaches back from start.
func span(start, count, size int64) (from, to int64) {
	if start < 0 {
		start += size
	} else {
		start--
	}
	end := value.Add(value.Int(start), value.Int(count)).Int() // clamps on overflow
	return max(min(start, end), 0), max(start, end, 0)
}

func position(args []value.Value) (value.Value, error) {
	haystack, needle := args[0].Text(), args[1].Text()
	at := strings.Index(haystack, needle)
	if at <= 0 || args[0].Kind() == value.KindBlob && args[1].Kind() == value.KindBlob {
		return value.Int(int64(at + 1)), nil
	}
	if !utf8.RuneStart(needle[0]) {
		return value.Int(0), nil // no character starts so
	}
	n := int64(1)
	for i := 1; i <= at; i++ {
		if utf8.RuneStart(haystack[i]) {
			n++
		}
	}
	return value.Int(n), nil
}

// trim returns a function that removes any of a set of characters with each cut in turn.
func trim(cuts ...func(s, affix string) (string, bool)) body {
	return func(args []value.Value) (value.Value, error) {
		s, set := args[0].Text(), " "
		if len(args) == 2 {
			set = chars.BeforeZero(args[1].Text())
		}
		effort, err := chars.NewEffort(set, s)
		for _, cut := range cuts {
			for untried := set; untried != "" && err == nil; {
				var char string
				char, untried = chars.Cut(untried)
				if shorter, ok := cut(s, char); ok {
					s, untried, err = shorter, set, effort.Spend(len(set)-len(untried))
				}
			}
		}
		if err != nil {
			return value.Null, fmt.Errorf("trim(): %w", err)
		}
		return value.Text(s), nil
	}
}

func replace(args []value.Value) (value.Value, error) {
	s, old := args[0].Text(), args[1].Text()
	switch {
	case args[0].IsNull() || args[1].IsNull():
		return value.Null, nil
	case old == "" || old[0] == 0:
		return value.Text(s), nil
	case args[2].IsNull():
		return value.Null, nil
	}
	var b chars.Builder
	b.AddReplaced(s, old, args[2].Text())
	return b.Result(value.Text)
}

func joinWithSeparator(args []value.Value) (value.Value, error) {
	if args[0].IsNull() {
		return value.Null, nil
	}
	return join(args[0].Text(), args[1:])
}

func join(separator string, values []value.Value) (value.Value, error) {
	parts := make([]string, 0, 2*len(values))
	for _, v := range values {
		if !v.IsNull() {
			parts = append(parts, separator, v.Text())
		}
	}
	var b chars.Builder
	b.Add(parts[min(1, len(parts)):]...)
	return b.Result(value.Text)
}

func format(args []value.Value) (value.Value, error) {
	if len(args) == 0 || args[0].IsNull() {
		return value.Null, nil
	}
	return printf.Format(args[0].Text(), args[1:]...)
}
