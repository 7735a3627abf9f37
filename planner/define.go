package planner

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/sqltext"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/introspect"
	"github.com/settdb/sett/planner/plan"
)

// This file plans the statements that change the schema.
//
// Planning changes nothing. It checks the statement against the schema, and returns a plan.Define with the
// definitions to store or drop. For CREATE INDEX that is a copy of the table's definition with one more
// index. A new table or index has no space yet: the catalog gives it one when the plan runs.

// creation matches the words that the schema table leaves out of a definition.
var creation = regexp.MustCompile(`(?i)^CREATE\s+(?:TEMP\s+|TEMPORARY\s+)?((?:UNIQUE\s+)?(?:TABLE|VIEW|INDEX|TRIGGER|CHANGEFEED))\s+(?:IF\s+NOT\s+EXISTS\s+)?(?:(?:main|temp)\.)?`)

// definitionText returns the statement as the schema table shows it.
func (p *planner) definitionText() string {
	text := parser.TrimComments(p.Text)
	if match := creation.FindStringSubmatch(text); match != nil {
		return "CREATE " + strings.ToUpper(match[1]) + " " + text[len(match[0]):]
	}
	return text
}

func parseDefinition[T parser.Statement](sql string) (definition T, err error) {
	parsed, err := parser.Parse(sql)
	if err != nil {
		return definition, err
	}
	definition, ok := parsed.Statement.(T)
	if !ok {
		err = fmt.Errorf("%w: %s is stored as another kind of definition", sqlerr.ErrCorrupt, sql)
	}
	return definition, err
}

// kindOf returns what the name stands for: "table", "changefeed", "view", "index" or nothing.
func (p *planner) kindOf(in catalog.Scope, name string) string {
	if table := p.Schema.Table(in, name); table != nil {
		return introspect.KindOf(table)
	}
	return sqltext.When(p.Schema.View(in, name) != nil, "view") + sqltext.When(p.Schema.Index(in, name) != nil, "index")
}

// checkNewName refuses a name that is taken, or else reports whether IF NOT EXISTS leaves nothing to do.
func (p *planner) checkNewName(kind string, in catalog.Scope, name string, ifNotExists bool) (exists bool, err error) {
	if strings.HasPrefix(catalog.FoldName(name), "sqlite_") || catalog.SameName(name, indexesView) {
		return false, fmt.Errorf("object name reserved for internal use: %s", name)
	}
	existing := p.kindOf(in, name)
	if existing == "" || ifNotExists && (existing == "index") == (kind == "index") {
		return existing != "", nil
	}
	return true, nameTaken(kind, existing, name)
}

// newObject names a table or view that is to be made.
func (p *planner) newObject(kind string, name parser.TableName, temp, ifNotExists bool) (object catalog.Object, exists bool, err error) {
	in, err := scopeOf(name.Schema)
	if err != nil {
		return object, false, err
	}
	if temp && in == catalog.Main {
		return object, false, fmt.Errorf("a temporary %s cannot be in main", kind)
	}
	object = catalog.Object{Name: string(name.Name), SQL: p.definitionText()}
	if temp || in == catalog.Temp {
		object.Owner = p.Schema.Session
	}
	exists, err = p.checkNewName(kind, object.Scope(), object.Name, ifNotExists)
	return object, exists, err
}

func nothingToDo() plan.Node { return &plan.Values{} }

func (p *planner) createTable(s *parser.CreateTable) (plan.Node, error) {
	if s.IfNotExists && catalog.SameName(string(s.Name.Name), catalog.SequenceTable) { // as sqlite3's dumps say
		return nothingToDo(), nil
	}
	object, exists, err := p.newObject("table", s.Name, s.Temp, s.IfNotExists)
	if exists || err != nil {
		return nothingToDo(), err
	}
	define := &plan.Define{Label: "Create table " + object.Name}
	if s.As != nil {
		if s, err = p.bindFill(define, s); err != nil {
			return nil, err
		}
		object.SQL = s.String()
	}
	table, err := p.defineTable(s, object, p.MakesSQLiteKeys())
	if err != nil {
		return nil, err
	}
	table.NewerSQL = table.NewerSQL || hasQuotedIntegerKey(table, s)
	define.PutTables = []*catalog.Table{table}
	return define, checkRowidsIn(table, s)
}

