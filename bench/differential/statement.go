package differential

import (
	"iter"
	"slices"
)

// How many rows a statement may visit.
const (
	queryBudget = 5000
	writeBudget = 1500
)

type kind string

const (
	defining  kind = "" // all that changes the schema
	reading   kind = "queries"
	writing   kind = "writes"
	returning kind = "writes with RETURNING"
	ending    kind = "transaction control"
)

type statement struct {
	kind    kind
	sql     string
	sqlite  string // its spelling for SQLite, if that differs
	args    []any
	ordered bool   // the order of its rows counts
	table   *table // that it writes
	apart   bool   // it writes none of the generator's tables, and the queries after it show what it has done
	applied func() // updates the generator's model if the statement succeeds
}

// statements yields a schema, its rows, and then work without end.
func (g *generator) statements() iter.Seq[statement] {
	return func(yield func(statement) bool) {
		for batch := g.setUp(); ; batch = g.next() {
			for _, s := range batch {
				if s.kind != defining && g.chance(35) {
					s.sql, s.args = g.withParameters(s.sql)
					s.sqlite, _ = g.withParameters(s.sqlite)
				}
				if s.sql, s.sqlite = withLiterals(s.sql), withLiterals(s.sqlite); !yield(s) {
					return
				}
			}
		}
	}
}

func (g *generator) setUp() (batch []statement) {
	for i := range 5 {
		batch = append(batch, g.createTable(i%3 == 1))
		t := g.tables[i]
		for range g.IntN(5) {
			batch = append(batch, g.createIndex(t, true))
		}
		if g.chance(25) {
			batch = append(batch, onlyInSett("CREATE CHANGEFEED "+g.name("f")+" ON "+t.name))
		}
		loads, rows := 4, 3
		if t.wide {
			loads, rows = 20, 5+g.IntN(25)
		}
		batch = append(batch, repeat(loads, func() statement { return g.load(t, rows) })...)
		t.rows = loads * rows / 2
	}
	if g.chance(60) { // a write that fires no trigger has shortcuts of its own
		batch = append(batch, apart(g.setUpTriggers())...)
	}
	return append(batch, apart(g.setUpDocuments())...)
}

func (g *generator) next() []statement {
	switch n := g.IntN(100); {
	case n < 4:
		return []statement{g.readJSON()}
	case n < 7:
		return apart(g.documentWork())
	case n < 15 && g.web != nil:
		return apart(g.triggerWork())
	case n < 68:
		return []statement{g.read()}
	case n < 92:
		return []statement{g.write()}
	case n < 97:
		savepoint := g.oneOf("p", "q")
		return []statement{{kind: ending, sql: g.oneOf("BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT "+savepoint,
			"SAVEPOINT "+savepoint, "RELEASE "+savepoint, "ROLLBACK TO "+savepoint)}}
	case n < 98:
		return []statement{pick(g, []statement{g.createIndex(pick(g, g.tables), false), {sql: "ANALYZE"}, {sql: "REINDEX"}})}
	}
	// The model cannot be rolled back, so it changes only outside a transaction.
	batch := []statement{{kind: ending, sql: "SAVEPOINT p"}, {kind: ending, sql: "ROLLBACK"}}
	for _, t := range g.tables {
		if len(t.async) > 0 {
			batch = append(batch, g.readAsync(t)...)
		}
	}
	return slices.Concat(batch, g.redefine(), []statement{g.alterConstraints(pick(g, g.tables))})
}

func apart(batch []statement) []statement {
	for i := range batch {
		batch[i].apart = true
	}
	return batch
}

func (g *generator) read() statement {
	r := request{width: 1 + g.IntN(3), budget: pick(g, []int{40, 700, 700, queryBudget}), ordered: g.chance(40)}
	if t := pick(g, g.tables); len(t.indexed) > 0 && g.chance(15) { // for the bounds of index ranges
		f := t.as(t.name)
		k := pick(g, f.indexed)
		result := g.oneOf("*", "count(*)", selectList(k.parts), list(some(g, f.columns, 2)))
		return statement{kind: reading, sql: "SELECT " + result + " FROM " + t.name + " WHERE " + g.through(k, scope{own: k.parts})}
	}
	if g.chance(8) { // for the names and order of columns
		f := g.from(r)
		s := scope{own: f.columns}
		result := g.expr(s, 1).sql + when(f.nested, " AS a")
		// Unspecified: the names of the columns of a join in parentheses. And SQLite
		// may find * ambiguous where a join follows one that merges columns.
		if !f.nested && !f.mergedEarly && g.chance(70) {
			result = "*"
		}
		return statement{kind: reading, sql: "SELECT " + result + " FROM " + f.sql + g.where(f, s)}
	}
	return statement{kind: reading, sql: g.query(r).sql, ordered: r.ordered}
}

func (g *generator) redefine() []statement {
	t := pick(g, g.tables)
	c := pick(g, t.columns)
	alter := func(change string, applied func()) []statement {
		return []statement{{sql: "ALTER TABLE " + t.name + " " + change, applied: applied}}
	}
	switch n := g.IntN(100); {
	case n < 35:
		g.inView = true
		name, q := g.name("v"), g.query(request{width: 3, budget: 400})
		g.inView = false
		return []statement{{sql: "CREATE VIEW " + name + " AS " + q.sql, applied: func() { g.views = append(g.views, q.named(name)) }}}
	case n < 55:
		name := g.name("copy")
		return []statement{
			{sql: "CREATE TABLE " + name + " AS " + g.query(request{width: 3, budget: 400}).sql},
			{kind: reading, sql: "SELECT * FROM " + name},
			{kind: reading, sql: "SELECT name, type FROM pragma_table_info('" + name + "')", ordered: true},
			{sql: "DROP TABLE " + name},
		}
	case n < 70 && len(t.columns) < len(columnNames):
		added := g.newColumn(g.name("c"), t.strict)
		return alter("ADD COLUMN "+g.columnDefinition(t, added), func() { t.columns = append(t.columns, added) })
	case n < 80:
		name := g.name("t")
		return alter("RENAME TO "+name, func() { t.name = name })
	case slices.Index(t.columns, c) < 3: // USING names these
		return nil
	case n < 90:
		name := g.name("c")
		return alter("RENAME COLUMN "+c.name+" TO "+name, func() { c.name = name })
	case slices.Contains(t.included, c): // SQLite does not know that an index needs it
		return nil
	}
	return alter("DROP COLUMN "+c.name, func() {
		t.columns = slices.DeleteFunc(slices.Clone(t.columns), func(other *column) bool { return other == c })
		t.indexed = slices.DeleteFunc(t.indexed, func(x *index) bool { return slices.Contains(x.columns(), c) })
	})
}
