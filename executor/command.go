package executor

import "github.com/settdb/sett/planner"

// A command reads a sorted-set command's parameters. The operators of SQL do the rest.
type command struct {
	m             *machine
	plan          *planner.Command
	arguments     []eval
	before, reply operator
}

func (m *machine) newCommand(plan *planner.Command) *command {
	c := &command{m: m, plan: plan, arguments: m.evals(plan.Arguments)}
	if plan.Before != nil {
		c.before = m.compile(plan.Before)
	}
	c.reply = m.compile(plan.Reply)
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
