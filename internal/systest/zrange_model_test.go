package systest

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
)

// A zrow is a row of the table t (id, g, v, tag, w). Rows are made with rising ids.
type zrow struct {
	id, g int64
	v     any
	tag   int64
	w     any // a small integer or NULL, which breaks some ties
}

// A zshape is one way to declare t and its index, and an order to read it in.
type zshape struct {
	key, column, index string
	list               []zterm // nil for the bare column v
}

const (
	zIntegerKey   = "PRIMARY KEY (id)"
	zCompositeKey = "PRIMARY KEY (tag, id)"
	zNoKey        = "CHECK (1)"
)

func (s zshape) schema() string {
	return fmt.Sprintf("%s; CREATE TABLE t (id INTEGER, g INTEGER, v %s, tag INTEGER, w INTEGER, %s); %s", zpartners, s.column, s.key, s.index)
}

// compare is SQLite's order of values that are not NULL: numbers, then text, then blobs.
func (s zshape) compare(a, b any) int {
	parts := func(v any) (class int, number *big.Float, text string) {
		switch v := v.(type) {
		case int64:
			return 0, new(big.Float).SetInt64(v), ""
		case float64:
			return 0, big.NewFloat(v), ""
		case string:
			if strings.Contains(s.column, "NOCASE") {
				v = strings.ToLower(v)
			}
			return 1, new(big.Float), v
		}
		return 2, new(big.Float), string(v.([]byte))
	}
	aClass, aNumber, aText := parts(a)
	bClass, bNumber, bText := parts(b)
	return cmp.Or(aClass-bClass, aNumber.Cmp(bNumber), strings.Compare(aText, bText))
}

func (s zshape) compareRows(a, b zrow) int {
	if s.key != zCompositeKey {
		a.tag = b.tag
	}
	return cmp.Or(s.compare(a.v, b.v), cmp.Compare(a.tag, b.tag), cmp.Compare(a.id, b.id))
}

// value draws one that the column's affinity leaves as it is.
func (s zshape) value(r *rand.Rand) any {
	integers := []any{int64(0), int64(-1), int64(1 << 53), int64(1<<53 + 1), int64(math.MaxInt64), int64(math.MinInt64)}
	reals := []any{0.0, math.Copysign(0, -1), 0.5, 3.0, float64(1 << 53), float64(1 << 63), 5e-324, math.Inf(1), math.Inf(-1)}
	texts := []any{"", "a", "A", "ab", "aB", "Z", "_", "é"}
	var awkward []any
	var ordinary any
	switch n := r.Int64N(400) - 200; s.column {
	case "INTEGER":
		awkward, ordinary = integers, n
	case "REAL":
		awkward, ordinary = reals, float64(n)/4
	case "TEXT COLLATE NOCASE":
		awkward, ordinary = texts, fmt.Sprintf("%c%d", "kK"[r.IntN(2)], n)
	default:
		awkward, ordinary = slices.Concat(integers, reals, texts, []any{"a\x00", "a\x00b", []byte{0}, []byte{0, 255}, []byte("a")}), n
	}
	if r.IntN(4) == 0 {
		return awkward[r.IntN(len(awkward))]
	}
	return ordinary
}

// A zpick is a row that a clause picks, with its zrank().
type zpick struct {
	zrow
	rank    int64
	partner int64 // the k of the row that it is joined to, or 0
}

// A zcase draws statements, and works out their results from a slice.
type zcase struct {
	zshape
	*rand.Rand
	rows []zrow
	join zjoin
	args []any
}

// arg writes a value as a parameter, or sometimes as a literal, which is planned differently.
func (c *zcase) arg(v any) string {
	if n, ok := v.(int64); ok && c.IntN(2) == 0 {
		return fmt.Sprint(n)
	}
	c.args = append(c.args, v)
	return "?"
}

