package differential

import (
	"fmt"
	"slices"
	"strings"
)

// This file writes queries on the fleet, of the kinds that programs ask: a few rows out of many.

// fleetQuery returns a query whose rows SQL specifies.
func (g *generator) fleetQuery() statement {
	shapes := []func(listing) statement{
		g.listed, g.listed, g.listed, g.page, g.page, g.page, g.page, g.anyRows, g.distinctValues, g.groups, g.extreme, g.merged, g.running,
	}
	s := pick(g, shapes)(g.fleetSource())
	if s.kind = reading; g.chance(50) {
		s.sqlite = withLiterals(s.sql)
		s.sql, s.args = g.withParameters(s.sql)
	}
	s.sql = withLiterals(s.sql)
	return s
}

func (g *generator) fleetListing() listing {
	if g.chance(35) {
		return pick(g, fleetViews).listing
	}
	return pick(g, []listing{trips, trips, trips, repairs})
}

// fleetSource returns a table, a view or a join. A join starts with the boats, which keeps the naive plan quick.
func (g *generator) fleetSource() listing {
	right := g.fleetListing().as(g.name("s"))
	if g.chance(70) {
		return right
	}
	left := boats.as(g.name("s"))
	boat := right.fields[slices.IndexFunc(right.fields, func(f field) bool { return strings.HasSuffix(f.name, ".boat") })]
	on := boat.name + " = " + left.key[0]
	if g.chance(15) {
		on += " AND " + g.comparing(pick(g, right.fields))
	}
	sql := fmt.Sprintf("%s %s %s ON %s", left.sql, g.oneOf("JOIN", "JOIN", "LEFT JOIN"), right.sql, on)
	// The boat's id and name count twice, so that many queries are about one boat.
	return listing{sql, slices.Concat(left.fields, left.fields[:2], right.fields), slices.Concat(left.key, right.key)}
}

// comparing returns a condition that an index on f could serve.
func (g *generator) comparing(f field) string {
	operand := func() string { return g.literal(pick(g, f.values)) }
	switch n := g.IntN(100); {
	case n < 45:
		return f.name + " = " + operand()
	case n < 60:
		return fmt.Sprintf("%s IN (%s)", f.name, list(repeat(2+g.IntN(3), operand)))
	case n < 80:
		return f.name + g.oneOf(" < ", " <= ", " > ", " >= ") + operand()
	case n < 88:
		return fmt.Sprintf("%s BETWEEN %s AND %s", f.name, operand(), operand())
	case n < 96:
		return f.name + g.oneOf(" IS NULL", " IS NOT NULL")
	}
	return f.name + " <> " + operand()
}

func (g *generator) fleetCondition(l listing) string {
	f := pick(g, l.fields)
	switch n := g.IntN(100); {
	case n < 12:
		return "(" + strings.Join(repeat(2+g.IntN(2), func() string {
			return g.comparing(pick(g, l.fields)) + g.maybe(30, " AND "+g.comparing(pick(g, l.fields)))
		}), " OR ") + ")"
	case n < 16:
		return fmt.Sprintf(g.oneOf("likely(%s)", "unlikely(%s)", "likelihood(%s, 0.1)"), g.comparing(f))
	case n < 22:
		v := g.literal(pick(g, append([]any{nil}, f.values...)))
		return fmt.Sprintf("(%s IS NULL OR %s = %s)", v, f.name, v)
	case n < 34:
		return g.withSubquery(f, strings.Contains(l.sql, "JOIN"))
	}
	return g.comparing(f)
}

// withSubquery returns a condition that compares f with the like column of a subquery.
func (g *generator) withSubquery(f field, joined bool) string {
	inner := g.fleetListing()
	correlated := !joined && g.chance(25)
	if correlated || g.chance(30) {
		inner = boats // the naive plan reads it for each row
	}
	inner = inner.as(g.name("s"))
	alike := slices.DeleteFunc(slices.Clone(inner.fields), func(other field) bool { return other.blurred || other.values[0] != f.values[0] })
	if len(alike) == 0 {
		return g.comparing(f)
	}
	column, condition := pick(g, alike).name, g.comparing(pick(g, inner.fields))
	switch {
	case correlated:
		return fmt.Sprintf("%sEXISTS (SELECT 1 FROM %s WHERE %s = %s AND %s%s)", g.maybe(25, "NOT "), inner.sql, column, f.name, condition, g.maybe(20, " ORDER BY 1"))
	case g.chance(35):
		return fmt.Sprintf("%s %s (SELECT %s(%s) FROM %s WHERE %s)", f.name, g.oneOf("=", "=", ">", "<="), g.oneOf("min", "max"), column, inner.sql, condition)
	}
	in := fmt.Sprintf("%s%s IN (SELECT %s FROM %s%s)", f.name, g.maybe(25, " NOT"), column, inner.sql, g.maybe(55, " WHERE "+condition))
	if g.chance(15) {
		return "(" + in + ") IS NULL"
	}
	return in
}

// fromWhere returns the FROM and WHERE of a query with at least so many conditions.
func (g *generator) fromWhere(l listing, least int) string {
	conditions := repeat(max(least, pick(g, []int{0, 1, 1, 1, 2, 2, 3})), func() string { return g.fleetCondition(l) })
	return " FROM " + l.sql + when(len(conditions) > 0, " WHERE ") + strings.Join(conditions, " AND ")
}

// sharp returns from one to most of the columns in which equal values are identical.
func (g *generator) sharp(l listing, most int) []field {
	return some(g, slices.DeleteFunc(slices.Clone(l.fields), func(f field) bool { return f.blurred }), most)
}

