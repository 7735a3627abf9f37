// Package sett is an embedded SQL database for Go programs, with SQLite's dialect
// and Redis's sorted sets, stored in Badger.
//
//	db, err := sett.Open("shop.db") // a folder, or ":memory:"
//	...
//	err = db.QueryRow(ctx, "SELECT name FROM users WHERE email = ?", email).Scan(&name)
//
// Importing the package also registers the database/sql driver "sett".
//
// Transactions are strictly serializable and never conflict: readers see a
// snapshot and do not wait, and writers take turns.
package sett

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/settdb/sett/kv/local"
)

// A DB is an open database. It is safe for concurrent use.
//
// Each call of Exec, Query and QueryRow has a connection of its own, so a
// transaction, pragma or temporary table ends with the call. For more, use Update, View or Conn.
type DB struct {
	engine  *engine
	config  config
	closed  atomic.Bool
	closing chan struct{} // wakes those who wait
}

// Open opens the database in a folder, which it makes if need be, or a new one in
// memory for ":memory:". Opening one folder twice in a process shares the store.
//
// Options follow a question mark, as in "data?sync=off&memory=1GB":
//
//	sync          full (the default), or off, which survives a killed process but not a power cut
//	memory        the most that one statement's sorts and hash tables may hold; 256MiB
//	busy_timeout  how long a transaction may sit idle before writers behind it get ErrBusy; 10s
//	mode          rwc; rw, which refuses a database that does not exist; or ro, which also refuses every write
//	slow          how long a statement may take before WithLogger's logger hears of it; 200ms
//	key_file      a file that holds WithKey's key in hexadecimal
//	foreign_keys  on or off: how each connection starts
//	optimizer     on or off: the same
//
// A folder whose name holds a question mark is written as "file:" and its URL-escaped path.
// The DSNs of mattn's and modernc's SQLite drivers are read too.
func Open(dsn string, options ...Option) (*DB, error) {
	config, err := configure(dsn, options)
	if err != nil {
		return nil, err
	}
	return open(config)
}

func open(config config) (*DB, error) {
	if dir := config.store.Dir; config.readOnly && dir != "" && !local.Exists(dir) {
		return nil, fmt.Errorf("cannot open %q read-only: no database is there", dir)
	} else if config.mustExist && dir != "" && !local.Exists(dir) {
		return nil, fmt.Errorf("cannot open %q with mode=rw: no database is there", dir)
	}
	engine, err := acquireEngine(config)
	if err != nil {
		return nil, err
	}
	return &DB{engine: engine, config: config, closing: make(chan struct{})}, nil
}

// Close releases the database. What is still running on it fails with ErrClosed. If
// nothing else in the process has the folder open, an open transaction is rolled back.
func (db *DB) Close() error {
	if db.closed.Swap(true) {
		return nil
	}
	close(db.closing)
	return db.engine.release()
}

// Conn returns a new connection, which must be closed.
func (db *DB) Conn() *Conn {
	return &Conn{db: db, id: db.engine.catalog.NewSession(), settings: db.config.settings}
}

// SQL returns a database/sql handle on the same store, usable until db is closed.
func (db *DB) SQL() *sql.DB { return sql.OpenDB(db.Connector()) }

// Connector returns what SQL gives to sql.OpenDB, for a library that wraps it, as tracers do.
func (db *DB) Connector() driver.Connector { return &connector{db: db, borrowed: true} }

var errLeftOpen = errors.New("a transaction cannot outlast a call on a DB, so it was rolled back: use Update or Conn")

// Exec runs a script, as Conn.Exec does.
func (db *DB) Exec(ctx context.Context, script string, args ...any) (Result, error) {
	c := db.Conn()
	result, err := c.Exec(ctx, script, args...)
	if err == nil && c.InTransaction() {
		err = errLeftOpen
	}
	return result, errors.Join(err, c.Close())
}

// Query runs one statement, as Conn.Query does.
func (db *DB) Query(ctx context.Context, statement string, args ...any) (*Rows, error) {
	c := db.Conn()
	rows, err := c.Query(ctx, statement, args...)
	if err == nil && c.InTransaction() {
		err = errLeftOpen
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	rows.ownsConn = true
	return rows, nil
}

// QueryRow runs one statement and returns its first row, as Conn.QueryRow does.
func (db *DB) QueryRow(ctx context.Context, statement string, args ...any) Row {
	return firstRow(db.Query(ctx, statement, args...))
}

// View runs read in a read-only transaction, which sees one snapshot.
func (db *DB) View(ctx context.Context, read func(*Tx) error) error {
	return db.transact(ctx, true, read)
}

// Update waits for the writers' turn and runs write in a transaction. That commits
// if write returns nil, and rolls back if it returns an error or panics.
//
// Inside write, use the Tx: a write through the DB would wait for the turn that write holds.
func (db *DB) Update(ctx context.Context, write func(*Tx) error) error {
	return db.transact(ctx, false, write)
}

func (db *DB) transact(ctx context.Context, readOnly bool, body func(*Tx) error) (err error) {
	c := db.Conn()
	defer func() {
		if closeErr := c.Close(); err == nil {
			err = closeErr
		}
	}()
	if err := c.timed(ctx, "BEGIN", func() error { return c.beginManaged(ctx, readOnly) }); err != nil {
		return err
	}
	if err := body(&Tx{c}); err != nil {
		return err
	}
	return c.timed(ctx, "COMMIT", func() error { return c.commitManaged(ctx) })
}

// A Tx is the transaction of View or Update. It belongs to one goroutine, and ends with their function.
type Tx struct{ conn *Conn }

// Exec runs a script, as Conn.Exec does. A statement that fails leaves the transaction
// usable, unless its conflict action is ROLLBACK or the store has failed.
func (tx *Tx) Exec(ctx context.Context, script string, args ...any) (Result, error) {
	return tx.conn.Exec(ctx, script, args...)
}

// Query runs one statement, as Conn.Query does.
func (tx *Tx) Query(ctx context.Context, statement string, args ...any) (*Rows, error) {
	return tx.conn.Query(ctx, statement, args...)
}

// QueryRow runs one statement and returns its first row, as Conn.QueryRow does.
func (tx *Tx) QueryRow(ctx context.Context, statement string, args ...any) Row {
	return tx.conn.QueryRow(ctx, statement, args...)
}
