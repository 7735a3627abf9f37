package value

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/settdb/sett/internal/value/decimal"
)

// Int converts v as CAST does: a real is truncated and clamped, text gives its
// leading integer, and NULL gives 0.
func (v Value) Int() int64 {
	if v.kind == KindInt {
		return int64(v.bits)
	}
	return v.convertedInt()
}

func (v Value) convertedInt() int64 {
	if v.kind == KindReal {
		return truncate(math.Float64frombits(v.bits))
	}
	n, _ := scanNumeral(v.data).integer()
	return n
}

// truncate is int64(f), which Go leaves undefined out of range.
func truncate(f float64) int64 {
	switch {
	case f >= 1<<63:
		return math.MaxInt64
	case f <= -1<<63:
		return math.MinInt64
	}
	return int64(f)
}

// Real converts v as CAST does: text gives its leading number, and NULL gives 0.
func (v Value) Real() float64 {
	if v.kind == KindReal {
		return math.Float64frombits(v.bits)
	}
	return v.convertedReal()
}

func (v Value) convertedReal() float64 {
	if v.kind == KindInt {
		return float64(int64(v.bits))
	}
	return scanNumeral(v.data).real()
}

// Text converts v as CAST does: a blob gives its bytes, and NULL gives "".
func (v Value) Text() string {
	if v.kind >= KindText {
		return v.data
	}
	return v.convertedText()
}

func (v Value) convertedText() string {
	switch v.kind {
	case KindInt:
		return strconv.FormatInt(v.Int(), 10)
	case KindReal:
		return decimal.Text(v.Real())
	}
	return ""
}

// Truth reports whether v passes a WHERE clause.
func (v Value) Truth() bool {
	if v.kind == KindInt {
		return v.bits != 0
	}
	return v.convertedTruth()
}

func (v Value) convertedTruth() bool { return v.kind != KindNull && v.Real() != 0 }

// Any returns nil, an int64, a float64, a string or a new []byte.
func (v Value) Any() any {
	switch v.kind {
	case KindInt:
		return v.Int()
	case KindReal:
		return v.Real()
	case KindText:
		return v.data
	case KindBlob:
		return []byte(v.data)
	}
	return nil
}

// SQL returns a constant expression that reads back as exactly v.
func (v Value) SQL() string {
	switch v.kind {
	case KindInt:
		return v.Text()
	case KindReal:
		if v.Real() == 0 && math.Signbit(v.Real()) {
			return "-0.0"
		}
		return strings.Replace(v.Text(), "Inf", "9e999", 1)
	case KindText:
		if strings.IndexByte(v.data, 0) >= 0 || !utf8.ValidString(v.data) {
			return fmt.Sprintf("CAST(X'%X' AS TEXT)", v.data)
		}
		return "'" + strings.ReplaceAll(v.data, "'", "''") + "'"
	case KindBlob:
		return fmt.Sprintf("X'%X'", v.data)
	}
	return "NULL"
}
