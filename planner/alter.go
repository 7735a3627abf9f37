package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// An alteration edits the syntax trees of a table's definitions, and defines the
// table anew from them. No row is rewritten, since the columns keep their ids.
type alteration struct {
	*planner
	old     *catalog.Table
	table   *parser.CreateTable
	indexes []*parser.CreateIndex // the table's own, less those of constraints
	kept    []catalog.Column      // the old columns that the new ones are, in order
	define  *plan.Define
}

func (p *planner) alterTable(s *parser.AlterTable) (plan.Node, error) {
	p.altering = s
	old, err := p.alterableTable(s.Table)
	if err != nil {
		return nil, err
	}
	a, err := p.newAlteration(old, &plan.Define{Label: "Alter table " + old.Name})
	if err != nil {
		return nil, err
	}
	switch {
	case s.RenameTo != "":
		err = a.renameTable(s.RenameTo)
	case s.RenameColumn != nil:
		err = a.renameColumn(s.RenameColumn.From, s.RenameColumn.To)
	case s.Add != nil:
		err = a.addColumn(*s.Add)
	case s.AddCheck != nil:
		err = a.addCheck(*s.AddCheck)
	case s.AlterColumn != nil:
		err = a.alterColumn(s.AlterColumn)
	case s.DropConstraint != nil:
		err = a.dropConstraint(*s.DropConstraint)
	default:
		err = a.dropColumn(s.DropColumn)
	}
	if err != nil {
		return nil, err
	}
	if err := a.checkViews(); err != nil {
		return nil, err
	}
	return a.define, a.alterTriggers(s)
}

func (p *planner) newAlteration(old *catalog.Table, define *plan.Define) (a *alteration, err error) {
	a = &alteration{planner: p, old: old, kept: old.Columns, define: define}
	if a.table, err = parseDefinition[*parser.CreateTable](old.SQL); err != nil {
		return nil, err
	}
	for _, index := range old.Indexes {
		if index.Origin == catalog.OriginCreateIndex {
			definition, err := parseDefinition[*parser.CreateIndex](index.SQL)
			if err != nil {
				return nil, err
			}
			a.indexes = append(a.indexes, definition)
		}
	}
	return a, nil
}

// redefine adds the edited table to the plan, with the identities of the old one.
func (a *alteration) redefine() (*catalog.Table, error) {
	object := a.old.Object
	object.Name, object.SQL = string(a.table.Name.Name), a.table.Definition(a.old.SQL, a.Text)
	table, err := a.defineTable(a.table, object, a.old.SQLiteKey)
	if err != nil {
		return nil, err
	}
	table.LastID = a.old.LastID
	for i := range table.Columns {
		if column := &table.Columns[i]; i < len(a.kept) {
			// Release 1 kept a type's quotes, so its "INTEGER" key may hold text, and must stay as it is.
			column.ID, column.Missing, column.Type = a.kept[i].ID, a.kept[i].Missing, a.kept[i].Type
		} else {
			table.LastID++
			column.ID = table.LastID
		}
	}
	a.keepForeignKeyIDs(table)
	for _, definition := range a.indexes {
		index, err := a.defineIndex(table, definition, definition.String())
		if err != nil {
			return nil, fmt.Errorf("index %s: %w", definition.Name, err)
		}
		table.Indexes = append(table.Indexes, index)
	}
	for i, index := range table.Indexes {
		index.Space, index.OutboxSpace = a.old.Indexes[i].Space, a.old.Indexes[i].OutboxSpace
	}
	a.define.PutTables = append(a.define.PutTables, table)
	if err := table.Link(); err != nil {
		return nil, err
	}
	_, err = a.indexers(table, a.newSlots(len(table.Fields()))) // refuses an index that has lost a column
	return table, err
}

// keepForeignKeyIDs lets a deferred check that is under way find its key again.
func (a *alteration) keepForeignKeyIDs(table *catalog.Table) {
	unclaimed := slices.Clone(a.old.ForeignKeys)
	for i := range table.ForeignKeys {
		key := &table.ForeignKeys[i]
		at := slices.IndexFunc(unclaimed, func(old catalog.ForeignKey) bool {
			return old.Name == key.Name && sameColumns(a.old, old.Columns, table, key.Columns)
		})
		if at >= 0 {
			key.ID = unclaimed[at].ID
			unclaimed = slices.Delete(unclaimed, at, at+1)
		} else {
			table.LastID++
			key.ID = table.LastID
		}
	}
}

// sameColumns compares columns of two definitions of one table, in which their positions may differ.
func sameColumns(a *catalog.Table, inA []int, b *catalog.Table, inB []int) bool {
	return slices.EqualFunc(inA, inB, func(x, y int) bool { return a.Columns[x].ID == b.Columns[y].ID })
}

