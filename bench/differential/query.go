package differential

import (
	"fmt"
	"slices"
	"strings"
)

// A request says what query is wanted.
type request struct {
	width   int
	outer   []expr
	budget  int  // how many rows it may visit, which keeps the naive plan quick
	ordered bool // its rows must come in one order
	arm     bool // it is part of a compound, so it has no ORDER BY, LIMIT or WITH
}

func (s scope) inner(width int) request {
	return request{width: width, outer: slices.Concat(s.own, s.outer), budget: s.budget}
}

// A query is the text of a SELECT, whose columns are called a, b, c and so on.
type query struct {
	sql     string
	outputs []expr
	rows    int // at most
}

func (q query) named(name string) *relation {
	r := &relation{name: name, rows: q.rows}
	for i, e := range q.outputs {
		r.columns = append(r.columns, &column{name: columnNames[i], plain: e.plain, declared: e.declared})
	}
	return r
}

func selectList(outputs []expr) string {
	items := make([]string, len(outputs))
	for i, e := range outputs {
		items[i] = e.sql + " AS " + columnNames[i]
	}
	return list(items)
}

// firstRow returns a query for use as a value or a row of them.
func (g *generator) firstRow(s scope, width int) string {
	r := s.inner(width)
	r.ordered = true
	return g.query(r).sql
}

func (g *generator) query(r request) query {
	switch n := g.IntN(100); {
	case n < 8 && r.budget > 20:
		return g.with(r)
	case n < 18 && r.budget > 4:
		return g.compound(r)
	case n < 26:
		q, _ := g.block(r, "DISTINCT ")
		return g.deduplicated(q, r)
	}
	q, keys := g.block(r, "")
	return g.ordered(q, keys, r)
}

// block returns one SELECT, and some lists of terms that it could be ordered by.
func (g *generator) block(r request, distinct string) (query, [][]expr) {
	f := g.from(r)
	s := scope{own: f.columns, outer: r.outer, budget: r.budget / f.rows / 2}
	tail := " FROM " + f.sql + g.where(f, s)
	if g.chance(28) {
		var grouping string
		f, grouping = g.grouped(f)
		s, tail = scope{own: f.columns}, tail+grouping
	}
	outputs := repeat(r.width, func() expr { return g.expr(s, g.IntN(3)) })
	if g.chance(14) {
		for _, i := range some(g, g.Perm(r.width), 2) {
			outputs[i] = g.windowCall(f)
		}
	}
	if f.rows == 1 { // without GROUP BY, only an aggregate in the result makes a query aggregate
		outputs[0] = pick(g, f.columns)
	}
	if r.arm {
		// Unspecified: which SELECT gives a compound's column its affinity. So none has one.
		for i := range outputs {
			outputs[i].sql = "+ " + outputs[i].sql
		}
	}
	keys := append(each(f.indexed, func(k key) []expr { return k.parts }), some(g, f.columns, 2))
	if f.key != nil {
		keys = append(each(keys, func(terms []expr) []expr { return slices.Concat(terms, f.key) }), keys...)
	}
	return query{"SELECT " + distinct + selectList(outputs) + tail, outputs, f.rows}, keys
}

func (g *generator) direction() string {
	return g.maybe(40, " DESC") + g.maybe(15, g.oneOf(" NULLS FIRST", " NULLS LAST"))
}

// ordered adds an ORDER BY and a LIMIT, by request or by chance.
//
// Unspecified: the order of rows that tie. So the last terms tell apart all rows that differ.
func (g *generator) ordered(q query, keys [][]expr, r request) query {
	if !r.ordered && g.chance(85) {
		return q
	}
	var terms []string
	if len(keys) > 0 && g.chance(70) {
		direction := g.direction()
		for _, key := range pick(g, keys) {
			if g.chance(20) {
				direction = g.direction()
			}
			terms = append(terms, key.sql+g.maybe(5, g.collate())+direction)
		}
	}
	for _, i := range g.Perm(len(q.outputs)) {
		terms = append(terms, g.oneOf(fmt.Sprint(i+1), columnNames[i])+g.direction())
		if e := q.outputs[i]; !e.plain {
			terms = append(terms, fmt.Sprintf("%d COLLATE BINARY, typeof(%s)", i+1, e))
		}
	}
	q.sql += " ORDER BY " + list(terms)
	if !r.ordered || g.chance(50) {
		q.sql += " LIMIT " + g.literal(pick(g, []int{-1, 0, 1, 1, 2, 3, 5, 10, 40})) +
			g.maybe(35, " OFFSET "+g.literal(pick(g, []int{0, 1, 1, 2, 3, 20, 100})))
	}
	return q
}

