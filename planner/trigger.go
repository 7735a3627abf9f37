package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file plans the triggers that a write fires.
//
// The catalog keeps a trigger as SQL, and each statement that may fire it plans it anew, with a planner of its own. NEW.x
// and OLD.x become parameters there, so the step UPDATE totals SET n = n + 1 WHERE id = NEW.customer gets
// the plan that it would with id = ?. A statement's conflict action overrides those of the steps, so a
// trigger is planned once for each action that reaches it. That ends a cycle of triggers too.
//
// A trigger that cannot be planned, say because a table that it names is gone, fails the statements that would fire
// it, even those that change no row. If only a foreign key's action leads to it, the error waits until it fires.

// An event is a kind of change to the rows of a table or view.
type event struct {
	kind string   // INSERT, UPDATE or DELETE
	set  []string // the columns that an UPDATE names
	or   catalog.ConflictAction
}

func updateOf(clauses []parser.Assignment, or catalog.ConflictAction) event {
	e := event{kind: "UPDATE", or: or}
	for _, clause := range clauses {
		for _, name := range clause.Columns {
			e.set = append(e.set, string(name))
		}
	}
	return e
}

// fires reports whether the event sets one of the columns of UPDATE OF, if there is that.
func (e event) fires(definition *parser.CreateTrigger) bool {
	return definition.Columns == nil || slices.ContainsFunc(definition.Columns, func(of parser.Name) bool {
		return slices.ContainsFunc(e.set, func(name string) bool { return same(of, parser.Name(name)) })
	})
}

// triggerPlanning is the part of a planner that concerns triggers.
type triggerPlanning struct {
	triggers map[triggerKey]*plan.Trigger // shared with the planners of those triggers
	firing   *firing                      // set if it is a trigger that is being planned
	// fires says that the statement's writes may fire a trigger.
	fires bool
	// silenced is a table whose own triggers do not fire, because it is being dropped.
	silenced *catalog.Table
}

type triggerKey struct {
	id catalog.Space
	or catalog.ConflictAction
}

// A firing is what the steps of a trigger can see besides the schema.
type firing struct {
	sealed bool      // the trigger is a lasting one, and does not see temporary tables
	rows   []*source // OLD and NEW, as far as its event has them
}

// A subject is the table or view that a trigger is on, with its row in the slots from 0 on.
type subject struct {
	*catalog.Object
	*source
	width int
}

func tableSubject(table *catalog.Table) subject {
	return subject{&table.Object, tableSource(table, "", 0), len(table.Fields())}
}

// newFiring names the rows OLD and NEW. bind gives the expression for a value of one of them, where OLD is row 0.
func newFiring(t *catalog.Trigger, on subject, bind func(row int, field *plan.Expr) *plan.Expr) *firing {
	f := &firing{sealed: t.Owner == 0}
	for row, absentIn := range []string{"INSERT", "DELETE"} {
		if t.Event == absentIn {
			continue
		}
		src := &source{name: []string{"old", "new"}[row], qualifiedOnly: true}
		for _, c := range on.columns {
			src.columns = append(src.columns, column{c.name, bind(row, c.expr)})
		}
		if on.rowid != nil {
			src.rowid = bind(row, on.rowid)
		}
		f.rows = append(f.rows, src)
	}
	return f
}

// triggerColumn returns what ref means as OLD.x or NEW.x. It returns no expression if it is neither.
func (p *planner) triggerColumn(ref *parser.ColumnRef, s *scope) column {
	if p.firing == nil || ref.Schema != "" || s.stored != "" || len(p.expanding) > 0 {
		return column{}
	}
	found, rowids := (&scope{names: names{sources: p.firing.rows}}).lookUp(ref)
	return append(append(found, rowids...), column{})[0]
}

// triggersOfStatement returns those that a statement's own event fires, and gives the target those of its replacements.
func (p *planner) triggersOfStatement(target *plan.Target, e event) (*plan.Triggers, error) {
	if p.RecursiveTriggers && e.kind != "DELETE" && mayReplace(target.Table, e.or) {
		target.ReplaceTriggers = p.triggersOn(target.Table, event{kind: "DELETE", or: catalog.ConflictReplace})
	}
	triggers := p.triggersOn(target.Table, e)
	return triggers, cmp.Or(checkTriggers(triggers), checkTriggers(target.ReplaceTriggers))
}

// triggersOn returns those that an event on a table fires, or nil.
func (p *planner) triggersOn(table *catalog.Table, e event) *plan.Triggers {
	if table == p.silenced || len(p.Schema.TriggersOn(&table.Object)) == 0 {
		return nil
	}
	triggers := p.triggersOf(tableSubject(table), e)
	if triggers != nil {
		for _, name := range e.set {
			position, _ := fieldOf(table, parser.Name(name)) // binding the assignments reports an error
			triggers.Assigned = append(triggers.Assigned, position)
		}
	}
	return triggers
}

func (p *planner) triggersOf(on subject, e event) *plan.Triggers {
	var triggers plan.Triggers
	for _, t := range p.Schema.TriggersOn(on.Object) {
		if t.Event != e.kind {
			continue
		}
		switch definition, err := parseDefinition[*parser.CreateTrigger](t.SQL); {
		case err != nil:
			triggers.Before = append(triggers.Before, &plan.Trigger{Trigger: t, Broken: inTrigger(t, err)})
		case !e.fires(definition):
		case definition.Timing == "AFTER":
			triggers.After = append(triggers.After, p.trigger(t, definition, on, e.or))
		default:
			triggers.Before = append(triggers.Before, p.trigger(t, definition, on, e.or))
		}
	}
	if triggers.Before == nil && triggers.After == nil {
		return nil
	}
	p.fires = true
	return &triggers
}

