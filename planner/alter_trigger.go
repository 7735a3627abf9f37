package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file keeps triggers true to a table that is altered.
//
// It finds where a trigger names the table and its columns as alter_rename.go does for views, by binding it and watching. Only
// names are bound, and no write is planned. So, as in SQLite, a change is refused if it leaves an expression without its
// column, but not if it leaves an INSERT with a value too many: a migration may replace that trigger next.

// A triggerUse is a use with the other places where a trigger can name a table's columns.
type triggerUse struct {
	use
	// lists are those of UPDATE OF, INSERT INTO t (...) and SET.
	lists [][]parser.Name
}

// alterTriggers rewrites the triggers for a rename, and refuses a change that would break one.
func (a *alteration) alterTriggers(s *parser.AlterTable) error {
	switch {
	case s.Add != nil, s.AddCheck != nil, s.AlterColumn != nil, s.DropConstraint != nil: // which take no name away
		return nil
	case a.LegacyAlterTable && s.RenameTo != "":
		return a.moveTriggers(s.RenameTo)
	case a.LegacyAlterTable && s.DropColumn != "":
		return nil
	}
	after := a.Input
	after.Schema = a.Schema.With(a.define.PutTables, a.define.PutViews)
	names := []string{a.old.Name}
	for _, view := range a.Schema.ViewsMentioning(a.old.Name) {
		names = append(names, view.Name)
	}
	for _, t := range a.Schema.TriggersMentioning(names...) {
		definition, err := parseDefinition[*parser.CreateTrigger](t.SQL)
		var u *triggerUse
		if err == nil {
			u, err = useInTrigger(a.Input, t, definition, a.old)
		}
		if err != nil {
			return fmt.Errorf("error in trigger %s: %w", t.Name, err)
		}
		edited := *t
		switch {
		case s.RenameTo != "":
			u.renameTable(definition, s.RenameTo)
			edited.Table = string(definition.Table.Name)
			edited.SQL = parser.Respell(t.SQL, definition, parser.Name(a.old.Name), s.RenameTo, true)
		case s.RenameColumn != nil:
			u.renameColumn(s.RenameColumn.From, s.RenameColumn.To)
			edited.SQL = parser.Respell(t.SQL, definition, s.RenameColumn.From, s.RenameColumn.To, false)
		case len(u.columns[a.old.Column(string(s.DropColumn))]) > 0:
			return fmt.Errorf("cannot drop column %s: trigger %s reads it", s.DropColumn, t.Name)
		}
		if _, err := useInTrigger(after, t, definition, nil); err != nil && !a.LegacyAlterTable {
			return fmt.Errorf("the change would break trigger %s: %w", t.Name, err)
		}
		if edited != *t {
			a.define.PutTriggers = append(a.define.PutTriggers, edited)
		}
	}
	return nil
}

// moveTriggers keeps the table's own triggers on it, and leaves what their bodies name as it is.
func (a *alteration) moveTriggers(to parser.Name) error {
	for _, t := range a.Schema.TriggersOn(&a.old.Object) {
		definition, err := parseDefinition[*parser.CreateTrigger](t.SQL)
		if err != nil {
			return inTrigger(t, err)
		}
		moved := *t
		definition.Table.Name, moved.Table = to, string(to)
		moved.SQL = parser.Respell(t.SQL, definition, parser.Name(t.Table), to, true)
		a.define.PutTriggers = append(a.define.PutTriggers, moved)
	}
	return nil
}

func (u *triggerUse) renameTable(definition *parser.CreateTrigger, to parser.Name) {
	from := parser.Name(u.of.Name)
	for _, refs := range u.columns {
		for _, ref := range refs {
			rename(&ref.Table, from, to)
		}
	}
	parser.Visit(definition, func(core *parser.Core) {
		if core.From != nil && u.isUnaliasedIn(core.From) {
			for i := range core.Columns {
				rename(&core.Columns[i].Table, from, to) // t.*
			}
		}
	})
	parser.Visit(definition, func(src *parser.Source) {
		if slices.Contains(u.tables, src.Table) {
			rename(&src.Alias, from, to) // t AS t
		}
	})
	for _, name := range u.tables {
		name.Name = to
	}
}

// isUnaliasedIn reports whether a FROM clause has the table under its own name.
func (u *triggerUse) isUnaliasedIn(from *parser.From) bool {
	has := func(src parser.Source) bool {
		unaliased := src.Alias == "" || same(src.Alias, parser.Name(u.of.Name))
		return unaliased && slices.Contains(u.tables, src.Table) || src.Nested != nil && u.isUnaliasedIn(src.Nested)
	}
	return has(from.First) || slices.ContainsFunc(from.Joins, func(join parser.Join) bool { return has(join.Source) })
}

