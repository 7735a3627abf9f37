// Package planner turns a syntax tree into a plan: immutable data that says how to run a statement.
//
// SQL says which rows are wanted, and not how to find them. The planner decides that in two steps. Binding
// (bind_*.go, scope.go) resolves each name to a slot, a place in the one array of values that a running
// statement has, and refuses a statement that makes no sense. Optimizing (optimize.go) then chooses by
// estimated cost how to read each table (access.go), and in which order to join them (join.go):
//
//	SELECT total FROM orders WHERE customer = ? ORDER BY placed DESC LIMIT 3
//
//	Limit 3
//	  Fetch rows of orders
//	    Index lookup by_customer on orders (customer = ?), reverse
//
// No choice may change a result. With Settings.Naive the planner makes no choices, and tests compare the
// two plans' rows. The planner reads no rows and sees no parameter's value: bounds stay expressions, so
// one plan serves all parameters.
//
// Package plan has the types of the result. Packages zcommand, settings and introspect deal with Redis's
// commands, a connection's pragmas, and the tables that describe the schema.
//
// This package is internal to Sett and may change.
package planner

import (
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
	"github.com/settdb/sett/planner/settings"
	"github.com/settdb/sett/planner/zcommand"
)

// Input is all that a plan depends on.
type Input struct {
	Statement parser.Statement
	Text      string // as written, which a definition keeps
	Params    int    // how many it has
	Schema    *catalog.Schema
	Tracker   func(table catalog.Space) *catalog.Tracker
	Store     settings.Store
	settings.Settings

	// altering is the ALTER TABLE for whose sake stored definitions are being bound, or nil.
	altering *parser.AlterTable
}

// A planner holds the state of planning one statement.
type planner struct {
	Input
	slots     int
	measured  []plan.Measurement
	expansion expansion

	open         []*query    // the queries being bound, outermost first
	subqueries   []*subquery // those in expressions, which are optimized last
	expanding    []*catalog.View
	targets      map[*catalog.Table]*plan.Target
	materialized int   // how many results have been given a number
	refusal      error // of a hint that the chosen plan cannot follow
	watching     *use  // is told of the names that are bound
	repeats      bool  // the query being optimized may run many times
	effort       int   // spent on joins so far
	committing   bool  // the plan is one that a commit runs

	commandNames zcommand.Names // of the command whose SQL is being planned, if any
	triggerPlanning
}

// Build plans a statement that reads or changes data or the schema.
func Build(in Input) (*plan.Plan, error) {
	p := &planner{Input: in}
	if err := p.checkCollations(in.Statement); err != nil {
		return nil, err
	}
	root, columns, err := p.statement(in.Statement)
	if err != nil {
		return nil, err
	}
	return p.finish(root, columns)
}

func (p *planner) finish(root plan.Node, columns []plan.Column) (*plan.Plan, error) {
	for i := 0; i < len(p.subqueries); i++ { // planning one may add others
		if err := p.planSubquery(p.subqueries[i]); err != nil {
			return nil, err
		}
	}
	return &plan.Plan{Root: root, Columns: columns, Slots: p.slots, Naive: p.Naive, Measured: p.measured}, p.refusal
}

func (p *planner) statement(statement parser.Statement) (root plan.Node, columns []plan.Column, err error) {
	switch s := statement.(type) {
	case *parser.Select:
		return p.selectStatement(s)
	case *parser.Insert:
		return p.insert(s)
	case *parser.Update:
		return p.planChange(updateChange(s))
	case *parser.Delete:
		return p.planChange(deleteChange(s))
	case *parser.Pragma:
		return p.pragma(s)
	case *parser.Command:
		return zcommand.Plan(commandPlanner{p}, s)
	case *parser.CreateTable:
		root, err = p.createTable(s)
	case *parser.CreateIndex:
		root, err = p.createIndex(s)
	case *parser.CreateView:
		root, err = p.createView(s)
	case *parser.CreateTrigger:
		root, err = p.createTrigger(s)
	case *parser.AlterTable:
		root, err = p.alterTable(s)
	case *parser.CreateChangefeed:
		root, err = p.createChangefeed(s)
	case *parser.Drop:
		root, err = p.drop(s)
	case *parser.Analyze:
		root, err = p.analyze(s)
	case *parser.Reindex:
		root, err = p.reindex(s)
	default:
		err = fmt.Errorf("%s has no plan", statement)
	}
	if define, ok := root.(*plan.Define); ok && err == nil {
		err = p.planExpiryOf(define)
	}
	return root, nil, err
}

func (p *planner) selectStatement(s *parser.Select) (plan.Node, []plan.Column, error) {
	q, err := p.bindSelect(s, nil)
	if err != nil {
		return nil, nil, err
	}
	planned, err := p.optimize(q)
	return planned.node, q.resultColumns(), err
}

// newSlots reserves n slots in a row, and returns the first.
func (p *planner) newSlots(n int) plan.Slot {
	p.slots += n
	return plan.Slot(p.slots - n)
}

func (p *planner) newSlotList(n int) []plan.Slot { return slotRun(p.newSlots(n), n) }

func slotRun(first plan.Slot, n int) []plan.Slot {
	slots := make([]plan.Slot, n)
	for i := range slots {
		slots[i] = first + plan.Slot(i)
	}
	return slots
}

// statistics returns a table's, or nil, and records that the plan depends on them.
func (p *planner) statistics(table *catalog.Table) *catalog.Statistics {
	for _, m := range p.measured {
		if m.Table == table {
			return m.Statistics
		}
	}
	tracker := p.Tracker(table.ID)
	p.measured = append(p.measured, plan.Measurement{Table: table, Tracker: tracker, Statistics: tracker.Statistics()})
	return p.measured[len(p.measured)-1].Statistics
}

// changed returns a copy of an original that others may share, with a change made to it.
func changed[T any](original *T, change func(*T)) *T {
	copied := *original
	change(&copied)
	return &copied
}
