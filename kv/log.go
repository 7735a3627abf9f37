package kv

import (
	"context"
	"errors"
	"iter"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/commitlog"
)

// DefaultLogLimit is the bound on a log's bytes until Limit sets another.
const DefaultLogLimit = 1 << 30

var (
	// ErrTrimmed says that a log no longer holds the entries that were asked for.
	ErrTrimmed = errors.New("the commit log no longer reaches back that far")
	// ErrDiverged refuses an entry that does not follow the log's end.
	ErrDiverged = errors.New("the entry does not continue this commit log")
	// ErrFollowing refuses a write to a store that takes only what a log says. Nothing of that write is in any log.
	ErrFollowing = sqlerr.ErrNotPrimary
)

// A Log is a store's commit log. Once started, it gets every durable change, atomically with the
// change itself, and goes on doing so after the store is reopened. It is safe for concurrent use.
type Log interface {
	// Start begins a log whose end is at, which stands for the store's present state. It forgets any earlier log, and waits for the writers' turn.
	Start(ctx context.Context, at commitlog.Position) error
	// Stop forgets the log, and keeps none from now on. It waits for the writers' turn.
	Stop(ctx context.Context) error
	// Span reads no key.
	Span() LogSpan
	// Limit bounds the log's bytes, lastingly; zero stands for DefaultLogLimit. Past the bound, or when the disk is too full for a commit, the
	// store trims the log by itself. An unfinished commit may take as much again, and one that is larger is trimmed as it commits.
	Limit(bytes int64) error
	// Checkpoint returns a snapshot that is on the disk, and has exactly the commits up to a position.
	Checkpoint() (Snapshot, commitlog.Position, error)
	// Read yields the entries of the commits after a number, up to the end of the log at the call, with no void or
	// unfinished part. It first makes sure that they are on the disk, as far as the store's options allow. The caller may keep them.
	// It ends with ErrTrimmed if the log does not reach back that far, or a trim overtakes it, which may be in the middle of a commit.
	Read(after uint64) iter.Seq2[commitlog.Entry, error]
	// Await returns once new snapshots have the commit of that number.
	Await(ctx context.Context, number uint64) error
	// Trim forgets the commits up to a number, or to the end if that comes first. It takes no turn, and works in a store that follows.
	Trim(through uint64) error

	// Note returns what SetNote has stored under a name, or nil.
	Note(name string) ([]byte, error)
	// SetNote durably stores up to MaxLoadedValue bytes about this one folder, or removes them if they are nil.
	// Notes are in no log, snapshot or backup. It takes no turn, and works with no log and in a store that follows.
	SetNote(name string, note []byte) error

	// Follow makes all transactions and loads fail with ErrFollowing, the open one too, until Lead. It returns when
	// no commit is on its way, and does not wait for the open transaction's user. It is not remembered by the next opening.
	Follow()
	// Lead ends Follow. From then on each entry goes to r before it is written here, with no sync, since r has it.
	// The log must have been started, unless r is nil.
	Lead(r Replicator)
	// Replay is the way to write in a store that follows, or that is being restored. One is open at a time.
	Replay() (Replay, error)
}

// A LogSpan is what a log holds: the commits after Trimmed, up to End.
type LogSpan struct {
	Started      bool // or else all the rest is zero
	Trimmed, End commitlog.Position
	Bytes        int64
}

// A Replicator keeps a log elsewhere.
type Replicator interface {
	// Append must not wait for Follow, Lead or Replay, which wait for it.
	// It is called for one entry at a time, in order, and returns when the entry's fate is known. An error that is
	// ErrFull or ErrFollowing says that the entry will never be in the log. After any other, its commit fails with
	// ErrCommitUnknown. After any but ErrFull the store follows. So it does if it cannot write an entry that was appended.
	Append(commitlog.Entry) error
}

// A Replay applies another store's entries as ordinary transactions, so counts, the cache and watchers learn of them.
// If this store has a log, they must continue it, and are added to it as they are. It belongs to one goroutine.
type Replay interface {
	// Apply makes the commits that these entries complete visible, without a sync, and in as few transactions as it can.
	// An unfinished commit waits, on the disk if it is large, for later entries to complete it or void it.
	// An entry that is malformed or does not follow is refused, and the commits before it are applied. After any other
	// error the unfinished commit is void and some others may be missing: go on from the log's end.
	Apply(ctx context.Context, entries []commitlog.Entry) error
	// Close voids an unfinished commit.
	Close() error
}
