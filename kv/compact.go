package kv

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/y"
)

// A valve holds writes back where a compaction cannot bear them.
type valve struct {
	flushing sync.RWMutex // Badger refuses a write during a forced flush
	limit    atomic.Pointer[writeLimit]
}

// A writeLimit makes writers wait, from a count of bytes written until it is lifted.
type writeLimit struct {
	written int64
	lifted  chan struct{}
}

func (v *valve) enter(written int64) {
	if limit := v.limit.Load(); limit != nil && written > limit.written {
		<-limit.lifted
	}
	v.flushing.RLock()
}

func (v *valve) leave() { v.flushing.RUnlock() }

// compact rewrites every table without the versions that nobody sees at oldest or later.
// Badger has no call for that. Flatten merges the levels, but leaves out the memtable
// and any table that nothing overlaps, so each table first gets a key that does.
func (d *disk) compact(oldest uint64) error {
	defer d.gauge.remeasure()
	defer d.shelf.clear() // its iterators keep the old tables
	if _, tables := d.usage(); d.admit(tables) != nil {
		if err := d.admit(d.keptSize(oldest)); err != nil {
			return err
		}
	}
	var touches []write
	for _, table := range d.db.Tables() {
		touches = append(touches, write{stored: bytes.Clone(y.ParseKey(table.Left)), entry: entry{kind: absent}})
	}
	for batch := range slices.Chunk(touches, d.batchLimit()/(2*MaxKeySize)) {
		if err := d.write(beforeAll, batch); err != nil {
			return err
		}
	}
	// Flatten starts over at each flush, and would never end under steady writes.
	limit := &writeLimit{d.written.Load() + d.db.Opts().MemTableSize/2, make(chan struct{})}
	err := d.flush()
	d.valve.limit.Store(limit)
	defer close(limit.lifted)
	defer d.valve.limit.Store(nil)
	if err != nil {
		return err
	}
	return d.db.Flatten(1)
}

// flush empties the memtable and level 0, which Badger does only on its way to drop a live key.
func (d *disk) flush() error {
	d.valve.flushing.Lock()
	defer d.valve.flushing.Unlock()
	key := appendStored(nil, []byte{flushRecord})
	txn := d.db.NewTransactionAt(beforeAll, true)
	defer txn.Discard()
	if err := errors.Join(txn.Set(key, nil), txn.CommitAt(beforeAll, nil)); err != nil {
		return err
	}
	if err := errors.Join(dismissWitness(d.dir), d.db.DropPrefix(key)); err != nil {
		return err
	}
	return d.callWitness()
}

// keptSize is about the size of the tables after compact. It reads every key.
func (d *disk) keptSize(oldest uint64) (size int64) {
	it := d.everything.NewIterator(badger.IteratorOptions{AllVersions: true})
	defer it.Close()
	var settled []byte // the key whose version at oldest has been passed
	for it.Rewind(); it.Valid(); it.Next() {
		item := it.Item()
		if bytes.Equal(item.Key(), settled) {
			continue
		}
		if item.Version() <= oldest {
			if settled = item.KeyCopy(settled); item.IsDeletedOrExpired() {
				continue
			}
		}
		size += storedSize(item)
	}
	return size
}

// storedSize is about what a version takes in a table or a log.
func storedSize(item *badger.Item) int64 {
	const overhead = 20 // its timestamp, header and offset
	return item.EstimatedSize() + overhead
}
