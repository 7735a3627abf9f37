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
	"time"

	"github.com/settdb/sett/internal/live"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

// A DB is an open database. It is safe for concurrent use.
//
// Each call of Exec, Query and QueryRow has a connection of its own, so a
// transaction, pragma or temporary table ends with the call. For more, use Update, View or Conn.
type DB struct{ database session.Database }

// Open opens the database in a folder, which it makes if need be, or a new one in
// memory for ":memory:". Opening one folder twice in a process shares the store.
//
// Options follow a question mark, as in "data?sync=off&memory=1GB":
//
//	sync          full (the default), or off, which survives a killed process but not a power cut
//	memory        the most that one statement's sorts and hash tables may hold; 256MiB
//	leaf_cache    the most memory that copies of recently read rows and index entries may take; 256MiB, or 0 for none
//	busy_timeout  how long a transaction may sit idle before writers behind it get ErrBusy; 10s
//	mode          rwc; rw, which refuses a database that does not exist; or ro, which also refuses every write
//	slow          how long a statement or a writing transaction may take before WithLogger's logger hears of it; 200ms
//	key_file      a file that holds WithKey's key in hexadecimal
//	foreign_keys  on or off: how each connection starts
//	optimizer     on or off: the same
//	compat        sqlite, for SQLite's defaults where Sett has others, as package sqlite3 gives them; sett
//	attach        on, to work through the process that has the folder open, or off, which gives ErrLocked; on under compat=sqlite
//	socket        on, or off, which lets no other process attach
//	lock_timeout  how long to wait for a folder that another process has; 0s
//	redis         unix:PATH or HOST:PORT, where to serve Redis's protocol; it needs package ext/resp
//	redis_password_file  a file that holds the password of those clients; required for TCP
//	archive       file:///PATH, or s3://BUCKET/PREFIX with package ext/s3, where to keep a copy of every commit; off ends that for good
//	archive_keep  how far back a restore can go, such as 12h; 7d
//	archive_backlog  the most log that may wait in the folder while the archive is away; 1GiB
//	archive_restore  on, to restore the archive first if the folder is empty or absent; off
//	cluster       etcd://HOST:PORT,.../NAME, to be a node of a cluster; it needs package ext/etcd, and docs/cluster.md has its other options
//
// A folder whose name holds a question mark is written as "file:" and its URL-escaped path.
// The DSNs of mattn's and modernc's SQLite drivers are read too.
func Open(dsn string, options ...Option) (*DB, error) {
	config, err := configure(dsn, options)
	if err != nil {
		return nil, err
	}
	database, err := live.Open(config)
	if err != nil {
		return nil, err
	}
	return &DB{database}, nil
}

// Close releases the database. What is still running on it fails with ErrClosed. If
// nothing else in the process has the folder open, an open transaction is rolled back.
//
// With an archive, Close takes up to 5 s to send what is left, and returns ErrArchiveBehind if that was not enough.
func (db *DB) Close() error { return db.database.Close() }

// Conn returns a new connection, which must be closed.
func (db *DB) Conn() *Conn { return &Conn{session: db.database.Connect()} }

// SQL returns a database/sql handle on the same store, usable until db is closed.
func (db *DB) SQL() *sql.DB { return sql.OpenDB(db.Connector()) }

// Connector returns what SQL gives to sql.OpenDB, for a library that wraps it, as tracers do.
func (db *DB) Connector() driver.Connector { return ownFlavor.Borrow(db.database) }

var errLeftOpen = errors.New("a transaction cannot outlast a call on a DB, so it was rolled back: use Update or Conn")

// Exec runs a script, as Conn.Exec does.
func (db *DB) Exec(ctx context.Context, script string, args ...any) (Result, error) {
	c := Conn{session: db.database.Connect()}
	result, err := c.Exec(ctx, script, args...)
	if err == nil && c.InTransaction() {
		err = errLeftOpen
	}
	return result, errors.Join(err, c.Close())
}

// Query runs one statement, as Conn.Query does.
func (db *DB) Query(ctx context.Context, statement string, args ...any) (*Rows, error) {
	rows, err := db.query(ctx, statement, args)
	if err != nil {
		return nil, err
	}
	return &rows, nil
}

// query returns rows that own their session.
func (db *DB) query(ctx context.Context, statement string, args []any) (Rows, error) {
	c := Conn{session: db.database.Connect()}
	rows, err := c.query(ctx, statement, args)
	if err == nil && c.InTransaction() {
		err = errLeftOpen
	}
	if err != nil {
		return Rows{}, errors.Join(err, c.Close())
	}
	rows.owned = c.session
	return rows, nil
}

