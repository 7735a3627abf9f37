// Package decimal gives the decimal digits that SQLite gives for a float64.
// They are not always the shortest that read back, nor always correctly rounded
// in the last place, so strconv cannot stand in:
//
//	decimal.Text(49.47)   // "49.47"
//	decimal.Text(1.0 / 3) // "0.33333333333333332"
//
// This package is internal to Sett and may change.
package decimal

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
	"sync"
)

// roundTrip is how many digits tell any two float64 values apart.
const roundTrip = 17

const mostDigits = 18 // that a 64-bit product can supply

// A Number is the magnitude 0.Digits × 10^Point. Digits has no trailing zero,
// unless the number is zero.
type Number struct {
	Digits string
	Point  int
}

// Significant rounds the magnitude of a finite f to n > 0 digits, and to at most limit.
func Significant(f float64, n, limit int) Number {
	if f == 0 {
		return Number{"0", 1}
	}
	return expand(f, min(n+1, mostDigits)).round(f, min(n, limit))
}

// Fixed rounds the magnitude of a finite f to a number of places after the point,
// and to at most limit digits. A number too small to show is left unrounded.
func Fixed(f float64, places, limit int) Number {
	if f == 0 {
		return Number{"0", 1}
	}
	d := expand(f, mostDigits)
	if n := d.Point + places; n > 0 || n == 0 && d.Digits[0] >= '5' {
		return d.round(f, min(n, limit))
	}
	return d.prefix(len(d.Digits))
}

// Text returns the text that a real becomes in SQL.
func Text(f float64) string {
	sign := ""
	if f < 0 {
		sign = "-"
	}
	if math.IsInf(f, 0) {
		return sign + "Inf"
	}
	d := Significant(f, roundTrip, roundTrip)
	exponent := ""
	if d.Point < -3 || d.Point > roundTrip {
		exponent, d.Point = "e"+Exponent(d.Point-1), 1
	}
	whole, fraction := d.Split()
	if fraction == "" {
		fraction = "0"
	}
	return sign + whole + "." + fraction + exponent
}

// Exponent spells a power of ten with its sign and at least two digits.
func Exponent(e int) string {
	sign := "+"
	if e < 0 {
		sign, e = "-", -e
	}
	if e < 10 {
		sign += "0"
	}
	return sign + strconv.Itoa(e)
}

// Split returns the digits before the point, at least one, and those after it.
func (d Number) Split() (whole, fraction string) {
	switch {
	case d.Point <= 0:
		return "0", strings.Repeat("0", -d.Point) + d.Digits
	case d.Point >= len(d.Digits):
		return d.Digits + strings.Repeat("0", d.Point-len(d.Digits)), ""
	}
	return d.Digits[:d.Point], d.Digits[d.Point:]
}

// expand returns n or n+1 leading digits of f, from the top half of the product
// of its mantissa and a power of ten. Only the longest expansion is rounded.
func expand(f float64, n int) Number {
	fraction, exponent := math.Frexp(math.Abs(f))
	scale := n - 1 - int(math.Floor(float64(exponent-1)*(math.Ln2/math.Ln10)))
	power := powersOfTen()[scale-leastPower]
	product, _ := bits.Mul64(uint64(fraction*(1<<53))<<11, power.mantissa)
	shift := 64 - exponent - power.exponent
	if n == mostDigits {
		product = (product>>(shift-1) + 1) >> 1
	} else {
		product >>= shift
	}
	digits := strconv.FormatUint(product, 10)
	return Number{digits, len(digits) - scale}
}

// round keeps n digits of d, the expansion of f.
func (d Number) round(f float64, n int) Number {
	if n >= len(d.Digits) {
		return d.prefix(len(d.Digits))
	}
	if n == roundTrip {
		// Just past a run of nines or zeros, the digits may be noise.
		var short Number
		if d.Digits[14:16] == "99" {
			short = d.above(14)
		} else if d.Digits[13:16] == "000" || d.Point >= len(d.Digits) {
			short = d.prefix(13)
		}
		if short.Digits != "" && short.Float() == math.Abs(f) {
			return short
		}
	}
	if d.Digits[n] >= '5' {
		return d.above(n)
	}
	return d.prefix(n)
}

// prefix rounds down to n digits.
func (d Number) prefix(n int) Number {
	return Number{strings.TrimRight(d.Digits[:n], "0"), d.Point}
}

// above rounds up to n digits.
func (d Number) above(n int) Number {
	digits := []byte(strings.TrimRight(d.Digits[:n], "9"))
	if len(digits) == 0 {
		return Number{"1", d.Point + 1}
	}
	digits[len(digits)-1]++
	return Number{string(digits), d.Point}
}

// Float returns the nearest float64.
func (d Number) Float() float64 {
	f, _ := strconv.ParseFloat("."+d.Digits+"e"+strconv.Itoa(d.Point), 64) // out of range is infinity
	return f
}

// A power is a power of ten, cut to 64 bits: 0.mantissa × 2^exponent.
type power struct {
	mantissa uint64
	exponent int
}

const leastPower, greatestPower = -308, 342

var powersOfTen = sync.OnceValue(func() []power {
	powers := make([]power, greatestPower-leastPower+1)
	for i := range powers {
		p, one := i+leastPower, big.NewInt(1)
		exact := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(p, -p))), nil)
		ratio := new(big.Rat).SetFrac(exact, one)
		if p < 0 {
			ratio.Inv(ratio)
		}
		cut := new(big.Float).SetPrec(64).SetMode(big.ToZero).SetRat(ratio)
		powers[i].exponent = cut.MantExp(cut)
		powers[i].mantissa, _ = cut.SetMantExp(cut, 64).Uint64()
	}
	return powers
})
