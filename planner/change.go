package planner

import (
	"errors"
	"fmt"

	"github.com/settdb/sett/catalog"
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
}

func (p *planner) update(s *parser.Update) (plan.Node, []plan.Column, error) {
	c := change{s.With, s.Table, s.Alias, s.Hint, s.From, s.Set, s.Where, s.Pick, s.Returning}
	return p.planChange(c, func(input plan.Node, target *plan.Target, old plan.Slot, set []plan.Assignment) plan.Node {
		return &plan.Update{Estimate: plan.Estimate(input.EstimatedRows()), Input: input, Target: target, Old: old, Set: set, Or: catalog.ConflictAction(s.Or)}
	})
}

func (p *planner) delete(s *parser.Delete) (plan.Node, []plan.Column, error) {
	c := change{with: s.With, table: s.Table, alias: s.Alias, hint: s.Hint, where: s.Where, pick: s.Pick, returning: s.Returning}
	return p.planChange(c, func(input plan.Node, target *plan.Target, old plan.Slot, _ []plan.Assignment) plan.Node {
		return &plan.Delete{Estimate: plan.Estimate(input.EstimatedRows()), Input: input, Target: target, Old: old}
	})
}

func (p *planner) planChange(c change, operator func(input plan.Node, target *plan.Target, old plan.Slot, set []plan.Assignment) plan.Node) (plan.Node, []plan.Column, error) {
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
	var set []plan.Assignment
	var returned *block
	q, err := p.inQuery(func(q *query) error {
		outer, err := p.bindWith(c.with, nil)
		if err != nil {
			return err
		}
		b, err := p.bindChangedRows(c, table, outer)
		if err != nil {
			return err
		}
		if set, err = p.bindAssignments(table, c.set, b.scope); err != nil {
			return err
		}
		if returned, err = p.bindReturning(c.returning, target, c.alias, outer, b.zrange); err != nil {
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
		return p.bindPick(q, c.pick, outer)
	})
	if err != nil {
		return nil, nil, err
	}
	for i := range set {
		set[i].Value = q.columns[len(table.Fields())+i].expr
	}
	input, err := p.optimize(q)
	if err != nil {
		return nil, nil, err
	}
	root, columns := p.returning(operator(input.node, target, q.slots[0], set), returned)
	return root, columns, nil
}

// schemaName is the qualifier that keeps a common table from hiding this one.
func schemaName(table *catalog.Table) parser.Name {
	if table.Scope() == catalog.Temp {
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
		b.outputs, b.names = append(b.outputs, fieldRef(table, r.slots[0], i)), append(b.names, field.Name)
	}
	if c.pick.ZRange != nil {
		b.zrange = &zrange{}
	}
	if c.from != nil {
		if b.zrange != nil {
			return nil, errZRangeTable
		}
		others, added, err := p.bindFrom(c.from, b.scope, false)
		if err != nil {
			return nil, err
		}
		b.from = joinTrees(",", b.from, others, nil)
		if b.scope.names, _, err = joinNames(parser.Join{}, seen, added); err != nil {
			return nil, err
		}
		for _, part := range table.Rows.Parts {
			b.distinct = append(b.distinct, plan.SortKey{Expr: b.outputs[part.Column], Collation: part.Collation})
		}
	}
	return b, p.bindWhere(b, c.where)
}

func (p *planner) bindAssignments(table *catalog.Table, clauses []parser.Assignment, s *scope) ([]plan.Assignment, error) {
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
			column, err := fieldOf(table, name)
			if err != nil {
				return nil, err
			}
			set = append(set, plan.Assignment{Column: column, Value: values.items[i]})
		}
	}
	return set, nil
}

// bindReturning binds the outputs of a RETURNING clause over the target's row.
func (p *planner) bindReturning(results []parser.ResultColumn, target *plan.Target, alias parser.Name, outer *scope, z *zrange) (*block, error) {
	b := &block{scope: p.newScope(outer), zrange: z}
	if len(results) == 0 {
		return b, nil
	}
	s := b.scope
	s.block, s.ranked = b, true
	s.names = namesOf(tableSource(target.Table, "", target.Row))
	if alias != "" && !catalog.SameName(string(alias), target.Table.Name) {
		aliased := tableSource(target.Table, alias, target.Row)
		aliased.qualifiedOnly = true
		s.sources = append(s.sources, aliased)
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