func namesOf(fields []field) []string { return each(fields, func(f field) string { return f.name }) }

// orderBy sorts by the terms, most often all in one direction.
func (g *generator) orderBy(terms []string) string {
	desc := g.maybe(40, " DESC")
	return " ORDER BY " + list(each(terms, func(term string) string {
		if g.chance(15) {
			return term + g.oneOf("", " DESC") + g.oneOf("", " NULLS FIRST", " NULLS LAST")
		}
		return term + desc
	}))
}

func (g *generator) limit() string {
	return " LIMIT " + g.literal(pick(g, []int{1, 3, 10, 10, 30, 100})) + g.maybe(15, " OFFSET "+g.literal(pick(g, []int{1, 5, 70})))
}

func (g *generator) listed(l listing) statement {
	return statement{sql: "SELECT " + list(namesOf(some(g, l.fields, 3))) + g.fromWhere(l, 1)}
}

// page gives the first rows in some order. Rows that tie are told apart by their key, or show only what they tie in.
func (g *generator) page(l listing) statement {
	order := namesOf(g.sharp(l, 2))
	shown := order
	if g.chance(50) {
		order, shown = append(namesOf(some(g, l.fields, 2)[g.IntN(2):]), l.key...), namesOf(some(g, l.fields, 3))
	}
	return statement{sql: "SELECT " + list(shown) + g.fromWhere(l, 0) + g.orderBy(order) + g.limit(), ordered: true}
}

func (g *generator) anyRows(l listing) statement {
	query := "SELECT " + pick(g, l.fields).name + g.fromWhere(l, 0)
	if g.chance(40) {
		return statement{sql: "SELECT EXISTS (" + query + g.maybe(40, g.orderBy(namesOf(some(g, l.fields, 1)))) + ") AS a"}
	}
	return statement{sql: "SELECT count(*) FROM (" + query + g.limit() + ")"}
}

func (g *generator) distinctValues(l listing) statement {
	columns := namesOf(g.sharp(l, 2))
	query := "SELECT DISTINCT " + list(columns) + g.fromWhere(l, 0)
	switch n := g.IntN(100); {
	case n < 50:
		return statement{sql: query + g.orderBy(columns) + g.maybe(70, g.limit()), ordered: true}
	case n < 65:
		return statement{sql: "SELECT count(DISTINCT " + pick(g, l.fields).name + ")" + g.fromWhere(l, 0)}
	}
	return statement{sql: query}
}

func (g *generator) groups(l listing) statement {
	keys := g.sharp(l, 2)
	aggregate := g.oneOf("", ", count(*)", ", count(*)", ", max(#)", ", min(#)", ", count(DISTINCT #)")
	query := fmt.Sprintf("SELECT %s%s%s GROUP BY %[1]s", list(namesOf(keys)), strings.ReplaceAll(aggregate, "#", g.sharp(l, 1)[0].name), g.fromWhere(l, 0))
	query += g.maybe(40, " HAVING "+g.comparing(pick(g, keys))+g.maybe(25, g.oneOf(" AND ", " OR ")+"count(*) > 1"))
	if g.chance(60) {
		return statement{sql: query + g.orderBy(namesOf(keys)) + g.limit(), ordered: true}
	}
	return statement{sql: query}
}

// extreme may have a bare column, which is the aggregate's own, since a tie leaves any other unspecified.
func (g *generator) extreme(l listing) statement {
	column := g.sharp(l, 1)[0].name
	return statement{sql: fmt.Sprintf("SELECT %s(%s)%s%s", g.oneOf("min", "max"), column, g.maybe(40, ", "+column), g.fromWhere(l, 0))}
}

// merged is a compound of the boats and days of several listings.
func (g *generator) merged(listing) statement {
	columns, query := some(g, []string{"boat", "day"}, 2), ""
	for i := range 2 + g.IntN(2) {
		l := pick(g, []listing{trips, trips, repairs}).as(g.name("s"))
		query += when(i > 0, g.oneOf(" UNION ALL ", " UNION ALL ", " UNION ", " UNION ", " EXCEPT ", " INTERSECT ")) + "SELECT " + list(columns) + g.fromWhere(l, 0)
	}
	return statement{sql: query + g.orderBy(some(g, columns, 1)) + when(len(columns) > 1, ", 1, 2") + g.limit(), ordered: true}
}

// running computes a window function, in an order in which no rows tie or by a function that gives peers one value.
func (g *generator) running(l listing) statement {
	order, number := namesOf(g.sharp(l, 1)), l.key[0]
	call, frame := g.oneOf("rank()", "dense_rank()", "count(*)", "sum("+number+")"), g.oneOf("", "", " GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING")
	if g.chance(60) {
		order = append(order, l.key...)
		call = g.oneOf("row_number()", "lag("+number+")", "lead("+number+", 2)", "sum("+number+")", "last_value("+number+")")
		frame = g.oneOf("", " ROWS 2 PRECEDING", " ROWS BETWEEN CURRENT ROW AND 3 FOLLOWING")
	}
	partition := g.maybe(30, g.sharp(l, 1)[0].name)
	sorting := g.orderBy(order)
	window := when(partition != "", "PARTITION BY "+partition) + sorting + frame
	sorting = strings.Replace(sorting, "BY ", "BY "+when(partition != "", partition+", "), 1)
	return statement{sql: fmt.Sprintf("SELECT %s, %s OVER (%s) AS a%s%s%s", order[0], call, window, g.fromWhere(l, 0), sorting, g.limit()), ordered: true}
}