func (a *alteration) addColumn(def parser.ColumnDef) error {
	if at := slices.IndexFunc(def.Constraints, func(c parser.Constraint) bool { return c.Key != nil }); at >= 0 {
		return inSQLite(errors.New("cannot add a PRIMARY KEY or UNIQUE column: add the column, then a unique index"),
			"Cannot add a %s column", keyKind(def.Constraints[at].Key.Primary))
	}
	if err := a.checkNothingReads(def.Name); err != nil && a.old.Column(string(def.Name)) < 0 {
		return fmt.Errorf("cannot add column %s: %w", def.Name, err)
	}
	a.table.Columns = append(a.table.Columns, def)
	table, err := a.redefine()
	if err != nil {
		return err
	}
	if err := checkRowidsIn(table, &parser.CreateTable{Columns: []parser.ColumnDef{def}}); err != nil {
		return err
	}
	added := &plan.AddedColumn{}
	if added.Target, err = a.bareTarget(table); err != nil {
		return err
	}
	position := len(table.Columns) - 1
	column := table.Columns[position]
	switch initial := added.Target.Defaults[position]; {
	case column.IsGenerated() && !column.Virtual:
		added.NeedsEmpty = errors.New("cannot add a STORED column to a table that has rows")
	case !isImmutable(initial):
		added.NeedsEmpty = errors.New("cannot add a column with a non-constant default to a table that has rows")
	case len(table.ForeignKeys) > len(a.old.ForeignKeys) && !a.NoForeignKeys && (initial.Op != plan.OpConst || !initial.Value.IsNull()):
		added.NeedsEmpty = errors.New("cannot add a REFERENCES column with a default other than NULL to a table that has rows")
	}
	added.Checked = len(table.Checks) > len(a.old.Checks) || column.Virtual && (column.NotNull || table.Strict)
	if !added.Checked {
		added.Target.Checks = nil // the rows have met the old ones, which may call a function that this program lacks
	}
	if !column.Virtual || added.Checked {
		a.define.Added = added
	}
	return nil
}

func isImmutable(e *plan.Expr) bool {
	return (e.Func == nil || e.Func.Stability == function.Immutable) &&
		!slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return !isImmutable(arg) })
}

func (a *alteration) dropColumn(name parser.Name) error {
	position, err := columnOf(a.old, name)
	if err != nil {
		return ifUnknown(err, `no such column: "%s"`, string(name))
	}
	if len(a.old.Columns) == 1 {
		return fmt.Errorf("cannot drop column %s: the table has no other", name)
	}
	for _, index := range a.old.AllIndexes() {
		if slices.ContainsFunc(index.Parts, func(part catalog.KeyPart) bool { return part.Column == position }) {
			if index.Origin != catalog.OriginCreateIndex {
				return inSQLite(fmt.Errorf("cannot drop column %s: it is in a PRIMARY KEY or UNIQUE constraint", name),
					`cannot drop %s column: "%s"`, keyKind(index.Origin == catalog.OriginPrimaryKey), string(name))
			}
			return fmt.Errorf("cannot drop column %s: it is in index %s", name, index.Name)
		}
	}
	if err := a.checkNothingReads(name); err != nil {
		return fmt.Errorf("cannot drop column %s: %w", name, err)
	}
	for _, use := range a.usesInViews() {
		if len(use.columns[position]) > 0 && !a.LegacyAlterTable {
			return fmt.Errorf("cannot drop column %s: view %s reads it", name, use.view.Name)
		}
	}
	a.table.Columns = slices.Delete(a.table.Columns, position, position+1)
	a.kept = slices.Delete(slices.Clone(a.kept), position, position+1)
	checked := false // in double quotes, its name would else become a string
	parser.Visit(a.table, func(ref *parser.ColumnRef) { checked = checked || same(ref.Column, name) })
	if checked {
		return fmt.Errorf("cannot drop column %s: a CHECK constraint reads it", name)
	}
	if _, err := a.redefine(); err != nil {
		return fmt.Errorf("cannot drop column %s: %w", name, err)
	}
	return nil
}

// checkNothingReads keeps the meaning of indexes and generated columns, and so what they have stored, when a
// column's name comes or goes. Such a name as true or "open" is a constant unless some column has it.
func (a *alteration) checkNothingReads(name parser.Name) (err error) {
	check := func(part parser.Statement, kind string, reader fmt.Stringer) {
		parser.Visit(part, func(ref *parser.ColumnRef) {
			if err == nil && same(ref.Column, name) {
				err = fmt.Errorf("%s %s uses that name", kind, reader)
			}
		})
	}
	for _, index := range a.indexes {
		check(index, "index", index.Name)
	}
	for _, column := range a.table.Columns {
		generated := slices.DeleteFunc(slices.Clone(column.Constraints), func(c parser.Constraint) bool { return c.Generated == nil })
		check(&parser.CreateTable{Constraints: generated}, "generated column", column.Name)
	}
	return err
}

// checkViews refuses a change that would break a view which works now.
func (a *alteration) checkViews() error {
	if a.LegacyAlterTable {
		return nil
	}
	after := a.Input
	after.Schema = a.Schema.With(a.define.PutTables, a.define.PutViews)
	for _, view := range a.Schema.ViewsMentioning(a.old.Name, string(a.table.Name.Name)) {
		if _, _, err := (&planner{Input: a.Input}).bindView(view, "", false); err != nil {
			continue
		}
		if _, _, err := (&planner{Input: after}).bindView(after.Schema.View(view.Scope(), view.Name), "", false); err != nil {
			return fmt.Errorf("the change would break a view: %w", err)
		}
	}
	return nil
}
