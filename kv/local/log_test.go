package local

import (
	"bytes"
	"context"
	"math"
	"sync"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/lsm"
)

func commitEach(tb testing.TB, s kv.Store, from, to int, value string) {
	for n := from; n < to; n++ {
		update(tb, s, func(tx kv.Tx) { putRange(tb, tx, 'a', n, n+1, value) })
	}
}

func reopen(t *testing.T, s *store, opts kv.Options) *store {
	check(t, s.Close())
	return openStore(t, opts)
}

func noteOf(t *testing.T, s kv.Store, name string) []byte {
	note, err := s.Log().Note(name)
	check(t, err)
	return note
}

func TestTrimsAndNotesTakeNoTurnLookLikeNoCommitAndLast(t *testing.T) {
	opts := kv.Options{Dir: t.TempDir(), SpillBytes: 1000, Key: make([]byte, 16)}
	s := openStore(t, opts)
	check(t, s.Log().SetNote("early", []byte("before any commit")))
	check(t, s.Log().SetNote("empty", []byte{}))
	check(t, s.Log().Start(t.Context(), origin))
	commitEach(t, s, 0, 10, "value")
	end, before := s.Log().Span().End, snap(t, s).Timestamp()
	wake := make(chan struct{}, 1)
	s.Watch(nil, wake)
	for n := range byte(3) { // each version is in another level from the last, at the same timestamp
		check(t, s.Log().SetNote("note", []byte{n}))
		check(t, s.Log().SetNote("gone", []byte{n}))
		check(t, s.Log().Trim(origin.Number+uint64(n)))
		check(t, s.Vacuum(t.Context()))
		equal(t, "the note", []byte{n}, noteOf(t, s, "note"))
	}
	holder := begin(t, s)
	equal(t, "timestamps", []uint64{before, before}, []uint64{snap(t, s).Timestamp(), holder.Timestamp()})
	putRange(t, holder, 'a', 0, 100, "spilled")
	check(t, s.Log().SetNote("note", []byte("last")))
	check(t, s.Log().SetNote("gone", nil))
	check(t, s.Log().Limit(1<<20))
	check(t, s.Log().Trim(math.MaxUint64))
	equal(t, "signals", 0, len(wake))

	for range 2 {
		s = reopen(t, s, opts)
		equal(t, "the span", kv.LogSpan{Started: true, Trimmed: end, End: end}, s.Log().Span())
		equal(t, "notes", [][]byte{[]byte("before any commit"), {}, []byte("last"), nil},
			[][]byte{noteOf(t, s, "early"), noteOf(t, s, "empty"), noteOf(t, s, "note"), noteOf(t, s, "gone")})
		equal(t, "the limit", 1<<20, s.log.state.Limit)
		equal(t, "values", map[string]int{"value": 10}, valuesIn(t, snap(t, s), 'a'))
		equal(t, "bytes of entries", 0, entryBytes(s))
		check(t, s.Vacuum(t.Context()))
	}
	_, err := tryRead(s, end.Number-1)
	fails(t, "a read of what is trimmed", err, kv.ErrTrimmed)
	commitEach(t, s, 0, 1, "next")
	equal(t, "the next entry's parent", end.Sum, readLog(t, s, end.Number)[0].Parent)
}

func TestStartForgetsAnEarlierLogAndStopKeepsNone(t *testing.T) {
	opts := kv.Options{Dir: t.TempDir(), NoSync: true}
	s := openLogged(t, opts)
	commitEach(t, s, 0, 10, "first")
	check(t, s.Log().Start(t.Context(), origin))
	commitEach(t, s, 0, 2, "second")
	s = reopen(t, s, opts)
	entries := readLog(t, s, origin.Number)
	equal(t, "entries", 2, len(entries))
	equal(t, "it is the second log", true, bytes.Contains(entries[1].Writes, []byte("second")))

	check(t, s.Log().Stop(t.Context()))
	commitEach(t, s, 0, 2, "third")
	s = reopen(t, s, opts)
	equal(t, "the span", kv.LogSpan{}, s.Log().Span())
	equal(t, "bytes of entries", 0, entryBytes(s))
	_, _, err := s.Log().Checkpoint()
	fails(t, "Checkpoint", err, errNoLog)
}

func TestAnUndoThatSharesAGroupIsNotInItsEntry(t *testing.T) {
	s := openLogged(t, kv.Options{SpillBytes: 1000})
	commitEach(t, s, 0, 1, "old")
	undone := begin(t, s).(*tx)
	putRange(t, undone, 'a', 0, 23, "void")
	ts, err := undone.rollback() // which queues the undo, and does not write it
	check(t, err)
	undone.passTurn(true)
	commitEach(t, s, 1, 2, "new")
	check(t, undone.await(ts))
	entries := readLog(t, s, origin.Number+1)
	equal(t, "entries", 1, len(entries))
	equal(t, "its writes", encoded(string(numbered('a', 1)), 0, "new"), entries[0].Writes)
}

