package settings

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// A tuning pragma adjusts SQLite's files and caches, or a feature that Sett lacks. It has no effect here, but programs
// set such a pragma and then read it back, so it answers with a row wherever SQLite does: after PRAGMA temp_store =
// memory, PRAGMA temp_store gives 2. Those values are no part of [Settings], since connections that differ
// only in them should share their plans.

// PageSize is the unit in which page_count and freelist_count give sizes, in bytes.
const PageSize = 4096

// A tuning describes one tuning pragma.
type tuning struct {
	initial value.Value // NULL if the pragma never gives a row
	// read turns an argument into a value. Without it, or if it gives NULL, the value stays as it is.
	read func(arg string) value.Value
	// answers says that setting the pragma gives a row too.
	answers bool
	// ofStore says that outside compat=sqlite it tells how the store works, whatever was asked for.
	ofStore bool
}

var tunings = map[string]tuning{
	"analysis_limit":           {initial: value.Int(0), read: number, answers: true},
	"auto_vacuum":              {initial: value.Int(0), read: level("none", "full", "incremental")},
	"automatic_index":          {initial: value.Int(1), read: flag},
	"busy_timeout":             {initial: value.Int(0), read: number, answers: true, ofStore: true},
	"cache_size":               {initial: value.Int(-2000), read: number},
	"cache_spill":              {initial: value.Int(0), read: number},
	"cell_size_check":          {initial: value.Int(0), read: flag},
	"checkpoint_fullfsync":     {initial: value.Int(0), read: flag},
	"count_changes":            {initial: value.Int(0)},
	"encoding":                 {initial: value.Text("UTF-8")},
	"full_column_names":        {initial: value.Int(0)},
	"fullfsync":                {initial: value.Int(0), read: flag},
	"hard_heap_limit":          {initial: value.Int(0), answers: true},
	"ignore_check_constraints": {initial: value.Int(0)},
	"incremental_vacuum":       {},
	"journal_mode":             {initial: value.Text("wal"), read: word("delete", "truncate", "persist", "memory", "wal", "off"), answers: true, ofStore: true},
	"journal_size_limit":       {initial: value.Int(-1), read: number, answers: true},
	"locking_mode":             {initial: value.Text("normal"), read: word("normal", "exclusive"), answers: true, ofStore: true},
	"max_page_count":           {initial: value.Int(1<<32 - 2), read: number, answers: true},
	"mmap_size":                {initial: value.Int(0), read: number, answers: true},
	"optimize":                 {},
	"page_size":                {initial: value.Int(PageSize)},
	"read_uncommitted":         {initial: value.Int(0), read: flag},
	"secure_delete":            {initial: value.Int(0), answers: true},
	"shrink_memory":            {},
	"soft_heap_limit":          {initial: value.Int(0), read: number, answers: true},
	"synchronous":              {initial: value.Int(2), read: level("off", "normal", "full", "extra"), ofStore: true},
	"temp_store":               {initial: value.Int(0), read: level("default", "file", "memory")},
	"threads":                  {initial: value.Int(0), read: number, answers: true},
	"trusted_schema":           {initial: value.Int(1), read: flag},
	"wal_autocheckpoint":       {initial: value.Int(1000), read: number, answers: true},
	"wal_checkpoint":           {initial: value.Int(0), answers: true},
}

// offPragmas would change results or make a promise if they were on, so they are refused unless off.
var offPragmas = []string{"count_changes", "full_column_names", "hard_heap_limit", "ignore_check_constraints", "secure_delete"}

// asksTooMuch reports whether a tuning pragma's argument asks for something that must not be ignored.
func asksTooMuch(name, arg string) bool {
	if name == "max_page_count" { // programs raise it to be rid of it, and lower it to set a quota
		const oldestDefault = 1<<30 - 1
		pages := number(arg).Int()
		return 0 < pages && pages < oldestDefault
	}
	on, isSwitch := readSwitch(arg)
	return slices.Contains(offPragmas, name) && (on || !isSwitch)
}

func number(arg string) value.Value {
	n, err := strconv.ParseInt(arg, 10, 64)
	if err != nil {
		return value.Null
	}
	return value.Int(n)
}

func flag(arg string) value.Value {
	on, _ := readSwitch(arg)
	return value.Bool(on)
}

// level reads one of the names, or its position among them, as that position.
func level(names ...string) func(string) value.Value {
	return func(arg string) value.Value {
		for i, name := range names {
			if strings.EqualFold(arg, name) || arg == strconv.Itoa(i) {
				return value.Int(int64(i))
			}
		}
		return value.Null
	}
}

func word(names ...string) func(string) value.Value {
	return func(arg string) value.Value {
		if arg = strings.ToLower(arg); slices.Contains(names, arg) {
			return value.Text(arg)
		}
		return value.Null
	}
}

// Tunes reports whether a pragma is accepted without effect.
func Tunes(pragma string) bool {
	_, ok := tunings[catalog.FoldName(pragma)]
	return ok
}

// TuningColumns returns the columns of the row that a tuning pragma gives, if it gives one. The name must be in lower case.
func TuningColumns(name string, hasArg bool) []string {
	switch t := tunings[name]; {
	case t.initial.IsNull() || hasArg && !t.answers:
		return nil
	case name == "busy_timeout":
		return []string{"timeout"}
	case name == "wal_checkpoint":
		return []string{"busy", "log", "checkpointed"}
	}
	return []string{name}
}

// Tuning holds what one connection has set tuning pragmas to. It is never changed, so connections may share it.
type Tuning map[string]value.Value

// With returns the tuning after a PRAGMA, which may be of any kind.
func (t Tuning) With(pragma *parser.Pragma) Tuning {
	name := catalog.FoldName(string(pragma.Name.Name))
	read := tunings[name].read
	if read == nil || pragma.Arg == nil || read(*pragma.Arg).IsNull() {
		return t
	}
	changed := Tuning{}
	maps.Copy(changed, t)
	changed[name] = read(*pragma.Arg)
	return changed
}

// Value returns what a tuning pragma answers, in each of its columns.
func (t Tuning) Value(name string, store Store, compat bool) value.Value {
	switch set, isSet := t[name]; {
	case name == "synchronous" && store.NoSync: // in no mode does it claim more than the store gives
		return value.Int(0)
	case isSet && (compat || !tunings[name].ofStore):
		return set
	case name == "busy_timeout":
		return value.Int(store.BusyTimeout.Milliseconds())
	}
	return tunings[name].initial
}
