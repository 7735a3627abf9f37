package executor

import (
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file lets a statement use a collation that the program has registered.
//
// A plan has only such a collation's name, and the program gives only a function that compares two texts. But sorts,
// groups, hash joins and DISTINCT all work on keys, which are compared as bytes. So the machine binds the name to an
// order that gives each text a label (labels.go), and the label stands for the text in every key of that run.
// No operator needs to know. Labels last for one run and are never stored: collated_index.go says what indexes do.

// A programOrder is a program's collation, bound to one machine.
type programOrder struct {
	m      *machine
	named  value.Collation
	bound  value.Collation // named, with this order
	labels labels
	memory account
}

// bind returns a collation that can compare and encode text on this machine. It may be called while compiling.
func (m *machine) bind(named value.Collation) value.Collation {
	if named.IsBuiltIn() {
		return named
	}
	for _, order := range m.orders {
		if order.named == named {
			return order.bound
		}
	}
	order := &programOrder{m: m, named: named, memory: account{m: m, what: "collation " + named.String()}}
	order.bound, m.orders = named.BoundTo(order), append(m.orders, order)
	return order.bound
}

// forgetLabels is called only as a run ends. A statement and all its triggers share an order,
// so when one of their steps ends, the others may still hold keys that were made of its labels.
func (m *machine) forgetLabels() {
	for _, order := range m.orders {
		order.labels = labels{}
		order.memory.release()
	}
}

func (m *machine) bindRule(rule plan.Rule) plan.Rule {
	rule.Collation = m.bind(rule.Collation)
	return rule
}

// comparer returns a collation's function, or fails the run and returns nil.
func (m *machine) comparer(named value.Collation) function.Comparer {
	compare := m.Functions.Comparer(named)
	if compare == nil {
		m.check(sqlerr.NoSuch("collation sequence", named.String(), "the program must register it"))
	}
	return compare
}

func (o *programOrder) Compare(a, b string) int {
	compare := o.m.comparer(o.named)
	if o.m.err != nil {
		return 0
	}
	order, err := compare(a, b)
	o.m.check(err)
	return order
}

func (o *programOrder) Label(text string) string {
	if o.m.comparer(o.named); o.m.err != nil {
		return ""
	}
	label, isNew := o.labels.of(text, o.Compare)
	if isNew {
		o.memory.hold(len(text) + len(label) + entryOverhead)
	}
	return label
}
