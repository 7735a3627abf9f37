package differential

import (
	"fmt"
	"slices"
)

// This file makes generated columns, and the forms of ALTER TABLE that add one or change a constraint.

// A generation is how a generated column gets its value.
type generation struct {
	sql   string
	reads []*column
}

// writable returns the columns that take values.
func (t *table) writable() []*column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return c.generated != nil })
}

// addGeneratedColumns gives a new table up to three. A later one may read an earlier.
func (g *generator) addGeneratedColumns(t *table) {
	for range g.IntN(4) * btoi(g.chance(50)) {
		t.columns = append(t.columns, g.newGeneratedColumn(t, columnNames[len(t.columns)], g.oneOf("", " VIRTUAL", " STORED")))
	}
}

func (g *generator) newGeneratedColumn(t *table, name, storage string) *column {
	c, reads := g.newColumn(name, t.strict), some(g, t.columns, 2)
	if c.declared == "REAL" && storage != " STORED" {
		c.declared = "INT" // After a sort, SQLite gives a whole number in a virtual REAL column as an integer.
	}
	value := part{reads[0], pick(g, append([]string{"#", "#"}, indexedForms...))}.String()
	if g.chance(50) {
		value = g.expr(scope{own: each(reads, func(c *column) expr { return expr{sql: c.name, declared: c.declared} })}, 1).sql
	}
	if t.strict && c.declared != "ANY" && g.chance(90) {
		value = fmt.Sprintf("CAST(%s AS %s)", value, c.declared)
	}
	c.samples = reads[0].samples
	c.generated = &generation{g.maybe(30, " GENERATED ALWAYS") + " AS (" + value + ")" + storage, reads}
	return c
}

// markUnique notes that a column is part of a unique key, and so in effect are those that it is computed from.
func (c *column) markUnique() {
	if c.unique = true; c.generated != nil {
		for _, read := range c.generated.reads {
			read.markUnique()
		}
	}
}

// alterConstraints returns an ALTER TABLE, which the table's rows may well refuse.
func (g *generator) alterConstraints(t *table) statement {
	alter := func(change string, applied func()) statement {
		return statement{sql: "ALTER TABLE " + t.name + " " + change, applied: applied}
	}
	switch n, c := g.IntN(100), pick(g, t.columns); {
	case n < 15 && len(t.columns) < len(columnNames):
		added := g.newGeneratedColumn(t, g.name("c"), g.maybe(10, " STORED"))
		return alter("ADD COLUMN "+g.columnDefinition(t, added), func() { t.columns = append(t.columns, added) })
	case n < 40 && len(t.checks) > 0:
		return alter("DROP CONSTRAINT "+pick(g, t.checks), nil)
	// Intended: under Sett's own rules, a key's columns are NOT NULL without saying so.
	case n < 60 || slices.Contains(t.key, c):
		name := g.name("k")
		check := fmt.Sprintf("CHECK (%s %s)", c, g.oneOf("<> 3", "IS NOT 'ab'", "NOT IN (7, 'zz')", "<> 999", "> -1e9"))
		return alter("ADD CONSTRAINT "+name+" "+check, func() { t.checks = append(t.checks, name) })
	case n < 85:
		return alter("ALTER "+g.maybe(50, "COLUMN ")+c.name+" SET NOT NULL"+t.onConflict, func() { c.required = true })
	default:
		return alter("ALTER "+c.name+" DROP NOT NULL", func() { c.required = false })
	}
}
