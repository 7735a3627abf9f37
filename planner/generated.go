package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file plans generated columns, whose values follow from the rest of their row.
//
// A write computes them all before it checks the row, so constraints, indexes, triggers and feeds see ordinary
// values. A STORED column is then kept like any other. A VIRTUAL one is left out of the stored row, though an index
// that has it holds it as it does any column. So whatever reads stored rows computes the virtual columns that it needs:
//
//	CREATE TABLE lines (price, count, total AS (price * count))
//	SELECT total FROM lines WHERE count > 1
//
//	Compute total
//	  Filter count > 1
//	    Full scan lines
//
// It computes no others. ADD COLUMN reads no row, so a virtual column may fail on rows that are older than
// it, as json_extract does on text that is not JSON. Those rows must stay within reach of UPDATE and DELETE.

const generatedClause = "a generated column"

// generation binds a table's generated columns over the row in the slots from row on. It is nil if there are none.
func (p *planner) generation(table *catalog.Table, row plan.Slot) (*plan.Generation, error) {
	if !slices.ContainsFunc(table.Columns, catalog.Column.IsGenerated) {
		return nil, nil
	}
	s := p.newScope(nil)
	s.stored, s.names = generatedClause, namesOf(tableSource(table, "", row))
	s.sources[0].rowid = nil
	g := &plan.Generation{Table: table, Row: row}
	begun, done := map[int]bool{}, map[int]bool{}
	var add func(position int) error
	add = func(position int) error {
		column := table.Columns[position]
		switch {
		case !column.IsGenerated() || done[position]:
			return nil
		case begun[position]:
			return fmt.Errorf("generated column loop on %q", column.Name)
		}
		begun[position] = true
		e, err := p.bindText(column.Generated, s)
		if err == nil {
			err = checkUnchanging(e)
		}
		if err != nil {
			return fmt.Errorf("generated column %s: %w", column.Name, err)
		}
		for _, read := range columnsRead(table, row, e) {
			if err := add(read); err != nil {
				return err
			}
		}
		done[position], g.Columns = true, append(g.Columns, plan.Assignment{Column: position, Value: e})
		return nil
	}
	for position := range table.Columns {
		if err := add(position); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// columnsRead returns the positions of the columns that expressions read, of a row in the slots from row on.
func columnsRead(table *catalog.Table, row plan.Slot, exprs ...*plan.Expr) (columns []int) {
	for _, e := range exprs {
		e.EachSlot(func(slot plan.Slot) {
			if position := int(slot - row); 0 <= position && position < len(table.Columns) {
				columns = append(columns, position)
			}
		})
	}
	return columns
}

// columnsOf returns the positions of the columns that an index's entries are made from.
func columnsOf(x *plan.Indexer) []int {
	table := x.Index.Table
	columns := slices.Concat(x.Index.Include, columnsRead(table, x.Row, x.Where), columnsRead(table, x.Row, x.Exprs...))
	for _, part := range x.Index.Parts {
		if part.Column < len(table.Columns) {
			columns = append(columns, part.Column)
		}
	}
	return columns
}

// virtualFor binds, over slots of its own, what gives a stored row its virtual columns among these.
func (p *planner) virtualFor(table *catalog.Table, columns []int) (*plan.Generation, error) {
	if !slices.ContainsFunc(columns, table.IsVirtual) {
		return nil, nil
	}
	g, err := p.generation(table, p.newSlots(len(table.Fields())))
	return g.VirtualFor(columns), err
}

// buildingIndexer binds an index that is to be built from the stored rows.
func (p *planner) buildingIndexer(index *catalog.Index) (*plan.Indexer, error) {
	x, err := p.indexer(index, p.newSlots(len(index.Table.Fields())))
	if err == nil {
		x.Virtual, err = p.virtualFor(index.Table, columnsOf(x))
	}
	return x, err
}

// bindVirtual prepares a relation for reading its table's virtual columns.
func (p *planner) bindVirtual(r *relation) (err error) {
	if !slices.ContainsFunc(r.table.Columns, func(c catalog.Column) bool { return c.Virtual }) {
		return nil
	}
	r.generated, err = p.generation(r.table, r.slots[0])
	for _, x := range r.indexers {
		if x.Index.Async { // its scan computes each entry anew from the row
			x.Virtual = r.generated.VirtualFor(columnsOf(x))
		}
	}
	return err
}

// bindGenerated gives a target its generated columns, once it has its indexers and checks.
func (p *planner) bindGenerated(t *plan.Target) (err error) {
	table := t.Table
	if !slices.ContainsFunc(table.Columns, catalog.Column.IsGenerated) {
		return nil
	}
	if t.Generated, err = p.generation(table, p.newSlots(len(table.Fields()))); err != nil {
		return err
	}
	needed := p.oldColumnsInTriggers(table)
	for position, column := range table.Columns {
		if column.NotNull || table.Strict || len(t.Feeds) > 0 {
			needed = append(needed, position)
		}
	}
	for _, x := range t.Indexers {
		needed = append(needed, columnsOf(x)...)
	}
	for _, check := range t.Checks {
		needed = append(needed, check.Columns...)
	}
	for _, key := range table.ForeignKeys {
		needed = append(needed, key.Columns...)
	}
	t.Virtual = t.Generated.VirtualFor(needed)
	return nil
}

// oldColumnsInTriggers returns the positions of the columns that a table's triggers name as OLD.x.
func (p *planner) oldColumnsInTriggers(table *catalog.Table) (columns []int) {
	for _, t := range p.Schema.TriggersOn(&table.Object) {
		definition, err := parseDefinition[*parser.CreateTrigger](t.SQL)
		if err != nil {
			continue // it fails the statements that would fire it
		}
		parser.Visit(definition, func(ref *parser.ColumnRef) {
			if position := table.Column(string(ref.Column)); position >= 0 && same(ref.Table, "old") {
				columns = append(columns, position)
			}
		})
	}
	return columns
}

// readsOldRow gives the rows that a write replaces or removes the virtual columns that expressions read, in the slots from row on.
func readsOldRow(t *plan.Target, row plan.Slot, exprs ...*plan.Expr) {
	needed := columnsRead(t.Table, row, exprs...)
	if t.Virtual != nil {
		for _, c := range t.Virtual.Columns {
			needed = append(needed, c.Column)
		}
	}
	t.Virtual = t.Generated.VirtualFor(needed)
}

// completed tests conditions on the stored rows that read gives, and adds the virtual columns among those that it was to decode.
// In their place it has read decode what they are computed from. Each is computed as late as can be, so for as few rows.
func (r *reading) completed(read plan.Node, decoded *[]int, conditions []*plan.Expr, rows float64) plan.Node {
	virtual := r.generated.VirtualFor(*decoded)
	if virtual == nil {
		return filtered(read, conditions, rows)
	}
	for _, c := range virtual.Columns {
		*decoded = append(*decoded, columnsRead(r.table, virtual.Row, c.Value)...)
	}
	slices.Sort(*decoded)
	*decoded = slices.DeleteFunc(slices.Compact(*decoded), r.table.IsVirtual)

	computed := map[int]bool{}
	compute := func(wanted *plan.Generation) {
		if wanted == nil {
			return
		}
		missing := slices.DeleteFunc(slices.Clone(wanted.Columns), func(c plan.Assignment) bool { return computed[c.Column] })
		for _, c := range missing {
			computed[c.Column] = true
		}
		if len(missing) > 0 {
			part := changed(wanted, func(g *plan.Generation) { g.Columns = missing })
			read = &plan.Compute{Estimate: plan.Estimate(read.EstimatedRows()), Input: read, Virtual: part}
		}
	}
	virtualIn := func(c *plan.Expr) *plan.Generation { return virtual.VirtualFor(columnsRead(r.table, virtual.Row, c)) }
	early := slices.DeleteFunc(slices.Clone(conditions), func(c *plan.Expr) bool { return virtualIn(c) != nil })
	late := slices.DeleteFunc(slices.Clone(conditions), func(c *plan.Expr) bool { return virtualIn(c) == nil })
	before := func(rest []*plan.Expr) float64 { return min(rows/shareOfAll(rest), max(rows, read.EstimatedRows())) }
	read = filtered(read, early, before(late))
	for i, c := range late {
		compute(virtualIn(c))
		read = filtered(read, late[i:i+1], before(late[i+1:]))
	}
	compute(virtual)
	return read
}

// makeGenerated makes a column of a new table a generated one.
func makeGenerated(column *catalog.Column, generated *parser.Generated) (err error) {
	if column.IsGenerated() {
		return fmt.Errorf("error in generated column %q: it has two expressions", column.Name)
	}
	column.Generated, column.Virtual = generated.Expr.String(), !generated.Stored
	parser.Walk(generated.Expr, func(e parser.Expr) bool {
		if ref, ok := e.(*parser.ColumnRef); ok && ref.Table != "" {
			err = fmt.Errorf("a generated column names other columns without their table: %s", ref)
		}
		return true
	})
	return err
}

// checkGenerated refuses what a table may not do with its generated columns.
func checkGenerated(table *catalog.Table) error {
	isGenerated := func(part catalog.KeyPart) bool { return table.Columns[part.Column].IsGenerated() }
	switch key := table.PrimaryKey(); {
	case len(insertableColumns(table)) == 0:
		return fmt.Errorf("table %s must have at least one non-generated column", table.Name)
	case key != nil && slices.ContainsFunc(key.Parts, isGenerated):
		return errors.New("generated columns cannot be part of the PRIMARY KEY")
	case slices.ContainsFunc(table.Columns, func(c catalog.Column) bool { return c.IsGenerated() && c.Default != "" }):
		return errors.New("cannot use DEFAULT on a generated column")
	}
	return nil
}

// insertableColumns returns the positions of the columns that an INSERT without a list gives values to.
func insertableColumns(table *catalog.Table) (columns []int) {
	for position, column := range table.Columns {
		if !column.IsGenerated() {
			columns = append(columns, position)
		}
	}
	return columns
}

// checkAssignable refuses to give a value to a generated column. The verb is "INSERT into" or "UPDATE".
func checkAssignable(table *catalog.Table, position int, verb string) error {
	if column := table.Fields()[position]; column.IsGenerated() {
		return fmt.Errorf("cannot %s generated column %q", verb, column.Name)
	}
	return nil
}
