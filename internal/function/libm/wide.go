// Package libm computes elementary functions to the last bit. Package math is often
// one bit off, which shows in SQL: there math.Log10(1000) is 2.9999999999999996,
// and here, as in the C library under SQLite, libm.Log10(1000) is 3.
//
// It works in pairs of float64 and rounds once, and leaves to package math the
// arguments that are special or extreme.
//
// This package is internal to Sett and may change.
package libm

import "math"

// A wide number is the sum of a float64 and what that one rounds away.
type wide struct{ high, low float64 }

func widen(x float64) wide { return wide{high: x} }

// exactSum is Knuth's two-sum.
func exactSum(a, b float64) wide {
	sum := a + b
	part := sum - a
	return wide{sum, (a - (sum - part)) + (b - part)}
}

func (a wide) plus(b wide) wide {
	sum := exactSum(a.high, b.high)
	return exactSum(sum.high, sum.low+a.low+b.low)
}

func (a wide) negated() wide { return wide{-a.high, -a.low} }

func (a wide) minus(b wide) wide { return a.plus(b.negated()) }

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high) // the conversion forbids fusing
	return exactSum(product, math.FMA(a.high, b.high, -product)+a.high*b.low+a.low*b.high)
}

func (a wide) over(b wide) wide {
	quotient := a.high / b.high
	return exactSum(quotient, a.minus(b.times(widen(quotient))).high/b.high)
}

func (a wide) root() wide {
	root := widen(math.Sqrt(a.high))
	return exactSum(root.high, a.minus(root.times(root)).high/(2*root.high))
}

// series returns 1 + x/d(1) × (1 + x/d(2) × (1 + ...)).
func series(x wide, terms int, d func(n int) int) wide {
	sum := widen(1)
	for n := terms; n > 0; n-- {
		sum = widen(1).plus(sum.times(x).over(widen(float64(d(n)))))
	}
	return sum
}

// within reports whether low < |x| < high.
func within(x, low, high float64) bool { return low < math.Abs(x) && math.Abs(x) < high }
