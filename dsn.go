package sett

import (
	"errors"
	"fmt"
	"math"
	"net/url"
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
	case "foreign_keys", "optimizer":
		_, err = c.settings.Set(&parser.Pragma{Name: parser.TableName{Name: parser.Name(name)}, Arg: &text})
	default:
		err = sqlerr.Unknown("option", name, []string{"sync", "memory", "busy_timeout", "foreign_keys", "optimizer"})
	}
	return err
}
