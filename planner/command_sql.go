package planner

import (
	"slices"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/parser"
)

// A command reads the sets in one of two orders, and no statistics are to change which.
const (
	inScoreOrder  = " main.zsets INDEXED BY zsets_by_score "
	inMemberOrder = " main.zsets NOT INDEXED "
)

// rows is a planned part of a command.
type rows struct {
	*command
	node    Node
	columns []Column
}

// sql plans a statement that is made only of constant text.
func (c *command) sql(text string) rows {
	if c.err == nil {
		node, columns, err := c.planSQL(text)
		if c.check(err); err == nil {
			return rows{c, node, columns}
		}
	}
	return rows{command: c, node: oneRow()}
}

func (c *command) planSQL(text string) (Node, []Column, error) {
	statement, err := parseDefinition[parser.Statement](text)
	if err != nil {
		return nil, nil, err
	}
	switch s := statement.(type) {
	case *parser.Insert:
		s.With = c.withLists(s.With)
		return c.insert(s)
	case *parser.Update:
		return c.update(s)
	case *parser.Delete:
		s.With = c.withLists(s.With)
		return c.delete(s)
	default:
		query := statement.(*parser.Select)
		query.With = c.withLists(query.With)
		return c.selectStatement(query)
	}
}

func (c *command) withLists(own *parser.With) *parser.With {
	if own == nil {
		own = &parser.With{}
	}
	own.Tables = slices.Concat(c.lists, own.Tables)
	return own
}

// bindOwn binds the names and functions that only a command's SQL has. For all else it gives nil.
func (c *command) bindOwn(expr parser.Expr, s *scope) (*Expr, error) {
	if c == nil || s.stored != "" { // a foreign key may lead to a user's CHECK
		return nil, nil
	}
	switch e := expr.(type) {
	case *parser.ColumnRef:
		named := c.names[qualifiedName{e.Table, e.Column}]
		for _, q := range c.open {
			q.free.addAll(named)
		}
		return named, nil
	case *parser.Call:
		if scalar := redis.Function(string(e.Name)); scalar != nil {
			args, err := c.bindAll(s, e.Args...)
			if err != nil {
				return nil, err
			}
			return newExpr(Expr{Op: OpCall, Func: scalar, Args: args}), nil
		}
	}
	return nil, nil
}

// column returns the expression that reads a column. After an error there may be none, and it is nil.
func (r rows) column(name string) *Expr {
	for _, column := range r.columns {
		if column.Name == name {
			return slotRef(column.Slot, name, typing{declared: column.Type})
		}
	}
	return nil
}

func (r rows) slots() (slots []Slot) {
	for _, column := range r.columns {
		slots = append(slots, column.Slot)
	}
	return slots
}

// forEach runs a statement for each row, which it and all later ones read by the alias.
// It is a join whose order and method are fixed, and whose right side may write.
func (r rows) forEach(alias parser.Name, text string) rows {
	for _, column := range r.columns {
		r.names[qualifiedName{alias, parser.Name(column.Name)}] = r.column(column.Name)
	}
	inner := r.sql(text)
	inner.node = &LoopJoin{estimate: estimate{r.node.EstimatedRows() * inner.node.EstimatedRows()}, Left: r.node, Right: inner.node}
	return inner
}

// orNil gives a row of NULLs in place of no rows.
func (r rows) orNil() rows {
	r.node = &LoopJoin{estimate{1}, LeftJoin, oneRow(), r.node, r.slots()}
	return r
}

func (c *command) countCall() *AggregateCall {
	count, err := function.FindAggregate("count", 0)
	c.check(err)
	return &AggregateCall{Func: count, Slot: c.newSlots(1)}
}

// counted replies with the number of rows. Those of a write are the rows that it changed.
func (r rows) counted() rows {
	call := r.countCall()
	r.node = &Aggregate{estimate: estimate{1}, Input: r.node, Calls: []*AggregateCall{call}, Presorted: true}
	r.columns = []Column{{Slot: call.Slot}}
	return r.asCount()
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
		c.root.Before = c.sql(`DELETE FROM` + inScoreOrder + `WHERE key = arg.destination`).node
		return found.forEach("found", `INSERT INTO main.zsets VALUES (arg.destination, found.member, found.score)`).counted()
	}
}
