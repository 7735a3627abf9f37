package value

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"
)

// A Collation is an order of text. Collations can be compared with ==, and the zero one is Binary.
//
// One that is not built in belongs to a program. Schemas and plans, which connections share, have
// only its name. It must be bound to an Order before text is compared or encoded by it.
type Collation struct{ handle unique.Handle[collation] } // one word, since every comparison is passed one

type collation struct {
	name  string
	order Order
}

// An Order is the meaning of a program's collation.
type Order interface {
	// Compare returns -1, 0 or +1.
	Compare(a, b string) int
	// Label returns bytes that compare with other labels as the texts do.
	Label(text string) string
}

// The built-in collations.
var (
	Binary = Collation{}
	NoCase = Collation{unique.Make(collation{name: "NOCASE"})} // ignores the case of ASCII letters
	RTrim  = Collation{unique.Make(collation{name: "RTRIM"})}  // ignores trailing spaces
)

// builtInCollations has each at the number by which it is stored.
var builtInCollations = []Collation{Binary, NoCase, RTrim}

// CollationNamed returns the collation of a name in any case. A name that is not built in is a program's.
func CollationNamed(name string) Collation {
	for _, c := range builtInCollations {
		if compareNoCase(name, c.String()) == 0 {
			return c
		}
	}
	return Collation{unique.Make(collation{name: Lower(name)})}
}

// IsBuiltIn reports whether c needs nothing of the program.
func (c Collation) IsBuiltIn() bool { return c == Collation{} || c == NoCase || c == RTrim }

// BoundTo returns a program's collation with its meaning.
func (c Collation) BoundTo(order Order) Collation {
	return Collation{unique.Make(collation{c.String(), order})}
}

// String returns the name, in capitals if it is built in.
func (c Collation) String() string {
	if c == Binary {
		return "BINARY"
	}
	return c.handle.Value().name
}

// MarshalJSON gives the number of a built-in collation.
func (c Collation) MarshalJSON() ([]byte, error) {
	if !c.IsBuiltIn() {
		return nil, fmt.Errorf("collation %s has no number", c)
	}
	return strconv.AppendInt(nil, int64(slices.Index(builtInCollations, c)), 10), nil
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (c *Collation) UnmarshalJSON(text []byte) error {
	number, err := strconv.Atoi(string(text))
	if err != nil || number < 0 || number >= len(builtInCollations) {
		return fmt.Errorf("no collation has the number %.20s", text)
	}
	*c = builtInCollations[number]
	return nil
}

// Fold returns a string whose byte order is the collation's order.
func (c Collation) Fold(s string) string {
	switch c {
	case Collation{}:
		return s
	case NoCase:
		// After a zero byte, only the length counts.
		if end := strings.IndexByte(s, 0); end >= 0 {
			s = s[:end] + strings.Repeat("\x00", len(s)-end)
		}
		return Lower(s)
	case RTrim:
		return strings.TrimRight(s, " ")
	}
	return c.handle.Value().order.Label(s)
}

// Lower lowers the ASCII letters of s, the only ones whose case SQL ignores.
func Lower(s string) string {
	for i := range len(s) {
		if lowerByte(s[i]) != s[i] {
			b := []byte(s)
			for ; i < len(b); i++ {
				b[i] = lowerByte(b[i])
			}
			return string(b)
		}
	}
	return s
}

func lowerByte(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// Compare returns -1, 0 or +1 by SQL's total order: NULL, then numbers by their
// exact value, then text by the collation, then blobs.
func Compare(a, b Value, c Collation) int {
	switch {
	case a.kind == KindInt && b.kind == KindInt:
		return cmp.Compare(int64(a.bits), int64(b.bits))
	case a.kind == KindInt && b.kind == KindReal:
		return compareIntReal(a.Int(), b.Real())
	case a.kind == KindReal && b.kind == KindInt:
		return -compareIntReal(b.Int(), a.Real())
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	case a.kind == KindReal:
		return cmp.Compare(a.Real(), b.Real())
	case a.kind != KindText || c == Binary:
		return strings.Compare(a.data, b.data)
	case c == NoCase:
		return compareNoCase(a.data, b.data)
	case c == RTrim:
		return strings.Compare(c.Fold(a.data), c.Fold(b.data))
	}
	return c.handle.Value().order.Compare(a.data, b.data)
}

func compareIntReal(i int64, f float64) int {
	switch rounded := float64(i); {
	case rounded != f:
		return cmp.Compare(rounded, f)
	case f == 1<<63:
		return -1
	}
	return cmp.Compare(i, int64(f))
}

func compareNoCase(a, b string) int {
	for i := range min(len(a), len(b)) {
		if x, y := lowerByte(a[i]), lowerByte(b[i]); x != y {
			return cmp.Compare(x, y)
		} else if x == 0 {
			break
		}
	}
	return cmp.Compare(len(a), len(b))
}
