package differential

import (
	"fmt"
	"regexp"
	"strings"
)

// An expr is the text of an expression.
type expr struct {
	sql string
	// plain says that any two of its values that are equal are the same, unlike 1
	// and 1.0, or 'a' and 'A' under NOCASE.
	plain    bool
	declared string   // of the column that it is
	samples  []string // literals that were written to that column
}

func (e expr) String() string { return e.sql }

// plainUnlessCollated allows for a COLLATE, which reaches up through operators and functions.
func plainUnlessCollated(sql string) expr {
	return expr{sql: sql, plain: !strings.Contains(sql, "COLLATE")}
}

// blurred gives one value for all that may be equal to e.
//
// Unspecified: which of several equal values stands for them all.
func (e expr) blurred() expr {
	if e.plain {
		return e
	}
	const blur = "CASE typeof(#) WHEN 'text' THEN lower(rtrim(#)) WHEN 'real' THEN iif(round(#) = # AND abs(#) < 1e19, CAST(# AS INT), #) ELSE # END"
	return plainUnlessCollated(strings.ReplaceAll(blur, "#", e.sql))
}

// A scope is what an expression may read.
type scope struct {
	own, outer []expr
	// budget is how many rows a subquery may visit each time that it runs. Zero allows none.
	budget int
}

func (g *generator) column(s scope) expr {
	if len(s.outer) > 0 && g.chance(20) {
		return pick(g, s.outer)
	}
	return pick(g, s.own)
}

// Each # is an operand and each ? a condition.
//
// Unspecified: which rows an expression is evaluated for. So none of these can fail.
var (
	plainForms = []string{
		"length(#)", "typeof(#)", "instr(#, #)", "(# & #)", "(# | #)", "(~ #)", "(# << 2)", "(# >> #)", "sign(#)", "unicode(#)",
		"(# || #)", "upper(#)", "lower(#)", "trim(#)", "ltrim(#, 'a1')", "hex(#)", "quote(#)", "concat(#, #)", "concat_ws('-', #, #)",
		"printf('%5d|%.2s', #, #)", "(?)", "(?)", "date(#)", "datetime(#, '+1 month', 'start of day')", "strftime('%Y %j', #)",
		"unixepoch(#)", "json_array(# || '', # + 0)", "json_object('k', # || '')", "json_valid(# || '')",
		"json_set('{\"a\":[1]}', '$.a[1]', # + 0)", "(json_array(# + 0, 2) -> 0)",
		"hex(jsonb_array(# || '', # + 0))", "json(jsonb_object('k', # || ''))", "json_valid(#, 6)", "json_error_position(# || '')",
		"hex(jsonb_set('{a:[1.50]}', '$.a[0]', # + 0, '$.b', # || ''))", "json_type(jsonb_array(# + 0), '$[0]')", "jsonb_array(sign(#), 7)",
	}
	otherForms = []string{
		"(# + #)", "(# + #)", "(# - #)", "(# * #)", "(# / #)", "(# % #)", "(- #)", "(+ #)", "abs(# % 100)", "round(#, 1)",
		"coalesce(#, #)", "ifnull(#, #)", "nullif(#, #)", "iif(?, #, #)", "min(#, #)", "max(#, #, #)", "substr(#, 2)", "substr(#, -2, 1)",
		"replace(#, 'a', #)", "CASE WHEN ? THEN # END", "CASE WHEN ? THEN # WHEN ? THEN # ELSE # END", "CASE # WHEN # THEN # ELSE # END",
		"CAST(# AS INT)", "CAST(# AS TEXT)", "CAST(# AS REAL)", "CAST(# AS NUMERIC)", "CAST(# AS BLOB)",
		"(# COLLATE NOCASE)", "(# COLLATE RTRIM)", "(# COLLATE BINARY)", "json_extract(json_array(# || ''), '$[0]')",
		"(jsonb_object('k', # + 0) ->> 'k')", "jsonb_extract(jsonb_patch('{}', jsonb_object('k', # || '')), '$.k')",
	}
	conditionForms = []string{
		"(? AND ?)", "(? OR ?)", "(? OR ?)", "(? OR ? OR ?)", "NOT (?)", "(?) IS TRUE", "(?) IS NOT FALSE", "#", "# = #", "# < #", "# IS NOT #",
		"# BETWEEN # AND #", "# NOT BETWEEN # AND #", "# IN (#, #)", "# NOT IN (#, #, #)", "# LIKE #", "(#, #) <= (#, #)", "(#, #) <> (#, #)",
		"likely(?)", "likelihood(?, 0.25)", "(1 IS NULL OR ?)",
	}
	holes = regexp.MustCompile(`[#?]`)
)

