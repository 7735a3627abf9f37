package executor

import "github.com/settdb/sett/planner/plan"

// A command reads a sorted-set command's parameters. The operators of SQL do the rest.
type command struct {
	m             *machine
	plan          *plan.Command
	arguments     []eval
	before, reply operator
}

func (c *compiler) newCommand(node *plan.Command) *command {
	op := &command{m: c.m, plan: node, arguments: c.evals(node.Arguments)}
	if node.Before != nil {
		op.before = c.compile(node.Before)
	}
	op.reply = c.compile(node.Reply)
	return op
}

func (c *command) open() {
	for _, read := range c.arguments {
		read()
	}
	if c.before != nil {
		for c.before.open(); c.before.next(); {
			continue
		}
		c.before.close()
	}
	c.reply.open()
}

func (c *command) next() bool {
	if !c.reply.next() {
		return false
	}
	if count := c.plan.Count; count != nil {
		c.m.affected = c.m.values[*count].Int()
	}
	return true
}

func (c *command) close() { c.reply.close() }
