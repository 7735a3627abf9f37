package value

import (
	"math"
	"math/bits"
	"strings"
)

// integers returns both operands if arithmetic takes both for integers.
func integers(a, b Value) (x, y int64, ok bool) {
	if a.kind >= KindText {
		a = operand(a.data)
	}
	if b.kind >= KindText {
		b = operand(b.data)
	}
	return int64(a.bits), int64(b.bits), a.kind == KindInt && b.kind == KindInt
}

// operand returns the number that arithmetic reads at the start of s.
func operand(s string) Value {
	n := scanNumeral(s)
	if n.beforeZeroByte() {
		return Real(n.real())
	}
	return n.number()
}

// unlessNull returns result, or NULL if an operand is NULL.
func unlessNull(a, b, result Value) Value {
	if a.kind == KindNull || b.kind == KindNull {
		return Null
	}
	return result
}

// Add is a + b. Here and in the other operators, integers that overflow give a real.
func Add(a, b Value) Value {
	if x, y, ok := integers(a, b); ok && (x+y > x) == (y > 0) {
		return Int(x + y)
	}
	return unlessNull(a, b, Real(a.Real()+b.Real()))
}

// Subtract is a - b.
func Subtract(a, b Value) Value {
	if x, y, ok := integers(a, b); ok && (x-y < x) == (y > 0) {
		return Int(x - y)
	}
	return unlessNull(a, b, Real(a.Real()-b.Real()))
}

// Multiply is a * b.
func Multiply(a, b Value) Value {
	if x, y, ok := integers(a, b); ok {
		// The signed product fits if its high word only extends the sign of its low one.
		high, low := bits.Mul64(uint64(x), uint64(y))
		if int64(high)-(x>>63&y)-(y>>63&x) == int64(low)>>63 {
			return Int(int64(low))
		}
	}
	return unlessNull(a, b, Real(a.Real()*b.Real()))
}

// Divide is a / b, which truncates integers, and is NULL if b is zero.
func Divide(a, b Value) Value {
	if x, y, ok := integers(a, b); ok && y != 0 && (x != math.MinInt64 || y != -1) {
		return Int(x / y)
	}
	if divisor := b.Real(); divisor != 0 {
		return unlessNull(a, b, Real(a.Real()/divisor))
	}
	return Null
}

// Remainder is a % b, on the whole parts of both, and is NULL if that of b is zero.
func Remainder(a, b Value) Value {
	divisor := b.Int()
	if divisor == 0 || a.kind == KindNull {
		return Null
	}
	if x, y, ok := integers(a, b); ok {
		return Int(x % y)
	}
	return Real(float64(a.Int() % divisor))
}

// Negate is -v, computed as 0 - v, so it never gives a negative zero.
func Negate(v Value) Value { return Subtract(Int(0), v) }

// BitAnd is a & b.
func BitAnd(a, b Value) Value { return unlessNull(a, b, Int(a.Int()&b.Int())) }

// BitOr is a | b.
func BitOr(a, b Value) Value { return unlessNull(a, b, Int(a.Int()|b.Int())) }

// BitNot is ~v.
func BitNot(v Value) Value { return unlessNull(v, v, Int(^v.Int())) }

// ShiftLeft is a << b. A negative b shifts the other way.
func ShiftLeft(a, b Value) Value { return unlessNull(a, b, shift(a.Int(), b.Int())) }

// ShiftRight is a >> b, which keeps the sign. A negative b shifts the other way.
func ShiftRight(a, b Value) Value { return unlessNull(a, b, shift(a.Int(), -max(b.Int(), -64))) }

func shift(n, left int64) Value {
	if left < 0 {
		return Int(n >> uint64(-left))
	}
	return Int(n << left)
}

// Concat is a || b || ...
func Concat(operands ...Value) (Value, error) {
	var few [4]string
	parts, size := few[:0], int64(0)
	for _, v := range operands {
		if v.kind == KindNull {
			return Null, nil
		}
		text := v.Text()
		parts, size = append(parts, text), size+int64(len(text))
	}
	if size > MaxSize {
		return Null, ErrTooBig
	}
	return Text(strings.Join(parts, "")), nil
}
