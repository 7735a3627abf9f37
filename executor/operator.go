package executor

import (
	"fmt"

	"github.com/settdb/sett/planner"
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

func (m *machine) compile(node planner.Node) operator {
	return m.traced(node, func() operator { return m.newOperator(node) })
}

func (m *machine) newOperator(node planner.Node) operator {
	switch n := node.(type) {
	case *planner.Scan:
		return m.newScan(n)
	case *planner.Fetch:
		return m.newFetch(n)
	case *planner.Count:
		return m.newCount(n)
	case *planner.Choice:
		return m.newChoice(n)
	case *planner.Values:
		return m.newValues(n)
	case *planner.Generate:
		return &generate{m: m, plan: n, args: m.evals(n.Args)}
	case *planner.Filter:
		return &filter{over{m.compile(n.Input)}, m.test(n.Condition)}
	case *planner.Project:
		return &project{over{m.compile(n.Input)}, m, m.evals(n.Exprs), n.Slots}
	case *planner.LoopJoin:
		return &loopJoin{m: m, plan: n, left: m.compile(n.Left), right: m.compile(n.Right)}
	case *planner.HashJoin:
		return m.newHashJoin(n)
	case *planner.Sort:
		return m.newSort(n)
	case *planner.Limit:
		return m.newLimit(n)
	case *planner.Distinct:
		return &distinct{over: over{m.compile(n.Input)}, keyer: m.keyer(n.Keys), seen: m.newKeySet("DISTINCT")}
	case *planner.Aggregate:
		return m.newAggregate(n)
	case *planner.Window:
		return m.newWindow(n)
	case *planner.Concat:
		return m.newConcat(n)
	case *planner.SetOperation:
		return m.newSetOperation(n)
	case *planner.Recursion:
		return m.newRecursion(n)
	case *planner.Materialize:
		return m.newMaterialize(n)
	case *planner.Insert:
		return m.newInsert(n)
	case *planner.Update:
		return m.newUpdate(n)
	case *planner.Delete:
		return m.newChange(n.Input, n.Target, n.Old)
	case *planner.Command:
		return m.newCommand(n)
	case *planner.IndexReport:
		return &indexReport{m: m, plan: n}
	case *planner.Verify:
		return action(func() { m.verifyDeferred(n) })
	case *planner.Judge:
		return m.newJudge(n)
	case *planner.Define:
		return m.newDefine(n)
	case *planner.Analyze:
		return action(func() { m.analyze(n) })
	case *planner.IntegrityCheck:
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
