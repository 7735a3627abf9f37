package differential

import (
	"fmt"
	"slices"
)

// grouped returns the GROUP BY and HAVING clauses, and what can be read after them.
//
// Unspecified: the row that a bare column is read from. So only keys and aggregates can be.
func (g *generator) grouped(f from) (groups from, clauses string) {
	s := scope{own: f.columns}
	groups.rows = 1
	if g.chance(65) {
		keys := some(g, f.columns, 2)
		if len(f.indexed) > 0 && g.chance(40) {
			keys = pick(g, f.indexed).parts
			keys = keys[:1+g.IntN(len(keys))]
		} else if g.chance(30) {
			keys[0] = expr{sql: fmt.Sprintf(g.oneOf("(%s %% 3)", "(%s COLLATE NOCASE)", "(%s > 1)", "substr(%s, 1, 1)"), keys[0])}
		}
		groups.columns, groups.rows, clauses = each(keys, expr.blurred), f.rows, " GROUP BY "+list(keys)
	}
	calls := repeat(1+g.IntN(2), func() expr { return g.aggregateCall(s) })
	groups.columns = slices.Concat(groups.columns, calls)
	if clauses == "" {
		return groups, ""
	}
	return groups, clauses + g.maybe(30, " HAVING "+g.condition(scope{own: groups.columns}, 1))
}

// summand is small and a multiple of a half.
//
// Unspecified: the order of a sum, on which rounding and overflow depend.
func (g *generator) summand(s scope) string {
	return fmt.Sprintf("(%s | 0) %% 1000%s", g.expr(s, 1), g.maybe(25, " * 0.5"))
}

func (g *generator) percentile(of string) string {
	switch name := g.oneOf("median", "percentile", "percentile_cont", "percentile_disc"); name {
	case "median":
		return "median(" + of + ")"
	case "percentile":
		return fmt.Sprintf("percentile(%s, %d)", of, g.IntN(101))
	default:
		return fmt.Sprintf("%s(%s, %s)", name, of, g.oneOf("0", "0.1", "0.25", "0.5", "'0.9'", "1"))
	}
}

func (g *generator) filter(s scope) string {
	return g.maybe(15, " FILTER (WHERE "+g.condition(s, 1)+")")
}

func (g *generator) aggregateCall(s scope) expr {
	// With both DISTINCT and FILTER, SQLite can count less than it does with the same condition in WHERE.
	filter := g.filter(s)
	distinct := when(filter == "", g.maybe(25, "DISTINCT "))
	switch g.IntN(8) {
	case 0, 1:
		return plainUnlessCollated("count(*)" + filter)
	case 2:
		return plainUnlessCollated("count(" + distinct + g.expr(s, 1).sql + ")" + filter)
	case 3, 4:
		if hasPercentiles() && g.chance(30) {
			return expr{sql: g.percentile(g.summand(s)) + filter}
		}
		return expr{sql: g.oneOf("sum(", "sum(", "total(", "avg(") + distinct + g.summand(s) + ")" + filter}
	case 5:
		text := "quote(" + pick(g, s.own).sql + ")"
		return plainUnlessCollated(fmt.Sprintf("%s(%s%s ORDER BY %s%s)%s",
			g.oneOf("group_concat", "json_group_array", "jsonb_group_array"), distinct, text, text, g.direction(), filter))
	}
	c := pick(g, s.own)
	extreme := plainUnlessCollated(g.oneOf("min(", "max(") + c.sql + ")" + filter)
	extreme.plain = extreme.plain && c.plain
	return extreme.blurred()
}

// windowCall returns a window function over the rows of f.
//
// Unspecified: the order of peers. So a call that counts single rows is ordered by f's key too.
func (g *generator) windowCall(f from) expr {
	s := scope{own: f.columns}
	partition := g.maybe(55, "PARTITION BY "+list(some(g, f.columns, 2))+" ")
	order := each(some(g, f.columns, 2), func(e expr) string { return e.sql + g.direction() })
	calls := []string{
		"rank()", "dense_rank()", "percent_rank()", "cume_dist()", "count(*)" + g.filter(s), "count(" + g.column(s).sql + ")",
		"sum(" + g.summand(s) + ")" + g.filter(s), "avg(" + g.summand(s) + ")", "total(" + g.summand(s) + ")",
		"min(" + g.column(s).blurred().sql + ")" + g.filter(s), "max(" + g.column(s).blurred().sql + ")",
	}
	if hasPercentiles() {
		calls = append(calls, g.percentile(g.summand(s))+g.filter(s))
	}
	unit := g.oneOf("RANGE", "GROUPS")
	if f.key != nil && g.chance(55) {
		unit, order = g.oneOf("ROWS", "ROWS", "GROUPS"), append(order, list(f.key))
		c, n := g.column(s).sql, 1+g.IntN(3)
		calls = append(calls[4:], "row_number()", fmt.Sprintf("ntile(%d)", n), "lag("+c+")", fmt.Sprintf("lead(%s, %d, 'none')", c, n),
			"first_value("+c+")", "last_value("+c+")", fmt.Sprintf("nth_value(%s, %d)", c, n), "group_concat(quote("+c+"), '')")
	} else if unit == "RANGE" {
		// Unspecified: which peer an offset is added to. That shows where one is 2^53 and another the equal real.
		c := pick(g, f.columns)
		if slices.Contains([]string{"", "BLOB", "ANY"}, c.declared) {
			c = c.blurred()
		}
		order = []string{c.sql + g.direction()}
	}
	if g.chance(10) {
		return expr{sql: fmt.Sprintf("%s OVER (%s)", g.oneOf("count(*)", "sum("+g.summand(s)+")"), partition)}
	}
	return expr{sql: fmt.Sprintf("%s OVER (%sORDER BY %s%s)", pick(g, calls), partition, list(order), g.maybe(70, g.frame(unit)))}
}

func (g *generator) frame(unit string) string {
	offset := func() string { return fmt.Sprint(g.IntN(4), when(unit == "RANGE", g.maybe(20, ".5"))) }
	edges := func() []string {
		return []string{"UNBOUNDED PRECEDING", offset() + " PRECEDING", "CURRENT ROW", offset() + " FOLLOWING", "UNBOUNDED FOLLOWING"}
	}
	start := g.IntN(4)
	return fmt.Sprintf(" %s BETWEEN %s AND %s%s", unit, edges()[start], pick(g, edges()[max(start, 1):]),
		g.maybe(30, " EXCLUDE "+g.oneOf("NO OTHERS", "CURRENT ROW", "GROUP", "TIES")))
}
