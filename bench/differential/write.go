package differential

import (
	"fmt"
	"slices"
	"strings"
)

// stored returns an expression for a column of a new row, which most often meets its constraints.
func (g *generator) stored(t *table, c *column) string {
	switch {
	case c.parent != nil && !c.required && g.chance(15):
		return "NULL"
	case c.parent != nil && t.parent != t && g.chance(90):
		return fmt.Sprintf("(SELECT %s FROM %s ORDER BY %s LIMIT 1 OFFSET #)", c.parent, t.parent.name, list(t.parent.key))
	case c.declared == "INTEGER" && g.chance(30):
		return "NULL"
	case c.unique && c.declared != "BLOB" && (t.wide && g.chance(85) || g.chance(40)):
		return g.literal(g.IntN(max(30, 1000*btoi(t.wide))))
	case c.declared == "INTEGER":
		return g.literal(g.IntN(12))
	case t.strict || c.required && g.chance(90):
		return g.literal(g.valueOf(c.declared))
	}
	return g.literal(g.value(c.declared))
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// row returns values for some columns. Those of a foreign key come from one parent.
func (g *generator) row(t *table, columns []*column) string {
	values := list(each(columns, func(c *column) string {
		v := g.stored(t, c)
		if marked.FindString(v) == v {
			c.samples = append(c.samples, v)
		}
		return v
	}))
	if t.parent != nil {
		values = strings.ReplaceAll(values, "#", fmt.Sprint(g.IntN(1+g.IntN(max(1, t.parent.rows)))))
	}
	return "(" + values + ")"
}

func (g *generator) load(t *table, rows int) statement {
	values := list(repeat(rows, func() string { return g.row(t, t.writable()) }))
	return statement{kind: writing, sql: fmt.Sprintf("INSERT OR IGNORE INTO %s VALUES %s", t.name, values), table: t}
}

// rowsAtOnce allows a STRICT table one row: after a type error in a transaction,
// SQLite may keep what the statement had written.
func (t *table) rowsAtOnce(wanted int) int {
	if t.strict {
		return 1
	}
	return wanted
}

func (g *generator) or() string { return g.maybe(40, " OR "+pick(g, actions)) }

func (g *generator) insert(t *table) string {
	columns := t.writable()
	if g.chance(30) {
		columns = slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c != t.columns[1] && g.chance(35) })
	}
	or := g.or()
	// Intended: after FAIL, SQLite forgets the keys that AUTOINCREMENT gave to the rows that stay.
	head := fmt.Sprintf("INSERT%s INTO %s ", when(!t.sequenced || or != " OR FAIL", or), t.name)
	rows := t.rowsAtOnce(1 + g.IntN(4))
	source := "VALUES " + list(repeat(rows, func() string { return g.row(t, columns) }))
	switch n := g.IntN(100); {
	case n < 3:
		return head + "DEFAULT VALUES"
	case n < 18 && !t.hasIntegerKey():
		// Unspecified: the key that is assigned after the highest, which a query might give.
		source = "SELECT * FROM (" + g.query(request{width: len(columns), budget: 30}).sql + ") WHERE true ORDER BY " +
			list(each(columnNames[:len(columns)], func(name string) string { return "quote(" + name + ")" })) + fmt.Sprint(" LIMIT ", rows)
	}
	return head + "(" + list(columns) + ") " + source + g.maybe(min(20+15*len(t.uniques), 70), g.upsert(t))
}

func (g *generator) upsert(t *table) string {
	if len(t.uniques) == 0 || g.chance(15) {
		return " ON CONFLICT DO NOTHING"
	}
	s := scope{own: slices.Concat(t.as(t.name).columns, t.as("excluded").columns)}
	action := "UPDATE SET " + g.assignments(t, some(g, t.writable(), 2), s) + g.maybe(30, " WHERE "+g.condition(s, 1))
	if g.chance(20) {
		action = "NOTHING"
	}
	unique := t.uniques[max(g.IntN(len(t.uniques)), g.IntN(len(t.uniques)))] // most often one of CREATE INDEX
	return " ON CONFLICT " + unique.target() + " DO " + action + g.maybe(20, " ON CONFLICT DO NOTHING")
}

