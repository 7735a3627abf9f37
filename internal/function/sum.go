package function

import (
	"errors"
	"math"

	"github.com/settdb/sett/internal/value"
)

var errOverflow = errors.New("integer overflow")

// A sum is exact while it meets only integers and they fit. From then on it is a
// real, with Neumaier's compensation for what each addition rounds away.
type sum struct {
	terms         int64
	exact         int64
	rounded, lost float64
	isReal        bool
	overflowed    bool // and no real came later, so the result should have been an integer
}

func (s *sum) Step(args []value.Value) error {
	v := args[0]
	if v.IsNull() {
		return nil
	}
	if s.terms++; v.Kind() == value.KindText {
		v = value.AffinityNumeric.ForComparison(v)
	}
	switch {
	case v.Kind() != value.KindInt:
		s.becomeReal()
		s.overflowed = false
		s.addReal(v.Real())
	case !s.staysExact(value.Add(value.Int(s.exact), v)):
		s.addParts(split(v.Int()))
	}
	return nil
}

func (s *sum) Inverse(args []value.Value) error {
	if args[0].IsNull() {
		return nil
	}
	s.terms--
	switch v := value.AffinityNumeric.ForComparison(args[0]); {
	case v.Kind() != value.KindInt:
		s.addReal(-v.Real())
	case !s.staysExact(value.Subtract(value.Int(s.exact), v)):
		s.addParts(split(-max(v.Int(), -math.MaxInt64)))
		if v.Int() == math.MinInt64 {
			s.addReal(1)
		}
	}
	return nil
}

// staysExact takes next as the sum if both are integers.
func (s *sum) staysExact(next value.Value) bool {
	switch {
	case s.isReal:
	case next.Kind() == value.KindInt:
		s.exact = next.Int()
	default:
		s.overflowed = true
		s.becomeReal()
	}
	return !s.isReal
}

func (s *sum) becomeReal() {
	if !s.isReal {
		s.isReal = true
		s.rounded, s.lost = split(s.exact)
	}
}

// split returns two reals that add up to exactly n.
func split(n int64) (high, low float64) {
	if -1<<52 < n && n < 1<<52 {
		return float64(n), 0
	}
	remainder := n % (1 << 14)
	return float64(n - remainder), float64(remainder)
}

func (s *sum) addParts(high, low float64) {
	s.addReal(high)
	s.addReal(low)
}

func (s *sum) addReal(f float64) {
	larger, smaller := f, s.rounded
	if math.Abs(smaller) > math.Abs(larger) {
		larger, smaller = smaller, larger
	}
	s.rounded += f
	s.lost += larger - s.rounded + smaller
}

func (s *sum) real() float64 {
	switch {
	case !s.isReal:
		return float64(s.exact)
	case math.IsInf(s.lost, 0) || math.IsNaN(s.lost):
		return s.rounded
	}
	return s.rounded + s.lost
}

func (s *sum) Result() (value.Value, error) {
	switch {
	case s.terms == 0:
		return value.Null, nil
	case s.overflowed:
		return value.Null, errOverflow
	case s.isReal:
		return value.Real(s.real()), nil
	}
	return value.Int(s.exact), nil
}

type total struct{ sum }

func (t *total) Result() (value.Value, error) { return value.Real(t.real()), nil }

type average struct{ sum }

func (a *average) Result() (value.Value, error) {
	return value.Divide(value.Real(a.real()), value.Int(a.terms)), nil
}
