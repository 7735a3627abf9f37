package libm

import "math"

const ln2High = 0x1.62e42fefa39efp-1

var ln2 = wide{ln2High, math.Ln2 - ln2High}

// Exp returns e to the power x.
func Exp(x float64) float64 { return exp(widen(x)) }

func exp(x wide) float64 {
	if !within(x.high, 0, 750) {
		return math.Exp(x.high)
	}
	doublings := math.Round(x.high / math.Ln2)
	rest := x.minus(ln2.times(widen(doublings)))
	return math.Ldexp(series(rest, 16, func(n int) int { return n }).high, int(doublings))
}

// log returns the natural logarithm of a finite x > 0, by the series of atanh.
func log(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = 2*fraction, exponent-1
	}
	s := widen(fraction - 1).over(exactSum(fraction, 1))
	square, sum := s.times(s), wide{}
	for n := 31.0; n > 0; n -= 2 {
		sum = sum.times(square).plus(widen(2).over(widen(n)))
	}
	return sum.times(s).plus(ln2.times(widen(float64(exponent))))
}

// Log returns the natural logarithm of x > 0.
func Log(x float64) float64 {
	if math.IsInf(x, 1) {
		return x
	}
	return log(x).high
}

// Log2 returns the binary logarithm of x > 0.
func Log2(x float64) float64 {
	if math.IsInf(x, 1) {
		return x
	}
	return log(x).over(ln2).high
}

// Log10 returns the decimal logarithm of x > 0. It rounds in the steps that the
// usual C libraries take, which are exact for powers of ten.
func Log10(x float64) float64 {
	const log2High = 0x1.34413509f6p-2
	const log2Low = math.Ln2/math.Ln10 - log2High
	fraction, exponent := math.Frexp(x)
	if exponent > 0 {
		fraction, exponent = 2*fraction, exponent-1
	}
	n := float64(exponent)
	return float64(n*log2Low) + float64(math.Log10E*Log(fraction)) + float64(n*log2High)
}

// Pow returns x to the power y.
func Pow(x, y float64) float64 {
	whole := y == math.Trunc(y)
	switch {
	case !within(x, 0, math.Inf(1)) || !within(y, 0, 1e300) || x < 0 && !whole:
		return math.Pow(x, y)
	case whole && 0 < y && y < 64 && within(math.Pow(x, y), 1e-280, 1e280):
		// Multiplying is exact where the result lies halfway between two floats.
		product := widen(x)
		for range int(y) - 1 {
			product = product.times(widen(x))
		}
		return product.high
	case x < 0 && math.Mod(y, 2) != 0:
		return -Pow(-x, y)
	}
	return exp(log(math.Abs(x)).times(widen(y)))
}
