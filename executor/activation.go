package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// This file runs the body of a trigger.
//
// A trigger runs whole statements, its steps, while the statement that fired it is halfway through a row. It
// does so as a function call does: the machine sets its present slots and parameters aside, runs the steps in an
// activation, and takes them back. The rows OLD and NEW are the activation's parameters. A trigger that fires itself gets a second one.
//
// Each step is a statement in what it reads. It gets a view of the transaction as the step begins, and forgets its
// subqueries as it ends. In all else the steps belong to the outermost statement: they share its error, memory and time,
// and what it knows of each table (writer.go), and their foreign keys are checked at its end.
//
// With AFTER INSERT ON orders BEGIN UPDATE totals SET n = (SELECT count(*) FROM orders); END, an insert of two rows
// writes the first, runs the step on a view that has that row, writes the second, and runs it on a view that has both.

// An activation is one compiled copy of a trigger. Opening it fires the trigger.
type activation struct {
	m    *machine
	plan *plan.Trigger
	locals
	when  step
	holds test
	steps []step
}

// locals are the parts of a machine that each activation has for itself.
type locals struct {
	values, args []value.Value
	reader       kv.Reader
	progress     progress
}

// A step is a statement of a trigger, with what its operators cache for one run.
type step struct {
	root   operator
	forget []func()
}

// exchange puts the activation's locals in the machine, and keeps the machine's. A second call undoes that.
func (a *activation) exchange() {
	m, entering := a.m, a.locals
	a.locals = locals{m.values, m.Args, m.Reader, m.progress}
	m.values, m.Args, m.Reader, m.progress = entering.values, entering.args, entering.reader, entering.progress
}

// newActivation may be called while the machine runs, since only then is it known how deep triggers go.
func (m *machine) newActivation(node *plan.Trigger, tracing *trace) *activation {
	a := &activation{m: m, plan: node, locals: locals{values: make([]value.Value, node.Slots), args: make([]value.Value, 2*node.Width)}}
	a.exchange()
	defer a.exchange()
	defer func(outer []func()) { m.forget = outer }(m.forget)
	begin := func() *compiler {
		m.forget = nil
		return &compiler{m: m, tracing: tracing, naive: node.Naive, drained: true}
	}
	a.holds = begin().test(node.When)
	a.when.forget = m.forget
	for _, root := range node.Steps {
		compiled := begin().compile(root)
		a.steps = append(a.steps, step{compiled, m.forget})
	}
	return a
}

func (a *activation) open() {
	m, s := a.m, a.m.Session
	a.reader = m.Reader
	a.exchange()
	defer func(lastInsertID, changes int64) {
		clear(m.values)
		a.exchange()
		a.reader, s.LastInsertID, s.Changes = nil, lastInsertID, changes
	}(s.LastInsertID, s.Changes)
	if !a.applies() {
		return
	}
	for _, step := range a.steps {
		if m.err == nil {
			a.run(step)
		}
	}
}

func (*activation) next() bool { return false }
func (*activation) close()     {}

// applies evaluates WHEN.
func (a *activation) applies() bool {
	if when := a.plan.When; when != nil && when.HasQuery {
		defer a.m.endStep(a.when, a.m.beginStep())
	} else {
		defer a.when.end() // a long IN list is kept too, and may hold OLD or NEW
	}
	return a.holds()
}

func (a *activation) run(step step) {
	m := a.m
	defer m.endStep(step, m.beginStep())
	defer step.root.close()
	for step.root.open(); step.root.next(); {
		continue
	}
	if m.err == nil {
		m.countChanges()
	}
}

// readsLatest is called before a read of what the statement has written, which must find its index entries too.
func (m *machine) readsLatest() {
	m.writePostponed()
	m.fired = true
}

// beginStep lets the machine read all that has been written so far.
func (m *machine) beginStep() kv.Snapshot {
	m.readsLatest()
	view := m.Tx.View()
	m.Reader, m.progress = view, progress{}
	return view
}

func (m *machine) endStep(step step, view kv.Snapshot) {
	step.end()
	view.Close()
}

func (s step) end() {
	for _, forget := range s.forget {
		forget()
	}
}
