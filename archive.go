package sett

import (
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/engine"
)

// WaitForArchive returns once every commit that was answered before the call can be restored from the
// archive. While that is away, it waits until the context ends, and the error then names its last failure. It is
// PRAGMA wait_for_archive.
func (db *DB) WaitForArchive(ctx context.Context) error {
	_, err := db.Exec(ctx, "PRAGMA wait_for_archive")
	return err
}

// An ArchiveSource says what RestoreArchive restores. Only its URL is required.
type ArchiveSource struct {
	// URL is what the database's option archive was, such as "file:///backups/shop".
	URL string
	// At is the moment whose state is wanted. Zero means the latest commit.
	At time.Time
	// History is the number of the history to follow, as the shell's .archive lists them. Zero means the newest.
	History int
	// Progress, unless it is nil, is told now and then how many bytes have been read, out of about how many.
	Progress func(done, total int64)
}

// RestoreArchive makes a database of an archive, in the folder that dsn names, which must be absent or empty.
// It returns the time of that database's last commit. It changes nothing in the archive, and after an error the folder is as it was.
//
// A key opens an encrypted archive, and encrypts the new database.
func RestoreArchive(ctx context.Context, dsn string, from ArchiveSource, options ...Option) (time.Time, error) {
	config, err := configure(dsn, options)
	switch {
	case err != nil:
		return time.Time{}, err
	case config.ReadOnly:
		return time.Time{}, fmt.Errorf("%w: a restore cannot make a database with mode=ro", ErrReadOnly)
	}
	wanted := archive.RestoreOptions{At: from.At, History: from.History}
	if from.Progress != nil {
		wanted.Progress = func(p archive.Progress) { from.Progress(p.Done, p.Total) }
	}
	restored, err := engine.RestoreArchive(ctx, config, from.URL, wanted)
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(0, restored.Position.Time).UTC(), nil
}
