package sett

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

const (
	defaultMemoryLimit = 256 << 20
	leastMemoryLimit   = 64 << 10
)

type config struct {
	store       kv.Options
	settings    planner.Settings
	memoryLimit int64
	readOnly    bool
}

func configure(dsn string, options []Option) (config, error) {
	c, err := parseDSN(dsn)
	for _, option := range options {
		option(&c)
	}
	return c, err
}

func parseDSN(dsn string) (config, error) {
	c := config{memoryLimit: defaultMemoryLimit}
	dir, query, _ := strings.Cut(dsn, "?")
	options, err := url.ParseQuery(query)
	if escaped, ok := strings.CutPrefix(dir, "file:"); ok && err == nil {
		dir, err = url.PathUnescape(escaped)
	}
	if err != nil {
		return c, fmt.Errorf("reading the DSN: %w", err)
	}
	if dir == "" {
		return c, errors.New(`the DSN names no folder: give one, or ":memory:"`)
	}
	if dir != ":memory:" {
		c.store.Dir = dir
	}
	for name, values := range options {
		if err := c.set(name, values[len(values)-1]); err != nil {
			return c, fmt.Errorf("DSN option %s: %w", name, err)
		}
	}
	return c, nil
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
	case "mode":
		if c.readOnly = text == "ro"; text != "ro" && text != "rwc" {
			return fmt.Errorf("%q is neither ro nor rwc", text)
		}
	case "key_file":
		c.store.Key, err = readKey(text)
	case "foreign_keys", "optimizer":
		_, err = c.settings.Set(&parser.Pragma{Name: parser.TableName{Name: parser.Name(name)}, Arg: &text})
	default:
		err = sqlerr.Unknown("option", name, []string{"sync", "memory", "busy_timeout", "mode", "key_file", "foreign_keys", "optimizer"})
	}
	return err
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
