package systest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// This file extends the model of the ZRANGE clause to what a leaderboard adds: lists, joins, and rank() and row_number().

// A zterm is an item of a ZRANGE clause's list.
type zterm struct {
	expr      string
	of        func(zrow) any
	desc      bool
	nullsHigh bool
}

func zscore() zterm { return zterm{expr: "v", of: func(r zrow) any { return r.v }} }

func (t zterm) reversed() zterm {
	t.desc = !t.desc
	return t
}

func (t zterm) sign() int {
	if t.desc {
		return -1
	}
	return 1
}

func (t zterm) String() string {
	switch {
	case t.desc && t.nullsHigh:
		return t.expr + " DESC NULLS FIRST"
	case t.desc:
		return t.expr + " DESC"
	case t.nullsHigh:
		return t.expr + " NULLS LAST"
	}
	return t.expr
}

func zlists() [][]zterm {
	v, w := zscore(), zterm{expr: "w", of: func(r zrow) any { return r.w }}
	id := zterm{expr: "id", of: func(r zrow) any { return r.id }}
	computed := zterm{expr: "id % 3", of: func(r zrow) any { return r.id % 3 }}
	wNullsLast := w
	wNullsLast.nullsHigh = true
	return [][]zterm{
		{v.reversed(), w},
		{v, w.reversed()},
		{v.reversed()},
		{v.reversed(), wNullsLast},
		{v, computed.reversed(), w},
		{v, w, id.reversed()},
	}
}

func zindexParts(list []zterm, reversed bool) string {
	var parts []string
	for _, term := range list {
		parts = append(parts, zterm{expr: term.expr, desc: term.desc != reversed}.String())
	}
	return strings.Join(parts, ", ")
}

func (s zshape) terms() []zterm {
	if s.list == nil {
		return []zterm{zscore()}
	}
	return s.list
}

func (s zshape) orderBy() string {
	var texts []string
	for _, term := range s.terms() {
		texts = append(texts, term.String())
	}
	return strings.Join(texts, ", ")
}

func (s zshape) listText() string {
	if s.list == nil {
		return "v"
	}
	return "(" + s.orderBy() + ")"
}

func (s zshape) compareByList(a, b zrow) int {
	for _, term := range s.terms() {
		x, y, null := term.of(a), term.of(b), -1
		if term.nullsHigh {
			null = 1
		}
		switch {
		case x == nil && y == nil:
		case x == nil:
			return null * term.sign()
		case y == nil:
			return -null * term.sign()
		case s.compare(x, y) != 0:
			return s.compare(x, y) * term.sign()
		}
	}
	return 0
}

func (s zshape) lastTerm() zterm { return s.terms()[len(s.terms())-1] }

// comparePicks is the order of the set: the list, and then the keys in the direction of its last term.
func (s zshape) comparePicks(a, b zpick) int {
	if s.key != zCompositeKey {
		a.tag = b.tag
	}
	return cmp.Or(s.compareByList(a.zrow, b.zrow),
		s.lastTerm().sign()*cmp.Or(cmp.Compare(a.tag, b.tag), cmp.Compare(a.id, b.id), cmp.Compare(a.partner, b.partner)))
}

// zpartners makes the tables that t is joined to. Neither has a row for the tag 2.
const zpartners = `CREATE TABLE one (k INTEGER PRIMARY KEY, tagged INTEGER UNIQUE); INSERT INTO one VALUES (2, 0), (1, 1);
	CREATE TABLE many (k INTEGER PRIMARY KEY, tagged INTEGER); INSERT INTO many VALUES (3, 0), (2, 1), (1, 0)`

// A zjoin joins t to another table. The zero value leaves t alone.
type zjoin struct {
	from, where string
	partners    [][]int64 // for each tag, with 0 for a row of NULLs
}

func (j zjoin) apply(set []zpick) (joined []zpick) {
	if j.partners == nil {
		return set
	}
	for _, p := range set {
		for _, p.partner = range j.partners[p.tag] {
			joined = append(joined, p)
		}
	}
	return joined
}

func zjoins() []zjoin {
	return []zjoin{
		{"t LEFT JOIN one ON tagged = tag", "", [][]int64{{2}, {1}, {0}}},
		{"one RIGHT JOIN t ON tagged = tag AND k > 1", "", [][]int64{{2}, {0}, {0}}},
		{"t LEFT JOIN (SELECT tagged, max(k) AS k FROM many GROUP BY tagged) ON tagged = tag", "", [][]int64{{3}, {2}, {0}}},
		{"t LEFT JOIN one ON tagged = tag", " AND k IS NOT 1", [][]int64{{2}, {}, {0}}},
		{"one JOIN t ON tagged = tag", "", [][]int64{{2}, {1}, {}}},
		{"t LEFT JOIN many ON tagged = tag", "", [][]int64{{1, 3}, {2}, {0}}},
		{"t JOIN many ON tagged = tag", "", [][]int64{{1, 3}, {2}, {}}},
		{"t FULL JOIN (SELECT * FROM many) ON tagged = tag", "", [][]int64{{1, 3}, {2}, {0}}},
	}
}

