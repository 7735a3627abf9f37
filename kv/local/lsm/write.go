package lsm

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
)

// manyEntries is the number from which it pays to sort them. Badger's memtable takes keys in
// their own order much faster, but its transactions shuffle them, and its loader is slow to make.
const manyEntries = 256

// Commit stores entries atomically at the timestamp ts, whatever their own. The last entry of a key
// wins. With EntryOverhead added to each, they must keep within MaxWriteSize.
//
// After ErrFull nothing has been written, and the tree takes writes again once there is room.
// After any other error the entries may or may not be there, and the tree takes no more.
func (t *Tree) Commit(ts uint64, entries []Entry, durability Durability) error {
	if len(entries) < manyEntries {
		return t.write(ts, entries, durability, func() error { return t.commitFew(ts, entries) })
	}
	order := make([]int32, len(entries))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(bytes.Compare(entries[a].Key, entries[b].Key), int(a-b)) })
	return t.write(ts, entries, durability, func() error { return t.commitInOrder(ts, entries, order) })
}

// Append stores entries at their own timestamps, of which the highest is newest. It is fastest
// if they are in order. A crash may keep only the first of them; in all else it is as Commit.
func (t *Tree) Append(newest uint64, entries []Entry) error {
	return t.write(newest, entries, Synced, func() error {
		loader := t.db.NewKVLoader(1)
		for i := range entries {
			if err := load(loader, &entries[i], entries[i].Timestamp, 0); err != nil {
				return err
			}
		}
		return loader.Finish()
	})
}

// write is the one way into Badger. It finds the entries a log with room, has send write them, and syncs.
func (t *Tree) write(newest uint64, entries []Entry, durability Durability, send func() error) error {
	if err := t.Start(); err != nil {
		return err
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	if err := t.failed(); err != nil {
		return err
	}
	if l := t.current.Load(); l == nil || l.isFull() {
		if err := t.rotate(); err != nil {
			return err
		}
	}
	l := t.current.Load()
	if durability == Waived && t.syncsWrites() {
		var err error
		if durability, err = t.waive(l); err != nil {
			return err
		}
	}
	t.newest, l.used = max(t.newest, newest), true
	if err := send(); err != nil {
		return t.fail(err)
	}
	if l.measure(); durability == Synced && t.syncsWrites() {
		if err := t.syncLog(l); err != nil {
			return err
		}
	}
	var size int64
	for i := range entries {
		size += entries[i].Size()
	}
	t.written.Add(size)
	t.charge(size)
	return nil
}

// Size is about what an entry takes in a table or a log.
func (e *Entry) Size() int64 {
	const overhead = 20 // its timestamp, its header, and an offset or a checksum
	return int64(len(e.Key) + len(e.Value) + overhead)
}

func (t *Tree) commitFew(ts uint64, entries []Entry) error {
	txn := t.db.NewTransactionAt(ts, true)
	defer txn.Discard()
	for _, e := range entries {
		var err error
		if e.Deleted {
			err = txn.Delete(e.Key)
		} else {
			err = txn.SetEntry(badger.NewEntry(e.Key, e.Value).WithMeta(e.Meta))
		}
		if err != nil {
			return err
		}
	}
	return txn.CommitAt(ts, nil)
}

// commitInOrder logs what a transaction of Badger's would.
func (t *Tree) commitInOrder(ts uint64, entries []Entry, order []int32) error {
	loader := t.db.NewKVLoader(1)
	for i, at := range order {
		if i+1 < len(order) && bytes.Equal(entries[at].Key, entries[order[i+1]].Key) {
			continue
		}
		if err := load(loader, &entries[at], ts, flagInCommit); err != nil {
			return err
		}
	}
	return finishWith(loader, &pb.KV{Version: ts, Value: strconv.AppendUint(nil, ts, 10)})
}

// finishWith sends what the loader holds, with an entry that ends a commit.
func finishWith(loader *badger.KVLoader, end *pb.KV) error {
	end.Key, end.Meta = []byte(commitKey), []byte{flagEndsCommit}
	if err := loader.Set(end); err != nil {
		return err
	}
	return loader.Finish()
}

func load(loader *badger.KVLoader, e *Entry, ts uint64, flags byte) error {
	if e.Deleted {
		return loader.Set(&pb.KV{Key: e.Key, Version: ts, Meta: []byte{flags | flagDeleted}})
	}
	return loader.Set(&pb.KV{Key: e.Key, Version: ts, Value: e.Value, Meta: []byte{flags}, UserMeta: []byte{e.Meta}})
}
