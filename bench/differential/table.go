package differential

import (
	"fmt"
	"slices"
	"strings"
)

// A relation is anything that FROM can name.
type relation struct {
	name    string
	columns []*column
	rows    int       // at most, for a query
	key     []*column // tells its rows apart; only a table has one
	indexed []*index
}

type column struct {
	name, declared, collate string
	plain                   bool // as for an expr
	unique                  bool // part of some unique key
	required                bool
	parent                  *column // that it refers to
	samples                 []string
	generated               *generation
}

func (c *column) String() string { return c.name }

type table struct {
	relation
	strict       bool
	sequenced    bool   // by AUTOINCREMENT
	wide         bool   // its keys are drawn from many values, since it is to have many rows
	onConflict   string // of all its constraints
	primary      []*column
	partitionKey []*column
	uniques      []*index
	async        []*index
	included     []*column // in some index
	parent       *table
	sqliteKey    bool     // its primary key has SQLite's rules, so it takes NULL and the table has a rowid
	checks       []string // the names of those that ALTER TABLE has added
}

var (
	columnNames = strings.Split("abcdefgh", "")
	actions     = []string{"ABORT", "FAIL", "IGNORE", "REPLACE", "ROLLBACK"}
)

func (g *generator) newColumn(name string, strict bool) *column {
	c := &column{name: name, declared: g.oneOf("INT", "INT", "INT", "TEXT", "TEXT", "VARCHAR(9)", "REAL", "NUMERIC", "BLOB", "", "")}
	if strict {
		c.declared = g.oneOf("INT", "INT", "TEXT", "TEXT", "REAL", "BLOB", "ANY")
	}
	if !strings.HasPrefix(c.declared, "INT") {
		c.collate = g.maybe(30, g.collate())
	}
	c.plain = c.collate == "" && slices.Contains([]string{"INT", "TEXT", "VARCHAR(9)", "NUMERIC"}, c.declared)
	return c
}

func (g *generator) collate() string {
	if g.compat && g.chance(25) {
		return " COLLATE backward"
	}
	return " COLLATE " + g.oneOf("NOCASE", "NOCASE", "RTRIM", "BINARY")
}

// createTable adds a table to the model and returns its definition.
func (g *generator) createTable(wide bool) statement {
	t := &table{relation: relation{name: g.name("t")}, strict: g.chance(15), wide: wide}
	// Unspecified: which constraint is tried first. So all of a table's have one action.
	t.onConflict = g.maybe(25, " ON CONFLICT "+pick(g, actions))
	for _, name := range columnNames[:3+g.IntN(3)] {
		t.columns = append(t.columns, g.newColumn(name, t.strict))
	}
	constraints, heap := g.primaryKey(t)
	if g.chance(35) {
		columns := some(g, t.columns[1:], 2)
		t.addUnique(indexOn(columns))
		constraints = append(constraints, "UNIQUE ("+list(columns)+")"+t.onConflict)
	}
	if g.chance(20) {
		constraints = append(constraints, fmt.Sprintf("CHECK (%s %s)", pick(g, t.columns), g.oneOf("<> 3", "IS NOT b + 1", "NOT IN ('a', 2)")))
	}
	g.tables = append(g.tables, t)
	if g.chance(55) {
		constraints = append(constraints, g.foreignKey(t)...)
	}
	g.addGeneratedColumns(t)
	definitions := each(t.columns, func(c *column) string { return g.columnDefinition(t, c) })
	options := strings.Fields(when(t.strict, "STRICT"))
	if t.primary != nil && !heap && !t.sqliteKey && !t.hasIntegerKey() && (g.compat || g.chance(50)) {
		options = append(options, "WITHOUT ROWID")
	}
	create := fmt.Sprintf("CREATE TABLE %s (%s) ", t.name, list(append(definitions, constraints...)))
	own := create + list(append(options, strings.Fields(when(heap, "HEAP"))...)) + g.partition(t)
	if t.sqliteKey && !g.compat {
		own = "PRAGMA key_rules = sqlite; " + own + "; PRAGMA key_rules = default"
	}
	return statement{sql: own, sqlite: create + list(options)}
}

