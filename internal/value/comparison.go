package value

import "math"

// A Comparison tests many values against one, as a scan does for total > 500.
type Comparison struct {
	// Affinity and Collation are the comparison's rule.
	Affinity  Affinity
	Collation Collation
	// Outcomes is the result for a value that is less than, equal to and greater than the operand.
	Outcomes [3]bool
	// NullIsValue makes NULL compare as in IS. Otherwise no comparison with it holds.
	NullIsValue bool

	operand Value
	// direct says that a value of the operand's kind needs no conversion and no collation.
	direct bool
}

// SetOperand gives the value on the right side.
func (c *Comparison) SetOperand(v Value) {
	c.operand = c.Affinity.ForComparison(v)
	kind := c.operand.kind
	c.direct = kind != KindNull && !c.Affinity.MayConvert(kind) && (kind != KindText || c.Collation == Binary)
}

// Holds reports whether the comparison is true with v on its left side.
func (c *Comparison) Holds(v Value) bool {
	if c.direct && v.kind == c.operand.kind {
		switch {
		case v.kind == KindInt:
			return c.Outcomes[place(int64(v.bits), int64(c.operand.bits))]
		case v.kind == KindReal:
			return c.Outcomes[place(math.Float64frombits(v.bits), math.Float64frombits(c.operand.bits))]
		case c.Outcomes[0] == c.Outcomes[2]: // only equality matters
			return (v.data == c.operand.data) == c.Outcomes[1]
		}
	}
	if (v.IsNull() || c.operand.IsNull()) && !c.NullIsValue {
		return false
	}
	return c.Outcomes[1+Compare(c.Affinity.ForComparison(v), c.operand, c.Collation)]
}

// place returns 0, 1 or 2 as a is less than, equal to or greater than b. It compiles to no
// branch, which the processor would often mispredict.
func place[T int64 | float64](a, b T) int {
	var notLess, greater int
	if a >= b {
		notLess = 1
	}
	if a > b {
		greater = 1
	}
	return notLess + greater
}
