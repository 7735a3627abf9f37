package sett

import (
	"context"
	"io"

	"github.com/settdb/sett/internal/engine"
)

// Backup writes the database as it is at the call to w, while others go on reading and
// writing. The backup has checksums, and is encrypted if the database has a key.
func (db *DB) Backup(ctx context.Context, w io.Writer) error { return db.database.Backup(ctx, w) }

// Restore makes a database of a backup, in the folder that dsn names, which must be
// absent or empty. After an error the folder is as it was.
//
// A key opens an encrypted backup, and encrypts the new database whatever the backup.
func Restore(ctx context.Context, dsn string, backup io.Reader, options ...Option) error {
	config, err := configure(dsn, options)
	if err != nil {
		return err
	}
	return engine.Restore(ctx, config, backup)
}
