package dsn

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/settings"
)

// pragmaAliases are the short names. Any pragma is also an option under its own name, after an underscore.
var pragmaAliases = map[string]string{
	"_timeout": "busy_timeout", "_fk": "foreign_keys", "_defer_fk": "defer_foreign_keys", "_journal": "journal_mode", "_sync": "synchronous",
	"_vacuum": "auto_vacuum", "_locking": "locking_mode", "_rt": "recursive_triggers", "_cslike": "case_sensitive_like",
}

// ignoredOptions ask for what Sett does anyway, or tune what it does not have.
var ignoredOptions = []string{"_mutex", "_stmt_cache_size", "_defensive", "_error_rc"}

var (
	layoutNames = map[string]string{"sqlite": govalue.SQLiteLayout, "datetime": time.DateTime, "string_no_monotonic": govalue.StringLayout}
	unitNames   = map[string]time.Duration{"unix": time.Second, "unix_milli": time.Millisecond, "unix_micro": time.Microsecond, "unix_nano": time.Nanosecond}
)

// imitate sets the defaults that follow from the driver, and from the values of the compat option.
func (c *Config) imitate(driver govalue.Driver, compat []string) error {
	if driver != govalue.Sett {
		compat = append([]string{"sqlite"}, compat...)
	}
	for _, whose := range compat {
		if err := c.Settings.SetCompat(whose); err != nil {
			return err
		}
	}
	if c.Imitates = driver; driver == govalue.Modernc && c.Settings.Compat {
		c.Times.Layout, c.Times.KeepsIntegers = govalue.StringLayout, true
	}
	return nil
}

// dropIneffective removes the options that make no difference to an SQLite program, but would in Sett.
func dropIneffective(options url.Values, isURI bool) {
	// These differ only in how they lock a file.
	options["vfs"] = slices.DeleteFunc(options["vfs"], func(vfs string) bool {
		return strings.HasPrefix(vfs, "unix") || strings.HasPrefix(vfs, "win32")
	})
	if !isURI { // SQLite reads these only in a URI. mode=ro is kept, since to ignore it would let writes through.
		options.Del("cache")
		options["mode"] = slices.DeleteFunc(options["mode"], func(mode string) bool { return mode == "memory" || mode == "rw" })
	}
}

var percentSign = regexp.MustCompile(`%([0-9a-fA-F]{2})?`)

// escapedAsInSQLite respells a URI's path for net/url. To SQLite, a % that starts no escape stands for itself.
func escapedAsInSQLite(path string) string {
	return percentSign.ReplaceAllStringFunc(path, func(escape string) string {
		if escape == "%" {
			return "%25"
		}
		return escape
	})
}

// optionsForSQLite picks the options of SQLite's drivers as those do, and puts them in the order in which they are
// to be set. Of a repeated option the first counts, a short name hides its long one, and an empty value is none.
// Every _pragma counts. Those overrule the busy timeout, and give way to the other options.
func optionsForSQLite(all url.Values) (picked []option) {
	hidden := map[string]bool{"_pragma": true}
	for short, pragma := range pragmaAliases {
		hidden["_"+pragma] = all.Has(short)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if text := all.Get(name); strings.HasPrefix(name, "_") && !hidden[name] && text != "" {
			picked = append(picked, option{name, text})
		}
	}
	byText := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	for _, text := range slices.SortedStableFunc(slices.Values(all["_pragma"]), byText) {
		picked = append(picked, option{"_pragma", text})
	}
	stage := map[string]int{"_busy_timeout": -2, "_timeout": -2, "_pragma": -1}
	slices.SortStableFunc(picked, func(a, b option) int { return stage[a.name] - stage[b.name] })
	return picked
}

// setForSQLite takes an option of mattn's or modernc's driver. Each starts with an underscore.
func (c *Config) setForSQLite(name, text string) (err error) {
	switch {
	case slices.Contains(ignoredOptions, name):
	case name == "_txlock":
		lock := strings.ToLower(text)
		if c.BeginsImmediate = lock != "deferred"; c.Settings.Compat {
			return oneOf(lock, "deferred", "immediate", "exclusive")
		}
	case name == "_inttotime":
		var converts bool
		converts, err = strconv.ParseBool(text)
		c.Times.KeepsIntegers = !converts
	case name == "_texttotime":
		c.Times.ReadsUntyped, err = strconv.ParseBool(text)
	case name == "_loc" && strings.EqualFold(text, "auto"):
		c.Times.Shown = time.Local
	case name == "_loc":
		c.Times.Shown, err = time.LoadLocation(text)
	case name == "_timezone":
		c.Times.Stored, err = time.LoadLocation(text)
		c.Times.Shown = c.Times.Stored
	case name == "_time_format":
		c.Times.Layout, err = choose(layoutNames, text)
	case name == "_time_integer_format":
		c.Times.Unit, err = choose(unitNames, text)
	case name == "_pragma":
		parsed, err := parser.Parse("PRAGMA " + text)
		if err != nil {
			return fmt.Errorf("%q is not one pragma, such as foreign_keys(1): %w", text, err)
		}
		return c.setPragma(parsed.Statement.(*parser.Pragma))
	case pragmaAliases[name] != "":
		return c.setPragma(pragmaOf(pragmaAliases[name], text))
	default:
		return c.setPragma(pragmaOf(name[1:], text))
	}
	return err
}

func choose[T any](choices map[string]T, name string) (T, error) {
	chosen, ok := choices[name]
	if !ok {
		return chosen, oneOf(name, slices.Sorted(maps.Keys(choices))...)
	}
	return chosen, nil
}

func pragmaOf(name, arg string) *parser.Pragma {
	return &parser.Pragma{Name: parser.TableName{Name: parser.Name(name)}, Arg: &arg}
}

// syncOff tells which of SQLite's levels gives up on power cuts. Sett has nothing between off and full.
var syncOff = map[string]bool{
	"0": true, "off": true, "no": true, "false": true,
	"1": false, "normal": false, "on": false, "yes": false, "true": false, "2": false, "full": false, "3": false, "extra": false,
}

// storedPragmas would change the database, which a DSN cannot. So they are refused even where an unknown pragma is ignored.
var storedPragmas = []string{"user_version", "application_id", "schema_version"}

// setPragma also carries out the two that a statement cannot, since they belong to the store.
func (c *Config) setPragma(pragma *parser.Pragma) error {
	if handled, err := c.Settings.Set(pragma); handled {
		return err
	}
	c.Tuning = c.Tuning.With(pragma)
	switch name := strings.ToLower(string(pragma.Name.Name)); {
	case !settings.Tunes(name) && c.Settings.Compat && !slices.Contains(storedPragmas, name):
	case !settings.Tunes(name):
		return sqlerr.Unsupported(fmt.Sprintf("a setting named %q", name))
	case pragma.Arg == nil:
	case name == "synchronous":
		var err error
		c.Store.NoSync, err = choose(syncOff, strings.ToLower(*pragma.Arg))
		c.NeedsSync, c.Live.syncGiven = true, true
		return err
	case name == "busy_timeout":
		milliseconds, err := strconv.ParseInt(*pragma.Arg, 10, 32)
		if err != nil {
			return errors.New("it takes a number of milliseconds")
		}
		c.Store.BusyTimeout = time.Duration(max(milliseconds, 1)) * time.Millisecond
	}
	return nil
}
