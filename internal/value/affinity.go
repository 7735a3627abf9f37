package value

import (
	"math"
	"strings"
)

// An Affinity is the storage class that a column or an expression prefers.
type Affinity uint8

// The affinities.
const (
	AffinityNone Affinity = iota // of an expression that is not a column or a CAST
	AffinityBlob
	AffinityText
	AffinityNumeric
	AffinityInteger
	AffinityReal
)

// AffinityOf returns the affinity of a column's declared type, which may be empty.
func AffinityOf(declaredType string) Affinity {
	name := Lower(declaredType)
	has := func(part string) bool { return strings.Contains(name, part) }
	switch {
	case has("int"):
		return AffinityInteger
	case has("char"), has("clob"), has("text"):
		return AffinityText
	case has("blob"), name == "":
		return AffinityBlob
	case has("real"), has("floa"), has("doub"): //nolint:misspell // the rule is about these four letters
		return AffinityReal
	}
	return AffinityNumeric
}

// IsNumeric reports whether a is NUMERIC, INTEGER or REAL.
func (a Affinity) IsNumeric() bool { return a >= AffinityNumeric }

// Apply returns v as a column of this affinity stores it.
func (a Affinity) Apply(v Value) Value {
	v = a.ForComparison(v).Plain()
	if !a.IsNumeric() {
		return v
	}
	if v.kind == KindReal {
		if i := truncate(v.Real()); float64(i) == v.Real() && i != math.MinInt64 && i != math.MaxInt64 {
			v = Int(i)
		}
	}
	if a == AffinityReal && v.kind == KindInt {
		return Real(v.Real())
	}
	return v
}

// MayConvert reports whether ForComparison can change a value of this kind.
func (a Affinity) MayConvert(k Kind) bool {
	if k == KindText {
		return a.IsNumeric()
	}
	return a == AffinityText
}

// ForComparison returns v as a comparison under this affinity sees it: text that
// spells a number becomes one, or a number becomes text.
func (a Affinity) ForComparison(v Value) Value {
	switch {
	case a.IsNumeric() && v.kind == KindText:
		n := scanNumeral(v.data)
		if n.alone() {
			return n.number()
		}
		if n.beforeZeroByte() {
			if n.isReal {
				return Real(n.real())
			}
			return smallInteger(n.real())
		}
	case a == AffinityText && v.isNumber():
		return Text(v.Text())
	}
	return v
}

// ComparisonAffinity returns what a comparison applies to operands of affinities l and r.
func ComparisonAffinity(l, r Affinity) Affinity {
	switch {
	case l == AffinityNone || r == AffinityNone:
		return max(l, r)
	case l.IsNumeric() || r.IsNumeric():
		return AffinityNumeric
	}
	return AffinityBlob
}

// Cast is SQL's CAST to a type of the given affinity.
func Cast(v Value, to Affinity) Value {
	if v.kind == KindNull {
		return Null
	}
	switch to {
	case AffinityBlob:
		return Blob(v.Text())
	case AffinityText:
		if v.kind != KindText {
			return Text(v.Text())
		}
	case AffinityInteger:
		return Int(v.Int())
	case AffinityReal:
		return Real(v.Real())
	case AffinityNumeric:
		if v.kind >= KindText {
			if v = scanNumeral(v.data).number(); v.kind == KindReal {
				return smallInteger(v.Real())
			}
		}
	}
	return v
}

// smallInteger returns f as an integer if it is whole and well within a real's precision.
func smallInteger(f float64) Value {
	if f == math.Trunc(f) && -1<<51 <= f && f < 1<<51 {
		return Int(int64(f))
	}
	return Real(f)
}
