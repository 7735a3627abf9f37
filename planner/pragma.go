package planner

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/introspect"
	"github.com/settdb/sett/planner/plan"
	"github.com/settdb/sett/planner/settings"
	"github.com/settdb/sett/planner/zcommand"
)

// Writes reports whether a statement needs the writers' turn.
func Writes(statement parser.Statement) bool {
	switch s := statement.(type) {
	case *parser.Select:
		return false
	case *parser.Command:
		return zcommand.EffectOf(s) != redis.Reads
	case *parser.Explain:
		return s.Analyze && Writes(s.Statement)
	case *parser.Pragma:
		return s.Arg != nil && (same(s.Name.Name, "user_version") || same(s.Name.Name, droppedFeedsPragma))
	default:
		return true
	}
}

func (p *planner) pragma(s *parser.Pragma) (plan.Node, []plan.Column, error) {
	in, err := scopeOf(s.Name.Schema)
	if err != nil {
		return nil, nil, err
	}
	name := catalog.FoldName(string(s.Name.Name))
	switch answer, isSetting := p.Answer(name, s.Arg != nil, p.Store); {
	case isSetting && answer.Row == nil:
		return nothingToDo(), nil, nil
	case isSetting:
		return p.oneRow(answer.Columns, answer.Row...)
	case name == "user_version" && s.Arg == nil:
		return p.oneRow([]string{name}, value.Int(p.Schema.UserVersion))
	case name == "user_version":
		version, err := strconv.ParseInt(*s.Arg, 10, 64)
		if err != nil {
			return nil, nil, fmt.Errorf("PRAGMA user_version takes an integer, not %q", *s.Arg)
		}
		return &plan.Define{Label: "Set user_version", UserVersion: &version}, nil, nil
	case name == droppedFeedsPragma && s.Arg == nil:
		return p.listDroppedFeeds()
	case name == droppedFeedsPragma:
		define, err := putDroppedFeeds(*s.Arg)
		return define, nil, err
	case name == "integrity_check" || name == "quick_check":
		slot := p.newSlots(1)
		check, err := p.integrityCheck(s.Arg, slot)
		return check, []plan.Column{{Name: name, Slot: slot}}, err
	case name == "foreign_key_check":
		return p.foreignKeyCheck(in, s.Arg)
	case introspect.HasPragma(name):
		source := parser.Source{Table: &parser.TableName{Name: parser.Name("pragma_" + name)}, IsCall: true}
		if s.Arg != nil {
			source.Args = []parser.Expr{&parser.Literal{Value: value.Text(*s.Arg)}}
		}
		return p.selectStatement(&parser.Select{Core: &parser.Core{Columns: []parser.ResultColumn{{Star: true}}, From: &parser.From{First: source}}})
	}
	known := slices.Concat([]string{"user_version", droppedFeedsPragma, "integrity_check", "foreign_key_check"}, settings.Pragmas(), introspect.Pragmas())
	return nil, nil, sqlerr.Unknown("pragma", string(s.Name.Name), known)
}

func (p *planner) oneRow(names []string, row ...value.Value) (plan.Node, []plan.Column, error) {
	values := &plan.Values{Estimate: 1, Rows: [][]*plan.Expr{nil}, Slots: p.newSlotList(len(row))}
	var columns []plan.Column
	for i, v := range row {
		values.Rows[0] = append(values.Rows[0], plan.Constant(v))
		columns = append(columns, plan.Column{Name: names[i], Slot: values.Slots[i]})
	}
	return values, columns, nil
}

// integrityCheck takes the most faults to report, or the one table to check.
func (p *planner) integrityCheck(arg *string, slot plan.Slot) (plan.Node, error) {
	check := &plan.IntegrityCheck{Estimate: 1, MaxFaults: 100, Slot: slot}
	tables := p.Schema.Tables()
	if arg != nil {
		if n, err := strconv.Atoi(*arg); err == nil {
			check.MaxFaults = max(n, 1)
		} else if tables, err = p.tablesNamed(&parser.TableName{Name: parser.Name(*arg)}); err != nil {
			return nil, err
		}
	}
	for _, table := range tables {
		target, err := p.bareTarget(table)
		if err != nil {
			return nil, err
		}
		check.Targets = append(check.Targets, target)
	}
	return check, nil
}
