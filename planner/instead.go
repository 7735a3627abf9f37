package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file plans writes to views.
//
// A view has no rows to change, so such a statement only works out OLD and NEW, and hands them to the view's INSTEAD OF
// triggers. UPDATE v SET b = b + 1 WHERE a = 5 is the query SELECT v.*, b + 1 FROM v WHERE a = 5 under an operator that fires them.

// A viewWrite is a write to a view that is being planned.
type viewWrite struct {
	*plan.InsteadOf
	view *catalog.View
	row  *source // over the slots that RETURNING reads
}

// viewWithTriggers returns the view of this name if it has any trigger, or else nil.
func (p *planner) viewWithTriggers(name parser.TableName) *catalog.View {
	in, err := scopeOf(name.Schema)
	if view := p.Schema.View(in, string(name.Name)); view != nil && err == nil && len(p.Schema.TriggersOn(&view.Object)) > 0 {
		return view
	}
	return nil
}

func (p *planner) viewSubject(view *catalog.View) (subject, error) {
	apart := &planner{Input: p.Input} // so that the plan holds nothing of this binding
	apart.firing = p.firing
	_, seen, err := apart.bindView(view, parser.Name(view.Name), false)
	if err != nil {
		return subject{}, err
	}
	return subject{&view.Object, movedTo(0, view.Name, seen.visible), len(seen.visible)}, nil
}

// movedTo returns a source with columns like these, in the slots from row on.
func movedTo(row plan.Slot, name string, columns []column) *source {
	src := &source{name: name}
	for i, c := range columns {
		src.columns = append(src.columns, column{c.name, plan.SlotRef(row+plan.Slot(i), c.name, c.expr.Typing)})
	}
	return src
}

func (p *planner) newViewWrite(view *catalog.View, e event, label string) (*viewWrite, error) {
	on, err := p.viewSubject(view)
	if err != nil {
		return nil, err
	}
	node := &plan.InsteadOf{Row: p.newSlots(on.width), Triggers: p.triggersOf(on, e), Label: label + " view " + view.Name}
	if node.Triggers == nil {
		return nil, fmt.Errorf("cannot modify %s because it is a view, and no INSTEAD OF trigger takes this %s", view.Name, e.kind)
	}
	for _, c := range on.columns {
		node.Affinities = append(node.Affinities, c.expr.Affinity)
	}
	return &viewWrite{node, view, movedTo(node.Row, view.Name, on.columns)}, checkTriggers(node.Triggers)
}

func (w *viewWrite) position(name parser.Name) (int, error) {
	var known []string
	for i, c := range w.row.columns {
		if known = append(known, c.name); same(name, parser.Name(c.name)) {
			return i, nil
		}
	}
	return 0, fmt.Errorf("view %s: %w", w.view.Name, sqlerr.Unknown("column", string(name), known))
}

// finishViewWrite puts the write over its query, if it has one, and RETURNING over both.
func (p *planner) finishViewWrite(w *viewWrite, q *query, results []parser.ResultColumn, alias parser.Name, outer *scope) (plan.Node, []plan.Column, error) {
	if w.Input, w.Estimate = plan.OneRow(), 1; q != nil {
		input, err := p.optimize(q)
		if err != nil {
			return nil, nil, err
		}
		w.Input, w.Estimate = input.node, plan.Estimate(input.rows)
	}
	returned, err := p.bindReturning(results, w.row, alias, outer, nil)
	if err != nil {
		return nil, nil, err
	}
	root, columns := p.returning(w.InsteadOf, returned)
	return root, columns, nil
}

func (p *planner) insertIntoView(view *catalog.View, s *parser.Insert) (plan.Node, []plan.Column, error) {
	if len(s.Upserts) > 0 {
		return nil, nil, errors.New("cannot UPSERT a view")
	}
	w, err := p.newViewWrite(view, event{kind: "INSERT", or: catalog.ConflictAction(s.Or)}, "Insert into")
	if err != nil {
		return nil, nil, err
	}
	outer, err := p.bindWith(s.With, nil)
	if err != nil {
		return nil, nil, err
	}
	w.New = slices.Repeat([]*plan.Expr{plan.Constant(value.Null)}, len(w.row.columns))
	q, err := p.bindViewValues(w, s, outer)
	if err != nil {
		return nil, nil, err
	}
	return p.finishViewWrite(w, q, s.Returning, s.Alias, outer)
}

// bindViewValues returns the query of an insert, or nil for DEFAULT VALUES.
func (p *planner) bindViewValues(w *viewWrite, s *parser.Insert, outer *scope) (*query, error) {
	if s.Select == nil {
		if len(s.Columns) > 0 {
			return nil, fmt.Errorf("0 values for %d columns", len(s.Columns))
		}
		return nil, nil
	}
	q, err := p.bindSelect(s.Select, outer)
	if err != nil {
		return nil, err
	}
	if err := checkValueCount(s, w.view.Name, len(w.New), len(q.slots)); err != nil {
		return nil, err
	}
	for i, c := range slices.Backward(q.columns) {
		position := i
		if len(s.Columns) > 0 {
			if position, err = w.position(s.Columns[i]); err != nil {
				return nil, err
			}
		}
		w.New[position] = c.expr
	}
	return q, nil
}

func (p *planner) changeView(view *catalog.View, c change) (plan.Node, []plan.Column, error) {
	if c.pick.ZRange != nil {
		return nil, nil, errZRangeTable
	}
	label := "Delete from"
	if len(c.set) > 0 {
		label = "Update"
	}
	w, err := p.newViewWrite(view, c.event(), label)
	if err != nil {
		return nil, nil, err
	}
	outer, err := p.bindWith(c.with, nil)
	if err != nil {
		return nil, nil, err
	}
	var set []plan.Assignment
	q, err := p.inQuery(func(q *query) error {
		b, err := p.bindViewRows(c, view, outer)
		if err != nil {
			return err
		}
		if set, err = p.bindAssignments(w.position, c.set, b.scope); err != nil {
			return err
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
	for i := range w.row.columns {
		w.Old = append(w.Old, q.columns[i].expr)
	}
	if len(set) > 0 {
		w.New = slices.Clone(w.Old)
	}
	for i, assignment := range set {
		w.New[assignment.Column] = q.columns[len(w.Old)+i].expr
	}
	return p.finishViewWrite(w, q, c.returning, c.alias, outer)
}

// bindViewRows binds a block whose outputs are the view's rows that are to change. A view has
// no key, so a row that has several partners in FROM comes once for each, as in SQLite.
func (p *planner) bindViewRows(c change, view *catalog.View, outer *scope) (b *block, err error) {
	b = &block{scope: p.newScope(outer)}
	b.scope.block = b
	own := parser.Source{Table: &parser.TableName{Schema: schemaName(view), Name: c.table.Name}, Alias: c.alias, Hint: c.hint}
	if b.from, b.scope.names, err = p.bindSource(own, b.scope, false); err != nil {
		return nil, err
	}
	for _, column := range b.scope.visible {
		b.outputs, b.names = append(b.outputs, column.expr), append(b.names, column.name)
	}
	return b, p.bindFromAndWhere(b, c)
}