func (g *generator) partition(t *table) string {
	if t.primary == nil || g.chance(55) {
		return ""
	}
	t.partitionKey = some(g, t.primary, 2)
	return fmt.Sprintf(" PARTITION BY HASH (%s) PARTITIONS %d", list(t.partitionKey), pick(g, []int{1, 2, 2, 3, 8}))
}

func (c *column) isIntegerKey() bool { return c.declared == "INTEGER" }

func (t *table) hasIntegerKey() bool { return t.columns[0].isIntegerKey() }

func (t *table) addUnique(x *index) {
	t.uniques, t.indexed = append(t.uniques, x), append(t.indexed, x)
	for _, c := range x.columns() {
		c.markUnique()
	}
}

func (g *generator) primaryKey(t *table) (constraints []string, heap bool) {
	rowid := []*column{{name: "rowid", declared: "INT", plain: true}}
	switch g.IntN(4) {
	case 0:
		t.key = rowid
		return nil, false
	case 1:
		t.columns[0] = &column{name: "a", declared: "INTEGER", plain: true}
		t.primary, heap = t.columns[:1:1], g.chance(25)
		t.sequenced = !heap && !strings.Contains(t.onConflict, "FAIL") && g.chance(40)
		constraints = []string{"PRIMARY KEY (a" + g.maybe(15, " DESC") + when(t.sequenced, " AUTOINCREMENT") + ")" + t.onConflict}
	default:
		t.primary, t.sqliteKey = some(g, t.columns, 3), g.chance(50)
		heap = !t.sqliteKey && !g.compat && g.chance(25)
		parts := each(t.primary, func(c *column) string {
			c.required = !t.sqliteKey // Intended: under Sett's own rules, a key's columns are NOT NULL without saying so.
			return c.name + g.maybe(30, " DESC")
		})
		constraints = []string{"PRIMARY KEY (" + list(parts) + ")" + t.onConflict}
	}
	if t.key = t.primary; t.sqliteKey {
		t.key = rowid
	}
	t.addUnique(indexOn(t.primary))
	return constraints, heap
}

// foreignKey makes t's last columns refer to a key of some table, which may be t.
//
// Unspecified: the order of the actions of several keys. So a table has only one.
func (g *generator) foreignKey(t *table) []string {
	parent := pick(g, g.tables)
	if len(parent.uniques) == 0 || parent.strict != t.strict {
		return nil
	}
	referred := pick(g, parent.uniques)
	if !referred.isPlain() {
		return nil
	}
	key := referred.columns()
	own := t.columns[len(t.columns)-len(key):]
	if own[0] == t.columns[0] || parent == t && slices.ContainsFunc(own, func(c *column) bool { return c.unique }) {
		return nil
	}
	for i, c := range own {
		c.parent, c.collate, c.plain = key[i], key[i].collate, key[i].plain
		c.declared = strings.Replace(key[i].declared, "INTEGER", "INT", 1)
	}
	t.parent = parent
	choices := []string{"CASCADE", "CASCADE", "SET DEFAULT", "SET DEFAULT", "RESTRICT", "NO ACTION"}
	if parent != t { // With SET NULL on a key to its own table, SQLite lets REPLACE and upserts add orphans.
		choices = append(choices, "SET NULL")
	}
	action := func() string { return pick(g, choices) }
	return []string{fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s%s",
		list(own), parent.name, list(key), action(), action(), g.maybe(30, " DEFERRABLE INITIALLY DEFERRED"))}
}

func (g *generator) columnDefinition(t *table, c *column) string {
	if c.declared == "INTEGER" {
		return c.name + " INTEGER"
	}
	c.required = c.required || g.chance(12)
	if c.generated != nil {
		return c.name + " " + c.declared + c.collate + c.generated.sql + when(c.required, " NOT NULL"+t.onConflict)
	}
	return c.name + " " + c.declared + c.collate + when(c.required, " NOT NULL"+t.onConflict) +
		g.maybe(30+50*btoi(c.parent != nil), " DEFAULT "+spell(g.valueOf(c.declared)))
}
