package libm

import (
	"math"
	"math/big"
	"sync"
)

// A quarter turn, in three parts.
const (
	quarterHigh   = 0x1.921fb54442d18p0
	quarterMiddle = 0x1.1a62633145c07p-54
	quarterLow    = math.Pi/2 - quarterHigh - quarterMiddle
)

// longPrecision leaves enough bits of a remainder even from the greatest float64.
const longPrecision = 1280

func long() *big.Float { return new(big.Float).SetPrec(longPrecision) }

// longQuarter is π/2, by Newton's series: the sum of n! / (2n+1)!!.
var longQuarter = sync.OnceValue(func() *big.Float {
	sum, term := long(), long().SetInt64(1)
	for n := 1.0; n <= longPrecision; n++ {
		sum.Add(sum, term)
		term.Mul(term, big.NewFloat(n)).Quo(term, big.NewFloat(2*n+1))
	}
	return sum
})

// reduce splits an angle into its nearest number of quarter turns, modulo 4, and the rest.
func reduce(x float64) (quadrant int64, rest wide) {
	if math.Abs(x) < 1<<50 {
		quarters := math.Round(x / quarterHigh)
		rest = widen(x)
		for _, part := range [...]float64{quarterHigh, quarterMiddle, quarterLow} {
			rest = rest.minus(widen(quarters).times(widen(part)))
		}
		return int64(quarters) & 3, rest
	}
	turns := long().Quo(big.NewFloat(x), longQuarter())
	quarters, _ := long().Add(turns, big.NewFloat(math.Copysign(0.5, x))).Int(nil)
	turns.Sub(turns, long().SetInt(quarters))
	rest.high, _ = turns.Float64()
	rest.low, _ = turns.Sub(turns, big.NewFloat(rest.high)).Float64()
	return quarters.And(quarters, big.NewInt(3)).Int64(), rest.times(wide{quarterHigh, quarterMiddle})
}

func sinCos(x float64) (sin, cos wide) {
	if !within(x, 0, math.Inf(1)) {
		return widen(math.Sin(x)), widen(math.Cos(x))
	}
	quadrant, rest := reduce(x)
	square := rest.times(rest).negated()
	sin = rest.times(series(square, 11, func(n int) int { return 2 * n * (2*n + 1) }))
	cos = series(square, 11, func(n int) int { return 2 * n * (2*n - 1) })
	for range quadrant {
		sin, cos = cos, sin.negated()
	}
	return sin, cos
}

// Sin returns the sine of x radians.
func Sin(x float64) float64 {
	sin, _ := sinCos(x)
	return sin.high
}

// Cos returns the cosine of x radians.
func Cos(x float64) float64 {
	_, cos := sinCos(x)
	return cos.high
}

// Tan returns the tangent of x radians.
func Tan(x float64) float64 {
	if x == 0 {
		return x
	}
	sin, cos := sinCos(x)
	return sin.over(cos).high
}

// angle improves on math.Atan2 by one step of Newton's method.
func angle(y, x wide) float64 {
	// math.Atan2 loses the sign of y if y/x underflows.
	guess := math.Copysign(math.Atan2(y.high, x.high), y.high)
	if !within(x.high, 1e-150, 1e150) || !within(y.high, 1e-150, 1e150) {
		return guess
	}
	sin, cos := sinCos(guess)
	return guess + y.times(cos).minus(x.times(sin)).high/math.Hypot(x.high, y.high)
}

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float64) float64 { return angle(widen(y), widen(x)) }

// otherLeg returns the square root of 1 - x².
func otherLeg(x float64) wide {
	if math.Abs(x) == 1 {
		return wide{}
	}
	return exactSum(1, -x).times(exactSum(1, x)).root()
}

// Asin returns the arcsine of x.
func Asin(x float64) float64 { return angle(widen(x), otherLeg(x)) }

// Acos returns the arccosine of x.
func Acos(x float64) float64 { return angle(otherLeg(x), widen(x)) }
