package planner

import (
	"errors"
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file plans UPDATE and DELETE as a query under an operator that writes.
//
// UPDATE t SET n = n + 1 WHERE k = 5 is planned like SELECT t.*, n + 1 FROM t WHERE k = 5, so it gets the
// same choice of index as any query. The query must give each row once, and whole, since the old row's
// index entries are computed from it.

// A change is the part that UPDATE and DELETE share: a query for the rows to change.
type change struct {
	with      *parser.With
	table     parser.TableName
	alias     parser.Name
	hint      parser.IndexHint
	from      *parser.From
	set       []parser.Assignment
	where     parser.Expr
	pick      parser.Pick
	returning []parser.ResultColumn
	or        catalog.ConflictAction
}

func updateChange(s *parser.Update) change {
	return change{s.With, s.Table, s.Alias, s.Hint, s.From, s.Set, s.Where, s.Pick, s.Returning, catalog.ConflictAction(s.Or)}
}

func deleteChange(s *parser.Delete) change {
	return change{with: s.With, table: s.Table, alias: s.Alias, hint: s.Hint, where: s.Where, pick: s.Pick, returning: s.Returning}
}

func (c change) event() event {
	if len(c.set) == 0 {
		return event{kind: "DELETE"}
	}
	return updateOf(c.set, c.or)
}

func (p *planner) planChange(c change) (plan.Node, []plan.Column, error) {
	if view := p.viewWithTriggers(c.table); view != nil {
		return p.changeView(view, c)
	}
	find := p.table
	if len(c.set) > 0 {
		find = p.writableTable
	}
	table, err := find(c.table)
	if err != nil {
		return nil, nil, err
	}
	target, err := p.target(table, true)
	if err != nil {
		return nil, nil, err
	}
	triggers, err := p.triggersOfStatement(target, c.event())
	if err != nil {
		return nil, nil, err
	}
	q, set, returned, err := p.bindChange(c, target)
	if err != nil {
		return nil, nil, err
	}
	readsOldRow(target, q.slots[0], valuesOf(set)...)
	if len(set) == 0 {
		readsOldRow(target, target.Row, returned.outputs...)
	}
	input, err := p.optimize(q)
	if err != nil {
		return nil, nil, err
	}
	rows := plan.Estimate(input.node.EstimatedRows())
	var write plan.Node = &plan.Delete{Estimate: rows, Input: input.node, Target: target, Old: q.slots[0], Triggers: triggers}
	if len(set) > 0 {
		write = &plan.Update{Estimate: rows, Input: input.node, Target: target, Old: q.slots[0], Set: set, Or: c.or, Triggers: triggers, Fires: p.fires}
	}
	root, columns := p.returning(write, returned)
	return root, columns, nil
}

// bindChange returns the query for the rows to change, the assignments over its result, and RETURNING.
func (p *planner) bindChange(c change, target *plan.Target) (q *query, set []plan.Assignment, returned *block, err error) {
	table := target.Table
	q, err = p.inQuery(func(q *query) error {
		outer, err := p.bindWith(c.with, nil)
		if err != nil {
			return err
		}
		b, err := p.bindChangedRows(c, table, outer)
		if err != nil {
			return err
		}
		// A trigger may change a row before the statement comes to it, and SET must then read it as it has become.
		setsLate := p.fires && c.from == nil
		if !setsLate {
			if set, err = p.bindAssignments(fieldsOf(table), c.set, b.scope); err != nil {
				return err
			}
		}
		if returned, err = p.bindReturning(c.returning, tableSource(table, "", target.Row), c.alias, outer, b.zrange); err != nil {
			return err
		}
		if z := c.pick.ZRange; z != nil {
			own := parser.Source{Table: &parser.TableName{Schema: schemaName(table), Name: c.table.Name}, Alias: c.alias, Hint: c.hint}
			if err := p.bindZRange(b, z, &parser.Core{From: &parser.From{First: own}, Where: c.where}); err != nil {
				return err
			}
		}
		for _, assignment := range set {
			b.outputs, b.names = append(b.outputs, assignment.Value), append(b.names, "")
		}
		p.start(q, b)
		for i := range set {
			set[i].Value = q.columns[len(table.Fields())+i].expr
		}
		if setsLate {
			s := p.newScope(outer)
			s.names = namesOf(tableSource(table, c.alias, q.slots[0]))
			if set, err = p.bindAssignments(fieldsOf(table), c.set, s); err != nil {
				return err
			}
		}
		if p.fires && c.pick.ZRange == nil && c.pick.OrderBy == nil && c.pick.Limit == nil {
			q.order = keyOrder(table, b.outputs)
		}
		return p.bindPick(q, c.pick, outer)
	})
	return q, set, returned, err
}

// keyOrder sorts a table's rows as SQLite comes to them. Triggers can tell the order, so it must not depend on the plan.
func keyOrder(table *catalog.Table, row []*plan.Expr) (order []plan.SortKey) {
	if key := table.IntegerKey(); key >= 0 {
		return ascending(row[key : key+1])
	}
	for _, part := range table.Rows.Parts {
		order = append(order, plan.SortKey{Expr: row[part.Column], Collation: part.Collation, Desc: part.Desc})
	}
	return order
}

// schemaName is the qualifier that keeps a common table from hiding this table or view.
func schemaName(object interface{ Scope() catalog.Scope }) parser.Name {
	if object.Scope() == catalog.Temp {
		return "temp"
	}
	return "main"
}

// bindChangedRows binds a block whose outputs are each row that is to change, once.
func (p *planner) bindChangedRows(c change, table *catalog.Table, outer *scope) (*block, error) {
	b := &block{scope: p.newScope(outer)}
	b.scope.block = b
	r, seen, err := p.bindTable(table, c.alias, c.hint)
	if err != nil {
		return nil, err
	}
	b.from, b.scope.names = treeOf(r), seen
	for i, field := range table.Fields() {
		output, name := fieldRef(table, r.slots[0], i), field.Name
		if field.Virtual { // the writer computes those that it needs
			output, name = plan.Constant(value.Null), ""
		}
		b.outputs, b.names = append(b.outputs, output), append(b.names, name)
	}
	if c.pick.ZRange != nil {
		b.zrange = &zrange{}
	}
	if c.from != nil {
		if b.zrange != nil {
			return nil, errZRangeTable
		}
		for _, part := range table.Rows.Parts {
			b.distinct = append(b.distinct, plan.SortKey{Expr: b.outputs[part.Column], Collation: part.Collation})
		}
	}
	return b, p.bindFromAndWhere(b, c)
}

// bindFromAndWhere completes a block that reads the table or view which is to change.
func (p *planner) bindFromAndWhere(b *block, c change) error {
	if c.from != nil {
		others, added, err := p.bindFrom(c.from, b.scope, false)
		if err != nil {
			return err
		}
		b.from = joinTrees(",", b.from, others, nil)
		if b.scope.names, _, err = joinNames(parser.Join{}, b.scope.names, added); err != nil {
			return err
		}
	}
	return p.bindWhere(b, c.where)
}

func (p *planner) bindAssignments(find columnFinder, clauses []parser.Assignment, s *scope) ([]plan.Assignment, error) {
	var set []plan.Assignment
	for _, clause := range clauses {
		values, err := p.bindRow(clause.Value, s)
		if err != nil {
			return nil, err
		}
		if len(values.items) != len(clause.Columns) {
			return nil, fmt.Errorf("%d columns assigned %d values", len(clause.Columns), len(values.items))
		}
		values.items[0] = after(values.setup, values.items[0])
		for i, name := range clause.Columns {
			column, err := find(name)
			if err != nil {
				return nil, err
			}
			set = append(set, plan.Assignment{Column: column, Value: values.items[i]})
		}
	}
	return set, nil
}

func valuesOf(set []plan.Assignment) (values []*plan.Expr) {
	for _, assignment := range set {
		values = append(values, assignment.Value)
	}
	return values
}

// bindReturning binds the outputs of a RETURNING clause over the row that is written.
func (p *planner) bindReturning(results []parser.ResultColumn, row *source, alias parser.Name, outer *scope, z *zrange) (*block, error) {
	b := &block{scope: p.newScope(outer), zrange: z}
	if len(results) == 0 {
		return b, nil
	}
	s := b.scope
	s.block, s.ranked = b, true
	s.names = namesOf(row)
	if alias != "" && !catalog.SameName(string(alias), row.name) {
		s.sources = append(s.sources, changed(row, func(aliased *source) { aliased.name, aliased.qualifiedOnly = string(alias), true }))
	}
	for _, result := range results {
		if result.Table != "" {
			return nil, errors.New(`RETURNING may not use "table.*": write * alone`)
		}
	}
	return b, p.bindResultColumns(b, results, s)
}

func (p *planner) returning(write plan.Node, b *block) (plan.Node, []plan.Column) {
	if len(b.outputs) == 0 {
		return write, nil
	}
	q := &query{}
	p.start(q, b)
	return &plan.Project{Estimate: plan.Estimate(write.EstimatedRows()), Input: write, Exprs: b.outputs, Slots: q.slots}, q.resultColumns()
}
