// Package settings holds the switches of one connection, and the pragmas that set and show them.
//
// PRAGMA foreign_keys = off sets NoForeignKeys, and PRAGMA foreign_keys then answers 0. Setting a
// switch reads no data and needs no plan. [Settings] is comparable, and is part of the key under
// which a plan is cached, so a plan never outlives the switches that shaped it.
//
// This package is internal to Sett and may change.
package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// Settings are what a connection has that shapes a plan. The zero value has the defaults.
type Settings struct {
	// Naive gives full scans and nested loops in the order written: the oracle for all other plans.
	Naive         bool
	NoForeignKeys bool
	// AskedForeignKeys says that a pragma or the DSN has set NoForeignKeys, so DROP TABLE acts as in SQLite.
	AskedForeignKeys bool
	// WritableSchema lets a dump put a change feed's events back.
	WritableSchema bool
	// DeferForeignKeys lasts until the end of a transaction.
	DeferForeignKeys bool
	QueryOnly        bool
	// Compat asks for SQLite's defaults where Sett has others. docs/compat.md lists them.
	Compat bool
	// RecursiveTriggers lets a trigger fire while it is running, and REPLACE fire DELETE triggers.
	RecursiveTriggers bool
	// Functions are the program's own, or nil.
	Functions *function.Set
}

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
	"soft_heap_limit": {}, "trusted_schema": {},
}

// offPragmas would change results or make a promise if they were on, so they are refused unless off.
var offPragmas = []string{"case_sensitive_like", "ignore_check_constraints", "legacy_alter_table", "secure_delete"}

// A toggle is a pragma's setting, with the value that it has while the pragma is on.
type toggle struct {
	setting *bool
	on      bool
}

func (s *Settings) toggles() map[string]toggle {
	return map[string]toggle{
		"optimizer": {&s.Naive, false}, "foreign_keys": {&s.NoForeignKeys, false}, "writable_schema": {&s.WritableSchema, true},
		"defer_foreign_keys": {&s.DeferForeignKeys, true}, "query_only": {&s.QueryOnly, true},
		"recursive_triggers": {&s.RecursiveTriggers, true},
	}
}

// Set applies a PRAGMA that turns something on or off, and reports whether it is one.
func (s *Settings) Set(pragma *parser.Pragma) (bool, error) {
	name := catalog.FoldName(string(pragma.Name.Name))
	if name == compatPragma && pragma.Arg != nil {
		return true, s.SetCompat(*pragma.Arg)
	}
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

// An Answer is the one row that a pragma gives. Row is nil if it gives none.
type Answer struct {
	Columns []string
	Row     []value.Value
}

// Answer returns the result of a pragma that concerns only settings or the store, and reports
// whether it is one. The name must be in lower case.
func (s *Settings) Answer(name string, hasArg bool, store Store) (Answer, bool) {
	one := func(column string, v value.Value) (Answer, bool) {
		return Answer{[]string{column}, []value.Value{v}}, true
	}
	zero := value.Int(0)
	tuned, isTuning := tuningPragmas[name]
	switch t, isToggle := s.toggles()[name]; {
	case isToggle:
		return one(name, value.Bool(*t.setting == t.on))
	case name == compatPragma:
		return one(name, s.compatAnswer())
	case slices.Contains(offPragmas, name), name == "synchronous" && !hasArg && store.NoSync:
		return one(name, zero)
	case name == "synchronous" && !hasArg:
		const full = 2
		return one(name, value.Int(full))
	case name == "busy_timeout":
		return one("timeout", value.Int(store.BusyTimeout.Milliseconds()))
	case name == "wal_checkpoint":
		return Answer{[]string{"busy", "log", "checkpointed"}, []value.Value{zero, zero, zero}}, true
	case isTuning && !tuned.IsNull():
		return one(name, tuned)
	}
	return Answer{}, isTuning
}

// Pragmas lists the names that are worth suggesting for a misspelt pragma.
func Pragmas() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(new(Settings).toggles())), maps.Keys(tuningPragmas))
}
