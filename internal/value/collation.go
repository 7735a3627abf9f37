package value

import (
	"cmp"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
)

// A Collation is an order of text.
type Collation uint8

// The collations.
const (
	Binary Collation = iota
	NoCase           // ignores the case of ASCII letters
	RTrim            // ignores trailing spaces
)

var collationNames = [...]string{"BINARY", "NOCASE", "RTRIM"}

// CollationNamed returns the collation of a name in any case.
func CollationNamed(name string) (Collation, error) {
	for c, known := range collationNames {
		if compareNoCase(name, known) == 0 {
			return Collation(c), nil
		}
	}
	return Binary, sqlerr.Unknown("collation sequence", name, collationNames[:])
}

// String returns the name in capitals.
func (c Collation) String() string { return collationNames[c] }

// Fold returns a string whose byte order is the collation's order.
func (c Collation) Fold(s string) string {
	switch c {
	case NoCase:
		// After a zero byte, only the length counts.
		if end := strings.IndexByte(s, 0); end >= 0 {
			s = s[:end] + strings.Repeat("\x00", len(s)-end)
		}
		return Lower(s)
	case RTrim:
		return strings.TrimRight(s, " ")
	}
	return s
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
	}
	return strings.Compare(c.Fold(a.data), c.Fold(b.data))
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
