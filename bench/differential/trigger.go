package differential

import (
	"fmt"
	"slices"
	"strings"
)

// This file makes triggers, of two sorts.
//
// The generator's own tables get triggers that only watch or refuse rows, so that the order of a statement's rows does not
// show. Those meet every form of table, type and expression, and ALTER TABLE. Each seed also has a web: a few small tables and
// a view, whose triggers write one another. Both engines take its rows in the order of their keys, so there the order of all events is compared.

// watch returns a trigger on one of the generator's tables.
func (g *generator) watch(t *table) statement {
	name, timing, event := g.name("g"), g.oneOf("BEFORE", "AFTER"), g.oneOf("INSERT", "UPDATE", "DELETE")
	var s scope
	for _, row := range rowsOf(event) {
		readable := relation{columns: t.columns}
		if timing == "BEFORE" && event == "UPDATE" && row == "new" {
			// SQLite computes these generated columns with NULL for each column that neither SET nor a trigger names.
			readable.columns = t.writable()
		}
		s.own = append(s.own, readable.as(row).columns...)
	}
	if event == "UPDATE" && g.chance(40) {
		event += " OF " + list(some(g, t.columns, 2))
	}
	body := fmt.Sprintf("INSERT INTO watched VALUES ('%s', %s, %s);", name, pick(g, s.own), g.expr(s, 2).sql)
	if g.chance(25) {
		body += fmt.Sprintf(" SELECT RAISE(%s) WHERE %s AND %s;", g.oneOf("IGNORE", "IGNORE", "ABORT, 'refused'"), g.term(pick(g, s.own), s), g.condition(s, 1))
	}
	// After an IGNORE in a temporary AFTER trigger, SQLite's RETURNING omits a row that has been written.
	mayBeTemporary := timing == "BEFORE" || !strings.Contains(body, "RAISE(IGNORE)")
	return statement{sql: fmt.Sprintf("CREATE%s TRIGGER %s %s %s ON %s%s BEGIN %s END",
		when(mayBeTemporary, g.maybe(15, " TEMP")), name, timing, event, t.name, g.maybe(40, " WHEN "+g.condition(s, 1)), body)}
}

func rowsOf(event string) []string {
	return map[string][]string{"INSERT": {"new"}, "UPDATE": {"old", "new"}, "DELETE": {"old"}}[event]
}

// A web's tables and its view all have the columns id, u, p and n. The first two are unique, and p may refer to an id.
// The tables also have g, which is generated.
type web struct {
	*generator
	tables   []string
	triggers []string
	// sequenced says that it has AUTOINCREMENT. Intended: after FAIL, SQLite forgets the keys that this gave. So there is no FAIL then.
	sequenced bool
	// SQLite refuses to write a table from a DELETE trigger that REPLACE has fired in the middle of an update. So
	// a web that has both REPLACE and recursive_triggers gives its tables only DELETE triggers that watch or refuse.
	replaces, recurses bool
}

const webView = "wv"

var webColumns = []string{"id", "u", "p", "n"}

// setUpTriggers follows the making of the generator's tables.
func (g *generator) setUpTriggers() (batch []statement) {
	batch = append(batch, statement{sql: "CREATE TABLE watched (name, x, y)"})
	for range g.IntN(8) {
		batch = append(batch, g.watch(pick(g, g.tables)))
	}
	return append(batch, g.setUpWeb()...)
}

func (g *generator) triggerWork() []statement {
	if g.chance(5) {
		return []statement{g.watch(pick(g, g.tables))}
	}
	return append([]statement{{kind: reading, sql: "SELECT * FROM watched", table: &table{}}, {sql: "DELETE FROM watched"}}, g.web.work()...)
}

func (g *generator) setUpWeb() (batch []statement) {
	define := func(format string, args ...any) { batch = append(batch, statement{sql: fmt.Sprintf(format, args...)}) }
	w := &web{generator: g, sequenced: g.chance(30), replaces: g.chance(70), recurses: g.chance(70)}
	g.web = w
	define("CREATE TABLE trail (name, x, y)")
	define("CREATE TABLE mark AS SELECT 0 AS changes")
	for range 3 {
		batch = append(batch, w.createTable()...)
	}
	define("CREATE VIEW %s AS SELECT %s FROM %s WHERE n IS NOT 0 ORDER BY id", webView, list(webColumns), w.tables[0])
	for _, event := range []string{"INSERT", "UPDATE", "DELETE"} {
		batch = append(batch, w.createTrigger("INSTEAD OF", event, webView))
	}
	return append(batch, repeat(3+g.IntN(6), w.anyTrigger)...)
}

func (w *web) action() string {
	return pick(w.generator, slices.DeleteFunc(slices.Clone(actions), func(a string) bool {
		return a == "FAIL" && w.sequenced || a == "REPLACE" && !w.replaces
	}))
}