func (g *generator) assignments(t *table, columns []*column, s scope) string {
	referred := func(c *column) bool {
		return slices.ContainsFunc(t.columns, func(child *column) bool { return child.parent == c })
	}
	if len(columns) > 1 && g.chance(20) && !slices.ContainsFunc(columns, referred) {
		return "(" + list(columns) + ") = " + g.row(t, columns)
	}
	return list(each(columns, func(c *column) string {
		var v string
		if c.declared == "INTEGER" || g.chance(50) {
			v = g.row(t, []*column{c})
		} else {
			v = g.expr(s, 1).sql
		}
		if referred(c) { // SQLite refuses to set a key to what it is, in a row that is its own parent and another's.
			v = fmt.Sprintf("CASE WHEN %s.%s IS (%s) THEN NULL ELSE %[3]s END", t.name, c.name, v)
		}
		return c.name + " = " + v
	}))
}

// oneRow returns a WHERE clause that at most one row meets.
func (g *generator) oneRow(t *table) string {
	return fmt.Sprintf(" WHERE (%s) = (SELECT %s FROM %s ORDER BY %[2]s LIMIT 1 OFFSET %[4]d)",
		list(t.as(t.name).key), list(t.key), t.name, g.IntN(max(1, t.rows)))
}

// Unspecified: the order in which a statement changes rows. Where that would show,
// through a key or through an action that stops halfway, it changes only one.
func (g *generator) update(t *table) string {
	f, or, columns := t.as(t.name), g.or(), some(g, t.writable(), 2)
	s := scope{own: f.columns, budget: writeBudget / f.rows}
	where := g.where(f, s)
	stops := strings.Contains(or+t.onConflict, "FAIL") || strings.Contains(or+t.onConflict, "ROLLBACK")
	if stops || t.rowsAtOnce(2) == 1 || slices.ContainsFunc(columns, func(c *column) bool { return c.unique }) {
		where = g.oneRow(t)
	} else if other := pick(g, g.tables); g.chance(25) && other.rows <= s.budget && other.key[0].plain && len(other.key) == 1 {
		// Unspecified: which of several partners counts. Joining on the other's key leaves one.
		joined := other.as(g.name("s"))
		s = scope{own: slices.Concat(f.columns, joined.columns)}
		where = fmt.Sprintf(" FROM %s WHERE %s = coalesce(%s, NULL)%s",
			joined.sql, joined.key[0], pick(g, f.columns), g.maybe(40, " AND "+g.condition(s, 1)))
	}
	// Unspecified: whether a subquery in SET sees the rows that have changed so far.
	g.hidden = t
	defer func() { g.hidden = nil }()
	return fmt.Sprintf("UPDATE%s %s SET %s%s", or, t.name, g.assignments(t, columns, s), where)
}

func (g *generator) delete(t *table) string {
	if t.parent == t || g.chance(40) {
		return "DELETE FROM " + t.name + g.oneRow(t)
	}
	f := t.as(t.name)
	s := scope{own: f.columns, budget: writeBudget / f.rows}
	return fmt.Sprintf("DELETE FROM %s WHERE %s AND %s", t.name, g.term(pick(g, f.columns), s), g.condition(s, 2))
}

func (g *generator) write() statement {
	t := pick(g, g.tables)
	s := statement{kind: writing, table: t, sql: pick(g, []func(*table) string{g.insert, g.insert, g.update, g.update, g.delete})(t)}
	if g.chance(25) {
		s.kind = returning
		// Inside an expression here, SQLite reads a whole number in a REAL column as an integer.
		operands := slices.DeleteFunc(t.as(t.name).columns, func(c expr) bool { return c.declared == "REAL" })
		computed := g.expr(scope{own: append(operands, expr{sql: "1"})}, 1)
		s.sql += " RETURNING " + g.oneOf("*", list(some(g, t.columns, 2)), computed.sql+" AS r")
	}
	return s
}