var affinityTypes = map[value.Affinity]string{
	value.AffinityText: "TEXT", value.AffinityNumeric: "NUM", value.AffinityInteger: "INT", value.AffinityReal: "REAL",
}

// bindFill plans the query of CREATE TABLE ... AS, and returns the table that its rows need.
func (p *planner) bindFill(define *plan.Define, s *parser.CreateTable) (*parser.CreateTable, error) {
	q, err := p.bindSelect(s.As, nil)
	if err != nil {
		return nil, err
	}
	columnNames, err := derivedNames(q, "", nil)
	if err != nil {
		return nil, err
	}
	plain := &parser.CreateTable{Name: parser.TableName{Name: s.Name.Name}}
	for i, c := range q.columns {
		plain.Columns = append(plain.Columns, parser.ColumnDef{Name: parser.Name(columnNames[i]), Type: affinityTypes[c.expr.Affinity]})
	}
	fill, err := p.optimize(q)
	define.Fill, define.FillSlots = fill.node, q.slots
	return plain, err
}

func (p *planner) createView(s *parser.CreateView) (plan.Node, error) {
	object, exists, err := p.newObject("view", s.Name, s.Temp, s.IfNotExists)
	if exists || err != nil {
		return nothingToDo(), err
	}
	// The query is bound when the view is used: a dump may make its tables later.
	if p.Params > 0 {
		return nil, errors.New("parameters are not allowed in views")
	}
	object.NewerSQL = p.isNewerSQL(s, object.SQL)
	return &plan.Define{Label: "Create view " + object.Name, PutViews: []catalog.View{{Object: object}}}, nil
}

func errBuiltin(table *catalog.Table) error {
	return fmt.Errorf("table %s is built in, so its definition cannot be changed", table.Name)
}

func (p *planner) drop(s *parser.Drop) (plan.Node, error) {
	in, err := scopeOf(s.Name.Schema)
	if err != nil {
		return nil, err
	}
	if s.Kind == "TRIGGER" {
		return p.dropTrigger(s, in)
	}
	name, kind := string(s.Name.Name), strings.ToLower(s.Kind)
	define := &plan.Define{Label: "Drop " + kind + " " + name}
	switch existing := p.kindOf(in, name); {
	case existing != kind && existing != "" && existing != "index" && kind != "index":
		return nil, fmt.Errorf("use DROP %s to delete %s %s", strings.ToUpper(existing), existing, name)
	case existing != kind && s.IfExists:
		return nothingToDo(), nil
	case existing != kind:
		return nil, ifUnknown(sqlerr.Unknown(kind, name, p.namesOfKind(kind)), "no such %s: %s%s", kind, sqltext.When(s.Name.Schema != "", string(s.Name.Schema)+"."), name)
	case kind == "view":
		define.DropView = p.Schema.View(in, name)
		return define, nil
	case kind == "index":
		return define, dropIndex(define, p.Schema.Index(in, name))
	default:
		return define, p.dropTable(define, p.Schema.Table(in, name))
	}
}

func (p *planner) namesOfKind(kind string) (known []string) {
	for _, row := range introspect.Objects(p.Schema, catalog.Anywhere) {
		if row[0].Text() == kind {
			known = append(known, row[1].Text())
		}
	}
	return known
}

func dropIndex(define *plan.Define, index *catalog.Index) error {
	switch {
	case index.Table.IsBuiltin():
		return errBuiltin(index.Table)
	case index.Origin != catalog.OriginCreateIndex:
		return fmt.Errorf("index %s holds a UNIQUE or PRIMARY KEY constraint, and cannot be dropped", index.Name)
	}
	table := index.Table.Clone()
	table.Indexes = slices.DeleteFunc(table.Indexes, func(x *catalog.Index) bool { return x.Space == index.Space })
	define.PutTables = []*catalog.Table{table}
	return table.Link()
}

