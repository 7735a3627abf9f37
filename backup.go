package sett

import (
	"context"
	"io"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/backup"
	"github.com/settdb/sett/kv/local"
)

// Backup writes the database as it is at the call to w, while others go on reading and
// writing. The backup has checksums, and is encrypted if the database has a key.
func (db *DB) Backup(ctx context.Context, w io.Writer) (err error) {
	defer sqlerr.Catch(&err)
	if db.closed.Load() {
		return ErrClosed
	}
	snapshot, err := db.engine.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return backup.Write(ctx, snapshot, db.engine.key, w)
}

// Restore makes a database of a backup, in the folder that dsn names, which must be
// absent or empty. After an error the folder is as it was.
//
// A key opens an encrypted backup, and encrypts the new database whatever the backup.
func Restore(ctx context.Context, dsn string, backup io.Reader, options ...Option) error {
	config, err := configure(dsn, options)
	if err != nil {
		return err
	}
	if config.readOnly {
		return errOpenedReadOnly
	}
	return local.Restore(ctx, config.store, backup, func(store kv.Store) error {
		e, err := newEngine(store)
		if err == nil {
			e.catalog.Close()
		}
		return err
	})
}
