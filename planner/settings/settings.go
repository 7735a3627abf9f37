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
	// CaseSensitiveLike holds for every LIKE but those whose results are stored.
	CaseSensitiveLike bool
	// Compat asks for SQLite's defaults where Sett has others. docs/compat.md lists them.
	Compat bool
	// RecursiveTriggers lets a trigger fire while it is running, and REPLACE fire DELETE triggers.
	RecursiveTriggers bool
	// KeyRules says whose rules the primary keys of new tables have.
	KeyRules KeyRules
	// LegacyAlterTable has RENAME TO leave the old name in views and triggers, and ALTER TABLE check neither.
	LegacyAlterTable bool
	// Functions are the program's own, or nil.
	Functions *function.Set
}

// A Store is what pragmas tell of the open store.
type Store struct {
	Path        string // empty in memory
	NoSync      bool
	BusyTimeout time.Duration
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
		"recursive_triggers":  {&s.RecursiveTriggers, true},
		"legacy_alter_table":  {&s.LegacyAlterTable, true},
		"case_sensitive_like": {&s.CaseSensitiveLike, true},
	}
}

// Set applies a PRAGMA that turns something on or off, and reports whether it is one.
func (s *Settings) Set(pragma *parser.Pragma) (bool, error) {
	name := catalog.FoldName(string(pragma.Name.Name))
	if name == compatPragma && pragma.Arg != nil {
		return true, s.SetCompat(*pragma.Arg)
	}
	if name == keyRulesPragma && pragma.Arg != nil {
		return true, s.setKeyRules(*pragma.Arg)
	}
	t, isToggle := s.toggles()[name]
	switch {
	case pragma.Arg == nil:
		return false, nil
	case asksTooMuch(name, *pragma.Arg):
		return true, sqlerr.Unsupported(fmt.Sprintf("PRAGMA %s = %s", name, *pragma.Arg))
	case !isToggle:
		return false, nil
	}
	on, ok := readSwitch(*pragma.Arg)
	if !ok {
		return true, fmt.Errorf("PRAGMA %s takes ON or OFF, not %q", name, *pragma.Arg)
	}
	*t.setting = on == t.on
	s.AskedForeignKeys = s.AskedForeignKeys || name == "foreign_keys"
	return true, nil
}

func readSwitch(arg string) (on, ok bool) {
	word := strings.ToLower(arg)
	on = slices.Contains([]string{"on", "true", "yes", "1"}, word)
	return on, on || slices.Contains([]string{"off", "false", "no", "0"}, word)
}

// Value returns what the pragma of a setting answers, and reports whether it is one. The name must be in lower case.
func (s *Settings) Value(name string) (value.Value, bool) {
	switch t, isToggle := s.toggles()[name]; {
	case isToggle:
		return value.Bool(*t.setting == t.on), true
	case name == keyRulesPragma:
		return value.Text(s.KeyRules.String()), true
	case name == compatPragma:
		return s.compatAnswer(), true
	}
	return value.Null, false
}

// Pragmas lists those of the settings, and the tuning pragmas.
func Pragmas() []string {
	return slices.Concat(slices.Collect(maps.Keys(new(Settings).toggles())), slices.Collect(maps.Keys(tunings)), []string{compatPragma, keyRulesPragma})
}
