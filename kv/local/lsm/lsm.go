// Package lsm keeps versions of keys in Badger, and stands between Badger's failures and the data.
//
// Badger is a log-structured merge tree. A write goes to a write-ahead log and to a sorted
// memtable. A full memtable is flushed to a table, an immutable sorted file in level 0. A
// compaction merges tables into a deeper level, and drops the versions that nobody needs. The
// manifest lists the tables.
//
// Badger takes those steps by itself, and does not survive the failure of some. So this package
// leaves it the steps, and takes the decisions:
//
//   - It starts each new log, when there is room for one, and deletes the old ones (log.go).
//   - It writes to the log and the memtable itself, and syncs (write.go and sync.go).
//   - It starts each compaction, checks the result, and undoes a bad one (compact.go).
//   - Readers never enter Badger. Each holds a FileSet, which no later step changes (fileset.go).
//   - It recovers after a crash before Badger sees the folder, and can read a folder that it
//     cannot write (recovery.go).
//
// No other package imports Badger, and internals.go lists all that this one knows of its inside.
//
// This package is the engine's inside and may change.
package lsm

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/ristretto/v2/z"
	"github.com/gofrs/flock"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

const (
	// MemtableSize is small, because Badger keeps a dozen table builders' buffers, each as
	// large as any table it has held.
	MemtableSize = 8 << 20
	// tableSize is about that of the tables which a compaction makes.
	tableSize = 2 << 20
	// levelCount includes level 0.
	levelCount = 7
	// MaxValueSize keeps every value out of Badger's value log, whose read errors Badger swallows.
	MaxValueSize = 128<<10 - 1
	// Origin is a timestamp below every write's, so a deletion there hides nothing.
	Origin = 1
)

// An Entry is one version of a key.
type Entry struct {
	Key, Value []byte
	Timestamp  uint64
	Meta       byte // for the caller's own use
	Deleted    bool
}

// Options configure Open. The zero value is a tree in memory.
type Options struct {
	Dir       string
	NoSync    bool
	Key       []byte       // encrypts the files, unless it is nil
	Logger    *slog.Logger // may be nil
	FreeSpace func() (int64, error)
	// CacheSize is that of the caller's cache. A tree that fits is read only once, so it is not compacted for its readers' sake.
	CacheSize int64
	// BeforeLock is as in kv.Options.
	BeforeLock func()
}

// A Tree is safe for concurrent use. Its locks are taken in the order in which they stand here.
type Tree struct {
	opts   Options // with an absolute Dir, and a Logger
	lock   *flock.Flock
	folder *os.File // kept open, so that syncing it needs no descriptor

	compacting sync.Mutex // held through a compaction, or a whole vacuum
	writing    sync.Mutex // held through a write, a change of logs, or the start
	retiring   sync.Mutex // held while flushed logs are deleted

	mu         sync.Mutex
	logs       []*log      // not yet deleted, oldest first
	compaction *compaction // under way, or nil

	// Badger starts once the folder can be written. These are set before started is.
	started atomic.Bool
	db      *badger.DB
	inside  *internals

	files   atomic.Pointer[FileSet]
	current atomic.Pointer[log] // the one that takes writes, or nil
	newest  uint64              // the highest timestamp written; guarded by writing
	nextLog int                 // the number of the next log; guarded by writing
	record  []byte              // holds each write on its way to the log; guarded by writing
	// syncedUpTo is the highest timestamp before the waived commits that await a sync, or else allSynced.
	syncedUpTo atomic.Uint64
	syncFile   func(*z.MmapFile) error // is syncMapped. Tests follow the syncs of commits here.
	syncs      clock.Tally
	held       heldTables
	horizon    atomic.Uint64
	written    atomic.Int64 // about the bytes of all writes so far
	// writtenAtHorizon is that count when the horizon last moved.
	writtenAtHorizon atomic.Int64
	failure          atomic.Pointer[error]

	flushFailure        atomic.Pointer[error] // the latest
	flusherGone         bool                  // guarded by Badger's lock on its memtables
	unexplainedFailures atomic.Int32          // of flushes, in a row
	gauge               gauge
	throttle            throttle

	levelZeroWanted atomic.Bool   // level 0 is due, however few its tables
	flushed         chan struct{} // wakes the compactor
	closing         chan struct{}
	leaving         atomic.Bool               // no more compactions start by themselves
	deadline        atomic.Pointer[time.Time] // after which the one under way is given up
	background      sync.WaitGroup
}

