package zcommand

import (
	"slices"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// A command reads the sets in one of two orders, and no statistics are to change which.
const (
	inScoreOrder  = " main.zsets INDEXED BY zsets_by_score "
	inMemberOrder = " main.zsets NOT INDEXED "
)

// rows is a planned part of a command.
type rows struct {
	*command
	node    plan.Node
	columns []plan.Column
}

// sql plans a statement that is made only of constant text.
func (c *command) sql(text string) rows {
	if c.err == nil {
		node, columns, err := c.planSQL(text)
		if c.check(err); err == nil {
			return rows{c, node, columns}
		}
	}
	return rows{command: c, node: plan.OneRow()}
}

func (c *command) planSQL(text string) (plan.Node, []plan.Column, error) {
	parsed, err := parser.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	switch s := parsed.Statement.(type) {
	case *parser.Select:
		s.With = c.withLists(s.With)
	case *parser.Insert:
		s.With = c.withLists(s.With)
	case *parser.Delete:
		s.With = c.withLists(s.With)
	}
	return c.planner.Statement(parsed.Statement, c)
}

// expr binds an expression that is made only of constant text. After an error it is nil.
func (c *command) expr(text string) *plan.Expr {
	e, err := c.planner.Expr(text, c)
	c.check(err)
	return e
}

func (c *command) withLists(own *parser.With) *parser.With {
	if own == nil {
		own = &parser.With{}
	}
	own.Tables = slices.Concat(c.lists, own.Tables)
	return own
}

// Value implements Names.
func (c *command) Value(table, column parser.Name) *plan.Expr {
	return c.names[qualifiedName{table, column}]
}

// Function implements Names.
func (c *command) Function(name parser.Name) *function.Scalar { return redis.Function(string(name)) }

// column returns the expression that reads a column. After an error there may be none, and it is nil.
func (r rows) column(name string) *plan.Expr {
	for _, column := range r.columns {
		if column.Name == name {
			return plan.SlotRef(column.Slot, name, plan.Typing{Declared: column.Type})
		}
	}
	return nil
}

func (r rows) slots() (slots []plan.Slot) {
	for _, column := range r.columns {
		slots = append(slots, column.Slot)
	}
	return slots
}

// forEach runs a statement for each row, which it and all later ones read by the alias.
// It is a join whose order and method are fixed, and whose right side may write.
func (r rows) forEach(alias parser.Name, text string) rows { return r.as(alias).then(r.sql(text)) }

// as lets all that is planned later read the columns by an alias.
func (r rows) as(alias parser.Name) rows {
	for _, column := range r.columns {
		r.names[qualifiedName{alias, parser.Name(column.Name)}] = r.column(column.Name)
	}
	return r
}

// then runs inner for each row, and gives its rows.
func (r rows) then(inner rows) rows {
	inner.node = &plan.LoopJoin{Estimate: plan.Estimate(r.node.EstimatedRows() * inner.node.EstimatedRows()), Left: r.node, Right: inner.node}
	return inner
}

// orNil gives a row of NULLs in place of no rows.
func (r rows) orNil() rows {
	r.node = &plan.LoopJoin{Estimate: 1, Kind: plan.LeftJoin, Left: plan.OneRow(), Right: r.node, RightSlots: r.slots()}
	return r
}

func (c *command) countCall() *plan.AggregateCall {
	count, err := function.FindAggregate("count", 0)
	c.check(err)
	return &plan.AggregateCall{Func: count, Slot: c.planner.NewSlot()}
}

// counted replies with the number of rows. Those of a write are the rows that it changed.
func (r rows) counted() rows { return r.drained().asCount() }

// drained reads all the rows, and gives one with their number.
func (r rows) drained() rows {
	call := r.countCall()
	r.node = &plan.Aggregate{Estimate: 1, Input: r.node, Calls: []*plan.AggregateCall{call}, Presorted: true}
	r.columns = []plan.Column{{Slot: call.Slot}}
	return r
}

// asCount replies with the one value that there is, as a count.
func (r rows) asCount() rows {
	if r.err == nil {
		r.columns[0].Name, r.root.Count = "count", &r.columns[0].Slot
	}
	return r
}

// scoreColumn is the end of a select list, if the reply is to have scores.
func (c *command) scoreColumn() string { return when(c.withScores || c.storing, ", score") }

// stored replaces the set that is the first argument with the rows (member, score) of the other arguments.
func stored(members func(*command) rows) func(*command) rows {
	return func(c *command) rows {
		c.take("destination", redis.Text)
		c.storing = true
		found := members(c)
		if c.planner.Schema().SetStates {
			c.root.Before = c.deleteSet("arg.destination").then(c.writeExpiry("arg.destination", "NULL")).node
		} else { // no set has an expiry, and a command that release 1 has must not raise the format's version
			c.root.Before = c.sql(`DELETE FROM` + inScoreOrder + `WHERE key = arg.destination`).node
		}
		return found.forEach("found", `INSERT INTO main.zsets VALUES (arg.destination, found.member, found.score)`).counted()
	}
}
