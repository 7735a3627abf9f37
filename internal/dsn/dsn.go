// Package dsn reads data source names, the strings that say which database to open and how.
//
// A name is a folder or ":memory:", and then options in the form of a URL's query. For example,
// "data?sync=off&memory=1GB" becomes a Config whose Store.Dir is "data", whose Store.NoSync is
// true and whose MemoryLimit is 1e9. The comment of sett.Open lists the options. The names that
// SQLite's Go drivers take are read too, so that a program can change drivers and keep its name.
// An unknown option is always an error, since ignoring a misspelt one could cost durability.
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
	Times    govalue.TimeFormat
	// MemoryLimit bounds, in bytes, what one statement's sorts and hash tables hold.
	MemoryLimit int64
	// Slow is how long a statement may take before it is logged.
	Slow time.Duration
	// ReadOnly refuses every write. Both it and MustExist refuse to make a new database.
	ReadOnly, MustExist bool
}

// Parse reads a data source name, and the file that its key_file option names.
func Parse(dsn string) (Config, error) {
	c := Config{MemoryLimit: defaultMemoryLimit, Slow: defaultSlow, Store: kv.Options{BusyTimeout: kv.DefaultBusyTimeout, LeafCache: kv.DefaultLeafCache}}
	dir, query, _ := strings.Cut(dsn, "?")
	options, err := url.ParseQuery(query)
	if uri, ok := strings.CutPrefix(dir, "file:"); ok && err == nil {
		dir, err = pathOf(uri)
	}
	if err != nil {
		return c, fmt.Errorf("reading the DSN: %w", err)
	}
	inMemory := dir == ":memory:" || options.Get("mode") == "memory"
	switch {
	case options.Get("vfs") == "memdb" && strings.HasPrefix(dir, "/"), inMemory && options.Get("cache") == "shared":
		c.SharedName = dir
	case inMemory, options.Get("vfs") == "memdb":
	case dir == "":
		return c, errors.New(`the DSN names no folder: give one, or ":memory:"`)
	default:
		c.Store.Dir = dir
	}
	// An underscore sorts first, so Sett's own options overrule those of SQLite's drivers.
	for _, name := range slices.Sorted(maps.Keys(options)) {
		for _, text := range options[name] {
			if err := c.set(name, text); err != nil {
				return c, fmt.Errorf("DSN option %s: %w", name, err)
			}
		}
	}
	return c, nil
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
	case "sync":
		if c.Store.NoSync = text == "off"; text != "off" && text != "full" {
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
		c.Store.Key, err = readKey(text)
	case "foreign_keys", "optimizer", "compat":
		_, err = c.Settings.Set(pragmaOf(name, text))
	default:
		if strings.HasPrefix(name, "_") {
			return c.setForSQLite(name, text)
		}
		err = sqlerr.Unknown("option", name, []string{"sync", "memory", "leaf_cache", "busy_timeout", "slow", "mode", "key_file", "foreign_keys", "optimizer", "compat"})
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

func readKey(path string) ([]byte, error) {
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