func (w *web) createTable() []statement {
	name, conflict := w.name("w"), w.maybe(25, " ON CONFLICT "+w.action())
	key, options := "INTEGER PRIMARY KEY"+conflict+when(w.sequenced, " AUTOINCREMENT"), ""
	// Intended: without compat, REPLACE deletes by such a key first, where SQLite does so last.
	if w.chance(40) && (w.compat || !w.replaces) {
		// Only under compat does such a table otherwise have a rowid, whose order its triggers can tell.
		key, options = "INT NOT NULL"+conflict+" PRIMARY KEY"+conflict, when(!w.compat || w.chance(40), " WITHOUT ROWID")
	}
	reference := ""
	if len(w.tables) > 0 && w.chance(60) {
		onDelete := w.oneOf("CASCADE", "CASCADE", when(!w.replaces || !w.recurses, "SET NULL"), "")
		reference = " REFERENCES " + pick(w.generator, w.tables) + when(onDelete != "", " ON DELETE "+onDelete) +
			" ON UPDATE " + w.oneOf("CASCADE", "CASCADE", "SET NULL", "NO ACTION")
	}
	w.tables = append(w.tables, name)
	create := fmt.Sprintf("CREATE TABLE %s (id %s, u INT UNIQUE%s, p INT%s, n INT DEFAULT 1, g INT AS (%s) %s)%s",
		name, key, conflict, reference, w.oneOf("(id + n) % 9", "coalesce(p, u)", "n"), w.oneOf("VIRTUAL", "STORED"), options)
	partitions := w.maybe(25*btoi(options != "" || strings.HasPrefix(key, "INTEGER")), " PARTITION BY HASH (id) PARTITIONS 3")
	index := fmt.Sprintf("CREATE INDEX %s_index ON %[1]s (%s)", name, w.oneOf("n", "p, n DESC", "n DESC, u", "g"))
	batch := []statement{{sql: create + partitions, sqlite: create}, {sql: index + w.oneOf("", "", " RANKED", " RANKED", " ASYNC"), sqlite: index}}
	// Unspecified: the order in which a statement that fires no trigger changes rows. So each fires one.
	for _, event := range []string{"UPDATE", "DELETE"} {
		batch = append(batch, statement{sql: fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s BEGIN INSERT INTO trail VALUES ('%[2]s %[3]s', old.id, old.n); END",
			w.name("g"), event, name)})
	}
	return append(batch, statement{kind: writing, sql: "INSERT INTO " + name + " VALUES (1, 1, NULL, 1), (2, 3, " + when(reference == "", "2") +
		when(reference != "", "1") + ", 2), (3, 5, 1, 1), (5, NULL, 3, 4)"})
}

func (w *web) anyTrigger() statement {
	return w.createTrigger(w.oneOf("BEFORE", "AFTER", "AFTER"), w.oneOf("INSERT", "UPDATE", "DELETE"), pick(w.generator, w.tables))
}

func (w *web) createTrigger(timing, event, on string) statement {
	name := w.name("g")
	w.triggers = append(w.triggers, name)
	var operands []string
	for _, row := range rowsOf(event) {
		operands = append(operands, each(webColumns, func(column string) string { return row + "." + column })...)
		// Intended: before an update, SQLite computes new.g from only those columns that SET or a trigger names.
		if on != webView && (row == "old" || timing == "AFTER" || event == "INSERT") {
			operands = append(operands, row+".g")
		}
	}
	if event == "UPDATE" && on != webView && w.chance(40) {
		event += " OF " + list(some(w.generator, webColumns, 2))
	}
	// Each firing leaves a row in trail, and the triggers stop when that is long. Otherwise they might run for ages.
	condition := "(SELECT count(*) FROM trail) < 40" + w.maybe(40, " AND "+w.test(operands, true))
	steps := []string{fmt.Sprintf("INSERT INTO trail VALUES ('%s', %s, %s)", name, pick(w.generator, operands), w.number(operands, true))}
	for range w.IntN(3) {
		if w.chance(20) || event == "DELETE" && on != webView && w.replaces && w.recurses {
			action := w.oneOf("IGNORE", "IGNORE", strings.Replace(w.action(), "REPLACE", "ABORT", 1))
			steps = append(steps, fmt.Sprintf("SELECT RAISE(%s%s) WHERE %s", action, when(action != "IGNORE", ", 'raised'"), w.test(operands, true)))
		} else {
			steps = append(steps, w.change(operands))
		}
	}
	if w.chance(30) {
		steps = append(steps, "INSERT INTO trail VALUES ('counts', changes(), last_insert_rowid())")
	}
	return statement{sql: fmt.Sprintf("CREATE TRIGGER %s %s %s ON %s WHEN %s BEGIN %s; END", name, timing, event, on, condition, strings.Join(steps, "; "))}
}

