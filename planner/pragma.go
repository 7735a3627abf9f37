package planner

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// tuningPragmas only tune SQLite's files. They are accepted without effect, so
// that programs written for it run. Some answer with a row, as they do there.
var tuningPragmas = map[string]value.Value{
	"journal_mode": value.Text("wal"), "locking_mode": value.Text("normal"), "encoding": value.Text("UTF-8"),
	"auto_vacuum": {}, "busy_timeout": {}, "cache_size": {}, "cache_spill": {}, "cell_size_check": {},
	"checkpoint_fullfsync": {}, "fullfsync": {}, "incremental_vacuum": {}, "journal_size_limit": {}, "mmap_size": {},
	"optimize": {}, "analysis_limit": {}, "page_size": {}, "shrink_memory": {}, "synchronous": {}, "temp_store": {},
	"threads": {}, "wal_autocheckpoint": {}, "wal_checkpoint": {},
}

// Writes reports whether a statement needs the writers' turn.
func Writes(statement parser.Statement) bool {
	switch s := statement.(type) {
	case *parser.Select:
		return false
	case *parser.Command:
		return commandForms[s.Name].effect != reads
	case *parser.Explain:
		return s.Analyze && Writes(s.Statement)
	case *parser.Pragma:
		return s.Arg != nil && catalog.SameName(string(s.Name.Name), "user_version")
	default:
		return true
	}
}

// Set applies a PRAGMA that changes one of the settings, and reports whether it is one.
func (s *Settings) Set(pragma *parser.Pragma) (bool, error) {
	toggle, ok := s.switches()[catalog.FoldName(string(pragma.Name.Name))]
	if !ok || pragma.Arg == nil {
		return false, nil
	}
	switch strings.ToLower(*pragma.Arg) {
	case "on", "true", "yes", "1":
		*toggle.setting = toggle.whileOn
	case "off", "false", "no", "0":
		*toggle.setting = !toggle.whileOn
	default:
		return true, fmt.Errorf("PRAGMA %s takes ON or OFF, not %q", pragma.Name.Name, *pragma.Arg)
	}
	return true, nil
}

// A toggle is a pragma's setting, and the value that it has while the pragma is on.
type toggle struct {
	setting *bool
	whileOn bool
}

func (s *Settings) switches() map[string]toggle {
	return map[string]toggle{
		"optimizer": {&s.Naive, false}, "foreign_keys": {&s.NoForeignKeys, false}, "writable_schema": {&s.WritableSchema, true},
	}
}

func (p *planner) pragma(s *parser.Pragma) (Node, []Column, error) {
	if _, err := scopeOf(s.Name.Schema); err != nil {
		return nil, nil, err
	}
	name := catalog.FoldName(string(s.Name.Name))
	slot := p.newSlots(1)
	columns := []Column{{Name: name, Slot: slot}}
	answer := func(v value.Value) (Node, []Column, error) {
		return &Values{estimate{1}, [][]*Expr{{constant(v)}}, []Slot{slot}}, columns, nil
	}
	tuned, isTuning := tuningPragmas[name]
	switch toggle, isSwitch := p.switches()[name]; {
	case isSwitch:
		return answer(value.Bool(*toggle.setting == toggle.whileOn))
	case isTuning && tuned.IsNull():
		return nothingToDo(), nil, nil
	case isTuning:
		return answer(tuned)
	case name == "user_version" && s.Arg == nil:
		return answer(value.Int(p.Schema.UserVersion))
	case name == "user_version":
		version, err := strconv.ParseInt(*s.Arg, 10, 64)
		if err != nil {
			return nil, nil, fmt.Errorf("PRAGMA user_version takes an integer, not %q", *s.Arg)
		}
		return &Define{label: "Set user_version", UserVersion: &version}, nil, nil
	case name == "integrity_check" || name == "quick_check":
		check, err := p.integrityCheck(s.Arg, slot)
		return check, columns, err
	case schemaPragmas[name].rows != nil:
		source := parser.Source{Table: &parser.TableName{Name: parser.Name("pragma_" + name)}, IsCall: true}
		if s.Arg != nil {
			source.Args = []parser.Expr{&parser.Literal{Value: value.Text(*s.Arg)}}
		}
		return p.selectStatement(&parser.Select{Core: &parser.Core{Columns: []parser.ResultColumn{{Star: true}}, From: &parser.From{First: source}}})
	}
	known := slices.AppendSeq([]string{"optimizer", "foreign_keys", "user_version", "integrity_check"}, maps.Keys(schemaPragmas))
	return nil, nil, sqlerr.Unknown("pragma", string(s.Name.Name), slices.AppendSeq(known, maps.Keys(tuningPragmas)))
}

// integrityCheck takes the most faults to report, or the one table to check.
func (p *planner) integrityCheck(arg *string, slot Slot) (Node, error) {
	check := &IntegrityCheck{estimate: estimate{1}, MaxFaults: 100, Slot: slot}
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
