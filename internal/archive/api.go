// Package archive keeps a store's commit log, and checkpoints of its state, in a bucket, and restores from them.
package archive

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

var (
	// ErrEmpty says that the archive was reached, and holds nothing to restore yet.
	ErrEmpty = errors.New("the archive holds no database")
	// ErrForeign refuses a database that is not the archive's.
	ErrForeign = errors.New("the archive belongs to another database")
	// ErrOutside refuses a time that cannot be restored. The message names the spans that can.
	ErrOutside = errors.New("the archive does not cover that time")

	errUnbuilt = errors.New("the archive is not built yet")
)

// A DamageError names an object that is missing, damaged or foreign. It is an sqlerr.ErrCorrupt.
type DamageError struct {
	Object string
	// LastGood is the last moment before the damage that can be restored, or zero if there is none.
	LastGood time.Time
	Cause    error
}

func (e *DamageError) Error() string { return e.Object }

// An Archive is safe for concurrent use.
type Archive struct{}

// Open sends no request. The key is the database's, or nil.
func Open(url string, key []byte) (*Archive, error) { return nil, errUnbuilt }

// New is Open for a bucket that is at hand. Messages call it by name.
func New(b bucket.Bucket, name string, key []byte) *Archive { return nil }

// Close is called after the Close of the archive's Keeper.
func (a *Archive) Close() error { return nil }

// String returns the URL, which holds no credentials.
func (a *Archive) String() string { return "" }

// KeeperOptions may all be zero.
type KeeperOptions struct {
	// Keep is how far back a restore can go. Zero means DefaultKeep.
	Keep time.Duration
	// LogLimit bounds the bytes of log that wait in the folder. Zero means DefaultLogLimit.
	LogLimit int64
	// Cluster is the identity of the cluster whose log this is, or empty for a lone database.
	Cluster string
	// Interval is the time between segments. Zero means a second.
	Interval time.Duration
	// Clock must agree with the times in the log. Nil means the system's.
	Clock  clock.Clock
	Logger *slog.Logger
}

// The defaults of KeeperOptions.
const (
	DefaultKeep     = 7 * 24 * time.Hour
	DefaultLogLimit = 1 << 30
)

// Check returns ErrForeign, sqlerr.ErrKey, bucket.ErrRefused or a DamageError if the log's database may not use the
// archive. It changes nothing. If the archive gives no answer within two seconds, it returns nil.
func (a *Archive) Check(ctx context.Context, log kv.Log) error { return errUnbuilt }

// Keep starts the log if it is not started, and a Keeper for it. It sends no request itself: call Check first.
func (a *Archive) Keep(ctx context.Context, log kv.Log, opts KeeperOptions) (*Keeper, error) {
	return nil, errUnbuilt
}

// A Keeper sends a log to the archive, and trims from it what the archive has confirmed.
type Keeper struct{}

// Status is what a Keeper knows.
type Status struct {
	// History is the one being written, or zero until the Keeper has reached the archive and that has a checkpoint.
	History int
	// Confirmed is the last commit that can be restored.
	Confirmed commitlog.Position
	// Lag is how long the oldest commit after Confirmed has waited, at most.
	Lag time.Duration
	// Err is the present trouble, or nil.
	Err error
	// GapFrom and GapTo bound the last span that cannot be restored because the log passed its limit, or are zero.
	GapFrom, GapTo time.Time
}

// Status reads no key and sends no request.
func (k *Keeper) Status() Status { return Status{} }

// Await returns once the commit of that number can be restored. So with zero it waits for the first checkpoint.
func (k *Keeper) Await(ctx context.Context, number uint64) error { return errUnbuilt }

// Close sends what is left until ctx ends, and returns an error if some remains. That stays in the log
// for the next Keeper. With a context that has ended, it stops at once.
func (k *Keeper) Close(ctx context.Context) error { return errUnbuilt }

// RestoreOptions may all be zero.
type RestoreOptions struct {
	// At is the moment to restore. Zero means the latest commit.
	At time.Time
	// History is the one to follow. Zero means the newest.
	History int
	// Cluster, unless empty, follows that cluster's newest history, for a node that joins it.
	Cluster string
	// Progress is called from the restoring goroutine.
	Progress func(Progress)
	// Accept may refuse the finished store before it is moved into place.
	Accept func(kv.Store) error
}

// Progress counts the bytes of the archive that have been read, out of an estimate.
type Progress struct{ Done, Total int64 }

// Restored says what a restore has made.
type Restored struct {
	History  int
	Position commitlog.Position
}

// Restore makes a store in to.Dir, which must be absent or empty. The store's log is started, and ends at the
// restored position. It writes nothing to the archive. After an error the folder is as it was.
func (a *Archive) Restore(ctx context.Context, to kv.Options, opts RestoreOptions) (Restored, error) {
	return Restored{}, errUnbuilt
}

// Entries yields, in batches for kv.Replay, what a cluster's newest history has after a position. The last commit may
// be unfinished. It ends with kv.ErrTrimmed if the history does not reach back that far, and kv.ErrDiverged if it has another commit there.
func (a *Archive) Entries(ctx context.Context, cluster string, after commitlog.Position) iter.Seq2[[]commitlog.Entry, error] {
	return func(yield func([]commitlog.Entry, error) bool) { yield(nil, errUnbuilt) }
}

// A Span is the time that one history covers.
type Span struct {
	History int
	// Parent is the history that this one left, at ForkedAt, or zero. Reason says why.
	Parent   int
	ForkedAt time.Time
	Reason   string
	From, To time.Time
}

// Spans returns the histories that can be restored, oldest first.
func (a *Archive) Spans(ctx context.Context) ([]Span, error) { return nil, errUnbuilt }

// Verify reads every object that a restore could need. It returns the spans, and joins a DamageError for each bad object.
func (a *Archive) Verify(ctx context.Context, progress func(Progress)) ([]Span, error) {
	return nil, errUnbuilt
}
