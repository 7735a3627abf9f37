package sett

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

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner"
)

const (
	defaultMemoryLimit = 256 << 20
	defaultSlow        = 200 * time.Millisecond
	leastMemoryLimit   = 64 << 10
)

type config struct {
	store       kv.Options
	sharedName  string // of a store in memory that other DBs may open
	settings    planner.Settings
	times       timeFormat
	memoryLimit int64
	slow        time.Duration
	readOnly    bool
	mustExist   bool
	refusal     error // of an Option
}

func configure(dsn string, options []Option) (config, error) {
	c, err := parseDSN(dsn)
	for _, option := range options {
		option(&c)
	}
	return c, errors.Join(err, c.refusal)
}

func parseDSN(dsn string) (config, error) {
	c := config{memoryLimit: defaultMemoryLimit, slow: defaultSlow, store: kv.Options{BusyTimeout: kv.DefaultBusyTimeout}}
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
		c.sharedName = dir
	case inMemory, options.Get("vfs") == "memdb":
	case dir == "":
		return c, errors.New(`the DSN names no folder: give one, or ":memory:"`)
	default:
		c.store.Dir = dir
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

func (c *config) set(name, text string) (err error) {
	switch name {
	case "sync":
		if c.store.NoSync = text == "off"; text != "off" && text != "full" {
			return fmt.Errorf("%q is neither full nor off", text)
		}
	case "memory":
		bytes, err := humanize.ParseBytes(text)
		if err != nil || bytes < leastMemoryLimit || bytes > math.MaxInt64 {
			return fmt.Errorf("%q is not a size of 64KiB or more, such as 256MB", text)
		}
		c.memoryLimit = int64(bytes)
	case "busy_timeout":
		if c.store.BusyTimeout, err = time.ParseDuration(text); err == nil && c.store.BusyTimeout <= 0 {
			err = errors.New("it must be longer than zero")
		}
	case "slow":
		c.slow, err = time.ParseDuration(text)
	case "mode":
		c.readOnly, c.mustExist = c.readOnly || text == "ro", text == "rw"
		return oneOf(text, "ro", "rw", "rwc", "memory")
	case "immutable":
		immutable, err := strconv.ParseBool(text)
		c.readOnly = c.readOnly || immutable
		return err
	case "cache":
		return oneOf(text, "shared", "private")
	case "vfs":
		return oneOf(text, "memdb")
	case "key_file":
		c.store.Key, err = readKey(text)
	case "foreign_keys", "optimizer":
		_, err = c.settings.Set(pragmaOf(name, text))
	default:
		if strings.HasPrefix(name, "_") {
			return c.setForSQLite(name, text)
		}
		err = sqlerr.Unknown("option", name, []string{"sync", "memory", "busy_timeout", "slow", "mode", "key_file", "foreign_keys", "optimizer"})
	}
	return err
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