// Open opens or creates a tree. If a folder that holds one cannot be written, or lacks room,
// the tree opens all the same. It can then be read, and Start says why not written.
func Open(opts Options) (_ *Tree, err error) {
	if err := cmp.Or(checkBadgerVersion(), kv.CheckEncryptionKey(opts.Key)); err != nil {
		return nil, err
	}
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	t := &Tree{opts: opts, newest: Origin, syncFile: syncMapped, flushed: make(chan struct{}, 1), closing: make(chan struct{})}
	t.syncedUpTo.Store(allSynced)
	if opts.Dir == "" {
		return t, t.startBadger(0)
	}
	if t.opts.Dir, err = filepath.Abs(opts.Dir); err != nil { // the process may change its directory
		return nil, err
	}
	if t.lock, err = claimFolder(t.opts.Dir, opts.BeforeLock); err != nil {
		return nil, explain(err)
	}
	if t.folder, err = os.Open(t.opts.Dir); err == nil {
		err = t.openFolder()
	}
	if err != nil {
		return nil, errors.Join(explain(err), t.unlock())
	}
	return t, nil
}

func (t *Tree) openFolder() error {
	found, err := inspect(t.opts)
	if err != nil {
		return err
	}
	if err = t.start(found); err == nil || found.isNew() {
		found.close()
		return err
	}
	t.opts.Logger.Warn("the database opens for reading only", "error", err)
	t.newest = max(t.newest, found.newest())
	t.install(found.fileSet(t))
	return nil
}

