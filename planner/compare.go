package planner

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

func ruleFor(l, r *plan.Expr) plan.Rule {
	rule := plan.Rule{Affinity: value.ComparisonAffinity(l.Affinity, r.Affinity), Collation: l.Collation}
	if r.Claim > l.Claim {
		rule.Collation = r.Collation
	}
	return rule
}

func compare(cmp plan.Cmp, l, r *plan.Expr) *plan.Expr {
	return plan.NewExpr(plan.Expr{Op: plan.OpCompare, Cmp: cmp, Rule: ruleFor(l, r), Args: []*plan.Expr{l, r}})
}

// compareRows compares two rows of one width.
func compareRows(cmp plan.Cmp, l, r []*plan.Expr) *plan.Expr {
	switch {
	case len(l) == 1:
		return compare(cmp, l[0], r[0])
	case cmp == plan.Ne:
		return plan.Apply(plan.OpNot, compareRows(plan.Eq, l, r))
	case cmp == plan.IsNot:
		return plan.Apply(plan.OpNot, compareRows(plan.Is, l, r))
	}
	pairs := make([]*plan.Expr, len(l))
	for i := range l {
		pairs[i] = compare(cmp, l[i], r[i])
	}
	if cmp == plan.Eq || cmp == plan.Is {
		return plan.Apply(plan.OpAnd, pairs...)
	}
	return plan.NewExpr(plan.Expr{Op: plan.OpRowCompare, Cmp: cmp, Args: pairs})
}

// nullTest returns e IS NULL or e IS NOT NULL.
func nullTest(cmp plan.Cmp, e *plan.Expr) *plan.Expr {
	return compare(cmp, e, plan.Constant(value.Null))
}

func notNull(e *plan.Expr) *plan.Expr { return nullTest(plan.IsNot, e) }

// anyOf returns the disjunction of one or more conditions.
func anyOf(conditions []*plan.Expr) *plan.Expr {
	if len(conditions) == 1 {
		return conditions[0]
	}
	return plan.Apply(plan.OpOr, conditions...)
}

// anyVolatile reports whether one of the expressions, which may be nil, can differ between two evaluations.
func anyVolatile(exprs []*plan.Expr) bool {
	return slices.ContainsFunc(exprs, func(e *plan.Expr) bool { return e != nil && e.Volatile })
}

// allOf returns the conjunction of conditions, or nil if there are none.
func allOf(conditions []*plan.Expr) *plan.Expr {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return plan.Apply(plan.OpAnd, conditions...)
}
