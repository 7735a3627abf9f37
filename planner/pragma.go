package planner

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// A Store is what pragmas tell of the open store.
type Store struct {
	Path        string // empty in memory
	NoSync      bool
	BusyTimeout time.Duration
}

// tuningPragmas only tune SQLite's files, or features that Sett lacks. They are accepted without
// effect, so that programs written for it run. Some answer with a row, as they do there.
var tuningPragmas = map[string]value.Value{
	"journal_mode": value.Text("wal"), "locking_mode": value.Text("normal"), "encoding": value.Text("UTF-8"),
	"auto_vacuum": {}, "busy_timeout": {}, "cache_size": {}, "cache_spill": {}, "cell_size_check": {},
	"checkpoint_fullfsync": {}, "fullfsync": {}, "incremental_vacuum": {}, "journal_size_limit": {}, "mmap_size": {},
	"optimize": {}, "analysis_limit": {}, "page_size": {}, "shrink_memory": {}, "synchronous": {}, "temp_store": {},
	"threads": {}, "wal_autocheckpoint": {}, "wal_checkpoint": {}, "automatic_index": {}, "read_uncommitted": {},
	"recursive_triggers": {}, "soft_heap_limit": {}, "trusted_schema": {},
}

// offPragmas would change results or make a promise if they were on, so they are refused unless off.
var offPragmas = []string{"case_sensitive_like", "ignore_check_constraints", "legacy_alter_table", "secure_delete"}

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
		return s.Arg != nil && (same(s.Name.Name, "user_version") || same(s.Name.Name, droppedFeedsPragma))
	default:
		return true
	}
}

// A toggle is a pragma's setting, with the value that it has while the pragma is on.
type toggle struct {
	setting *bool
	on      bool
}

func (s *Settings) toggles() map[string]toggle {
	return map[string]toggle{
		"optimizer": {&s.Naive, false}, "foreign_keys": {&s.NoForeignKeys, false}, "writable_schema": {&s.WritableSchema, true},
		"defer_foreign_keys": {&s.DeferForeignKeys, true}, "query_only": {&s.QueryOnly, true},
	}
}

// Set applies a PRAGMA that turns something on or off, and reports whether it is one.
func (s *Settings) Set(pragma *parser.Pragma) (bool, error) {
	name := catalog.FoldName(string(pragma.Name.Name))
	t, isToggle := s.toggles()[name]
	if pragma.Arg == nil || !isToggle && !slices.Contains(offPragmas, name) {
		return false, nil
	}
	word := strings.ToLower(*pragma.Arg)
	on := slices.Contains([]string{"on", "true", "yes", "1"}, word)
	switch off := slices.Contains([]string{"off", "false", "no", "0"}, word); {
	case !isToggle && !off:
		return true, sqlerr.Unsupported(fmt.Sprintf("PRAGMA %s = %s", name, *pragma.Arg))
	case !on && !off:
		return true, fmt.Errorf("PRAGMA %s takes ON or OFF, not %q", name, *pragma.Arg)
	case isToggle:
		*t.setting = on == t.on
		s.AskedForeignKeys = s.AskedForeignKeys || name == "foreign_keys"
	}
	return true, nil
}

// Tunes reports whether a pragma is accepted without effect.
func Tunes(pragma string) bool {
	_, ok := tuningPragmas[catalog.FoldName(pragma)]
	return ok
}

func (p *planner) pragma(s *parser.Pragma) (Node, []Column, error) {
	in, err := scopeOf(s.Name.Schema)
	if err != nil {
		return nil, nil, err
	}
	name := catalog.FoldName(string(s.Name.Name))
	answer := func(v value.Value) (Node, []Column, error) { return p.oneRow([]string{name}, v) }
	tuned, isTuning := tuningPragmas[name]
	switch t, isToggle := p.toggles()[name]; {
	case isToggle:
		return answer(value.Bool(*t.setting == t.on))
	case slices.Contains(offPragmas, name):
		return answer(integer(0))
	case name == "busy_timeout":
		return p.oneRow([]string{"timeout"}, value.Int(p.Store.BusyTimeout.Milliseconds()))
	case name == "synchronous" && s.Arg == nil:
		const full = 2
		return answer(integer(full * btoi(!p.Store.NoSync)))
	case name == "wal_checkpoint":
		return p.oneRow([]string{"busy", "log", "checkpointed"}, integer(0), integer(0), integer(0))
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
	case name == droppedFeedsPragma && s.Arg == nil:
		return p.listDroppedFeeds()
	case name == droppedFeedsPragma:
		define, err := putDroppedFeeds(*s.Arg)
		return define, nil, err
	case name == "integrity_check" || name == "quick_check":
		slot := p.newSlots(1)
		check, err := p.integrityCheck(s.Arg, slot)
		return check, []Column{{Name: name, Slot: slot}}, err
	case name == "foreign_key_check":
		return p.foreignKeyCheck(in, s.Arg)
	case schemaPragmas[name].rows != nil:
		source := parser.Source{Table: &parser.TableName{Name: parser.Name("pragma_" + name)}, IsCall: true}
		if s.Arg != nil {
			source.Args = []parser.Expr{&parser.Literal{Value: value.Text(*s.Arg)}}
		}
		return p.selectStatement(&parser.Select{Core: &parser.Core{Columns: []parser.ResultColumn{{Star: true}}, From: &parser.From{First: source}}})
	}
	known := slices.Concat([]string{"user_version", droppedFeedsPragma, "integrity_check", "foreign_key_check"}, slices.Collect(maps.Keys(p.toggles())))
	known = slices.AppendSeq(slices.AppendSeq(known, maps.Keys(schemaPragmas)), maps.Keys(tuningPragmas))
	return nil, nil, sqlerr.Unknown("pragma", string(s.Name.Name), known)
}

func (p *planner) oneRow(names []string, row ...value.Value) (Node, []Column, error) {
	values := &Values{estimate{1}, [][]*Expr{nil}, p.newSlotList(len(row))}
	var columns []Column
	for i, v := range row {
		values.Rows[0] = append(values.Rows[0], constant(v))
		columns = append(columns, Column{Name: names[i], Slot: values.Slots[i]})
	}
	return values, columns, nil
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