// where returns a condition, and the set that it leaves in ascending order.
func (c *zcase) where() (string, []zpick) {
	g := c.Int64N(2)
	text, passes := "1", func(zrow) bool { return true }
	switch c.IntN(10) {
	case 0:
	case 1:
		text, passes = "tag > 0 AND g = "+c.arg(g), func(r zrow) bool { return r.g == g && r.tag > 0 }
	case 2:
		text = "g IN (0, 1)"
	case 9:
		text, passes = "(g = 0 OR g = 1 AND tag > 0)", func(r zrow) bool { return r.g == 0 || r.tag > 0 }
	case 3:
		least := c.value(c.Rand)
		text, passes = "g = "+c.arg(g)+" AND v >= "+c.arg(least), func(r zrow) bool { return r.g == g && c.compare(r.v, least) >= 0 }
	default:
		text, passes = "g = "+c.arg(g), func(r zrow) bool { return r.g == g }
	}
	var set []zpick
	for _, row := range c.rows {
		if row.v != nil && passes(row) {
			set = append(set, zpick{zrow: row})
		}
	}
	slices.SortFunc(set, func(a, b zpick) int { return c.compareRows(a.zrow, b.zrow) })
	return " WHERE " + text, set
}

// clause returns WHERE and ZRANGE, and the rows that they pick.
func (c *zcase) clause() (string, []zpick) {
	text, set := c.where()
	text, set = text+c.join.where+" ZRANGE "+c.listText()+" ", c.join.apply(set)
	slices.SortFunc(set, c.comparePicks)
	rev, sign := "", c.terms()[0].sign()
	if c.IntN(2) == 0 {
		rev, sign = " REV", -sign
		slices.Reverse(set)
	}
	for i := range set {
		set[i].rank = int64(i)
	}
	var bounds string
	switch c.IntN(3) {
	case 0:
		bounds, set = c.around(set)
		return text + bounds + rev, set
	case 1:
		bounds, set = c.byPosition(set)
	default:
		bounds, set = c.byScore(set, sign)
	}
	limit := ""
	if c.IntN(2) == 0 {
		limit, set = c.limit(set)
	}
	return text + bounds + rev + limit, set
}

func zkeep(set []zpick, wanted func(zpick) bool) []zpick {
	return slices.DeleteFunc(set, func(p zpick) bool { return !wanted(p) })
}

func (c *zcase) around(set []zpick) (string, []zpick) {
	n := []int64{0, 1, 3, 50, math.MaxInt64}[c.IntN(5)]
	column, wanted := "id", int64(-1)
	if c.IntN(4) == 0 {
		column, wanted = "tag", c.Int64N(4)
	} else if len(c.rows) > 0 {
		wanted = c.rows[c.IntN(len(c.rows))].id
	}
	center := int64(slices.IndexFunc(set, func(p zpick) bool { return column == "id" && p.id == wanted || column == "tag" && p.tag == wanted }))
	return "AROUND (" + column + " = " + c.arg(wanted) + ") BY " + c.arg(n),
		zkeep(set, func(p zpick) bool { return center >= 0 && max(p.rank-center, center-p.rank) <= n })
}

func (c *zcase) byPosition(set []zpick) (string, []zpick) {
	size := int64(len(set))
	position := func() (text string, fromStart int64) {
		at := c.Int64N(2*size+11) - size - 5
		if c.IntN(3) == 0 {
			at = []int64{0, 1, -1, -2, size - 1, size, -size, -size - 1, math.MaxInt64, math.MinInt64}[c.IntN(10)]
		}
		if text = c.arg(at); at < 0 {
			at += size
		}
		return text, at
	}
	from, first := position()
	to, last := position()
	return from + " TO " + to, zkeep(set, func(p zpick) bool { return first <= p.rank && p.rank <= last })
}

func (c *zcase) byScore(set []zpick, sign int) (string, []zpick) {
	// A bound admits the values that lie on this side of it.
	bound := func(side int) string {
		var text string
		var compared func(v any) int
		switch v, kind := c.value(c.Rand), c.IntN(20); {
		case kind == 0:
			text, compared = c.arg(nil), func(any) int { return -side }
		case kind < 4:
			text, compared = "-inf", func(any) int { return 1 }
		case kind < 7:
			text, compared = "+inf", func(any) int { return -1 }
		default:
			text, compared = c.arg(v), func(other any) int { return c.compare(other, v) }
		}
		least := 0
		if c.IntN(3) == 0 {
			text, least = text+" EXCLUSIVE", 1
		}
		set = zkeep(set, func(p zpick) bool { return compared(p.v)*side >= least })
		return text
	}
	text := bound(sign) + " TO " + bound(-sign) + " BYSCORE"
	return text, set
}