// joined returns a query with ZRANGE over a join, and its rows.
func (c *zcase) joined() (_ string, want [][]any) {
	c.join = zjoins()[c.IntN(len(zjoins()))]
	clause, picks := c.clause()
	if c.IntN(6) == 0 {
		return "SELECT count(*) FROM " + c.join.from + clause, [][]any{{int64(len(picks))}}
	}
	for _, p := range picks {
		want = append(want, []any{p.rank, p.id, p.partner})
	}
	return "SELECT zrank(), id, ifnull(k, 0) FROM " + c.join.from + clause, want
}

// places returns a query for each row's id, partner, g and place, and the rows in the order of g, if that partitions them, and the window.
func (c *zcase) places() (_ string, set []zpick, partitioned bool) {
	where, set := c.where()
	if where == " WHERE 1" { // a window, unlike ZRANGE, keeps the rows whose score is NULL
		for _, row := range c.rows {
			if row.v == nil {
				set = append(set, zpick{zrow: row})
			}
		}
	} else {
		where += " AND v IS NOT NULL"
	}
	from, partner := "t", "0"
	if c.IntN(3) == 0 {
		join := zjoins()[c.IntN(3)]
		from, partner, set = join.from, "ifnull(k, 0)", join.apply(set)
	}
	function, window := "rank", "ORDER BY "+c.orderBy()
	if c.IntN(2) == 0 {
		if function = "row_number"; c.key == zCompositeKey {
			window += ", " + zterm{expr: "tag", desc: c.lastTerm().desc}.String()
		}
		window += ", " + zterm{expr: map[bool]string{true: "t.rowid", false: "id"}[c.key == zNoKey], desc: c.lastTerm().desc}.String()
	}
	partition := func(zpick) int64 { return 0 }
	if partitioned = c.IntN(2) == 0; partitioned {
		window, partition = "PARTITION BY g "+window, func(p zpick) int64 { return p.g }
	}
	slices.SortFunc(set, func(a, b zpick) int { return cmp.Or(cmp.Compare(partition(a), partition(b)), c.comparePicks(a, b)) })
	start := 0
	for i := range set {
		if partition(set[i]) != partition(set[start]) {
			start = i
		}
		if set[i].rank = int64(i - start + 1); function == "rank" && i > start && c.compareByList(set[i-1].zrow, set[i].zrow) == 0 {
			set[i].rank = set[i-1].rank
		}
	}
	return fmt.Sprintf("SELECT id, %s AS partner, g, %s() OVER (%s) AS place FROM %s%s", partner, function, window, from, where), set, partitioned
}

// windowed returns a query for a few rows with their rank() or row_number(), and its result.
func (c *zcase) windowed() (_ string, want [][]any) {
	places, set, partitioned := c.places()
	var condition string
	switch first := c.Int64N(int64(len(set))+4) - 2; c.IntN(5) {
	case 0:
		// Which peers a page holds is open, but not their places.
		order := map[bool]string{true: "g, place", false: "place"}[partitioned]
		if c.IntN(3) == 0 {
			order = strings.ReplaceAll(order, ",", " DESC,") + " DESC"
			slices.Reverse(set)
		}
		limit, page := c.limit(set)
		for _, p := range page {
			want = append(want, []any{p.rank})
		}
		if c.IntN(2) == 0 {
			return "SELECT place FROM (" + places + " ORDER BY " + order + limit + ")", want
		}
		return "SELECT place FROM (" + places + ") ORDER BY " + order + limit, want
	case 1:
		limit, page := c.limit(set)
		for _, p := range page {
			want = append(want, []any{p.rank})
		}
		return "SELECT place FROM (" + places + limit + ")", want
	case 2:
		condition = "place > " + c.arg(first) + " AND place <= " + c.arg(float64(first)+7.5)
		set = zkeep(set, func(p zpick) bool { return first < p.rank && p.rank <= first+7 })
	default:
		ids := []int64{0, 0}
		for i := range ids[:min(len(ids), len(c.rows))] {
			ids[i] = c.rows[c.IntN(len(c.rows))].id
		}
		if condition = "id IN (" + c.arg(ids[0]); c.IntN(2) == 0 {
			condition += ", " + c.arg(ids[1])
		} else {
			ids = ids[:1]
		}
		condition += ")"
		set = zkeep(set, func(p zpick) bool { return slices.Contains(ids, p.id) })
	}
	slices.SortFunc(set, func(a, b zpick) int { return cmp.Compare(a.id, b.id) })
	for _, p := range set {
		want = append(want, []any{p.id, p.partner, p.rank})
	}
	return "SELECT id, partner, place FROM (" + places + ") WHERE " + condition + " ORDER BY id", want
}
