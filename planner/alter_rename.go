package planner

import (
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

func same(a, b parser.Name) bool { return catalog.SameName(string(a), string(b)) }

func rename(name *parser.Name, from, to parser.Name) {
	if same(*name, from) {
		*name = to
	}
}

func renameAll(names []parser.Name, from, to parser.Name) {
	for i := range names {
		rename(&names[i], from, to)
	}
}

func (a *alteration) renameTable(to parser.Name) error {
	from := parser.Name(a.old.Name)
	if taken, err := a.checkNewName("table", a.old.Scope(), string(to), false); taken {
		return inSQLite(err, "there is already another table or index with this name: %s", string(to))
	} else if err != nil {
		return err
	}
	a.table.Name.Name = to
	inQualifier := func(ref *parser.ColumnRef) {
		if ref.Table != "" { // which means that it has none, even if the table's name is empty
			rename(&ref.Table, from, to)
		}
	}
	parser.Visit(a.table, inQualifier)
	for _, index := range a.indexes {
		index.Table = to
		parser.Visit(index, inQualifier)
	}
	a.renameInFeeds(to)
	if !a.LegacyAlterTable {
		a.renameTableInViews(from, to)
	} else if a.NoForeignKeys {
		_, err := a.redefine()
		return err
	}
	return a.redefineWithChildren(func(key *parser.ForeignKey) { key.Parent = to })
}

func (a *alteration) renameTableInViews(from, to parser.Name) {
	for _, use := range a.usesInViews() {
		// Where the view qualifies columns with the old name, that stays as an alias.
		qualifies := false
		parser.Visit(use.definition, func(ref *parser.ColumnRef) { qualifies = qualifies || same(ref.Table, from) })
		parser.Visit(use.definition, func(c *parser.ResultColumn) { qualifies = qualifies || same(c.Table, from) })
		parser.Visit(use.definition, func(src *parser.Source) {
			if slices.Contains(use.tables, src.Table) {
				if src.Table.Name = to; qualifies && src.Alias == "" {
					src.Alias = from
				}
			}
		})
		a.putView(use)
	}
}

func (a *alteration) renameColumn(from, to parser.Name) error {
	position, err := columnOf(a.old, from)
	if err != nil {
		return ifUnknown(err, `no such column: "%s"`, string(from))
	}
	if err := a.checkNothingReads(to); err != nil && a.old.Column(string(to)) < 0 {
		return fmt.Errorf("cannot rename column %s to %s: %w", from, to, err)
	}
	a.table.Columns[position].Name = to
	inRef := func(ref *parser.ColumnRef) { rename(&ref.Column, from, to) }
	parser.Visit(a.table, inRef)
	parser.Visit(a.table, func(key *parser.ForeignKey) { renameAll(key.Columns, from, to) })
	for _, index := range a.indexes {
		parser.Visit(index, inRef)
		renameAll(index.Include, from, to)
	}
	if by := a.table.Partitioning; by != nil {
		renameAll(by.Columns, from, to)
	}
	for _, use := range a.usesInViews() {
		for _, ref := range use.columns[position] {
			inRef(ref)
		}
		if len(use.columns[position]) > 0 {
			a.putView(use)
		}
	}
	return a.redefineWithChildren(func(key *parser.ForeignKey) { renameAll(key.ParentColumns, from, to) })
}

// redefineWithChildren redefines the table, and edits each foreign key that refers to it.
func (a *alteration) redefineWithChildren(edit func(*parser.ForeignKey)) error {
	tables := a.Schema.Children(a.old)
	if !slices.Contains(tables, a.old) {
		tables = append(tables, a.old)
	}
	for _, table := range tables {
		child := a
		if table != a.old {
			var err error
			if child, err = a.newAlteration(table, a.define); err != nil {
				return err
			}
		}
		if err := child.redefineKeysTo(a.old, edit); err != nil {
			return err
		}
	}
	return nil
}

// redefineKeysTo redefines the table, with an edit to each of its foreign keys that names parent.
func (a *alteration) redefineKeysTo(parent *catalog.Table, edit func(*parser.ForeignKey)) error {
	parser.Visit(a.table, func(key *parser.ForeignKey) {
		if same(key.Parent, parser.Name(parent.Name)) {
			edit(key)
		}
	})
	_, err := a.redefine()
	return err
}

// A use is where a view's definition names a table and its columns. Only binding can tell.
type use struct {
	view       *catalog.View
	definition *parser.CreateView
	of         *catalog.Table
	tables     []*parser.TableName
	columns    map[int][]*parser.ColumnRef // by position
	positions  map[plan.Slot]int
}

// sawTable and sawColumn are called by the binder. A nil use ignores them.
func (u *use) sawTable(name *parser.TableName, r *relation) {
	if u != nil && r != nil && r.table == u.of {
		u.tables = append(u.tables, name)
		for position, slot := range r.slots {
			u.positions[slot] = position
		}
	}
}

func (u *use) sawColumn(ref *parser.ColumnRef, e *plan.Expr) {
	if u == nil || e == nil || e.Op != plan.OpSlot {
		return
	}
	if position, ok := u.positions[e.Slot]; ok {
		u.columns[position] = append(u.columns[position], ref)
	}
}

// usesInViews returns the views that name the table. One that is broken already is left as it is.
func (a *alteration) usesInViews() (uses []*use) {
	for _, view := range a.Schema.ViewsMentioning(a.old.Name) {
		definition, err := parseDefinition[*parser.CreateView](view.SQL)
		if err != nil {
			continue
		}
		u := &use{view: view, definition: definition, of: a.old, columns: map[int][]*parser.ColumnRef{}, positions: map[plan.Slot]int{}}
		p := &planner{Input: a.Input, watching: u}
		p.Naive = true // merges no query into another, so a slot is one table's column
		s := p.newScope(nil)
		s.sealed = view.Owner == 0
		if _, err := p.bindSelect(definition.Select, s); err != nil {
			continue
		}
		direct := false
		parser.Visit(definition, func(name *parser.TableName) { direct = direct || slices.Contains(u.tables, name) })
		// An expression's column is named as it was written, which printing it would not keep.
		parser.Visit(definition, func(c *parser.ResultColumn) {
			if _, isColumn := c.Expr.(*parser.ColumnRef); c.Expr != nil && !isColumn && c.Alias == nil && c.Text != c.Expr.String() {
				c.Alias = new(parser.Name(c.Text))
			}
		})
		if direct {
			uses = append(uses, u)
		}
	}
	return uses
}

func (a *alteration) putView(u *use) {
	view := *u.view
	view.SQL = u.definition.String()
	a.define.PutViews = append(a.define.PutViews, view)
}
