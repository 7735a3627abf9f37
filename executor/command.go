package executor

import "github.com/settdb/sett/planner/plan"

// A command reads a sorted-set command's parameters. The operators of SQL do the rest.
type command struct {
	m             *machine
	plan          *plan.Command
	arguments     []eval
	before, reply operator
}

func (m *machine) newCommand(node *plan.Command) *command {
	c := &command{m: m, plan: node, arguments: m.evals(node.Arguments)}
	if node.Before != nil {
		c.before = m.compile(node.Before)
	}
	c.reply = m.compile(node.Reply)
	return c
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