// Start returns nil if the tree takes writes. If it opened for reading only, Start tries again.
func (t *Tree) Start() error {
	if t.started.Load() {
		return t.failed()
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.started.Load() || t.isClosing() {
		return t.failed()
	}
	// This comes first, since an inspection reads the whole folder.
	files := t.files.Load()
	if err := t.admitStart(len(files.tables()), files.memtableBytes()); err != nil {
		return err
	}
	found, err := inspect(t.opts)
	if err != nil {
		return explain(err)
	}
	defer found.close()
	return t.start(found)
}

func (t *Tree) start(found *contents) error {
	if err := t.admitStart(len(found.tables), found.logBytes()); err != nil {
		return err
	}
	if err := found.repair(t.folder); err != nil {
		return explain(err)
	}
	return explain(t.startBadger(found.highestID))
}

// startBadger opens a folder that has no logs. New tables get ids above highestID.
func (t *Tree) startBadger(highestID uint64) (err error) {
	if t.db, err = badger.OpenManaged(t.badgerOptions()); err != nil {
		return err
	}
	t.inside = internalsOf(t.db)
	t.inside.reserveIDsUpTo(highestID)
	t.newest = max(t.newest, t.db.MaxVersion())
	if err := t.adoptFirstLog(); err != nil {
		return errors.Join(err, t.stopBadger())
	}
	t.refresh()
	t.started.Store(true)
	t.background.Go(t.compactInBackground)
	return nil
}

func (t *Tree) badgerOptions() badger.Options {
	config := badger.DefaultOptions(t.opts.Dir).
		WithLogger(listener{t}).
		WithMetricsEnabled(false).
		WithDetectConflicts(false).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithMemTableSize(MemtableSize).
		WithNumMemtables(maxUnflushed).
		WithBaseTableSize(tableSize).
		WithMaxLevels(levelCount).
		WithValueThreshold(MaxValueSize + 1).
		WithValueLogFileSize(1 << 20).
		// This package compacts, throttles, syncs and locks in Badger's place.
		WithNumCompactors(0).
		WithNumLevelZeroTablesStall(1 << 30).
		WithSyncWrites(false).
		WithBypassLockGuard(true)
	config.TableSizeMultiplier = 1
	if t.inMemory() {
		return config.WithInMemory(true)
	}
	config = config.WithBaseLevelSize(64 << 20) // so that it holds what level 0 gives it at once
	if t.opts.Key != nil {
		config = config.WithEncryptionKey(t.opts.Key).WithBlockCacheSize(blockCacheSize).WithIndexCacheSize(indexCacheSize).
			WithEncryptionKeyRotationDuration(dataKeyLife())
	}
	return config
}

func (t *Tree) inMemory() bool { return t.opts.Dir == "" }

func (t *Tree) isClosing() bool {
	select {
	case <-t.closing:
		return true
	default:
		return false
	}
}

// fail ends all writing, after a failure that leaves the state of the files in doubt.
func (t *Tree) fail(cause error) error {
	if t.failure.CompareAndSwap(nil, &cause) {
		t.opts.Logger.Error("storage failed, and takes no more writes", "error", cause)
	}
	return cause
}

func (t *Tree) failed() error {
	if failure := t.failure.Load(); failure != nil {
		return *failure
	}
	if t.isClosing() {
		return sqlerr.ErrClosed
	}
	return nil
}

// SetHorizon lets compactions drop the versions that no reader at ts or later would see.
// A FileSet that has been taken keeps its versions whatever the horizon.
func (t *Tree) SetHorizon(ts uint64) {
	t.horizon.Store(ts)
	t.writtenAtHorizon.Store(t.written.Load())
	if l := t.current.Load(); l != nil && ts <= l.after {
		l.horizon.Store(ts)
	}
}

// Newest returns the highest timestamp that has been written, or else Origin.
func (t *Tree) Newest() uint64 {
	t.writing.Lock()
	defer t.writing.Unlock()
	return t.newest
}

// Written counts about the bytes of all writes since the opening.
func (t *Tree) Written() int64 { return t.written.Load() }

// Close needs every FileSet to have been released. It takes no room on the disk that is not there.
func (t *Tree) Close() error {
	var err error
	if t.started.Load() {
		err = t.settle()
	} else {
		close(t.closing)
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	t.background.Wait()
	t.files.Load().release()
	if t.started.Load() {
		err = errors.Join(err, t.stopBadger(), makePrivate(t.opts.Dir))
	}
	if err = errors.Join(err, t.unlock()); err != nil {
		return fmt.Errorf("closing the database: %w", err)
	}
	return nil
}

// settle flushes the memtable if it can, so that the next opening has nothing to recover, and stops the compactor.
func (t *Tree) settle() error {
	t.StopCompacting()
	err := t.Sync(allSynced)
	if !t.inMemory() && t.failed() == nil {
		if err = t.flush(); errors.Is(err, sqlerr.ErrFull) {
			err = nil // the logs stay, and hold it all
		}
	}
	t.compactIfCrowded()
	close(t.closing)
	return err
}

// stopBadger closes Badger without its last flush, which it would try for ever on a full disk.
func (t *Tree) stopBadger() error {
	t.inside.detachMemtable()
	// Badger's Close ends with syncs of the folder, which need a descriptor and have nothing left to do.
	if err := t.db.Close(); err != nil {
		t.opts.Logger.Warn("storage warns", "warning", err)
	}
	return t.closeLogs()
}

func (t *Tree) unlock() error {
	if t.lock == nil {
		return nil
	}
	if t.folder != nil {
		_ = t.folder.Close() // it was only synced
	}
	return t.lock.Unlock()
}
