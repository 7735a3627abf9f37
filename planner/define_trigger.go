package planner

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/introspect"
	"github.com/settdb/sett/planner/plan"
)

// createTrigger does not bind the steps: a dump or a migration may make their tables later.
func (p *planner) createTrigger(s *parser.CreateTrigger) (plan.Node, error) {
	in, err := scopeOf(s.Name.Schema)
	if err != nil {
		return nil, err
	}
	if s.Temp && s.Name.Schema != "" {
		return nil, errors.New("temporary trigger may not have qualified name")
	}
	on, err := p.triggerSubject(s, in)
	if err != nil {
		return nil, err
	}
	trigger := catalog.Trigger{
		Object: catalog.Object{Name: string(s.Name.Name), SQL: p.definitionText()},
		On:     on.ID, Table: string(s.Table.Name), Event: s.Event,
	}
	if s.Temp || in == catalog.Temp || on.Scope() == catalog.Temp {
		trigger.Owner = p.Schema.Session
	}
	switch exists := p.Schema.Trigger(trigger.Scope(), trigger.Name) != nil; {
	case strings.HasPrefix(catalog.FoldName(trigger.Name), "sqlite_"):
		return nil, fmt.Errorf("object name reserved for internal use: %s", trigger.Name)
	case exists && s.IfNotExists:
		return nothingToDo(), nil
	case exists:
		return nil, fmt.Errorf("trigger %s already exists", trigger.Name)
	case p.Params > 0:
		return nil, errors.New("trigger cannot use variables")
	}
	if err := checkTiming(s, p.Schema.TableByID(on.ID) == nil); err != nil {
		return nil, err
	}
	if trigger.Owner == 0 {
		err = checkLasting(s)
	}
	return &plan.Define{Label: "Create trigger " + trigger.Name, PutTriggers: []catalog.Trigger{trigger}}, err
}

// triggerSubject finds the table or view that a new trigger in a scope is on.
func (p *planner) triggerSubject(s *parser.CreateTrigger, in catalog.Scope) (*catalog.Object, error) {
	name := string(s.Table.Name)
	scope, err := scopeOf(s.Table.Schema)
	switch {
	case err != nil:
		return nil, err
	case in == catalog.Main && scope == catalog.Temp:
		return nil, errTempInTrigger(s)
	case in == catalog.Main:
		scope = catalog.Main
	}
	if view := p.Schema.View(scope, name); view != nil {
		return &view.Object, nil
	}
	switch table := p.Schema.Table(scope, name); {
	case introspect.IsSchemaTable(name), table != nil && table.IsWrittenDirectly(), catalog.SameName(name, indexesView), table == nil && engineView(name) != nil:
		return nil, errors.New("cannot create trigger on system table")
	case table == nil:
		return nil, soughtIn(p.unknownTable(s.Table.Name), cmp.Or(s.Table.Schema, "main"), s.Table.Name)
	case table.Source != 0:
		return nil, fmt.Errorf("cannot create trigger on change feed %s: put it on the feed's table", table.Name)
	default:
		return &table.Object, nil
	}
}

func checkTiming(s *parser.CreateTrigger, onView bool) error {
	switch instead := s.Timing == "INSTEAD OF"; {
	case onView && !instead:
		return fmt.Errorf("cannot create %s trigger on view: %s", s.Timing, s.Table.Name)
	case !onView && instead:
		return fmt.Errorf("cannot create INSTEAD OF trigger on table: %s", s.Table.Name)
	}
	return nil
}

func errTempInTrigger(s *parser.CreateTrigger) error {
	return fmt.Errorf("trigger %s cannot reference objects in database temp", s.Name.Name)
}

// checkLasting refuses names that only a temporary trigger may use.
func checkLasting(s *parser.CreateTrigger) (err error) {
	for _, step := range s.Steps {
		if written := writtenBy(step); written != nil && written.Schema != "" {
			return errors.New("qualified table names are not allowed on INSERT, UPDATE, and DELETE statements within triggers")
		}
	}
	parser.Visit(s, func(name *parser.TableName) {
		if in, unknown := scopeOf(name.Schema); unknown != nil {
			err = unknown
		} else if in == catalog.Temp {
			err = errTempInTrigger(s)
		}
	})
	return err
}

func (p *planner) dropTrigger(s *parser.Drop, in catalog.Scope) (plan.Node, error) {
	name := string(s.Name.Name)
	if trigger := p.Schema.Trigger(in, name); trigger != nil {
		return &plan.Define{Label: "Drop trigger " + name, DropTrigger: trigger}, nil
	}
	if s.IfExists {
		return nothingToDo(), nil
	}
	return nil, sqlerr.Unknown("trigger", name, p.namesOfKind("trigger"))
}