// QueryRow runs one statement and returns its first row, as Conn.QueryRow does.
func (db *DB) QueryRow(ctx context.Context, statement string, args ...any) Row {
	rows, err := db.query(ctx, statement, args)
	row := firstRow(rows, err)
	if recycler, ok := db.database.(session.Recycler); ok && err == nil {
		recycler.Recycle(rows.owned)
	}
	return row
}

// View runs read in a read-only transaction, which sees one snapshot.
func (db *DB) View(ctx context.Context, read func(*Tx) error) error {
	return db.transact(ctx, session.ReadOnly, read)
}

// Update waits for the writers' turn and runs write in a transaction. That commits
// if write returns nil, and rolls back if it returns an error or panics.
//
// If what write has read turns out not to be committed, as when the owner or the primary is lost meanwhile,
// Update says so in place of write's error, with ErrSessionLost, ErrUnavailable or ErrFull.
//
// Inside write, use the Tx: a write through the DB would wait for the turn that write holds.
func (db *DB) Update(ctx context.Context, write func(*Tx) error) error {
	return db.transact(ctx, session.ReadWrite, write)
}

func (db *DB) transact(ctx context.Context, mode session.Mode, body func(*Tx) error) (err error) {
	s := db.database.Connect()
	tx := &Tx{Conn{session: s}}
	defer func() {
		tx.conn.txEnded = true
		if closeErr := s.Close(); err == nil { // this rolls back, unless the commit was reached
			err = closeErr
		}
	}()
	if err := s.Begin(ctx, mode); err != nil {
		return err
	}
	if err := body(tx); err != nil {
		if mode == session.ReadOnly || errors.Is(err, ctx.Err()) {
			return err
		}
		return sqlerr.AfterRollback(err, s.End(ctx, session.Rollback))
	}
	return s.End(ctx, session.Commit)
}

// Stats are a store's counters, which run from its opening.
type Stats struct {
	// Commits counts the transactions that wrote, Sett's own upkeep included.
	Commits int64
	// KeysRead counts the keys, of rows and index entries, that finished statements and transactions have read.
	KeysRead int64
	// CacheHits counts the statements that found their plan ready, and CacheMisses those that were planned.
	CacheHits, CacheMisses int64
	// DiskSize is what the folder's files take now, in bytes.
	DiskSize int64
	// LeafHits counts the times that finished statements and transactions found a run of adjacent
	// keys in the cache that the leaf_cache option bounds, and LeafMisses the times that they did not.
	LeafHits, LeafMisses int64
	// LeafCacheSize is what that cache takes now, in bytes.
	LeafCacheSize int64
	// TurnWaiters is how many writers wait for the turn now. TurnWaits counts the waits that have ended, with or without it.
	TurnWaiters, TurnWaits int64
	// TurnWaitTime is what those waits took in all, and LongestTurnWait is the longest of them.
	TurnWaitTime, LongestTurnWait time.Duration
	// Syncs counts the times that written commits were forced to the disk. Commits that come together share one.
	Syncs int64
	// SyncTime is what those syncs took in all, and LongestSync is the longest of them.
	SyncTime, LongestSync time.Duration
	// Snapshots is how many are open now: for rows that are being read, reading transactions, backups and Sett's own upkeep.
	Snapshots int64
	// OldestSnapshot is the age of the oldest of them, to about 10 ms, or zero if there is none.
	OldestSnapshot time.Duration
	// ArchivedUntil is the time of the last commit that the archive has confirmed. It is zero until the archive has been
	// reached. In a database that is not archived, so are all the fields below.
	ArchivedUntil time.Time
	// ArchiveLag is how long the oldest commit that the archive lacks has waited, at most. It is zero if there is none.
	ArchiveLag time.Duration
	// ArchiveBacklog is the bytes of log that wait in the folder, which the archive_backlog option bounds.
	ArchiveBacklog int64
	// ArchiveError is the last failure to reach or write the archive. It is empty again once that works.
	ArchiveError string
	// ArchiveGapStart and ArchiveGapEnd bound the latest span that cannot be restored because the log passed its bound, or gave way on a full disk.
	ArchiveGapStart, ArchiveGapEnd time.Time
}

// Stats reads no row and waits for no writer.
func (db *DB) Stats() Stats { return Stats(db.database.Counters()) }
