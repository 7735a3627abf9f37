// Package sqlite3 stands in for github.com/mattn/go-sqlite3, so that a program which was written for that
// driver runs on Sett after changing its import:
//
//	import "github.com/settdb/sett/sqlite3"
//
//	db, err := sql.Open("sqlite3", "shop.db?_foreign_keys=on") // shop.db is a folder
//	...
//	if e, ok := errors.AsType[sqlite3.Error](err); ok && e.ExtendedCode == sqlite3.ErrConstraintUnique {
//
// Importing it registers the driver "sett-sqlite3", and "sqlite3" too unless the program also links a driver of that
// name. Connections have SQLite's defaults, as under the DSN option compat=sqlite. docs/compat.md lists them.
package sqlite3

import (
	"context"
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/sqldriver"
	"github.com/settdb/sett/internal/sqlerr"
)

func init() { new(SQLiteDriver).flavor().Register("sqlite3") }

// SQLiteDriver is the driver. A program registers one under a name of its own in order to give it a hook.
type SQLiteDriver struct {
	// Extensions must be empty, since Sett loads none.
	Extensions []string
	// ConnectHook is called with each new connection, which is given up if that fails.
	ConnectHook func(*SQLiteConn) error
}

// Open returns a new connection. For ":memory:" it has a database of its own.
func (d *SQLiteDriver) Open(dsn string) (driver.Conn, error) { return d.flavor().Open(dsn) }

func (d *SQLiteDriver) flavor() *sqldriver.Flavor {
	return &sqldriver.Flavor{Driver: d, Imitates: govalue.Mattn, Prepare: d.prepare}
}

func (d *SQLiteDriver) prepare(plain *sqldriver.Conn, _ string) (driver.Conn, error) {
	c := &SQLiteConn{plain}
	if len(d.Extensions) > 0 {
		return nil, c.LoadExtension(d.Extensions[0], "")
	}
	if d.ConnectHook != nil {
		return c, d.ConnectHook(c)
	}
	return c, nil
}

// SQLiteConn is a connection, as a ConnectHook and sql.Conn.Raw get it. It also has the methods of
// driver.Conn, and Exec, ExecContext, Query, QueryContext, PrepareContext, BeginTx and Ping.
type SQLiteConn struct{ *conn }

// conn gives the embedded field a name that is not exported.
type conn = sqldriver.Conn

// AutoCommit reports whether the connection is outside a transaction.
func (c *SQLiteConn) AutoCommit() bool { return !sqldriver.SessionOf(c.conn).Status().InTransaction }

// GetFilename returns the absolute path of the database's folder, or "" if the
// database is in memory. The schema is "main", or "" for the same.
func (c *SQLiteConn) GetFilename(schema string) string {
	if schema == "" {
		schema = "main"
	}
	const query = "SELECT file FROM pragma_database_list WHERE name = lower(?)"
	rows, err := c.QueryContext(context.Background(), query, []driver.NamedValue{{Value: schema}})
	if err != nil {
		return ""
	}
	defer rows.Close()
	row := []driver.Value{""}
	_ = rows.Next(row) // which leaves the row as it is if there is no such schema
	path, _ := row[0].(string)
	return path
}

// LoadExtension fails with errors.ErrUnsupported.
func (*SQLiteConn) LoadExtension(lib, _ string) error {
	return sqlerr.ForSQLite(sqlerr.Unsupported("loadable extensions, such as " + lib))
}

// Version returns the release of SQLite whose dialect Sett has, as text and as a number such as 3054001.
func Version() (libVersion string, libVersionNumber int, sourceID string) {
	var major, minor, patch int
	_, _ = fmt.Sscanf(function.DialectVersion, "%d.%d.%d", &major, &minor, &patch) // a constant of that form
	return function.DialectVersion, (major*1000+minor)*1000 + patch, "Sett"
}

// SQLiteTimestampFormats lists layouts of text that comes back as a time.Time from a DATE, DATETIME or TIMESTAMP
// column. A time is written in the first. The list is for a program's own parsing: changing it has no effect.
var SQLiteTimestampFormats = []string{
	govalue.SQLiteLayout, "2006-01-02T15:04:05.999999999-07:00",
	time.DateTime + ".999999999", "2006-01-02T15:04:05.999999999",
	time.DateTime, "2006-01-02T15:04:05",
	"2006-01-02 15:04", "2006-01-02T15:04",
	time.DateOnly,
}
