package executor

import (
	"fmt"

	"github.com/settdb/sett/planner/plan"
)

// A compiler turns a plan into operators, and its expressions into closures, all bound to one machine.
//
// Whatever depends only on the plan is decided here, once, and not for each row. For example,
// age > ? becomes a closure that already holds the address of age's slot and the rule of comparison.
//
// The compiler is dropped before the first run. So its methods must not read the machine's Env,
// which is not set yet, and the closures that they return must hold the machine, never the compiler.
type compiler struct {
	m     *machine
	naive bool // the plan is the oracle for others, and takes no shortcut

	// Several places in a plan may refer to one of these, which is compiled once.
	subqueries map[*plan.Subquery]*subquery
	results    map[int]*keptResult
	writers    map[*plan.Target]*writer

	// These describe the part of the plan that is being compiled.
	tracing  *trace // its trace, under EXPLAIN
	outlined *rival // whose outline it is in, if any
	limit    *limit // the nearest one above it, if any
	live     bool   // its scans read the transaction's latest state
	drained  bool   // all its rows are wanted, so its scans may read keys before they are asked for
	timeless bool   // its functions may not read the clock

	rereading *rereading // that it belongs to, if any
}

func (c *compiler) compile(node plan.Node) operator {
	return c.traced("", node, c.newOperator)
}

// compileInput compiles the input of an operator that always reads it to its end, or one that may stop
// early. An operator that does whichever is done to it calls compile.
func (c *compiler) compileInput(node plan.Node, drained bool) operator {
	defer func(outer bool) { c.drained = outer }(c.drained)
	c.drained = drained
	return c.compile(node)
}

func (c *compiler) newOperator(node plan.Node) operator {
	m := c.m
	switch n := node.(type) {
	case *plan.Scan:
		return c.newScan(n)
	case *plan.Fetch:
		return c.newFetch(n)
	case *plan.Compute:
		return c.newCompute(n)
	case *plan.Count:
		return c.newCount(n)
	case *plan.Choice:
		return c.newChoice(n)
	case *plan.Branch:
		return c.newBranch(n)
	case *plan.Fallback:
		return c.newFallback(n)
	case *plan.Meter:
		return &meter{over{c.compile(n.Input)}, c.outlined, n.Cost}
	case *plan.Prefixes:
		return c.newPrefixes(n)
	case *plan.MergeRanges:
		return c.newMergeRanges(n)
	case *plan.Merge:
		return c.newMerge(n)
	case *plan.Values:
		return c.newValues(n)
	case *plan.Generate:
		return &generate{m: m, plan: n, args: c.evals(n.Args)}
	case *plan.Filter:
		return c.newFilter(n)
	case *plan.Project:
		return &project{over{c.compile(n.Input)}, m, c.evals(n.Exprs), n.Slots, isSelfContained(n.Exprs...)}
	case *plan.LoopJoin:
		return &loopJoin{m: m, plan: n, left: c.compile(n.Left), right: c.compile(n.Right)}
	case *plan.HashJoin:
		return c.newHashJoin(n)
	case *plan.Sort:
		return c.newSort(n)
	case *plan.Limit:
		return c.newLimit(n)
	case *plan.Distinct:
		return &distinct{over: over{c.compile(n.Input)}, keyer: c.keyer(n.Keys), seen: m.newKeySet("DISTINCT")}
	case *plan.Aggregate:
		return c.newAggregate(n)
	case *plan.Window:
		return c.newWindow(n)
	case *plan.Ranking:
		return c.newRanking(n)
	case *plan.Concat:
		return c.newConcat(n)
	case *plan.SetOperation:
		return c.newSetOperation(n)
	case *plan.Recursion:
		return c.newRecursion(n)
	case *plan.Materialize:
		return c.newMaterialize(n)
	case *plan.Insert:
		return c.newInsert(n)
	case *plan.Update:
		return c.newUpdate(n)
	case *plan.Delete:
		return c.newChange(n.Input, n.Target, n.Old, n.Triggers)
	case *plan.InsteadOf:
		return c.newInsteadOf(n)
	case *plan.Command:
		return c.newCommand(n)
	case *plan.ReadExpiry:
		return c.newReadExpiry(n)
	case *plan.WriteExpiry:
		return c.newWriteExpiry(n)
	case *plan.DeleteSet:
		return c.newDeleteSet(n)
	case *plan.ReadPragma:
		return &readPragma{m: m, plan: n}
	case *plan.EngineReport:
		return c.newEngineReport(n)
	case *plan.IndexReport:
		return &indexReport{m: m, plan: n}
	case *plan.Sweep:
		return c.newSweepOperator(n)
	case *plan.Verify:
		return c.newVerify(n)
	case *plan.OrphanCheck:
		return c.newOrphanCheck(n)
	case *plan.Define:
		return c.newDefine(n)
	case *plan.Analyze:
		return action(func() { m.analyze(n) })
	case *plan.IntegrityCheck:
		return c.newIntegrityCheck(n)
	default:
		panic(fmt.Sprintf("executor: no operator for %T", node))
	}
}
