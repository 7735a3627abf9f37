// Package archive keeps a store's commit log, and checkpoints of its state, in a bucket, and restores from them.
//
// A checkpoint is a backup of the store at a position of the log. A segment is a run of the log's
// entries. A restore loads the last checkpoint before the wanted moment, and replays the segments after it.
//
// A history is one unbroken log, with its checkpoints. A folder that cannot continue the newest
// history, because it was restored, is behind, has diverged or has lost a part of its log, starts another:
//
//	history 1   C--s--s--s--C--s--s--s      C is a checkpoint and s a segment
//	history 2            \--s--C--s--s      restored to the fork, and then opened with the archive
//
// Histories and segments are numbered from one, and each is created only if its number is free. That
// is all the locking there is, and it needs no clock. The newest history has the highest number. Of two writers
// that want one segment, one finds the other's, and then either has the same commits in its own log and
// goes on after them, or has diverged. An upload whose answer was lost is the same case, and so are a cluster's old and new primaries.
//
// keeper.go starts the writing side, and restore.go the reading side. docs/format.md has the objects' names and bytes.
package archive

import (
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

var (
	// ErrEmpty says that the archive was reached, and holds nothing to restore yet.
	ErrEmpty = errors.New("the archive holds no database")
	// ErrForeign refuses a database that is not the archive's.
	ErrForeign = errors.New("the archive belongs to another database")
	// ErrOutside refuses a time or a history that cannot be restored. The message names the spans that can.
	ErrOutside = errors.New("the archive does not cover that")

	errMissing = errors.New("it is missing")
)

// A DamageError names an object that is missing, damaged or foreign. It is an sqlerr.ErrCorrupt.
type DamageError struct {
	Object string
	// LastGood is the last moment before the damage that can be restored, or zero if none is known.
	LastGood time.Time
	Cause    error
}

func (e *DamageError) Error() string {
	remains := "no earlier moment is known to be restorable"
	if !e.LastGood.IsZero() {
		remains = "the last moment before it that can be restored is " + showTime(e.LastGood)
	}
	return fmt.Sprintf("the archive's object %q cannot be used: %v; %s", e.Object, e.Cause, remains)
}

// Is hides the cause from errors.Is, since an object under another key does not mean that the caller's key is wrong.
func (e *DamageError) Is(target error) bool { return target == sqlerr.ErrCorrupt }

func asDamage(err error) *DamageError {
	damage, _ := errors.AsType[*DamageError](err)
	return damage
}

func isMissing(err error) bool {
	damage := asDamage(err)
	return damage != nil && errors.Is(damage.Cause, errMissing)
}

// showTime keeps every digit, so that a time from a message can be given to a restore.
func showTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func timeOf(nanoseconds int64) time.Time { return time.Unix(0, nanoseconds).UTC() }

// An Archive is safe for concurrent use.
type Archive struct {
	bucket bucket.Bucket
	name   string
	key    []byte

	tries    int           // of one request
	pause    time.Duration // before the second try; it then doubles
	patience time.Duration // with a request that makes no progress

	segmentSize int // at most fullSegment
}

// Open sends no request. The key is the database's, or nil.
func Open(url string, key []byte) (*Archive, error) {
	if err := kv.CheckEncryptionKey(key); err != nil {
		return nil, err
	}
	b, name, err := bucket.Open(url)
	if err != nil {
		return nil, err
	}
	return New(b, name, key), nil
}

// FolderOf returns the folder that an archive's URL names, if it names one.
func FolderOf(url string) (path string, ok bool) { return bucket.FolderOf(url) }

// New is Open for a bucket that is at hand. Messages call it by name.
func New(b bucket.Bucket, name string, key []byte) *Archive {
	return &Archive{bucket: b, name: name, key: key, tries: 10, pause: 10 * time.Millisecond, patience: 10 * time.Second, segmentSize: fullSegment}
}

// Close is called after the Close of the archive's Keeper.
func (a *Archive) Close() error { return a.bucket.Close() }

// String returns the URL, which holds no credentials.
func (a *Archive) String() string { return a.name }

// named is for the errors that leave the package.
func (a *Archive) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("archive %s: %w", a.name, err)
}

func (a *Archive) withTries(tries int) *Archive {
	other := *a
	other.tries = tries
	return &other
}