func TestNoWriteWithItsEntryPassesTheTreesLimits(t *testing.T) {
	s := openLogged(t, kv.Options{})
	follower, replay := openFollower(t, kv.Options{})
	for _, s := range []*store{s, follower} {
		s.persist = func(c change) error {
			size := 0
			for _, r := range c.records {
				if size += len(r.Key) + len(r.Value) + lsm.EntryOverhead; len(r.Value) > lsm.MaxValueSize {
					t.Errorf("a record has %d bytes", len(r.Value))
				}
			}
			for _, batch := range c.batches {
				size += newSpan(batch, 0).size
			}
			if size > lsm.MaxWriteSize {
				t.Errorf("a write has %d bytes", size)
			}
			return s.writeToTree(c)
		}
	}
	longest := func(n int) []byte { return append(numbered('a', n), make([]byte, kv.MaxKeySize-9)...) }
	var writers sync.WaitGroup
	for w := range 6 {
		writers.Go(func() {
			for _, writes := range []int{1, 4, 5, 13} {
				update(t, s, func(tx kv.Tx) {
					for n := range writes {
						check(t, tx.Put(longest(w*100+n), make([]byte, chunkSize+n%2)))
					}
				})
			}
		})
	}
	writers.Wait()
	var pairs []kv.Pair
	for n := range 10 {
		pairs = append(pairs, kv.Pair{Key: longest(1000 + n), Value: make([]byte, kv.MaxLoadedValue)})
	}
	check(t, s.Load(snap(t, s), pairs))
	check(t, replay.Apply(t.Context(), readLog(t, s, origin.Number)))
	sameContents(t, "the follower", contentsNow(t, s), contentsNow(t, follower))
}

func TestCheckpointsAgreeWithTheirPositionsWhileLoadsRaceCommits(t *testing.T) {
	s := openLogged(t, kv.Options{SpillBytes: 2000})
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	base, progress := snap(t, s), make(chan struct{})
	repeat := func(step func(n int)) {
		workers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				step(n)
				select {
				case progress <- struct{}{}:
				case <-ctx.Done():
				}
			}
		})
	}
	repeat(func(n int) { check(t, s.Load(base, []kv.Pair{{Key: numbered('x', n)}})) })
	repeat(func(n int) { update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 100*n, 100*n+1+n%2*50, "value") }) })

	taken := map[uint64]kv.Snapshot{}
	for range 8 {
		for range 10 {
			<-progress
		}
		snapshot, at, err := s.Log().Checkpoint()
		check(t, err)
		taken[at.Number] = snapshot
	}
	stop()
	workers.Wait()
	contentsNow(t, s) // the cache now has every loaded key
	follower, replay := openFollower(t, kv.Options{})
	for _, e := range readLog(t, s, origin.Number) {
		check(t, replay.Apply(t.Context(), []commitlog.Entry{e}))
		if snapshot := taken[e.Number]; snapshot != nil && e.Last {
			sameContents(t, "a checkpoint", contentsNow(t, follower), contentsOf(t, snapshot))
			delete(taken, e.Number)
		}
	}
	equal(t, "checkpoints at no commit", 0, len(taken))
}

func TestALoadRightAfterACheckpointIsNotInItThoughTheMemtableIsEmpty(t *testing.T) {
	opts := kv.Options{Dir: t.TempDir(), NoSync: true}
	s := openLogged(t, opts)
	for n := range 2 {
		check(t, s.Vacuum(t.Context()))
		checkpoint, _, err := s.Log().Checkpoint()
		check(t, err)
		check(t, s.Load(snap(t, s), []kv.Pair{{Key: numbered('x', n)}}))
		equal(t, "keys in the checkpoint", n, len(contentsOf(t, checkpoint)))
		s = reopen(t, s, opts)
	}
	equal(t, "keys and entries", []int{2, 2}, []int{len(contentsNow(t, s)), len(readLog(t, s, origin.Number))})
}

func TestWaivedCommitsAreSyncedBeforeTheyAreGivenOut(t *testing.T) {
	s := openLogged(t, kv.Options{Dir: t.TempDir()})
	for _, give := range []func(){
		func() { readLog(t, s, origin.Number) },
		func() { _, _, err := s.Log().Checkpoint(); check(t, err) },
	} {
		update(t, s, func(tx kv.Tx) { tx.WaiveSync(); putRange(t, tx, 'a', 0, 1, "waived") })
		equal(t, "synced before", false, s.tree.IsSynced(s.written))
		give()
		equal(t, "synced after", true, s.tree.IsSynced(s.written))
	}
}

func TestAwaitReturnsOnceSnapshotsHaveTheCommit(t *testing.T) {
	s := openLogged(t, kv.Options{})
	for n := range 50 {
		seen := later(func() error {
			err := s.Log().Await(t.Context(), origin.Number+uint64(n)+1)
			if _, found, _ := snap(t, s).Get(numbered('a', n)); !found {
				t.Errorf("commit %d is not there", n)
			}
			return err
		})
		commitEach(t, s, n, n+1, "value")
		check(t, <-seen)
	}
	waiting := later(func() error { return s.Log().Await(t.Context(), math.MaxUint64) })
	check(t, s.Close())
	fails(t, "Await", <-waiting, sqlerr.ErrClosed)
	fails(t, "Trim", s.Log().Trim(1), sqlerr.ErrClosed)
	_, err := tryRead(s, origin.Number)
	fails(t, "Read", err, sqlerr.ErrClosed)
}
