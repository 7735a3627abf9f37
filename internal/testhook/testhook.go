// Package testhook lets the tests in internal/systest reach what the public API hides,
// without adding to that API.
//
// Package sett imports this package and fills in the variables when it is initialized.
// This package therefore cannot name sett's types: each comment says what an any holds.
package testhook

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/kv"
)

var (
	// OpenOver opens a *sett.DB on a store of the test's own, which closing the DB closes.
	OpenOver func(store kv.Store) (db any, err error)

	// Wrap returns the *sett.DB for a database that the test has opened itself.
	Wrap func(session.Database) (db any)

	// WithSpillBytes returns a sett.Option that sets the size at which a transaction
	// spills its write buffer to disk. Zero is the usual size.
	WithSpillBytes func(bytes int) (option any)

	// WithFreeSpace returns a sett.Option that asks free, not the file system, how many bytes are left.
	WithFreeSpace func(free func() (int64, error)) (option any)

	// WithClock returns a sett.Option that gives the database a clock of the test's own.
	WithClock func(clock.Clock) (option any)

	// Inspect calls read with the latest snapshot of a *sett.DB, and that snapshot's schema.
	Inspect func(db any, read func(kv.Reader, *catalog.Schema) error) error

	// KeysRead returns how many keys a *sett.Tx has read so far.
	KeysRead func(tx any) int64
)