func (c *zcase) limit(set []zpick) (string, []zpick) {
	count := c.Int64N(12) - 1
	text := " LIMIT " + c.arg(count)
	if c.IntN(3) > 0 {
		offset := c.IntN(len(set) + 3)
		text, set = text+" OFFSET "+c.arg(int64(offset)), set[min(offset, len(set)):]
	}
	if count >= 0 {
		set = set[:min(int(count), len(set))]
	}
	return text, set
}

func zranked(picks []zpick) (rows [][]any) {
	for _, p := range picks {
		rows = append(rows, []any{p.rank, p.id})
	}
	return rows
}

// read returns a query and its rows.
func (c *zcase) read() (string, [][]any) {
	switch c.IntN(14) {
	case 4, 5, 6:
		return c.joined()
	case 7, 8, 9:
		return c.windowed()
	case 0:
		return c.countRange()
	case 1:
		return c.countPerRow()
	case 2:
		return c.page()
	case 3:
		clause, picks := c.clause()
		return "SELECT count(*) FROM t" + clause, [][]any{{int64(len(picks))}}
	}
	clause, picks := c.clause()
	return "SELECT zrank(), id FROM t" + clause, zranked(picks)
}

func (c *zcase) comparison() (string, func(order int) bool) {
	operator := []string{"<", "<=", ">", ">="}[c.IntN(4)]
	return " " + operator + " ", func(order int) bool {
		return strings.Contains(operator, []string{"<", "=", ">"}[cmp.Compare(order, 0)+1])
	}
}

// order returns the columns that the set is ordered by, each written by format.
func (c *zcase) order(format string) string {
	columns := []string{"v", "id"}
	if c.key == zCompositeKey {
		columns = []string{"v", "tag", "id"}
	}
	for i, name := range columns {
		columns[i] = fmt.Sprintf(format, name)
	}
	return strings.Join(columns, ", ")
}

func (c *zcase) countRange() (string, [][]any) {
	text, set := c.where()
	for range 1 + c.IntN(2) {
		operator, holds := c.comparison()
		bound := zrow{v: c.value(c.Rand), tag: c.Int64N(3), id: c.Int64N(500)}
		if c.IntN(2) == 0 {
			text += " AND v" + operator + c.arg(bound.v)
			set = zkeep(set, func(p zpick) bool { return holds(c.compare(p.v, bound.v)) })
			continue
		}
		text += " AND v IS NOT NULL AND (" + c.order("%s") + ")" + operator + "(" + c.arg(bound.v) + ", "
		if c.key == zCompositeKey {
			text += c.arg(bound.tag) + ", "
		}
		text += c.arg(bound.id) + ")"
		set = zkeep(set, func(p zpick) bool { return holds(c.compareRows(p.zrow, bound)) })
	}
	return "SELECT count(*) FROM t" + text, [][]any{{int64(len(set))}}
}

func (c *zcase) countPerRow() (_ string, want [][]any) {
	operator, holds := c.comparison()
	residue := c.Int64N(50)
	for _, me := range c.rows {
		if me.id%50 != residue {
			continue
		}
		var count int64
		for _, other := range c.rows {
			if me.v != nil && other.v != nil && other.g == me.g && holds(c.compareRows(other, me)) {
				count++
			}
		}
		want = append(want, []any{me.id, count})
	}
	return "SELECT id, (SELECT count(*) FROM t WHERE g = me.g AND (" + c.order("%s") + ")" + operator + "(" + c.order("me.%s") +
		")) FROM t AS me WHERE id % 50 = " + c.arg(residue) + " ORDER BY id", want
}

func (c *zcase) page() (_ string, want [][]any) {
	text, set := c.where()
	format := "%s"
	if c.IntN(2) == 0 {
		format = "%s DESC"
		slices.Reverse(set)
	}
	limit, set := c.limit(set)
	for _, p := range set {
		want = append(want, []any{p.id})
	}
	return "SELECT id FROM t" + text + " AND v IS NOT NULL ORDER BY " + c.order(format) + limit, want
}
