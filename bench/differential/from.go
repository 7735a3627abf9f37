package differential

import (
	"fmt"
	"slices"
	"strings"
)

// A from is a FROM clause, or one source in it.
type from struct {
	sql     string
	columns []expr
	indexed []key
	key     []expr // tells its rows apart, if it is not nil
	rows    int    // at most
	nested  bool   // it holds a join in parentheses
	// merged says that a join in it has USING or NATURAL, and mergedEarly that another join follows that.
	merged, mergedEarly bool
}

func (r *relation) as(alias string) from {
	qualify := func(columns []*column) []expr {
		return each(columns, func(c *column) expr { return part{c, "#"}.as(alias) })
	}
	f := from{sql: r.name + " AS " + alias, columns: qualify(r.columns), rows: max(r.rows, 2)}
	f.indexed = each(r.indexed, func(x *index) key { return x.as(alias) })
	if r.key != nil {
		f.key = qualify(r.key)
	}
	return f
}

// source returns a source of no more rows than the request's budget, if there is one.
func (g *generator) source(r request) from {
	if r.budget > 20 && g.chance(18) {
		q := g.query(request{width: 2 + g.IntN(2), outer: r.outer, budget: r.budget / 2})
		return q.named("(" + q.sql + ")").as(g.name("s"))
	}
	candidates := slices.Concat(g.common, g.common, g.common)
	if g.hidden == nil {
		candidates = append(candidates, g.views...)
	}
	for _, t := range g.tables {
		if t != g.hidden {
			candidates = append(candidates, &t.relation, &t.relation)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(c *relation) bool { return c.rows > r.budget })
	if len(candidates) == 0 || g.chance(3) {
		return g.values().as(g.name("s"))
	}
	return pick(g, candidates).as(g.name("s"))
}

func (g *generator) values() *relation {
	if g.chance(25) {
		return &relation{name: fmt.Sprintf(g.oneOf("json_each(%s)", "jsonb_each(jsonb(%s))"), `'[1, 2.5, "a", null, 1]'`), rows: 5, columns: []*column{{name: "key"}, {name: "value"}}}
	}
	rows := repeat(3, func() string { return "(" + g.literal(g.value("INT")) + ", " + g.literal(g.value("")) + ")" })
	return &relation{name: "(VALUES " + list(rows) + ")", rows: 3, columns: []*column{{name: "column1"}, {name: "column2"}}}
}

func (g *generator) from(r request) from {
	f := g.source(r)
	for joined := 1; joined < 4 && r.budget/f.rows >= 3 && g.chance(45); joined++ {
		rest := request{outer: r.outer, budget: r.budget / f.rows}
		right := g.source(rest)
		// SQLite may refuse to rename anything while a view has a join in parentheses.
		if rest.budget /= right.rows; rest.budget >= 3 && !g.inView && g.chance(12) {
			right = g.join(right, g.source(rest), rest, false)
			right.sql, right.nested = "("+right.sql+")", true
		}
		f = g.join(f, right, r, joined == 1 && !right.nested)
	}
	return f
}

// join may use USING or NATURAL if both sides are single sources, so that no name is ambiguous.
func (g *generator) join(left, right from, r request, single bool) from {
	f := from{columns: slices.Concat(left.columns, right.columns), indexed: slices.Concat(left.indexed, right.indexed), rows: left.rows * right.rows}
	if f.nested = left.nested || right.nested; left.key != nil && right.key != nil {
		f.key = slices.Concat(left.key, right.key)
	}
	kind := g.oneOf("JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN")
	s := scope{own: f.columns, outer: r.outer, budget: r.budget / f.rows / 4}
	on := fmt.Sprintf("ON %s %s %s", pick(g, left.columns), g.oneOf("=", "=", "=", g.comparison()), pick(g, right.columns))
	switch n := g.IntN(100); {
	case single && n < 15 && left.key != nil && right.key != nil:
		on = "USING (" + list(some(g, columnNames[:3], 2)) + ")"
	case single && n < 20:
		kind, on = "NATURAL "+kind, ""
	case n < 45:
		on += g.oneOf(" AND ", " AND ", " OR ") + g.condition(s, 1)
	case n < 55:
		on = "ON " + g.condition(s, 1)
	}
	f.merged = left.merged || !strings.HasPrefix(on, "ON")
	f.mergedEarly = left.merged
	f.sql = fmt.Sprintf("%s %s %s %s", left.sql, kind, right.sql, on)
	return f
}

// where returns a WHERE clause, or nothing.
func (g *generator) where(f from, s scope) string {
	var condition string
	switch n := g.IntN(100); {
	case n < 35 && len(s.outer) > 0:
		condition = fmt.Sprintf("%s %s %s", pick(g, s.own), g.comparison(), pick(g, s.outer))
	case n < 40 && len(f.indexed) > 0:
		condition = g.through(pick(g, f.indexed), s)
	case n < 75:
		condition = g.condition(s, 2)
	default:
		return ""
	}
	if g.chance(20) {
		condition += g.oneOf(" AND ", " OR ") + g.condition(s, 1)
	}
	return " WHERE " + condition
}