// checkTriggers returns the error of the first trigger that could not be planned.
func checkTriggers(triggers *plan.Triggers) (err error) {
	if triggers != nil {
		for _, t := range slices.Concat(triggers.Before, triggers.After) {
			err = cmp.Or(err, t.Broken)
		}
	}
	return err
}

// trigger returns the plan of a trigger. It is still being filled in if the trigger's own steps ask for it.
func (p *planner) trigger(t *catalog.Trigger, definition *parser.CreateTrigger, on subject, or catalog.ConflictAction) *plan.Trigger {
	key := triggerKey{t.ID, or}
	if planned := p.triggers[key]; planned != nil {
		return planned
	}
	if p.triggers == nil {
		p.triggers = map[triggerKey]*plan.Trigger{}
	}
	planned := &plan.Trigger{Estimate: 1, Trigger: t, Width: on.width, Naive: p.Naive, Recursive: p.RecursiveTriggers}
	p.triggers[key] = planned

	inner := &planner{Input: p.Input, measured: p.measured}
	inner.Statement, inner.Text, inner.triggers = definition, t.SQL, p.triggers
	inner.firing = newFiring(t, on, func(row int, field *plan.Expr) *plan.Expr {
		// In SQLite these keep their column's collation, but only a rowid has an affinity.
		typing := plan.Typing{Collation: field.Collation, Claim: field.Claim, Declared: field.Declared}
		if on.table != nil && (int(field.Slot) == on.table.Rowid() || int(field.Slot) == on.table.IntegerKey()) {
			typing.Affinity = value.AffinityInteger
		}
		return plan.NewExpr(plan.Expr{Op: plan.OpParam, Param: row*on.width + int(field.Slot), Name: field.Name, Typing: typing})
	})
	if err := inner.planSteps(planned, definition, or); err != nil {
		planned.Broken = inTrigger(t, err)
	}
	planned.Slots, p.measured = inner.slots, inner.measured
	return planned
}

func (p *planner) planSteps(planned *plan.Trigger, definition *parser.CreateTrigger, or catalog.ConflictAction) (err error) {
	if planned.When, err = p.bind(definition.When, p.newScope(nil)); err != nil {
		return err
	}
	for _, step := range definition.Steps {
		switch s := step.(type) {
		case *parser.Insert:
			s.Or = cmp.Or(string(or), s.Or)
		case *parser.Update:
			s.Or = cmp.Or(string(or), s.Or)
		}
		if written := writtenBy(step); written != nil && p.firing.sealed {
			written.Schema = "main"
		}
		p.targets, p.fires = nil, false // an earlier step's target may lack what this one needs
		root, _, err := p.statement(step)
		if err != nil {
			return err
		}
		planned.Steps = append(planned.Steps, root)
	}
	_, err = p.finish(nil, nil)
	return err
}

// writtenBy returns the name of the table that a step writes, or nil for a query.
func writtenBy(step parser.Statement) *parser.TableName {
	switch s := step.(type) {
	case *parser.Insert:
		return &s.Table
	case *parser.Update:
		return &s.Table
	case *parser.Delete:
		return &s.Table
	}
	return nil
}

// A triggerError is an error in a trigger's definition.
type triggerError struct {
	trigger string
	err     error
}

func (e *triggerError) Error() string { return fmt.Sprintf("%v (in trigger %s)", e.err, e.trigger) }
func (e *triggerError) Unwrap() error { return e.err }

// inTrigger names only the innermost of the triggers that lead to an error.
func inTrigger(t *catalog.Trigger, err error) error {
	if _, named := errors.AsType[*triggerError](err); named {
		return err
	}
	return &triggerError{t.Name, err}
}

// bindRaise gives a call that always fails. It is volatile, so that no rule moves it to where it would meet other rows.
func (p *planner) bindRaise(e *parser.Raise, s *scope) (*plan.Expr, error) {
	if p.firing == nil || s.stored != "" {
		return nil, errors.New("RAISE() may only be used within a trigger-program")
	}
	message, err := p.bind(cmp.Or[parser.Expr](e.Message, &parser.Literal{}), s)
	if err != nil {
		return nil, err
	}
	for _, q := range p.open {
		q.volatile = true
	}
	raise := &function.Scalar{
		Name: "raise " + strings.ToLower(e.Action), Stability: function.Volatile,
		Call: func(_ *function.Env, args []value.Value) (value.Value, error) {
			return value.Null, &plan.Raised{Action: catalog.ConflictAction(e.Action), Message: strings.Clone(args[0].Text())}
		},
	}
	return plan.NewExpr(plan.Expr{Op: plan.OpCall, Func: raise, Args: []*plan.Expr{message}}), nil
}

// planActions gives a foreign key the means to change its child, if an action asks for that.
func (p *planner) planActions(ref *plan.Reference) (err error) {
	if !ref.OnDelete.ChangesChild() && !ref.OnUpdate.ChangesChild() {
		return nil
	}
	if ref.OnDelete == catalog.Cascade {
		ref.DeleteTriggers = p.triggersOn(ref.Child, event{kind: "DELETE"})
	}
	if ref.OnUpdate.ChangesChild() || ref.OnDelete != catalog.Cascade {
		update := event{kind: "UPDATE", or: catalog.ConflictAbort}
		for _, column := range ref.Columns {
			update.set = append(update.set, ref.Child.Columns[column].Name)
		}
		ref.UpdateTriggers = p.triggersOn(ref.Child, update)
	}
	ref.Target, err = p.target(ref.Child, true)
	return err
}
