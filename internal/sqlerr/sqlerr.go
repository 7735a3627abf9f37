// Package sqlerr holds the errors that cross Sett's packages and reach its users.
package sqlerr

import (
	"database/sql"
	"errors"
	"fmt"
)

// The conditions that callers tell apart with errors.Is.
var (
	ErrBusy     = errors.New("database is busy")
	ErrClosed   = errors.New("database is closed")
	ErrLocked   = errors.New("database is in use by another process")
	ErrCorrupt  = errors.New("database is damaged")
	ErrReadOnly = errors.New("cannot write in a read-only transaction")
	ErrFull     = errors.New("the disk is too full")
	ErrKey      = errors.New("wrong encryption key")
	ErrTxDone   = sql.ErrTxDone

	ErrArchiveBehind = errors.New("the database has closed ahead of its archive")

	ErrInterrupted   = errors.New("the session was cancelled")
	ErrSessionLost   = errors.New("the session was cut off from the database's owner")
	ErrCommitUnknown = errors.New("the database's owner did not answer, so the write may or may not be committed")

	ErrUnavailable = errors.New("the cluster is unavailable")
	// ErrNotPrimary promises that the call has had no effect, so that a session can send it to the next primary.
	ErrNotPrimary = errors.New("this node is not the cluster's primary")
)

// A SyntaxError reports text that is not a statement.
type SyntaxError struct {
	Line, Column int    // from 1; columns count characters
	Message      string // what was found and what was expected
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("syntax error at line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// A ConstraintError reports a row that a table refused.
type ConstraintError struct {
	Kind       string // "UNIQUE" (a primary key too), "NOT NULL", "CHECK", "FOREIGN KEY", "TYPE" or "TRIGGER"
	Table      string
	Constraint string // its name, or else its columns or expression; for a trigger, the text of RAISE
	Detail     string // the values at fault
}

func (e *ConstraintError) Error() string {
	if e.Detail == "" {
		return fmt.Sprintf("%s constraint failed: %s (table %s)", e.Kind, e.Constraint, e.Table)
	}
	if e.Kind == "TRIGGER" {
		return e.Constraint
	}
	return fmt.Sprintf("%s constraint failed: %s (table %s: %s)", e.Kind, e.Constraint, e.Table, e.Detail)
}

// Unsupported refuses a feature by name.
func Unsupported(feature string) error {
	return fmt.Errorf("%w: Sett does not have %s", errors.ErrUnsupported, feature)
}