func (g *generator) fill(form string, s scope, depth int) string {
	return holes.ReplaceAllStringFunc(form, func(hole string) string {
		if hole == "?" {
			return g.condition(s, depth-1)
		}
		return g.expr(s, depth-1).sql
	})
}

func (g *generator) expr(s scope, depth int) expr {
	switch n := g.IntN(100); {
	case n < 12:
		return expr{sql: g.literal(g.value(""))}
	case n < 55 || depth <= 0:
		return g.column(s)
	case n < 62 && s.budget > 0:
		return expr{sql: "(" + g.firstRow(s, 1) + ")"}
	case n < 76:
		return plainUnlessCollated(g.fill(pick(g, plainForms), s, depth))
	}
	return expr{sql: g.fill(pick(g, otherForms), s, depth)}
}

func (g *generator) comparison() string {
	return g.oneOf("=", "=", "=", "<", "<=", ">", ">=", "<>", "IS", "IS NOT")
}

func (g *generator) condition(s scope, depth int) string {
	switch n := g.IntN(100); {
	case n < 50 || depth <= 0:
		return g.term(g.column(s), s)
	case n < 70 && s.budget > 0:
		return g.subqueryCondition(s)
	}
	return g.fill(pick(g, conditionForms), s, depth)
}

// operand returns something that c may well equal.
func (g *generator) operand(c expr, s scope) string {
	if g.chance(20) {
		return g.column(s).sql
	}
	if len(c.samples) > 0 && g.chance(60) {
		return pick(g, c.samples)
	}
	return g.literal(g.value(c.declared))
}

// term returns a condition that an index on c could serve.
func (g *generator) term(c expr, s scope) string {
	operand := func() string { return g.operand(c, s) }
	left, not := c.sql+g.maybe(6, g.collate()), g.maybe(20, " NOT")
	switch g.IntN(14) {
	case 0:
		return left + " IS" + g.maybe(60, " NOT") + " NULL"
	case 1:
		return fmt.Sprintf("%s%s BETWEEN %s AND %s", left, not, operand(), operand())
	case 2, 3:
		return fmt.Sprintf("%s%s IN (%s)", left, not, list(repeat(pick(g, []int{0, 1, 2, 3, 4, 5, 12}), operand)))
	case 4:
		return left + not + " LIKE " + g.literal(g.oneOf("a%", "A%", "ab%", "a_", "%b%", "1%", "a", "z%", "@%", "é%", "-%", "%"))
	case 5:
		return left + not + " GLOB " + g.literal(g.oneOf("a*", "A*", "ab*", "a?", "[a-b]*", "1*", "a", "a *", "*"))
	case 6:
		return fmt.Sprintf("(%s = %s OR %s = %s)", left, operand(), left, operand())
	case 7:
		return operand() + " " + g.comparison() + " " + left
	}
	return left + " " + g.comparison() + " " + operand()
}

// keyCondition fixes the first columns of an index and bounds the next.
func (g *generator) keyCondition(key []expr, s scope) string {
	if len(key) > 1 && g.chance(40) {
		// Unspecified: which row of VALUES gives a column its affinity. So none has one.
		row := func() string {
			return "(+ " + strings.Join(each(key, func(c expr) string { return g.operand(c, s) }), ", + ") + ")"
		}
		if g.chance(25) {
			return fmt.Sprintf("(%s) IN (VALUES %s)", list(key), list(repeat(3, row)))
		}
		return fmt.Sprintf("(%s) %s %s", list(key), g.oneOf("<", "<=", ">", ">=", g.comparison()), row())
	}
	last := g.IntN(len(key))
	terms := each(key[:last], func(c expr) string { return c.sql + g.oneOf(" = ", " = ", " IS ") + g.operand(c, s) })
	return strings.Join(append(terms, g.term(key[last], s)), " AND ")
}

func (g *generator) subqueryCondition(s scope) string {
	not, width := g.maybe(30, "NOT "), 1+g.IntN(4)/3
	row := "(" + list(repeat(width, func() expr { return g.column(s) })) + ")"
	switch g.IntN(5) {
	case 0, 1:
		q := g.query(s.inner(width)).sql
		if strings.Contains(q, "DISTINCT") && strings.Contains(q, "OFFSET") {
			q = "SELECT 1 FROM (" + q + ")" // Directly under EXISTS, SQLite skips rows before it drops duplicates.
		}
		return not + "EXISTS (" + q + ")"
	case 2:
		return row + " " + g.comparison() + " (" + g.firstRow(s, width) + ")"
	}
	return row + " " + not + "IN (" + g.query(s.inner(width)).sql + ")"
}
