package executor

import (
	"fmt"

	"github.com/settdb/sett/planner/plan"
)

// An operator streams rows: each true next leaves one in the slots.
//
// It may be opened again after close, and closed at any time, twice too. Once
// the machine has an error, next is false.
type operator interface {
	open()
	next() bool
	close()
}

// A skipper can pass over its first rows more cheaply than by producing them.
type skipper interface {
	// skip is called between open and the first next.
	skip(rows int64)
}

func skip(op operator, rows int64) {
	if s, ok := op.(skipper); ok {
		s.skip(rows)
		return
	}
	for rows > 0 && op.next() {
		rows--
	}
}

// A keeper does less work if it knows that only its first rows are wanted.
type keeper interface {
	// keep is called before open.
	keep(rows int64)
}

func keep(op operator, rows int64) {
	if k, ok := op.(keeper); ok {
		k.keep(rows)
	}
}

// over is embedded by an operator that opens and closes with its one input.
type over struct{ input operator }

func (o over) open()  { o.input.open() }
func (o over) close() { o.input.close() }

func (m *machine) compile(node plan.Node) operator {
	return m.traced(node, func() operator { return m.newOperator(node) })
}

func (m *machine) newOperator(node plan.Node) operator {
	switch n := node.(type) {
	case *plan.Scan:
		return m.newScan(n)
	case *plan.Fetch:
		return m.newFetch(n)
	case *plan.Count:
		return m.newCount(n)
	case *plan.Choice:
		return m.newChoice(n)
	case *plan.Values:
		return m.newValues(n)
	case *plan.Generate:
		return &generate{m: m, plan: n, args: m.evals(n.Args)}
	case *plan.Filter:
		return &filter{over{m.compile(n.Input)}, m.test(n.Condition)}
	case *plan.Project:
		return &project{over{m.compile(n.Input)}, m, m.evals(n.Exprs), n.Slots}
	case *plan.LoopJoin:
		return &loopJoin{m: m, plan: n, left: m.compile(n.Left), right: m.compile(n.Right)}
	case *plan.HashJoin:
		return m.newHashJoin(n)
	case *plan.Sort:
		return m.newSort(n)
	case *plan.Limit:
		return m.newLimit(n)
	case *plan.Distinct:
		return &distinct{over: over{m.compile(n.Input)}, keyer: m.keyer(n.Keys), seen: m.newKeySet("DISTINCT")}
	case *plan.Aggregate:
		return m.newAggregate(n)
	case *plan.Window:
		return m.newWindow(n)
	case *plan.Concat:
		return m.newConcat(n)
	case *plan.SetOperation:
		return m.newSetOperation(n)
	case *plan.Recursion:
		return m.newRecursion(n)
	case *plan.Materialize:
		return m.newMaterialize(n)
	case *plan.Insert:
		return m.newInsert(n)
	case *plan.Update:
		return m.newUpdate(n)
	case *plan.Delete:
		return m.newChange(n.Input, n.Target, n.Old)
	case *plan.Command:
		return m.newCommand(n)
	case *plan.IndexReport:
		return &indexReport{m: m, plan: n}
	case *plan.Verify:
		return action(func() { m.verifyDeferred(n) })
	case *plan.Judge:
		return m.newJudge(n)
	case *plan.Define:
		return m.newDefine(n)
	case *plan.Analyze:
		return action(func() { m.analyze(n) })
	case *plan.IntegrityCheck:
		return m.newIntegrityCheck(n)
	default:
		panic(fmt.Sprintf("executor: no operator for %T", node))
	}
}

// An action is an operator that does something and gives no rows.
type action func()

func (a action) open()    { a() }
func (action) next() bool { return false }
func (action) close()     {}
