package kv

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
)

// Badger's flags for an entry, as its logs and backups hold them.
const (
	flagDeleted    = 0x01
	flagInCommit   = 0x40
	flagEndsCommit = 0x80
)

// manyWrites is the number from which it pays to sort them. Badger's memtable takes keys
// in their own order much faster, but its transactions shuffle them, and its loader is slow to make.
const manyWrites = 256

// write stores batches atomically at a new timestamp. The last write of a key wins.
// A lone batch whose writes have cuts is stored at those instead, and not atomically.
func (d *disk) write(ts uint64, batches ...[]write) error {
	size, count := 0, 0
	for _, batch := range batches {
		size, count = size+sizeOf(batch), count+len(batch)
	}
	d.valve.enter(d.written.Add(int64(size)))
	defer d.valve.leave()
	defer d.shelf.clear()
	switch {
	case len(batches) == 1 && count > 0 && batches[0][0].cut != 0:
		return d.writeCuts(batches[0])
	case count >= manyWrites:
		return d.writeSorted(ts, batches, count)
	}
	txn := d.db.NewTransactionAt(ts, true)
	defer txn.Discard()
	for _, batch := range batches {
		for _, w := range batch {
			var err error
			if w.live() {
				err = txn.SetEntry(badger.NewEntry(w.stored, w.value).WithMeta(byte(w.kind)))
			} else {
				err = txn.Delete(w.stored)
			}
			if err != nil {
				return err
			}
		}
	}
	return txn.CommitAt(ts, nil)
}

// writeSorted logs what a transaction of Badger's would. Within batchLimit, the loader sends it all at once.
func (d *disk) writeSorted(ts uint64, batches [][]write, count int) error {
	type numbered struct {
		*write
		n int
	}
	writes := make([]numbered, 0, count)
	for _, batch := range batches {
		for i := range batch {
			writes = append(writes, numbered{&batch[i], len(writes)})
		}
	}
	slices.SortFunc(writes, func(a, b numbered) int { return cmp.Or(bytes.Compare(a.stored, b.stored), a.n-b.n) })
	loader := d.db.NewKVLoader(1)
	for i, w := range writes {
		if i+1 < len(writes) && bytes.Equal(w.stored, writes[i+1].stored) {
			continue
		}
		if err := w.load(loader, ts, flagInCommit); err != nil {
			return err
		}
	}
	end := pb.KV{Key: []byte(commitKey), Version: ts, Value: strconv.AppendUint(nil, ts, 10), Meta: []byte{flagEndsCommit}}
	if err := loader.Set(&end); err != nil {
		return err
	}
	return loader.Finish()
}

// writeCuts takes writes that are in order.
func (d *disk) writeCuts(writes []write) error {
	loader := d.db.NewKVLoader(1)
	for i := range writes {
		if err := writes[i].load(loader, writes[i].cut, 0); err != nil {
			return err
		}
	}
	return loader.Finish()
}

func (w *write) load(loader *badger.KVLoader, ts uint64, flags byte) error {
	if !w.live() {
		return loader.Set(&pb.KV{Key: w.stored, Version: ts, Meta: []byte{flags | flagDeleted}})
	}
	return loader.Set(&pb.KV{Key: w.stored, Version: ts, Value: w.value, Meta: []byte{flags}, UserMeta: []byte{byte(w.kind)}})
}
