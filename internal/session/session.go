// Package session is the interface between Sett's public API and an engine that runs statements.
//
// The public API, the database/sql driver, queues, change feeds and the shell are all clients of
// this interface. The engine in internal/engine implements it within one process, and internal/wire
// by forwarding the calls to another. For that, the interface keeps two rules:
//
//   - Arguments and results are plain data, or handles such as Statement and Cursor whose methods
//     are themselves calls. No type of the store or the catalog appears here.
//   - The engine never calls back into its client, except to run the program's own SQL functions.
//     A client that has to wait for something describes it as a Condition.
//
// A client runs a query like this, with the checks of errors left out:
//
//	s := db.Connect()
//	defer s.Close()
//	statement, _ := s.Prepare(ctx, "SELECT name FROM users")
//	rows, _ := s.Query(ctx, statement, nil)
//	for rows.Next() {
//		fmt.Println(rows.Value(0).Text())
//	}
//
// This package is internal and may change.
package session

import (
	"context"
	"database/sql/driver"
	"io"
	"time"

	"github.com/settdb/sett/internal/function"
)

// A Database is one opening of a database, with the options of its data source name.
// It is safe for concurrent use.
type Database interface {
	// Connect returns a new session, which must be closed.
	Connect() Session
	// Backup writes the database to w as it is at the call.
	Backup(ctx context.Context, w io.Writer) error
	// Counters reads no row and waits for no writer.
	Counters() Counters
	// Close makes the calls of all its sessions fail with sqlerr.ErrClosed, including those under way.
	Close() error
}

// A Recycler is a Database that can give the memory of one session to a later one.
type Recycler interface {
	// Recycle takes a closed session. The caller must never use it again, nor any rows that it gave.
	Recycle(Session)
}

// A Session is one connection's use of a database. It has its own transaction, pragmas and
// temporary objects, and belongs to one goroutine at a time.
type Session interface {
	// Prepare parses a text that holds any number of statements. If there are several, their
	// syntax errors are reported only when they run.
	Prepare(ctx context.Context, text string) (Statement, error)
	// Check returns the error that planning a statement, or the first of a script, would give
	// now. Only one that reads, writes or defines a table is checked.
	Check(ctx context.Context, s Statement) error
	// Exec runs a statement to its end and discards its rows. The values of args are
	// driver.Values or ints, and their ordinals are ignored.
	Exec(ctx context.Context, s Statement, args []driver.NamedValue) (Result, error)
	// Query runs a statement and returns its rows, or those of the last statement of a script.
	// A query computes them as they are read, but a write is complete when Query returns.
	Query(ctx context.Context, s Statement, args []driver.NamedValue) (*Rows, error)
	// Command runs a sorted-set command that is given as its words, such as {"ZADD", "board", "7", "ann"}.
	// The words are taken as they are, so they need no quoting and none is a parameter.
	Command(ctx context.Context, words []string) (*Rows, error)

	// Begin starts a transaction that only End or Close can end: COMMIT and ROLLBACK are refused in it,
	// except under compat=sqlite. If a statement's failure rolls it back, later statements fail with sqlerr.ErrTxDone until End.
	Begin(ctx context.Context, mode Mode) error
	// End ends what the latest successful Begin started, even if it returns an error.
	End(ctx context.Context, outcome Outcome) error

	// Register lets add define functions for this session alone, on top of those that it has.
	Register(add func(*function.Set))

	// Status does no work and never waits.
	Status() Status
	// Wait blocks until the condition holds, and returns the rows that made it hold. It is called
	// outside a transaction, and holds up no reader or writer while it waits.
	Wait(ctx context.Context, until Condition) ([]Row, error)
	// Close ends the session's open rows, rolls back its transaction and drops its temporary objects.
	Close() error
}

// Of returns the session of a *sett.Conn. Package sett sets it, so that the shell can describe
// statements without an addition to the public API.
var Of func(conn any) Session

// A Statement is a prepared text. It can be run many times in the session that prepared it.
type Statement interface {
	// Describe tells what the text would do, without running it.
	Describe() Kind
	// Effect tells the most that running it can do.
	Effect() Effect
}

// A Kind classifies a prepared text, as far as a client needs to treat it differently.
type Kind uint8

// The kinds of prepared text.
const (
	Other       Kind = iota // any one statement that is not listed below, or none
	Script                  // several statements
	Explain                 // EXPLAIN, whose rows are the lines of a plan
	ChangesRows             // INSERT, REPLACE, UPDATE or DELETE
	BuildsIndex             // CREATE INDEX or REINDEX
)

// A Mode says what Begin starts.
type Mode uint8

const (
	// ReadWrite waits until no other transaction is writing. In a session that may not write, it is ReadOnly.
	ReadWrite Mode = iota
	// ReadOnly takes a snapshot and never waits.
	ReadOnly
	// Nested starts a part of the open transaction that End can roll back on its own. It makes a Deferred one ReadWrite.
	Nested
	// Deferred takes a snapshot at its first read, and becomes ReadWrite at its first write. That
	// write fails with sqlerr.ErrBusy if another session has committed since the snapshot.
	Deferred
)

// An Outcome says how End ends a transaction.
type Outcome uint8

// The outcomes of a transaction.
const (
	Rollback Outcome = iota
	Commit
)

// A Status is the state of a session between two calls.
type Status struct {
	// Err is why the session can run no statement, or nil.
	Err error
	// InTransaction says that a transaction is open, whether Begin or a statement started it.
	InTransaction bool
	// LeftOpen says that a script began the open transaction and failed before its COMMIT.
	LeftOpen bool
	// Compat says that the session has SQLite's defaults.
	Compat bool
	// BeginsImmediate says that the DSN has asked for transactions that are not Deferred, even so.
	BeginsImmediate bool
	// Owner is the id of the process that runs the session, if that is not this one.
	Owner int
}

// A Result reports on the last statement that Exec ran. Package sett documents the fields.
type Result struct{ RowsAffected, LastInsertID int64 }

// Counters run from the opening of the store. The type sett.Stats documents the fields.
type Counters struct {
	Commits, KeysRead, CacheHits, CacheMisses, DiskSize int64
	LeafHits, LeafMisses, LeafCacheSize                 int64

	TurnWaiters, TurnWaits        int64
	TurnWaitTime, LongestTurnWait time.Duration
	Syncs                         int64
	SyncTime, LongestSync         time.Duration
	Snapshots                     int64
	OldestSnapshot                time.Duration

	ArchivedUntil                  time.Time
	ArchiveLag                     time.Duration
	ArchiveBacklog                 int64
	ArchiveError                   string
	ArchiveGapStart, ArchiveGapEnd time.Time
}
