// Package dsn reads data source names, the strings that say which database to open and how.
//
// A name is a folder or ":memory:", and then options in the form of a URL's query. For example,
// "data?sync=off&memory=1GB" becomes a Config whose Store.Dir is "data", whose Store.NoSync is
// true and whose MemoryLimit is 1e9. The comment of sett.Open lists the options. The names that
// SQLite's Go drivers take are read too, so that a program can change drivers and keep its name.
// An unknown option is an error, since ignoring a misspelt one could cost durability. Only under
// compat=sqlite is it ignored, as those drivers ignore it.
//
// This package is internal and may change.
package dsn

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/settings"
)

const (
	defaultMemoryLimit = 256 << 20
	defaultSlow        = 200 * time.Millisecond
	leastMemoryLimit   = 64 << 10
)

// A Config is all that a data source name says. The options of sett.Open add to it.
type Config struct {
	Store kv.Options
	// SharedName names a database in memory that the process may open more than once.
	SharedName string
	// Settings are the pragmas that each session starts with.
	Settings settings.Settings
	Tuning   settings.Tuning
	Times    govalue.TimeFormat
	// Clock is nil unless a test has one in place of the system's.
	Clock clock.Clock
	// MemoryLimit bounds, in bytes, what one statement's sorts and hash tables hold.
	MemoryLimit int64
	// Slow is how long a statement may take before it is logged.
	Slow time.Duration
	// ReadOnly refuses every write. Both it and MustExist refuse to make a new database.
	ReadOnly, MustExist bool
	// Imitates is the driver whose conventions hold under compat=sqlite. Zero stands for mattn's.
	Imitates govalue.Driver
	// BeginsImmediate says that under compat=sqlite too, BeginTx takes the writers' turn at once.
	BeginsImmediate bool
	// NeedsSync refuses a store that the process has open with sync=off.
	NeedsSync bool
	Live      Live
	Redis     Redis
	Archive   Archive
	Cluster   Cluster
	// WorkingDir is where a relative path in a statement starts, if not in this process's own working folder.
	WorkingDir string
}

// Parse reads a data source name, and the file that its key_file option names.
func Parse(dsn string) (Config, error) { return ParseFor(govalue.Sett, dsn) }

// ParseFor is Parse for a name that was given to a driver. For SQLite's drivers, compat=sqlite is the default.
func ParseFor(driver govalue.Driver, dsn string) (Config, error) {
	c := Config{MemoryLimit: defaultMemoryLimit, Slow: defaultSlow, Store: kv.Options{BusyTimeout: kv.DefaultBusyTimeout, LeafCache: kv.DefaultLeafCache}}
	dir, query, _ := strings.Cut(dsn, "?")
	options, err := url.ParseQuery(query)
	if err != nil {
		return c, fmt.Errorf("reading the DSN: %w", err)
	}
	if err := c.imitate(driver, options["compat"]); err != nil {
		return c, fmt.Errorf("DSN option compat: %w", err)
	}
	uri, isURI := strings.CutPrefix(dir, "file:")
	if c.Settings.Compat {
		uri = escapedAsInSQLite(uri)
		dropIneffective(options, isURI)
	}
	if isURI {
		if dir, err = pathOf(uri); err != nil {
			return c, fmt.Errorf("reading the DSN: %w", err)
		}
	}
	// A program that was written for SQLite often turns syncs off in its writers' DSN, and says nothing of them in its readers'.
	c.NeedsSync = !c.Settings.Compat
	c.Live.Attach = c.Settings.Compat
	inMemory := dir == ":memory:" || options.Get("mode") == "memory"
	switch {
	case options.Get("vfs") == "memdb" && strings.HasPrefix(dir, "/"), inMemory && options.Get("cache") == "shared":
		c.SharedName = dir
	case inMemory, options.Get("vfs") == "memdb", dir == "" && c.Settings.Compat:
	case dir == "":
		return c, errors.New(`the DSN names no folder: give one, or ":memory:"`)
	default:
		c.Store.Dir = dir
	}
	// Sett's own options come last, so that they overrule those of SQLite's drivers.
	for _, o := range append(optionsForSQLite(options), ownOptions(options)...) {
		if err := c.set(o.name, o.text); err != nil {
			return c, fmt.Errorf("DSN option %s: %w", o.name, err)
		}
	}
	c.NeedsSync = c.NeedsSync && !c.Store.NoSync && (!c.ReadOnly || !c.Settings.Compat)
	return c, errors.Join(c.Redis.check(), c.settleArchive(), c.settleCluster())
}

