package sett

import (
	"database/sql"
	"errors"

	"github.com/settdb/sett/internal/sqlerr"
)

// Errors to test for with errors.Is. Syntax that Sett lacks gives errors.ErrUnsupported.
var (
	// ErrBusy means that the writers' turn is held by a transaction that has sat idle for the busy timeout.
	ErrBusy = sqlerr.ErrBusy
	// ErrClosed means that the database or connection has been closed.
	ErrClosed = sqlerr.ErrClosed
	// ErrLocked means that another process has the folder open, and was not or could not be attached to.
	ErrLocked = sqlerr.ErrLocked
	// ErrSessionLost means that a connection was cut off from the process that owns the database, and has lost its
	// transaction, its temporary objects or the rest of a result. Nothing was committed, so the work can be begun again.
	ErrSessionLost = sqlerr.ErrSessionLost
	// ErrCommitUnknown means that the process that owns the database went away before it answered. The
	// transaction or the lone statement is either committed whole or not at all, and a script up to some statement.
	ErrCommitUnknown = sqlerr.ErrCommitUnknown
	// ErrUnavailable means that this node of a cluster is cut off from etcd, or has reached no primary
	// for as long as the option max_lag allows. The call has changed nothing, and may be tried again.
	ErrUnavailable = sqlerr.ErrUnavailable
	// ErrInterrupted means that PRAGMA cancel_session has ended the connection's statement and rolled back its
	// transaction. The statements of that transaction all get this error, until it is ended.
	ErrInterrupted = sqlerr.ErrInterrupted
	// ErrArchiveBehind means that Close has closed the database, but could not send all of its commits to the archive in time.
	// They are safe in the folder, and go out after the next Open with the option archive.
	ErrArchiveBehind = sqlerr.ErrArchiveBehind
	// ErrCorrupt means that stored data is damaged.
	ErrCorrupt = sqlerr.ErrCorrupt
	// ErrFull means that a write was refused for lack of disk space. It changed nothing, and may be tried again.
	ErrFull = sqlerr.ErrFull
	// ErrKey means that the encryption key is missing or wrong.
	ErrKey = sqlerr.ErrKey
	// ErrReadOnly means that a read-only transaction or database was asked to write.
	ErrReadOnly = sqlerr.ErrReadOnly
	// ErrTxDone means that a transaction was used after its end.
	ErrTxDone = sqlerr.ErrTxDone
	// ErrClaimLost means that a Claim no longer holds its job: the job has since been
	// claimed again, moved or removed, or the claim's transaction rolled back.
	ErrClaimLost = errors.New("the claim no longer holds its job")
	// ErrNoRows means that QueryRow found no row.
	ErrNoRows = sql.ErrNoRows
)

// A SyntaxError has the Line and Column of text that is not SQL, and a Message of what was expected.
type SyntaxError = sqlerr.SyntaxError

// A ConstraintError has the Kind and name of the Constraint that refused a row,
// its Table, and in Detail the values at fault. The Kind is "UNIQUE" (for a primary
// key too), "NOT NULL", "CHECK", "FOREIGN KEY" or "TYPE".
type ConstraintError = sqlerr.ConstraintError
