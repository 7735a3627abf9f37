package local

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/backup"
	"github.com/settdb/sett/kv/local/leaf"
	"github.com/settdb/sett/kv/local/writebuf"
)

func TestARefusedWriteFailsWhatReadItAndThenWritingGoesOn(t *testing.T) {
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 10, 11, "durable") })
	count := func(r kv.Reader) int64 {
		n, err := r.Count(t.Context(), []byte{'a'}, whole('a'))
		check(t, err)
		return n
	}
	count(snap(t, s))
	arrived, refuse := make(chan struct{}), make(chan struct{})
	s.persist = func(change) error {
		close(arrived)
		<-refuse
		return sqlerr.ErrFull
	}
	refused := commitLater(t, s, 0)
	<-arrived
	queued := commitLater(t, s, 1)
	reading := later(begin(t, s).Rollback)
	open := begin(t, s)
	putRange(t, open, 'a', 2, 3, "value")
	close(refuse)
	fails(t, "the commit", <-refused, sqlerr.ErrFull)
	fails(t, "the queued commit", <-queued, sqlerr.ErrFull)
	fails(t, "a rollback that read them", <-reading, sqlerr.ErrFull)
	lost := open.(*tx)
	fails(t, "the open transaction", open.Commit(), sqlerr.ErrFull)

	s.persist = s.writeToTree
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 20, 25, "later") })
	equal(t, "values", map[string]int{"durable": 1, "later": 5}, valuesIn(t, snap(t, s), 'a'))
	equal(t, "count", 6, count(snap(t, s)))
	fails(t, "a late wait for a timestamp that is used again", s.awaitDurable(lost.era, lost.began.ts), sqlerr.ErrFull)
}

func TestARefusedSpillIsUndoneAndThenWritingGoesOn(t *testing.T) {
	for refused := range 4 {
		s := openStore(t, kv.Options{SpillBytes: 2000})
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 10, "durable") })
		var writes atomic.Int64
		s.persist = func(c change) error {
			if writes.Add(1) == int64(refused)+1 {
				return sqlerr.ErrFull
			}
			return s.writeToTree(c)
		}
		tx := begin(t, s)
		var err error
		for n := 0; err == nil; n++ {
			err = tx.Put(numbered('a', n), []byte("spilled"))
		}
		fails(t, "a put", err, sqlerr.ErrFull)
		check(t, tx.Rollback())
		check(t, s.Vacuum(t.Context()))
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 1000, 1001, "later") })
		equal(t, "values", map[string]int{"durable": 10, "later": 1}, valuesIn(t, snap(t, s), 'a'))
	}
}

func TestAFolderWithAnUnfinishedTransactionIsReadOnAFullDisk(t *testing.T) {
	var free atomic.Int64
	free.Store(1 << 29)
	opts := kv.Options{Dir: t.TempDir(), SpillBytes: 2000, FreeSpace: func() (int64, error) { return free.Load(), nil }}
	s := openStore(t, opts)
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 10, "durable") })
	putRange(t, begin(t, s), 'a', 0, 200, "spilled")
	free.Store(0)
	check(t, s.Close())

	s = openStore(t, opts)
	equal(t, "values", map[string]int{"durable": 10}, valuesIn(t, snap(t, s), 'a'))
	_, err := s.Begin(t.Context())
	fails(t, "Begin", err, sqlerr.ErrFull)
	free.Store(1 << 29)
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 1000, 1001, "later") })
	equal(t, "values with room", map[string]int{"durable": 10, "later": 1}, valuesIn(t, snap(t, s), 'a'))
}

func TestDirectReadsAndBackupsIgnoreAFalseLeaf(t *testing.T) {
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 10, "value") })
	update(t, s, func(tx kv.Tx) { deleteRange(t, tx, 'a', 3, 4) })
	s.cache.Add(leaf.NewFill(whole('a'), new(leaf.Run), s.written, false), func(uint64) ([][]writebuf.Write, bool) { return nil, true })
	misled := snap(t, s)
	equal(t, "values as remembered", map[string]int{}, valuesIn(t, misled, 'a'))
	equal(t, "values read directly", map[string]int{"value": 9}, valuesIn(t, misled.Direct(), 'a'))

	var saved bytes.Buffer
	check(t, backup.Write(t.Context(), misled, nil, &saved))
	dir := filepath.Join(t.TempDir(), "restored")
	check(t, Restore(t.Context(), kv.Options{Dir: dir}, &saved, func(kv.Store) error { return nil }))
	equal(t, "restored keys", 9, keysIn(t, dir))
}

func TestAVacuumThatCloseCutsOffFollowsTheNextOpening(t *testing.T) {
	opts := kv.Options{Dir: t.TempDir(), NoSync: true}
	s := openStore(t, opts)
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 2000, strings.Repeat("v", 10_000)) })
	update(t, s, func(tx kv.Tx) { deleteRange(t, tx, 'a', 1, 2000) })
	check(t, s.Close())
	s = openStore(t, opts)
	eventually(t, "the space is back", func() bool { return s.Counters().Size < 1<<20 })
	check(t, s.Close())
	if _, err := os.Stat(filepath.Join(opts.Dir, "SETT-VACUUM-DUE")); err == nil {
		t.Error("a vacuum is still due")
	}
}
