// Package kv is the interface of a store of ordered bytes: snapshots for readers, one writer
// at a time, savepoints, and transactions of any size. Package local implements it on Badger,
// and package kvtest checks any implementation.
//
//	tx, _ := store.Begin(ctx)
//	tx.Put([]byte("k"), []byte("v"))
//	tx.Commit()                       // returns once the write is durable
//	snapshot, _ := store.Snapshot()
//	snapshot.Get([]byte("k"))         // "v", whatever commits later
//
// This package is the engine's inside and may change.
package kv

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/settdb/sett/internal/clock"
)

const (
	// MinKeyByte is the lowest first byte of a key. The store keeps its own records below it.
	MinKeyByte = 0x30
	// MaxKeySize is the length of the longest key, in bytes.
	MaxKeySize = 32 << 10
	// MaxLoadedValue is the length of the longest value that Load takes.
	MaxLoadedValue = 64 << 10
	// DefaultBusyTimeout holds where the options give none.
	DefaultBusyTimeout = 10 * time.Second
	// DefaultLeafCache is the Options.LeafCache of a database that asks for no other.
	DefaultLeafCache = 256 << 20
)

// ErrKeyTooLong refuses a write whose key is longer than MaxKeySize. Reads just do not find such a key.
var ErrKeyTooLong = errors.New("key is too long")

// Options configure a store's opening. The zero value is a store in memory.
type Options struct {
	// Dir is the store's folder, made if absent. Empty means in memory.
	Dir string
	// NoSync answers a commit before it reaches the disk: it survives a killed
	// process, but not a power cut.
	NoSync bool
	// BusyTimeout is how long a transaction may sit idle before the writers
	// behind it fail. Zero means ten seconds.
	BusyTimeout time.Duration
	// SpillBytes is the size at which a transaction's buffer moves to the disk.
	// Zero means the most that one atomic write holds, which is also the limit.
	SpillBytes int
	// LeafCache is the most memory, in bytes, that the store spends on copies of keys and values.
	// With zero it keeps only a little, about where deleted keys lie.
	LeafCache int64
	// Key encrypts the folder's files, unless it is nil. It has 16, 24 or 32 bytes.
	Key []byte
	// Logger gets the errors of background work. It may be nil.
	Logger *slog.Logger
	// FreeSpace returns the bytes left for the folder. Nil asks the file system.
	FreeSpace func() (int64, error)
	// Clock gives the commit log's entries their times. Nil means the system's.
	Clock clock.Clock
	// BeforeLock, unless it is nil, is called when the folder exists and is about to be locked.
	BeforeLock func()
	// FirstEpoch is the epoch until the first NewEpoch. It is for a store that takes another's place under the same readers.
	FirstEpoch uint64
}

// Counters run from the store's opening.
type Counters struct {
	Commits  int64 // that wrote something
	KeysRead int64 // by snapshots and transactions that have ended
	Size     int64 // of the files now, in bytes and without their holes

	CacheUse        // by snapshots and transactions that have ended
	CacheSize int64 // now, in bytes

	TurnWaiters int64       // now
	TurnWaits   clock.Times // that have ended
	Syncs       clock.Times // of commits

	Snapshots      int64         // open now, without forks and views
	OldestSnapshot time.Duration // its age
}

// CacheUse counts the times that a reader looked for a leaf, which is a cached run of adjacent
// keys. A get looks once, and a scan once for each run that it enters. With no cache, both are zero.
type CacheUse struct{ Hits, Misses int64 }

// A Store is safe for concurrent use. Its readers, transactions and cursors each
// belong to one goroutine at a time; a transaction and its views count as one.
type Store interface {
	// Snapshot returns all that is durable now. It never waits.
	Snapshot() (Snapshot, error)
	// Begin waits for the writers' turn, first come first served. The transaction
	// sees every earlier commit, durable yet or not.
	Begin(ctx context.Context) (Tx, error)
	// Watch signals wake, without blocking, whenever a commit that put a key
	// with this prefix becomes visible, and when the store closes. It may also
	// signal without cause, if it began while a write was on its way to being visible.
	Watch(prefix []byte, wake chan<- struct{}) (stop func())
	// Load writes pairs without the writers' turn, as if they had been part of a
	// snapshot's state. It is not atomic. It is for a space that nobody else writes.
	// A key may be loaded once for each state, in the order of the states. A snapshot or
	// transaction that is already open may not see the pairs. In a store with a log, it waits for a transaction that has spilled.
	Load(at Snapshot, pairs []Pair) error
	// Forget frees what the store holds in memory about a space that is gone.
	Forget(space []byte)
	// Vacuum frees the space of all that is deleted or overwritten, while others read and write.
	// An open snapshot keeps its files until it closes. The store also vacuums by itself after many deletes.
	Vacuum(ctx context.Context) error
	// Waste estimates how many of the files' bytes are deleted keys, which Vacuum would free.
	Waste() int64
	// Log returns the store's commit log, which costs nothing until it is started.
	Log() Log
	// Counters reads no key.
	Counters() Counters
	// Close fails the readers and the transaction that are still open: their
	// later calls return an error.
	Close() error
}

// A Pair is a key with its value, or to be deleted.
type Pair struct {
	Key, Value []byte
	Delete     bool
}

