package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file gathers all that a write to a table involves, so that the executor parses and binds nothing.
//
// The catalog keeps defaults, checks and index expressions as SQL text, and they are bound here for each
// plan. Foreign keys are followed too: the target of DELETE FROM customers holds a plan that finds a
// customer's orders and, under ON DELETE CASCADE, the target for orders. A plan has one target for each
// table, so a cycle of foreign keys ends.

// target gathers what changing a table's rows involves. Unless the statement
// removes or changes rows, the tables that refer to this one need no thought.
func (p *planner) target(table *catalog.Table, removes bool) (*plan.Target, error) {
	if t := p.targets[table]; t != nil {
		return t, nil
	}
	t, err := p.bareTarget(table)
	if err != nil {
		return nil, err
	}
	if p.targets == nil {
		p.targets = map[*catalog.Table]*plan.Target{}
	}
	p.targets[table] = t // before its children, which may lead back to it
	// Any write may remove an expired row whose key it wants, or an expired set whose name it does.
	if table.Expiring != nil || table.ID == layout.Sets && p.Schema.SetStates {
		removes = true
		if t.Sweep, err = p.sweepOf(table); err != nil {
			return nil, err
		}
	}
	if p.NoForeignKeys {
		return t, nil
	}
	for _, key := range table.ForeignKeys {
		t.Parents = append(t.Parents, p.reference(table, key))
	}
	if !removes {
		return t, nil
	}
	for _, child := range p.Schema.Children(table) {
		for _, key := range child.ForeignKeys {
			if !catalog.SameName(key.Parent, table.Name) {
				continue
			}
			ref := p.reference(child, key)
			if err := p.planActions(ref); err != nil {
				return nil, err
			}
			t.Children = append(t.Children, ref)
		}
	}
	return t, nil
}

const checkClause = "a CHECK constraint"

// bareTarget binds a table's defaults, checks and generated columns.
func (p *planner) bareTarget(table *catalog.Table) (*plan.Target, error) {
	t := &plan.Target{Table: table, Row: p.newSlots(len(table.Fields())), Feeds: p.Schema.Feeds(table)}
	t.CheckOrder, t.RowidBeforeTypes = p.checkOrder(table), p.Compat && table.Strict && table.Rowid() >= 0
	var err error
	if t.Indexers, err = p.indexers(table, t.Row); err != nil {
		return nil, err
	}
	s := p.newScope(nil)
	s.stored = "a DEFAULT"
	for _, column := range table.Fields() {
		e := plan.Constant(value.Null)
		if column.Default != "" {
			if e, err = p.bindText(column.Default, s); err != nil {
				return nil, notConstant(column.Name, err)
			}
		}
		t.Defaults = append(t.Defaults, e)
	}
	if len(table.Checks) > 0 {
		s.stored, s.names = checkClause, namesOf(tableSource(table, "", t.Row))
	}
	var written []string
	if p.Compat && len(table.Checks) > 0 {
		written = parser.WrittenChecks(table.SQL)
	}
	for i, check := range table.Checks {
		condition, err := p.bindText(check.SQL, s)
		if err != nil {
			return nil, fmt.Errorf("CHECK (%s): %w", check.SQL, err)
		}
		read := plan.SlotSet{}
		read.AddAll(condition)
		bound := plan.Check{Name: cmp.Or(check.Name, check.SQL), Condition: condition}
		if len(written) == len(table.Checks) {
			bound.Name = cmp.Or(check.Name, written[i])
		}
		for _, slot := range read.Among(slotRun(t.Row, len(table.Fields()))) {
			bound.Columns = append(bound.Columns, int(slot-t.Row))
		}
		t.Checks = append(t.Checks, bound)
	}
	return t, p.bindGenerated(t)
}

func (p *planner) bindText(sql string, s *scope) (*plan.Expr, error) {
	e, err := parser.ParseExpr(sql)
	if err != nil {
		return nil, err
	}
	return p.bind(e, s)
}

