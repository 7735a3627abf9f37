package function

import (
	"cmp"
	"math"

	"github.com/settdb/sett/internal/function/libm"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/internal/value/decimal"
)

func mathScalars() []entry[Scalar] {
	return []entry[Scalar]{
		strict("abs", 1, 1, absolute),
		strict("round", 1, 2, round),
		numeric("sign", func(v value.Value) value.Value { return value.Int(int64(cmp.Compare(v.Real(), 0))) }),
		rounding("ceil", math.Ceil),
		rounding("ceiling", math.Ceil),
		rounding("floor", math.Floor),
		rounding("trunc", math.Trunc),
		ofTwoReals("mod", math.Mod),
		ofTwoReals("pow", libm.Pow),
		ofTwoReals("power", libm.Pow),
		ofReal("sqrt", math.Sqrt),
		ofReal("exp", libm.Exp),
		ofReal("ln", ofPositive(libm.Log)),
		ofReal("log2", ofPositive(libm.Log2)),
		ofReal("log10", ofPositive(libm.Log10)),
		strict("log", 1, 2, logarithm),
		constant("pi", value.Real(math.Pi)),
		ofReal("degrees", func(x float64) float64 { return x * (180 / math.Pi) }),
		ofReal("radians", func(x float64) float64 { return x * (math.Pi / 180) }),
		ofReal("sin", libm.Sin),
		ofReal("cos", libm.Cos),
		ofReal("tan", libm.Tan),
		ofReal("asin", libm.Asin),
		ofReal("acos", libm.Acos),
		ofReal("atan", func(x float64) float64 { return libm.Atan2(x, 1) }),
		ofTwoReals("atan2", libm.Atan2),
		ofReal("sinh", libm.Sinh),
		ofReal("cosh", libm.Cosh),
		ofReal("tanh", libm.Tanh),
		ofReal("asinh", libm.Asinh),
		ofReal("acosh", libm.Acosh),
		ofReal("atanh", math.Atanh),
	}
}

// asNumber returns v if it is a number or wholly spells one, and otherwise NULL.
func asNumber(v value.Value) value.Value {
	if v = value.AffinityNumeric.ForComparison(v); v.Kind() >= value.KindText {
		return value.Null
	}
	return v
}

// numeric defines a function that is NULL unless its argument is a number.
func numeric(name string, f func(value.Value) value.Value) entry[Scalar] {
	return unary(name, func(v value.Value) value.Value {
		if v = asNumber(v); v.IsNull() {
			return v
		}
		return f(v)
	})
}

func ofReal(name string, f func(float64) float64) entry[Scalar] {
	return numeric(name, func(v value.Value) value.Value { return value.Real(f(v.Real())) })
}

func ofTwoReals(name string, f func(x, y float64) float64) entry[Scalar] {
	return pure(name, 2, 2, func(args []value.Value) (value.Value, error) {
		x, y := asNumber(args[0]), asNumber(args[1])
		if x.IsNull() || y.IsNull() {
			return value.Null, nil
		}
		return value.Real(f(x.Real(), y.Real())), nil
	})
}

// rounding defines a function that leaves integers as they are.
func rounding(name string, f func(float64) float64) entry[Scalar] {
	return numeric(name, func(v value.Value) value.Value {
		if v.Kind() == value.KindInt {
			return v
		}
		return value.Real(f(v.Real()))
	})
}

func ofPositive(f func(float64) float64) func(float64) float64 {
	return func(x float64) float64 {
		if x <= 0 {
			return math.NaN()
		}
		return f(x)
	}
}

// logarithm is log(x) to base 10, or log(base, x).
func logarithm(args []value.Value) (value.Value, error) {
	first := asNumber(args[0]).Real()
	switch {
	case len(args) == 1 && first > 0:
		return value.Real(libm.Log10(first)), nil
	case len(args) == 2 && first > 1 && args[1].Real() > 0:
		return value.Real(libm.Log(args[1].Real()) / libm.Log(first)), nil
	}
	return value.Null, nil
}

func absolute(args []value.Value) (value.Value, error) {
	v := args[0]
	if v.Kind() != value.KindInt {
		v = value.Real(v.Real())
	} else if v.Int() == math.MinInt64 {
		return value.Null, errOverflow
	}
	if v.Real() < 0 {
		return value.Negate(v), nil
	}
	return v, nil
}

func round(args []value.Value) (value.Value, error) {
	const mostPlaces, mostDigits = 30, 20
	f, places := args[0].Real(), 0
	if len(args) == 2 {
		places = int(min(max(args[1].Int(), 0), mostPlaces))
	}
	switch {
	case math.Abs(f) > 1<<52:
		return value.Real(f), nil
	case places == 0 || f == 0:
		return value.Real(float64(int64(f + math.Copysign(0.5, f)))), nil
	}
	magnitude := 0.0
	if n := decimal.Fixed(f, places, mostDigits); n.Point > -places {
		magnitude = n.Float()
	}
	return value.Real(math.Copysign(magnitude, f)), nil
}
