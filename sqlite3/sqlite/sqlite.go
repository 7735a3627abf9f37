// Package sqlite stands in for modernc.org/sqlite, so that a program which was written for that
// driver runs on Sett after changing its import:
//
//	import "github.com/settdb/sett/sqlite3/sqlite"
//
//	db, err := sql.Open("sqlite", "shop.db?_pragma=foreign_keys(1)") // shop.db is a folder
//	...
//	if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE {
//
// Importing it registers the driver "sett-sqlite", and "sqlite" too unless the program also links a driver of that name.
// Connections have SQLite's defaults, as under the DSN option compat=sqlite. docs/compat.md lists them.
// The codes are in the package lib below this one.
package sqlite

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/sqldriver"
	"github.com/settdb/sett/internal/sqlerr"
)

// registered is the driver that the package's functions act on.
var registered Driver

func init() { registered.flavor().Register("sqlite") }

// A Driver gives its functions and hooks to the connections that it opens from then on. The zero value has none.
type Driver struct {
	mu          sync.Mutex
	definitions map[definedName]func(*function.Set)
	hooks       []ConnectionHookFn
}

// Open returns a new connection. For ":memory:" it has a database of its own.
func (d *Driver) Open(dsn string) (driver.Conn, error) { return d.flavor().Open(dsn) }

// NewConnector returns a connector of the registered driver, for sql.OpenDB.
func NewConnector(dsn string) (driver.Connector, error) {
	return registered.flavor().OpenConnector(dsn)
}

func (d *Driver) flavor() *sqldriver.Flavor {
	return &sqldriver.Flavor{Driver: d, Imitates: govalue.Modernc, Prepare: d.prepare, Retype: retype}
}

func (d *Driver) prepare(c *sqldriver.Conn, dsn string) (driver.Conn, error) {
	d.mu.Lock()
	for _, define := range d.definitions {
		sqldriver.SessionOf(c).Register(define)
	}
	hooks := slices.Clone(d.hooks)
	d.mu.Unlock()
	for _, hook := range hooks {
		if err := hook(c, dsn); err != nil {
			return nil, fmt.Errorf("connection hook: %w", err)
		}
	}
	return c, nil
}

// An ExecQuerierContext is a connection, as a hook gets it.
type ExecQuerierContext interface {
	driver.ExecerContext
	driver.QueryerContext
}

// A ConnectionHookFn is called with each new connection, which is given up if that fails.
type ConnectionHookFn func(conn ExecQuerierContext, dsn string) error

// RegisterConnectionHook adds a hook after those that d has.
func (d *Driver) RegisterConnectionHook(hook ConnectionHookFn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hooks = append(d.hooks, hook)
}

// RegisterConnectionHook adds a hook to the registered driver.
func RegisterConnectionHook(hook ConnectionHookFn) { registered.RegisterConnectionHook(hook) }

// An Error is what a statement fails with. errors.Is and errors.As find the errors of package sett in it.
type Error struct{ cause sqlerr.SQLiteError }

func retype(err sqlerr.SQLiteError) error { return &Error{err} }

// Code returns SQLite's extended result code.
func (e *Error) Code() int { return int(e.cause.ExtendedCode) }

// Error gives the code's text, SQLite's message and the code, as in "constraint failed: UNIQUE constraint failed: users.email (2067)".
func (e *Error) Error() string {
	text := e.cause.Error()
	if general := e.cause.Code.Error(); !strings.HasPrefix(text, general) {
		text = general + ": " + text
	}
	if text = fmt.Sprintf("%s (%d)", text, e.Code()); e.cause.ExtendedCode == sqlerr.CodeBusy {
		text += " (SQLITE_BUSY)"
	}
	return text
}

// Unwrap returns the error as package sqlite3 gives it.
func (e *Error) Unwrap() error { return e.cause }