// dropTable plans both ways to deal with other tables' rows that refer to the table: to delete its
// rows first, as SQLite does, and to leave them to the commit. The plan may run in a transaction or outside one.
func (p *planner) dropTable(define *plan.Define, table *catalog.Table) error {
	if table.IsBuiltin() {
		return errBuiltin(table)
	}
	define.DropTable, p.silenced = table, table
	target, err := p.target(table, true)
	if err != nil {
		return err
	}
	target.Children = slices.DeleteFunc(target.Children, func(ref *plan.Reference) bool { return ref.Child == table || ref.Broken != nil })
	if len(target.Children) > 0 {
		target.Feeds = nil // a drop is no change of rows, and a feed that is made again would report it as one
		define.Parent = &plan.DroppedParent{Table: table, Children: target.Children}
		define.Before, _, err = p.planChange(change{table: parser.TableName{Schema: schemaName(table), Name: parser.Name(table.Name)}})
	}
	return err
}

// tablesNamed returns the table that name is, or has an index of that name; or all if name is nil or a database's.
func (p *planner) tablesNamed(name *parser.TableName) ([]*catalog.Table, error) {
	if name == nil {
		return p.Schema.Tables(), nil
	}
	if in, err := scopeOf(name.Name); err == nil && name.Schema == "" {
		return slices.DeleteFunc(p.Schema.Tables(), func(t *catalog.Table) bool { return t.Scope() != in }), nil
	}
	in, err := scopeOf(name.Schema)
	if index := p.Schema.Index(in, string(name.Name)); index != nil && err == nil {
		return []*catalog.Table{index.Table}, nil
	}
	table, err := p.table(*name)
	return []*catalog.Table{table}, err
}

func (p *planner) analyze(s *parser.Analyze) (plan.Node, error) {
	if s.Name != nil && introspect.IsSchemaTable(string(s.Name.Name)) { // how sqlite3's dumps make its tables of statistics
		return nothingToDo(), nil
	}
	tables, err := p.tablesNamed(s.Name)
	return &plan.Analyze{Tables: tables}, err
}

// IndexNamed finds the index of a WAIT FOR INDEX.
func IndexNamed(schema *catalog.Schema, name parser.TableName) (*catalog.Index, error) {
	in, err := scopeOf(name.Schema)
	if index := schema.Index(in, string(name.Name)); index != nil || err != nil {
		return index, err
	}
	return nil, sqlerr.Unknown("index", string(name.Name), (&planner{Input: Input{Schema: schema}}).namesOfKind("index"))
}

// reindex builds indexes anew from the rows, in place.
func (p *planner) reindex(s *parser.Reindex) (plan.Node, error) {
	chosen := func(*catalog.Index) bool { return true }
	name := s.Name
	if name != nil {
		if collation, err := p.collation(name.Name); err == nil {
			name, chosen = nil, func(x *catalog.Index) bool {
				return slices.ContainsFunc(x.Parts, func(part catalog.KeyPart) bool { return part.Declared() == collation })
			}
		} else if index := p.Schema.Index(catalog.Anywhere, string(name.Name)); index != nil {
			chosen = func(x *catalog.Index) bool { return x.Space == index.Space }
		}
	}
	tables, err := p.tablesNamed(name)
	if err != nil {
		return nil, ifUnknown(err, "unable to identify the object to be reindexed")
	}
	define := &plan.Define{Label: "Reindex"}
	for _, table := range tables {
		for _, index := range table.Indexes {
			if !chosen(index) {
				continue
			}
			indexer, err := p.buildingIndexer(index)
			if err != nil {
				return nil, err
			}
			define.Build = append(define.Build, indexer)
		}
	}
	return define, nil
}