// A Reader reads one state of the store. It keeps no key or range passed to it
// after the call returns.
type Reader interface {
	// Get returns a key's value, which the caller may keep but not change.
	Get(key []byte) (value []byte, found bool, err error)
	// Prefetch says that these keys will soon be got, which may make that quicker. It counts as no read.
	// It reports whether such hints are worth giving at present.
	Prefetch(keys [][]byte) bool
	// Scan opens a cursor that later writes do not affect.
	Scan(r Range, reverse bool) Cursor
	// Count returns the number of keys in r, which lies inside space, a key prefix.
	// The first use of a space reads it whole; later ones cost O(log n).
	//
	// No space may be a prefix of another. In a space that is ever counted, Put
	// must only add absent keys and Delete only remove present ones.
	Count(ctx context.Context, space []byte, r Range) (int64, error)
	// ScanFrom is Scan without its first skip keys, at the cost of Count.
	ScanFrom(ctx context.Context, space []byte, r Range, reverse bool, skip int64) Cursor
	// Divide cuts r into consecutive parts, of very roughly half a megabyte each. It reads no key.
	Divide(r Range) []Range
	// Fork returns a reader of the same state for another goroutine, or nil if the state is a
	// transaction's. When the fork closes, what it has read is added to this reader's counts.
	Fork() Snapshot
	// Direct returns a reader of the present state that reads every key from the tables and
	// logs, and uses nothing that the store remembers of them. It is for checks
	// and backups, which must not inherit a fault in what is remembered. It ends with r's snapshot or transaction.
	Direct() Reader
	// Epoch is the value of the latest NewEpoch that this state includes, or Options.FirstEpoch
	// if there was none since the store opened. It reads no key.
	Epoch() uint64
	// Timestamp places this state among the store's others. It grows with each write, and a transaction starts
	// at that of the commit before it. So a snapshot has a commit's writes if it lies beyond where that transaction started.
	Timestamp() uint64
	// KeysRead counts the keys looked up or stepped over so far, cached and dead ones too.
	// A transaction shares its count with its views.
	KeysRead() int64
	// CacheUse is shared as KeysRead is.
	CacheUse() CacheUse
}

// A Snapshot is a Reader whose state never changes.
type Snapshot interface {
	Reader
	// Close releases the snapshot and its open cursors. It may be called twice.
	Close()
}

// A Recycler is a Snapshot whose memory can serve a later one.
type Recycler interface {
	// Recycle is Close for a caller who knows that nobody will touch the snapshot again, or any cursor or fork of it.
	// It returns what KeysRead would.
	Recycle() (keysRead int64)
}

// A Cursor starts before its first key.
type Cursor interface {
	// Next moves to the next key. After false, check Err.
	Next() bool
	// Key is valid until Next or Close.
	Key() []byte
	// Value is valid until Next or Close. It is fetched only when asked for.
	Value() ([]byte, error)
	// NextBatch moves over as many keys as are at hand, up to len(batch), and sets the start of batch to
	// them and their values. Those are valid until the cursor next moves or closes. After zero, check Err.
	NextBatch(batch []Pair) int
	// Peek is NextBatch without the move, and counts as no read. It may give no keys though there are more.
	Peek(batch []Pair) int
	Err() error
	// Close may be called twice.
	Close()
}

// A Savepoint marks a state of its transaction.
type Savepoint int

// A Tx holds the writers' turn until Commit or Rollback, and reads its own writes.
type Tx interface {
	Reader
	// Put copies key and value. The value may be empty, or of any size. A write or a
	// commit that the disk has no room for returns ErrFull, and such a commit rolls back.
	// In a space that is ever counted, the key must be absent.
	Put(key, value []byte) error
	// Delete removes the key if it is there. In a space that is ever counted, it must be.
	Delete(key []byte) error
	// Incidental runs write, whose puts only keep a record of the transaction's deletions. They do not
	// count as growth, so a full disk that still has room for deletions has room for them too.
	Incidental(write func())
	// View freezes the transaction's present state. Later writes and RollbackTo
	// do not affect it; the transaction's end makes its reads fail.
	View() Snapshot
	// Savepoint is cheap enough to take before every statement.
	Savepoint() Savepoint
	// RollbackTo undoes all since s, which stays valid. Later savepoints are gone.
	RollbackTo(s Savepoint) error
	// Release forgets s and all later savepoints, and keeps their writes.
	Release(s Savepoint)
	// NewEpoch sets Epoch to a number that this open store has never used. It
	// commits and rolls back with the writes, so it can key a cache of stored data.
	NewEpoch() uint64
	// SetIdle says whether the transaction is waiting for its user. It starts busy.
	SetIdle(idle bool)
	// SetEviction spares the writers behind an idle transaction their ErrBusy. When the busy timeout has passed, evict
	// is called instead, perhaps many times. It must not block, and must have the transaction's user end it soon.
	SetEviction(evict func())
	// WaiveSync lets Commit return before the transaction is on the disk, as under NoSync. No other
	// transaction is the less durable for it: one that commits later with a sync makes this one durable too.
	WaiveSync()
	// Commit passes the turn on, then waits until all that the transaction read
	// and wrote is durable.
	Commit() error
	// Rollback undoes the writes, passes the turn on, and waits until all that the
	// transaction read is durable. After the transaction's end it does nothing.
	Rollback() error
}
