package libm

import "math"

// These use the usual C libraries' identities, so as to round as those do.

// Past this, e to the power -x is lost beside e to the power x.
const oneSided = 22

// halfExp returns half of e to the power x, even if the whole would overflow.
func halfExp(x float64) float64 {
	if e := Exp(x); !math.IsInf(e, 1) {
		return e / 2
	}
	root := Exp(x / 2)
	return root / 2 * root
}

// Sinh returns the hyperbolic sine of x.
func Sinh(x float64) float64 {
	size := math.Abs(x)
	if size >= oneSided {
		return math.Copysign(halfExp(size), x)
	}
	t := math.Expm1(size)
	if size < 1 {
		return math.Copysign((2*t-t*t/(t+1))/2, x)
	}
	return math.Copysign((t+t/(t+1))/2, x)
}

// Cosh returns the hyperbolic cosine of x.
func Cosh(x float64) float64 {
	switch x = math.Abs(x); {
	case x >= oneSided:
		return halfExp(x)
	case x < math.Ln2/2:
		t := math.Expm1(x)
		return 1 + t*t/(2*(1+t))
	}
	e := Exp(x)
	return e/2 + 0.5/e
}

// Tanh returns the hyperbolic tangent of x.
func Tanh(x float64) float64 {
	size := math.Abs(x)
	if size >= 1 {
		return math.Copysign(1-2/(math.Expm1(2*size)+2), x)
	}
	t := math.Expm1(-2 * size)
	return math.Copysign(t/(t+2), x)
}

// Past this, 1 is lost beside x².
const huge = 1 << 28

// Asinh returns the inverse hyperbolic sine of x.
func Asinh(x float64) float64 {
	switch size := math.Abs(x); {
	case size > huge:
		return math.Copysign(Log(size)+math.Ln2, x)
	case size > 2:
		return math.Copysign(Log(2*size+1/(math.Sqrt(x*x+1)+size)), x)
	}
	return math.Asinh(x)
}

// Acosh returns the inverse hyperbolic cosine of x.
func Acosh(x float64) float64 {
	switch {
	case x >= huge:
		return Log(x) + math.Ln2
	case x > 2:
		return Log(2*x - 1/(x+math.Sqrt(x*x-1)))
	}
	return math.Acosh(x)
}
