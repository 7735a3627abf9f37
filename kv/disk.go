package kv

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/skl"
	"github.com/gofrs/flock"

	"github.com/settdb/sett/internal/sqlerr"
)

// The first bytes of the store's own records.
const (
	undoRecord  = 0x01 // the timestamp to go back to, while a transaction has spilled
	largeRecord = 0x02 // + key: the key has a chunked value
	chunkRecord = 0x03 // + key + number: a chunk of that value
	flushRecord = 0x04 // written only to be dropped
)

// beforeAll is a timestamp below every write's, so a deletion there hides nothing.
const beforeAll = 1

// A kind says what an entry holds. Badger keeps it as the user's meta byte.
type kind byte

const (
	plain   kind = iota
	chunked      // the value's length; its bytes are in chunk records
	absent       // a deleted key, or one never written
)

// An entry is the state of one key.
type entry struct {
	value []byte
	kind  kind
}

func (e entry) live() bool { return e.kind != absent }

// writeOverhead is added to the size of every write, so that writes within
// Badger's limit on bytes are within its limit on entries too.
const writeOverhead = skl.MaxNodeSize

// A disk is Badger in managed mode, in a folder or in memory.
type disk struct {
	db  *badger.DB
	dir string // empty in memory
	// everything sees all versions. Cursors choose among them, because Badger
	// would step over those too new for a reader one at a time.
	everything *badger.Txn
	lock       *flock.Flock // nil in memory

	written atomic.Int64 // the size of all writes so far
	gauge   gauge
	valve   valve
	shelf   shelf
}

func openDisk(opts Options) (*disk, error) {
	config := badger.DefaultOptions(opts.Dir).
		WithLogger(newBadgerLogger(opts.Logger)).
		WithMetricsEnabled(false).
		WithDetectConflicts(false).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithNumCompactors(2).
		// Badger keeps a dozen table builders' buffers, each as large as any table it has held.
		WithMemTableSize(8 << 20).
		WithNumMemtables(3). // that wait to be flushed
		WithNumLevelZeroTables(6).
		WithValueThreshold(2 * chunkSize). // so no value goes to the value log
		WithValueLogFileSize(1 << 20)
	config.TableSizeMultiplier = 1
	d := new(disk)
	var err error
	if opts.Dir == "" {
		config = config.WithInMemory(true)
	} else {
		if d.dir, err = filepath.Abs(opts.Dir); err != nil { // the process may change its directory
			return nil, err
		}
		config = config.WithDir(d.dir).WithValueDir(d.dir).
			WithBaseLevelSize(64 << 20). // so that it holds what level 0 gives it at once
			WithSyncWrites(!opts.NoSync).
			WithCompactL0OnClose(true)
		if opts.Key != nil {
			config = config.WithEncryptionKey(opts.Key).WithBlockCacheSize(blockCacheSize).WithIndexCacheSize(indexCacheSize)
		}
		if d.lock, err = claimFolder(d.dir, opts.Key); err != nil {
			return nil, err
		}
		if d.gauge.free = opts.FreeSpace; opts.FreeSpace == nil {
			d.gauge.free = func() (int64, error) { return freeSpace(d.dir) }
		}
		if err := d.gauge.admitOpening(d.dir); err != nil {
			return nil, errors.Join(err, d.unlock())
		}
	}
	if d.db, err = badger.OpenManaged(config); err != nil {
		return nil, errors.Join(err, d.unlock())
	}
	if err := d.callWitness(); err != nil {
		return nil, errors.Join(err, d.close())
	}
	d.everything = d.at(math.MaxUint64)
	return d, nil
}

// close waits in the background if the disk lacks the room for Badger's last flush.
func (d *disk) close() error {
	d.shelf.clear()
	finish := func() error { return errors.Join(dismissWitness(d.dir), d.db.Close(), makePrivate(d.dir), d.unlock()) }
	err := d.admit(0)
	if !errors.Is(err, sqlerr.ErrFull) || d.written.Load() == 0 && d.db.Levels()[0].NumTables == 0 {
		return finish()
	}
	go func() {
		for errors.Is(d.admit(0), sqlerr.ErrFull) {
			time.Sleep(100 * time.Millisecond)
		}
		_ = finish() // nobody is left to tell, and the logs hold all that a flush would have
	}()
	return fmt.Errorf("%w; no commit is lost, but the folder stays locked until there is room or the process ends", err)
}

func (d *disk) unlock() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Unlock()
}

// at reads the state at a timestamp. In managed mode it holds nothing to release.
func (d *disk) at(ts uint64) *badger.Txn {
	return d.db.NewTransactionAt(ts, false)
}

// batchLimit is the total size of the writes that one call of write may hold.
func (d *disk) batchLimit() int {
	return int(d.db.MaxBatchSize()) - 4*writeOverhead
}

// appendStored appends key as Badger holds it: with a zero byte at its end. That
// keeps the order, and lets a reverse seek to the bare key land just below all
// of the key's versions.
func appendStored(buf, key []byte) []byte {
	return append(append(buf, key...), 0)
}

func bareKey(stored []byte) []byte {
	return stored[: len(stored)-1 : len(stored)-1]
}

func lookUp(txn *badger.Txn, stored []byte) (entry, error) {
	item, err := txn.Get(stored)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return entry{kind: absent}, nil
	}
	if err != nil {
		return entry{}, fmt.Errorf("reading a key: %w", err)
	}
	return readItem(item, nil)
}

// entryOf returns an entry in the item's own buffer, which a later step of its iterator reuses.
func entryOf(item *badger.Item) (entry, error) {
	if item.IsDeletedOrExpired() {
		return entry{kind: absent}, nil
	}
	e := entry{kind: kind(item.UserMeta())}
	err := item.Value(func(value []byte) error { e.value = value; return nil })
	return e, err
}

// readItem copies an item's value into buf.
func readItem(item *badger.Item, buf []byte) (entry, error) {
	e, err := entryOf(item)
	e.value = append(buf[:0], e.value...)
	return e, err
}