// number returns an expression whose value is a small integer or NULL.
func (w *web) number(operands []string, queries bool) string {
	switch n := w.IntN(100); {
	case n < 15 && queries:
		return fmt.Sprintf("(SELECT %s FROM %s AS s WHERE %s)", w.oneOf("count(*)", "max(s.id)", "min(s.n)"), pick(w.generator, w.tables),
			w.test(append([]string{"s.id", "s.n", "s.p", "s.g"}, operands...), false))
	case n < 50 && len(operands) > 0:
		return pick(w.generator, operands)
	case n < 70 && len(operands) > 0:
		return fmt.Sprintf("(%s + %d) %% 9", pick(w.generator, operands), 1+w.IntN(3))
	}
	return fmt.Sprint(w.IntN(9))
}

// correlated returns a subquery that reads a row's column, and so runs for each row and sees what has been written so far.
func (w *web) correlated(columns []string) string {
	from := pick(w.generator, w.tables) + " AS s"
	if w.chance(30) {
		return fmt.Sprintf("(SELECT count(*) %% 9 FROM trail WHERE +x IS NOT %s)", pick(w.generator, columns))
	}
	// The + keeps SQLite from making an automatic index, which it would not keep up to date.
	return fmt.Sprintf("(SELECT %s FROM %s WHERE %s %s %s)", w.oneOf("count(*)", "max(s.u)", "sum(s.n) % 9"), from,
		w.oneOf("s.id", "s.u", "+s.n", "+s.p"), w.oneOf("=", "<", ">="), pick(w.generator, columns))
}

func (w *web) test(operands []string, queries bool) string {
	return pick(w.generator, operands) + w.oneOf(" = ", " = ", " < ", " >= ", " IS NOT ") + w.number(operands, queries)
}

// change returns an INSERT, an UPDATE or a DELETE, which may read the operands.
func (w *web) change(operands []string) string {
	table, or := pick(w.generator, append([]string{webView}, slices.Concat(w.tables, w.tables)...)), w.maybe(35, " OR "+w.action())
	own := append(each(webColumns, func(column string) string { return table + "." + column }), operands...)
	set := list(each(some(w.generator, webColumns, 2), func(column string) string {
		if column != "id" && table != webView && w.chance(20) {
			return column + " = " + w.correlated(own[:len(webColumns)])
		}
		return column + " = " + when(column == "id", "coalesce(") + w.number(own, false) + when(column == "id", ", 7)")
	}))
	where := " WHERE " + pick(w.generator, own[:len(webColumns)]) + w.oneOf(" = ", " = ", " < ", " > ") + w.number(operands, true)
	switch n := w.IntN(100); {
	case n < 35:
		return "UPDATE" + or + " " + table + " SET " + set + where
	case n < 50:
		return "DELETE FROM " + table + where
	}
	row := func(operands []string) string {
		return list(each(webColumns, func(column string) string {
			if column != "n" && w.chance(35) {
				return "NULL"
			}
			return w.number(operands, true)
		}))
	}
	source := "VALUES " + list(repeat(1+w.IntN(2), func() string { return "(" + row(operands) + ")" }))
	if w.chance(20) {
		// Unspecified: whether the query sees the cascades of the rows that it has given. The + has it sorted, and so read, first.
		source = fmt.Sprintf("SELECT %s FROM %s AS r WHERE true ORDER BY +r.id LIMIT 2", row(append([]string{"r.id", "r.n"}, operands...)), pick(w.generator, w.tables))
	}
	upsert := " ON CONFLICT " + w.oneOf("(id)", "(u)") + " DO " + w.oneOf("NOTHING", "UPDATE SET "+set, "UPDATE SET n = excluded.n")
	return "INSERT" + or + " INTO " + table + " " + source + w.maybe(25*btoi(table != webView), upsert)
}

// work returns a change to the web, with queries for all that it may have done, or else a change of the triggers.
func (w *web) work() []statement {
	switch n := w.IntN(100); {
	case n < 4:
		return []statement{{sql: "DROP TRIGGER " + w.maybe(50, "IF EXISTS ") + pick(w.generator, w.triggers[3:])}, w.anyTrigger()}
	case n < 8 && w.recurses:
		return []statement{{sql: "PRAGMA recursive_triggers = " + w.oneOf("ON", "OFF")}}
	}
	write := statement{kind: writing, sql: w.change(nil)}
	if w.chance(25) {
		write.kind, write.ordered = returning, true
		write.sql += " RETURNING *"
	}
	// One query reads everything, and a difference in it ends the trial.
	// Unspecified: last_insert_rowid() after an insert that a foreign key has refused.
	state := []string{"SELECT 'counts', changes(), iif(changes(), last_insert_rowid(), 0), total_changes() - changes, 0, 0 FROM mark", "SELECT 'trail', rowid, *, 0 FROM trail"}
	for _, table := range w.tables {
		state = append(state, fmt.Sprintf("SELECT '%s', * FROM %[1]s", table))
	}
	return []statement{
		{sql: "DELETE FROM trail; REPLACE INTO mark (rowid, changes) VALUES (1, total_changes())"},
		write,
		{kind: reading, sql: strings.Join(state, " UNION ALL "), table: &table{}},
	}
}
