package planner

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
	"github.com/settdb/sett/planner/zcommand"
)

// A commandPlanner lends the planner to package zcommand.
type commandPlanner struct{ p *planner }

func (c commandPlanner) Schema() *catalog.Schema { return c.p.Schema }

func (c commandPlanner) NewSlot() plan.Slot { return c.p.newSlots(1) }

func (c commandPlanner) Statement(s parser.Statement, names zcommand.Names) (plan.Node, []plan.Column, error) {
	c.p.commandNames = names
	return c.p.statement(s)
}

func (c commandPlanner) Expr(sql string, names zcommand.Names) (*plan.Expr, error) {
	c.p.commandNames = names
	return c.p.bindText(sql, c.p.newScope(nil))
}

// bindCommandName binds the names and functions that only a command's SQL has. For all else it gives nil.
func (p *planner) bindCommandName(expr parser.Expr, s *scope) (*plan.Expr, error) {
	if p.commandNames == nil || s.stored != "" { // a foreign key may lead to a user's CHECK
		return nil, nil
	}
	switch e := expr.(type) {
	case *parser.ColumnRef:
		named := p.commandNames.Value(e.Table, e.Column)
		for _, q := range p.open {
			q.free.AddAll(named)
		}
		return named, nil
	case *parser.Call:
		if scalar := p.commandNames.Function(e.Name); scalar != nil {
			args, err := p.bindAll(s, e.Args...)
			if err != nil {
				return nil, err
			}
			return plan.NewExpr(plan.Expr{Op: plan.OpCall, Func: scalar, Args: args}), nil
		}
	}
	return nil, nil
}

// Blocks reports whether a statement is a pop that waits while its sets are empty. Its plan then has a [plan.Wait].
func Blocks(statement parser.Statement) bool {
	s, ok := statement.(*parser.Command)
	return ok && zcommand.EffectOf(s) == redis.Blocks
}
