package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

const (
	noteName = "archive"
	// checkTimeout is how long an archive that is away can hold up the opening of a database.
	checkTimeout = 2 * time.Second
)

// A note is what a database's folder remembers of its archive. Whether the folder may continue a
// history is decided by the log's checksums. The note only says where a new history would fork.
type note struct {
	Database string `json:"database"`
	// Archive is the URL at which a commit was last confirmed.
	Archive string `json:"archive,omitempty"`
	// Folder is the id of the history that has the log up to Confirmed.
	Folder    string             `json:"folder,omitempty"`
	Confirmed commitlog.Position `json:"confirmed,omitzero"`
	// Restored says that the folder has yet to start the history that follows its restore.
	Restored bool `json:"restored,omitempty"`
	// Kept says that the folder has had a Keeper.
	Kept bool `json:"kept,omitempty"`
}

func loadNote(log kv.Log) (n note, err error) {
	data, err := log.Note(noteName)
	if data == nil {
		return note{}, err
	}
	if err := json.Unmarshal(data, &n); err != nil {
		return note{}, fmt.Errorf("%w: its note about the archive is malformed: %w", sqlerr.ErrCorrupt, err)
	}
	return n, nil
}

func (n note) save(log kv.Log) error {
	data, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return log.SetNote(noteName, data)
}

// Keeps reports whether a log is being kept for an archive. That of a folder which has only been restored is not.
func Keeps(log kv.Log) bool {
	n, err := loadNote(log)
	return err == nil && n.Kept && log.Span().Started
}

// Check returns ErrForeign, sqlerr.ErrKey, bucket.ErrRefused or a DamageError if the log's database may not use the
// archive. It changes nothing. If the archive gives no answer within two seconds, it returns nil.
func (a *Archive) Check(ctx context.Context, log kv.Log) error {
	n, err := loadNote(log)
	if err != nil {
		return err
	}
	short, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	database, _, err := a.withTries(keeperTries).owner(short)
	switch {
	case err == nil && database != n.Database:
		return a.named(errForeign)
	case isRefusal(err) || asDamage(err) != nil:
		return a.named(err)
	}
	return ctx.Err()
}

// Adopt is for a new, empty store that takes the place of a lost one after Restore has returned ErrEmpty. The lost one may
// have claimed the archive and died before its first checkpoint, and the new one would then be refused for ever. Call it before Check.
func (a *Archive) Adopt(ctx context.Context, log kv.Log) error {
	s, err := a.survey(ctx)
	switch {
	case errors.Is(err, ErrEmpty):
		return nil
	case err != nil:
		return a.named(err)
	case s.newest > 0:
		return a.named(errForeign)
	}
	return note{Database: s.database}.save(log)
}

var errForeign = fmt.Errorf("%w: restore that one from it, or give this one a place of its own", ErrForeign)

// isRefusal reports whether somebody has to act before the archive will take this database's log.
func isRefusal(err error) bool {
	return errors.Is(err, ErrForeign) || errors.Is(err, sqlerr.ErrKey) || errors.Is(err, bucket.ErrRefused)
}
