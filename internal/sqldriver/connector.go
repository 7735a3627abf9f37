// Package sqldriver gives sessions the form that database/sql asks for.
//
// Sett has three drivers: its own, and those of the packages sqlite3 and sqlite3/sqlite, which stand in for mattn's
// and modernc's. They are one implementation, and each describes its differences as a [Flavor]. For example,
// sql.Open("sqlite3", "shop.db") reaches Flavor.OpenConnector, whose connector opens the database when the
// pool wants its first connection. Each connection is a [Conn] on a session of that database.
//
// This package is internal and may change.
package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"sync"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/live"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

// A Flavor is what sets one driver apart.
type Flavor struct {
	// Driver is what sql.DB.Driver returns.
	Driver   driver.Driver
	Imitates govalue.Driver
	// Prepare, if it is set, gets each new connection, and returns what database/sql is to have in its place.
	Prepare func(c *Conn, name string) (driver.Conn, error)
	// Retype, if it is set, turns an error into the type that the driver's users test for.
	Retype func(sqlerr.SQLiteError) error
}

// Register registers the driver as "sett-" followed by name, and as name itself unless another driver has that.
//
// A driver that came later would panic on finding its name taken. Go initializes the packages that are ready in the order of
// their paths, and this one waits for Badger's net/http, whose vendor/... imports sort last. So the others come first.
func (f *Flavor) Register(name string) {
	sql.Register("sett-"+name, pooled{f})
	if !slices.Contains(sql.Drivers(), name) {
		sql.Register(name, pooled{f})
	}
}

// pooled is the driver with OpenConnector. The exported driver types must lack that method, as their originals do:
// a program that embeds one to override Open would otherwise be passed by.
type pooled struct{ *Flavor }

// Open returns a connection with a database of its own, which closes with it.
func (f *Flavor) Open(name string) (driver.Conn, error) {
	c, err := f.newConnector(name)
	if err != nil {
		return nil, err
	}
	c.waitsForUsers, c.servesOne = true, true
	conn, err := c.Connect(context.Background())
	if closeErr := c.Close(); closeErr != nil { // only if there is no connection to wait for
		err = errors.Join(err, closeErr)
	}
	return conn, err
}

// OpenConnector implements driver.DriverContext.
func (f *Flavor) OpenConnector(name string) (driver.Connector, error) { return f.newConnector(name) }

// Borrow returns a connector for a database that is open already, and that is the caller's to close.
func (f *Flavor) Borrow(db session.Database) driver.Connector {
	return &connector{flavor: f, db: db, borrowed: true}
}

func (f *Flavor) newConnector(name string) (*connector, error) {
	config, err := dsn.ParseFor(f.Imitates, name)
	return &connector{flavor: f, name: name, config: config, waitsForUsers: config.Settings.Compat}, err
}

// A connector gives all connections of a sql.DB one database, which it opens for the first.
type connector struct {
	flavor   *Flavor
	name     string
	config   dsn.Config
	borrowed bool
	// waitsForUsers keeps the database open after Close, until the last connection has closed. SQLite's connections
	// are independent, so with its drivers sql.DB.Close lets a running statement and an open transaction finish.
	waitsForUsers bool
	// servesOne says that it was made for one connection, and not for a pool.
	servesOne bool

	mu     sync.Mutex
	db     session.Database
	users  int
	closed bool
}

func (c *connector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.connect()
	if err != nil {
		return nil, c.flavor.retyped(err)
	}
	var prepared driver.Conn = conn
	if err = conn.session.Status().Err; err == nil && c.flavor.Prepare != nil {
		prepared, err = c.flavor.Prepare(conn, c.name)
	}
	if err != nil {
		_ = conn.Close() // the first error says more
		return nil, err
	}
	return prepared, nil
}

func (c *connector) connect() (*Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, sqlerr.ErrClosed
	}
	if c.db == nil {
		db, err := live.Open(c.config)
		if err != nil {
			return nil, err
		}
		c.db = db
	}
	c.users++
	return &Conn{session: c.db.Connect(), flavor: c.flavor, connector: c, leave: sync.OnceValue(c.leave)}, nil
}

func (c *connector) Driver() driver.Driver { return c.flavor.Driver }

// leave is called when a connection has closed.
func (c *connector) leave() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.users--
	return c.closeIfDone()
}

func (c *connector) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	return c.closeIfDone()
}

func (c *connector) closeIfDone() error {
	if !c.closed || c.db == nil || c.borrowed || c.waitsForUsers && c.users > 0 {
		return nil
	}
	return c.db.Close()
}