type option struct{ name, text string }

func ownOptions(all url.Values) (own []option) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		for _, text := range all[name] {
			if !strings.HasPrefix(name, "_") {
				own = append(own, option{name, text})
			}
		}
	}
	return own
}

// pathOf reads what follows "file:".
func pathOf(uri string) (string, error) {
	if rest, hasHost := strings.CutPrefix(uri, "//"); hasHost {
		host, path, _ := strings.Cut(rest, "/")
		if host != "" && host != "localhost" {
			return "", fmt.Errorf("it names the host %q: a path from the root starts with file:/ or file:///", host)
		}
		uri = "/" + path
	}
	if path := strings.TrimPrefix(uri, "/"); filepath.VolumeName(path) != "" { // /C:/data on Windows
		uri = path
	}
	return url.PathUnescape(uri)
}

func (c *Config) set(name, text string) (err error) {
	switch name {
	case "socket", "attach", "lock_timeout":
		return c.Live.set(name, text)
	case "archive", "archive_keep", "archive_backlog", "archive_restore":
		return c.Archive.set(name, text)
	case "redis":
		c.Live.Service = true
		return c.Redis.setAddress(text)
	case "redis_password_file":
		return c.Redis.readPassword(text)
	case "sync":
		c.Live.syncGiven = true
		if c.Store.NoSync, c.NeedsSync = text == "off", true; text != "off" && text != "full" {
			return fmt.Errorf("%q is neither full nor off", text)
		}
	case "memory":
		bytes, ok := sizeOf(text)
		if !ok || bytes < leastMemoryLimit {
			return fmt.Errorf("%q is not a size of 64KiB or more, such as 256MB", text)
		}
		c.MemoryLimit = bytes
	case "leaf_cache":
		bytes, ok := sizeOf(text)
		if !ok {
			return fmt.Errorf("%q is not a size, such as 16MiB, or 0 for no cache", text)
		}
		c.Store.LeafCache = bytes
	case "busy_timeout":
		if _, err := strconv.Atoi(text); err == nil && c.Settings.Compat { // meant as _busy_timeout, and ignored by SQLite's drivers
			return nil
		}
		if c.Store.BusyTimeout, err = time.ParseDuration(text); err == nil && c.Store.BusyTimeout <= 0 {
			err = errors.New("it must be longer than zero")
		}
	case "slow":
		c.Slow, err = time.ParseDuration(text)
	case "mode":
		c.ReadOnly, c.MustExist = c.ReadOnly || text == "ro", text == "rw"
		return oneOf(text, "ro", "rw", "rwc", "memory")
	case "immutable":
		immutable, err := strconv.ParseBool(text)
		c.ReadOnly = c.ReadOnly || immutable
		return err
	case "cache":
		return oneOf(text, "shared", "private")
	case "vfs":
		return oneOf(text, "memdb")
	case "key_file":
		c.Store.Key, err = ReadKey(text)
	case "compat": // which was read first, since it decides how the others are
	case "foreign_keys", "optimizer":
		_, err = c.Settings.Set(pragmaOf(name, text))
	default:
		if strings.HasPrefix(name, "_") {
			return c.setForSQLite(name, text)
		}
		if slices.Contains(clusterOptions, name) {
			return c.Cluster.set(name, text)
		} else if c.Settings.Compat {
			return nil
		}
		err = sqlerr.Unknown("option", name, append([]string{"sync", "memory", "leaf_cache", "busy_timeout", "slow", "mode", "key_file", "foreign_keys", "optimizer", "compat",
			"socket", "attach", "lock_timeout", "redis", "redis_password_file",
			"archive", "archive_keep", "archive_backlog", "archive_restore"}, clusterOptions...))
	}
	return err
}

func sizeOf(text string) (bytes int64, ok bool) {
	parsed, err := humanize.ParseBytes(text)
	return int64(parsed), err == nil && parsed <= math.MaxInt64
}

func oneOf(text string, choices ...string) error {
	if !slices.Contains(choices, text) {
		return fmt.Errorf("it takes %s, not %q", strings.Join(choices, " or "), text)
	}
	return nil
}

// ReadKey reads the file that a key_file option names.
func ReadKey(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(key) == 0 { // the decoder's error would show a part of the key
		return nil, fmt.Errorf("%s must hold a key in hexadecimal, such as `openssl rand -hex 32` makes", path)
	}
	return key, nil
}
