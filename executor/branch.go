package executor

import "github.com/settdb/sett/planner/plan"

// A branch runs one of two plans, by a condition that reads none of their rows, such as ?1 IS NULL.
type branch struct {
	holds           test
	then, otherwise operator
	operator        // the chosen one
}

func (c *compiler) newBranch(node *plan.Branch) *branch {
	b := &branch{then: c.compile(node.Then), otherwise: c.compile(node.Else), holds: c.test(node.Condition)}
	b.operator = b.then
	return b
}

func (b *branch) open() {
	if b.operator = b.otherwise; b.holds() {
		b.operator = b.then
	}
	b.operator.open()
}

func (b *branch) skip(rows int64) { skip(b.operator, rows) }

func (b *branch) keep(rows int64) {
	keep(b.then, rows)
	keep(b.otherwise, rows)
}