func (p *planner) reference(child *catalog.Table, key catalog.ForeignKey) *plan.Reference {
	ref := &plan.Reference{ForeignKey: key, Child: child}
	if ref.Virtual, ref.Broken = p.virtualFor(child, key.Columns); ref.Broken != nil {
		return ref
	}
	parent := p.Schema.Table(child.Scope(), key.Parent)
	if parent == nil {
		// No similar name is suggested: that reads the whole schema, for an error that may never be shown.
		ref.Broken = fmt.Errorf("a foreign key of %s: %w", child.Name, soughtIn(sqlerr.Unknown("table", key.Parent, nil), "main", parser.Name(key.Parent)))
		ref.Parentless, ref.ChildColumns = p.committing, key.Columns
		return ref
	}
	if ref.ParentKey, ref.ChildColumns = parentKey(parent, key); ref.ParentKey == nil {
		ref.Broken = fmt.Errorf("foreign key mismatch: the columns of %s that %s refers to are not its primary key or a unique index",
			parent.Name, child.Name)
		return ref
	}

	r, err := p.tableRelation(child)
	if ref.Broken = err; err != nil {
		return ref
	}
	ref.Row, ref.Key = r.slots[0], p.newSlots(len(ref.ChildColumns))
	var conditions []*plan.Expr
	for i, part := range ref.ParentKey.Parts {
		c := parent.Columns[part.Column]
		held := plan.SlotRef(ref.Key+plan.Slot(i), parent.Name+"."+c.Name, plan.Typing{Affinity: c.Affinity, Collation: part.Declared(), Claim: plan.ColumnClaim})
		conditions = append(conditions, compare(plan.Eq, held, fieldRef(child, ref.Row, ref.ChildColumns[i])))
	}
	w := want{slots: plan.SlotSet{}}
	for _, column := range child.Locator() {
		w.slots[r.slots[column]] = true
	}
	// Any index on the key will do, so the plan need not follow the child's statistics.
	unmeasured := &planner{Input: p.Input, measured: []plan.Measurement{{Table: child}}}
	ref.Find = unmeasured.chooseAccess(r, conditions, w, true).build()
	if parent.ID == layout.Sets {
		ref.FindInSet = unmeasured.chooseAccess(r, conditions[:1], w, true).build()
	}
	return ref
}

// parentKey returns the unique index that a foreign key refers to, and the child's columns in its order.
func parentKey(parent *catalog.Table, key catalog.ForeignKey) (*catalog.Index, []int) {
	if len(key.ParentColumns) == 0 {
		if index := parent.PrimaryKey(); index != nil && len(index.Parts) == len(key.Columns) {
			return index, key.Columns
		}
		return nil, nil
	}
	for _, index := range parent.AllIndexes() {
		if !index.IsPlain() {
			continue
		}
		var columns []int
		for _, part := range index.Parts {
			c := parent.Fields()[part.Column]
			i := slices.IndexFunc(key.ParentColumns, func(name string) bool { return catalog.SameName(name, c.Name) })
			if i >= 0 && c.ID != 0 && part.Declared() == c.Collation {
				columns = append(columns, key.Columns[i])
			}
		}
		if index.Unique && len(columns) == len(index.Parts) && len(columns) == len(key.Columns) {
			return index, columns
		}
	}
	return nil, nil
}

// BuildVerify plans the check, at a commit, of the foreign keys of these tables.
func BuildVerify(in Input, children []catalog.Space) (*plan.Plan, error) {
	p := &planner{Input: in, committing: true}
	verify := &plan.Verify{}
	for _, id := range children {
		if child := in.Schema.TableByID(id); child != nil {
			for _, key := range child.ForeignKeys {
				verify.References = append(verify.References, p.reference(child, key))
			}
		}
	}
	return p.finish(verify, nil)
}