// deduplicated finishes a query that keeps one of each set of equal rows.
func (g *generator) deduplicated(q query, r request) query {
	if slices.ContainsFunc(q.outputs, func(e expr) bool { return !e.plain }) {
		q = g.wrapped(q, expr.blurred)
	}
	return g.ordered(q, nil, r)
}

// wrapped selects something of each of q's columns.
func (g *generator) wrapped(q query, convert func(expr) expr) query {
	f := q.named("(" + q.sql + ")").as(g.name("s"))
	outputs := each(f.columns, convert)
	return query{"SELECT " + selectList(outputs) + " FROM " + f.sql, outputs, q.rows}
}

func (g *generator) compound(r request) query {
	arm := request{width: r.width, outer: r.outer, budget: r.budget / 3, arm: true}
	q, _ := g.block(arm, "")
	all := true
	for range 1 + g.IntN(2) {
		next, _ := g.block(arm, "")
		op := g.oneOf("UNION ALL", "UNION ALL", "UNION", "UNION", "INTERSECT", "EXCEPT")
		q.sql, q.rows, all = q.sql+" "+op+" "+next.sql, q.rows+next.rows, all && op == "UNION ALL"
		for i, e := range next.outputs {
			q.outputs[i].plain = q.outputs[i].plain && e.plain
		}
	}
	if all && slices.ContainsFunc(q.outputs, func(e expr) bool { return !e.plain }) {
		// Unspecified: which SELECT gives the column its collation, outside the compound.
		return g.ordered(g.wrapped(q, func(e expr) expr { return expr{sql: "coalesce(" + e.sql + ", NULL)"} }), nil, r)
	}
	return g.deduplicated(q, r)
}

func (g *generator) with(r request) query {
	name := g.name("w")
	q := g.query(request{width: 2, budget: r.budget / 4})
	if g.chance(40) {
		q = g.recursive(name, r.budget)
	}
	g.common = append(g.common, q.named(name))
	body := g.query(r)
	g.common = g.common[:len(g.common)-1]
	definition := fmt.Sprintf("WITH RECURSIVE %s AS %s(%s)", name, g.maybe(30, g.oneOf("MATERIALIZED ", "NOT MATERIALIZED ")), q.sql)
	if rest, ok := strings.CutPrefix(body.sql, "WITH RECURSIVE"); ok {
		body.sql = definition + "," + rest
	} else {
		body.sql = definition + " " + body.sql
	}
	return body
}

// recursive counts, or follows the edges that two columns of some source make.
func (g *generator) recursive(name string, budget int) query {
	outputs := []expr{{plain: true, declared: "INT"}, {plain: true, declared: "INT"}}
	if g.chance(50) {
		step := plainUnlessCollated(g.fill(pick(g, plainForms), scope{own: []expr{{sql: "a"}, {sql: "b"}}}, 1))
		outputs[1].plain = step.plain
		const counter = "SELECT 0 AS a, %s AS b UNION ALL SELECT a + 1, substr(%s, 1, 9) || '' FROM %s WHERE a < %s"
		return query{fmt.Sprintf(counter, g.literal(g.valueOf("TEXT")), step, name, g.literal(g.IntN(7))), outputs, 7}
	}
	f := g.source(request{budget: budget / 20})
	const walk = "SELECT %s AS a, 0 AS b UNION SELECT (%s | 0) %% 5, r.b + 1 FROM %s AS r JOIN %s ON %s %s r.a WHERE r.b < 3%s"
	return query{fmt.Sprintf(walk, g.literal(g.IntN(3)), pick(g, f.columns), name, f.sql, pick(g, f.columns), g.comparison(),
		g.maybe(30, " ORDER BY 2 DESC, 1 LIMIT 6")), outputs, 20}
}