func (u *triggerUse) renameColumn(from, to parser.Name) {
	for _, ref := range u.columns[u.of.Column(string(from))] {
		rename(&ref.Column, from, to)
	}
	for _, list := range u.lists {
		renameAll(list, from, to)
	}
}

// useInTrigger binds the names in a trigger's definition, and returns those that are a table's.
func useInTrigger(in Input, t *catalog.Trigger, definition *parser.CreateTrigger, of *catalog.Table) (*triggerUse, error) {
	u := &triggerUse{use: use{of: of, columns: map[int][]*parser.ColumnRef{}, positions: map[plan.Slot]int{}}}
	in.Statement, in.Text = definition, t.SQL
	in.Naive = true // merges no query into another, so a slot is one table's column
	p := &planner{Input: in}
	if of != nil {
		p.watching = &u.use
	}
	on, err := p.subjectOf(t)
	if err != nil {
		return nil, err
	}
	row := p.newSlots(on.width)
	p.firing = newFiring(t, on, func(_ int, field *plan.Expr) *plan.Expr {
		return plan.SlotRef(row+field.Slot, field.Name, field.Typing)
	})
	if of != nil && t.On == of.ID {
		u.sawTable(&definition.Table, &relation{table: of, slots: slotRun(row, on.width)})
		u.lists = append(u.lists, definition.Columns)
	}
	_, err = p.bind(definition.When, p.newScope(nil))
	for _, step := range definition.Steps {
		err = cmp.Or(err, p.bindStepNames(step, u))
	}
	return u, err
}

func (p *planner) subjectOf(t *catalog.Trigger) (subject, error) {
	if table := p.Schema.TableByID(t.On); table != nil {
		return tableSubject(table), nil
	}
	view := p.Schema.View(catalog.Main, t.Table)
	if view == nil || view.ID != t.On {
		view = p.Schema.View(catalog.Temp, t.Table)
	}
	return p.viewSubject(view)
}

// bindStepNames binds a step's expressions, as those of a query on the table that it writes.
func (p *planner) bindStepNames(step parser.Statement, u *triggerUse) error {
	var c change
	var insert *parser.Insert
	switch s := step.(type) {
	case *parser.Select:
		_, err := p.bindSelect(s, nil)
		return err
	case *parser.Insert:
		if _, err := p.bindSelect(s.Select, nil); err != nil {
			return err
		}
		c, insert = change{alias: s.Alias}, s
	case *parser.Update:
		c = updateChange(s)
	case *parser.Delete:
		c = deleteChange(s)
	}
	written := writtenBy(step)
	core := &parser.Core{From: &parser.From{First: parser.Source{Table: written, Alias: c.alias}}, Where: c.where}
	if c.from != nil {
		core.From.Joins = []parser.Join{{Kind: ",", Source: parser.Source{Nested: c.from}}}
	}
	_, err := p.inQuery(func(*query) error {
		b, err := p.bindCore(core, c.pick.ZRange, nil)
		if err != nil {
			return err
		}
		var lists [][]parser.Name
		var exprs []parser.Expr
		if insert != nil {
			excluded := *b.scope.sources[0]
			excluded.name, excluded.qualifiedOnly = "excluded", true
			b.scope.sources, lists = append(b.scope.sources, &excluded), append(lists, insert.Columns)
			for _, upsert := range insert.Upserts {
				for _, term := range upsert.Target {
					exprs = append(exprs, term.Expr)
				}
				c.set, exprs = append(c.set, upsert.Set...), append(exprs, upsert.TargetWhere, upsert.Where)
			}
		}
		b.scope.ranked = true
		for _, term := range c.pick.OrderBy {
			exprs = append(exprs, term.Expr)
		}
		if limit := c.pick.Limit; limit != nil {
			exprs = append(exprs, limit.Count, limit.Offset)
		}
		_, err = p.bindAll(b.scope, exprs...)
		for _, assignment := range c.set {
			_, unbound := p.bindRow(assignment.Value, b.scope)
			lists, err = append(lists, assignment.Columns), cmp.Or(err, unbound)
		}
		if slices.Contains(u.tables, written) {
			u.lists = append(u.lists, lists...)
		}
		return err
	})
	return err
}
