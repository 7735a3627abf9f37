package differential

import (
	"fmt"
	"slices"
	"strings"
)

// An index is a key of a table, declared by a constraint or by CREATE INDEX.
type index struct {
	name  string
	parts []part
	where *part // of a partial index
	// implying has conditions on where's column under which a query may use the index, and near misses.
	implying []string
}

// A part is an expression of one column, which each # stands for.
type part struct {
	*column
	form string
}

func (p part) String() string { return strings.ReplaceAll(p.form, "#", p.name) }

func (p part) isColumn() bool { return p.form == "#" }

func (p part) as(alias string) expr {
	e := expr{sql: strings.ReplaceAll(p.form, "#", alias+"."+p.name), samples: p.samples}
	if p.isColumn() {
		e.plain, e.declared = p.plain, p.declared
	}
	return e
}

func indexOn(columns []*column) *index {
	return &index{parts: each(columns, func(c *column) part { return part{c, "#"} })}
}

// columns returns all that decide where a row lies in the index.
func (x *index) columns() []*column {
	columns := each(x.parts, func(p part) *column { return p.column })
	if x.where != nil {
		columns = append(columns, x.where.column)
	}
	return columns
}

func (x *index) hasExpressions() bool {
	return slices.ContainsFunc(x.parts, func(p part) bool { return !p.isColumn() })
}

func (x *index) isPlain() bool { return x.where == nil && !x.hasExpressions() }

func (x *index) whereClause() string { return when(x.where != nil, fmt.Sprint(" WHERE ", x.where)) }

// target returns the index as an upsert names it.
func (x *index) target() string { return "(" + list(x.parts) + ")" + x.whereClause() }

// A key is an index as a query sees it.
type key struct {
	parts    []expr
	implying []string
}

func (x *index) as(alias string) key {
	return key{
		each(x.parts, func(p part) expr { return p.as(alias) }),
		each(x.implying, func(form string) string { return part{x.where.column, form}.as(alias).sql }),
	}
}

// through returns a condition that the index could most often serve.
func (g *generator) through(k key, s scope) string {
	if len(k.implying) == 0 {
		return g.keyCondition(k.parts, s)
	}
	return g.maybe(80, g.keyCondition(k.parts, s)+" AND ") + pick(g, k.implying)
}

var (
	indexedForms = []string{
		"lower(#)", "length(#)", "typeof(#)", "substr(#, 1, 1)", "coalesce(#, 0)", "(# + 1)", "(# % 5)", "(- #)", "(# || '')",
		"CAST(# AS TEXT)", "CAST(# AS INT)", "(json_array(# + 0) ->> 0)",
	}
	// The first of each is the condition of a partial index.
	implications = [][]string{
		{"# IS NOT NULL", "# NOTNULL", "# > 1", "# IN (1, 'a', NULL)", "# LIKE 'a%'", "# IS NOT 1", "# <> 2"},
		{"# IS NULL", "# IS NULL", "(# IS NULL OR # = 1)"},
		{"# > 1", "# > 1", "# >= 2", "# >= 1", "# = 3", "# IN (2, 'a')", "# BETWEEN 2 AND 9", "# > '1'", "1.5 < #"},
		{"# <= 'a'", "# < 'a'", "# = 'A'", "# <= 'a' COLLATE NOCASE", "# < 5", "# <= 'ab'"},
		{"# IN (0, 1, 2, 'a')", "# = 1", "# IN (2, 0)", "(# = 0 OR # = 'a')", "# = 'A'", "# IS 1", "# IN (1, 3)"},
		{"# <> 0", "# <> 0", "# = 1"},
		{"# >= 0 AND # < 500", "# BETWEEN 0 AND 499", "# = 2", "# >= 0", "# > 0 AND # <= 500"},
		{"(# < 2 OR # > 'A')", "(# < 2 OR # > 'A')", "# = 0", "# > 'a'", "# < 3"},
		{"length(#) = 1", "length(#) = 1", "length(#) IN (1)", "length(#) <= 1"},
	}
)

// newIndex returns an index of t that SQLite can have too.
func (g *generator) newIndex(t *table) *index {
	x := indexOn(some(g, t.columns, 3))
	x.name = g.name("i")
	if g.chance(30) {
		x.parts[g.IntN(min(2, len(x.parts)))].form = pick(g, indexedForms)
	}
	if g.chance(30) {
		x.implying = pick(g, implications)
		x.where = &part{pick(g, t.columns), x.implying[0]}
	}
	return x
}

// createIndex adds an index to the model and returns its definition. Only one that comes
// with its table is sure to last, so only that may be unique, or named by a query.
func (g *generator) createIndex(t *table, lasts bool) statement {
	x := g.newIndex(t)
	// SQLite finds no upsert target in an index that repeats the rowid.
	unique := lasts && t.onConflict == "" && !slices.ContainsFunc(x.columns(), (*column).isIntegerKey) && g.chance(45-30*btoi(x.isPlain()))
	async := !unique && g.chance(15)
	if unique {
		t.addUnique(x)
	} else {
		t.indexed = append(t.indexed, x)
	}
	if async && lasts {
		t.async = append(t.async, x)
	}
	var included []*column
	if g.chance(30) {
		included = some(g, t.columns, 3)
		t.included = append(t.included, included...)
	}
	placement := ""
	if t.partitionKey != nil && g.chance(70) {
		mayBeLocal := !unique || !slices.ContainsFunc(t.partitionKey, func(c *column) bool { return !slices.Contains(x.parts, part{c, "#"}) })
		placement = " " + g.oneOf("GLOBAL", when(mayBeLocal, "LOCAL"))
	}
	parts := each(x.parts, func(p part) string {
		return p.String() + when(!unique, g.maybe(15, g.collate())) + g.maybe(30, " DESC")
	})
	create := fmt.Sprintf("CREATE %sINDEX %s ON %s (%s)", when(unique, "UNIQUE "), x.name, t.name, list(parts))
	include, options := when(included != nil, " INCLUDE ("+list(included)+")"), placement+g.maybe(35, " RANKED")+when(async, " ASYNC")
	g.traits[x.name] = strings.Fields(options + when(included != nil, " INCLUDE") + when(unique, " UNIQUE") +
		when(x.where != nil, " partial") + when(x.hasExpressions(), " expression"))
	return statement{sql: create + include + options + x.whereClause(), sqlite: create + x.whereClause()}
}

// readAsync reads through an ASYNC index that has caught up. It is for use outside a transaction.
func (g *generator) readAsync(t *table) []statement {
	x := pick(g, t.async)
	k := x.as(t.name)
	where := " WHERE " + g.keyCondition(k.parts, scope{own: k.parts})
	if x.where != nil {
		where += " AND " + k.implying[0]
	}
	query := "SELECT " + g.oneOf("*", "count(*)") + " FROM " + t.name
	return []statement{
		onlyInSett("WAIT FOR INDEX " + x.name),
		{kind: reading, sql: query + " INDEXED BY " + x.name + where, sqlite: query + where},
	}
}

func onlyInSett(sql string) statement { return statement{sql: sql, sqlite: "SELECT 1"} }
