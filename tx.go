package sett

import (
	"context"
	"errors"

	"github.com/settdb/sett/internal/session"
)

// A Tx is the transaction of View or Update. It belongs to one goroutine, and ends with their function.
type Tx struct{ conn Conn }

// WithoutSync returns a context whose transactions commit without waiting for the disk, as those of
// BEGIN WITHOUT SYNC do. Such a commit survives a killed process. A power cut may lose it, whole and with
// the waived commits after it, until a later commit has waited for the disk. No other commit is any less durable.
//
// The context that begins a transaction decides: that of Update or BeginTx, or outside a transaction that of
// the statement or of the handle's call. So a statement cannot weaken a transaction that is already open.
//
//	hits, err := db.SortedSet("hits").Increment(sett.WithoutSync(ctx), user, 1)
func WithoutSync(ctx context.Context) context.Context { return session.WithoutSync(ctx) }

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

// within runs write between a Begin and its End, and undoes all of it if it fails.
func (tx *Tx) within(ctx context.Context, mode session.Mode, write func(*Tx) error) error {
	if tx.conn.txEnded {
		return ErrTxDone
	}
	s := tx.conn.session
	if err := s.Begin(ctx, mode); err != nil {
		return err
	}
	err := write(tx)
	if err == nil {
		return s.End(ctx, session.Commit)
	}
	if undoErr := s.End(ctx, session.Rollback); undoErr != nil {
		return errors.Join(err, undoErr)
	}
	return err
}
