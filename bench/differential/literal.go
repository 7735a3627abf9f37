package differential

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The values are few, so that rows often match, and lie where types and collations meet.
var (
	integers = []any{-1, -2, 10, 100, 255, 256, 1 << 31, 1 << 53, 1<<53 + 1, math.MaxInt64 - 1000, math.MinInt64 + 1000}
	reals    = []any{0.0, 1.0, 2.0, 3.0, 0.5, 1.5, 2.5, -1.5, 0.1, 1e10, float64(1 << 53), 1e100, -1e100}
	texts    = []any{
		"", " ", "a", "A", "a ", "ab", "aB", "Ab", "abc", "ABC", "ab  ", "b", "B", "b%", "a_c", "z", "Z", "[", "@", "é", "É", "it's",
		"1", "2", "3", "1.0", "01", " 1", "1 ", "1.5", "-1", "1e1", "10", "2x", "2024-02-29", "2023-12-31 23:59:59",
	}
	blobs = []any{[]byte{}, []byte("a"), []byte("ab"), []byte("1"), []byte("B"), []byte{1}}
)

// value returns a value that is most often of the kind that a column of this type holds.
func (g *generator) value(declared string) any {
	if g.chance(12) {
		return nil
	}
	if declared == "" || g.chance(15) {
		declared = g.oneOf("INT", "INT", "INT", "INT", "TEXT", "TEXT", "TEXT", "REAL", "REAL", "BLOB")
	}
	return g.valueOf(declared)
}

func (g *generator) valueOf(declared string) any {
	switch {
	case declared == "TEXT" || declared == "VARCHAR(9)":
		return pick(g, texts)
	case declared == "BLOB":
		return pick(g, blobs)
	case declared == "REAL":
		return pick(g, reals)
	case g.chance(12):
		return pick(g, integers)
	}
	return g.IntN(1 + g.IntN(9))
}

func spell(v any) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case int64:
		return strconv.FormatInt(v, 10)
	case string:
		return "'" + strings.ReplaceAll(v, "'", "''") + "'"
	case []byte:
		return fmt.Sprintf("x'%x'", v)
	case float64:
		text := strconv.FormatFloat(v, 'g', -1, 64)
		return text + when(!strings.ContainsAny(text, ".e"), ".0")
	}
	return fmt.Sprint(v)
}

var marked = regexp.MustCompile(`«[^»]*»`)

// literal spells a value between marks, so that it can later become a parameter.
func (g *generator) literal(v any) string {
	text := "«" + spell(v) + "»"
	g.literals[text] = v
	return text
}

var withLiterals = strings.NewReplacer("«", "", "»", "").Replace

// withParameters gives equal literals one parameter, so that equal expressions stay equal.
func (g *generator) withParameters(sql string) (text string, args []any) {
	var seen []string
	return marked.ReplaceAllStringFunc(sql, func(literal string) string {
		if !slices.Contains(seen, literal) {
			seen, args = append(seen, literal), append(args, g.literals[literal])
		}
		return fmt.Sprint("?", 1+slices.Index(seen, literal))
	}), args
}
