package local

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/lsm"
)

// A gate holds each write to the tree until the test lets it pass or fails it.
type gate struct {
	arrived chan int // the number of commits in the write
	verdict chan error
}

// gateWrites lets a failed write reach the tree, as a failed sync does.
func gateWrites(s *store) gate {
	g := gate{arrived: make(chan int), verdict: make(chan error)}
	s.persist = func(c change) error {
		err := s.writeToTree(c)
		g.arrived <- len(c.batches)
		return errors.Join(err, <-g.verdict)
	}
	return g
}

func later(end func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- end() }()
	return result
}

// commitLater puts the n-th key, and commits in the background.
func commitLater(t *testing.T, s kv.Store, n int) <-chan error {
	tx := begin(t, s)
	putRange(t, tx, 'a', n, n+1, "value")
	return later(tx.Commit)
}

func TestWaitingCommitsShareOneWriteAndShowOnlyAfterIt(t *testing.T) {
	s := openStore(t, kv.Options{})
	g := gateWrites(s)
	wake := make(chan struct{}, 1)
	defer s.Watch([]byte("a"), wake)()

	first := commitLater(t, s, 0)
	equal(t, "commits in the first write", 1, <-g.arrived)
	var answers []<-chan error
	for n := 1; n <= 7; n++ {
		answers = append(answers, commitLater(t, s, n))
	}
	reading := begin(t, s)
	equal(t, "what the next writer sees", map[string]int{"value": 8}, valuesIn(t, reading, 'a'))
	answers = append(answers, later(reading.Rollback), later(begin(t, s).Commit))
	equal(t, "what a snapshot sees", map[string]int{}, valuesIn(t, snap(t, s), 'a'))
	equal(t, "early answers and signals", 0, len(first)+len(wake))

	g.verdict <- nil
	check(t, <-first)
	equal(t, "commits in the second write", 7, <-g.arrived)
	equal(t, "what a snapshot sees", map[string]int{"value": 1}, valuesIn(t, snap(t, s), 'a'))
	for _, answer := range answers {
		equal(t, "early answers", 0, len(answer))
	}

	g.verdict <- nil
	for _, answer := range answers {
		check(t, <-answer)
	}
	equal(t, "what a snapshot sees", map[string]int{"value": 8}, valuesIn(t, snap(t, s), 'a'))
}

// commitWaived puts the n-th key, and commits it in the background without a sync.
func commitWaived(t *testing.T, s kv.Store, n int) <-chan error {
	tx := begin(t, s)
	putRange(t, tx, 'a', n, n+1, "value")
	tx.WaiveSync()
	return later(tx.Commit)
}

func isSynced(s *store) bool { return s.tree.IsSynced(s.visible.Load().ts) }

func TestAGroupIsSyncedUnlessAllItsCommitsWaiveThat(t *testing.T) {
	type committer func(*testing.T, kv.Store, int) <-chan error
	for name, group := range map[string][]committer{
		"all waive":          {commitWaived, commitWaived},
		"the first does not": {commitLater, commitWaived},
		"the last does not":  {commitWaived, commitLater},
	} {
		s := openStore(t, kv.Options{Dir: t.TempDir()})
		g := gateWrites(s)
		answers := []<-chan error{commitWaived(t, s, 0)}
		<-g.arrived
		for n, commit := range group {
			answers = append(answers, commit(t, s, 1+n))
		}
		holder := begin(t, s) // returns once they are queued
		g.verdict <- nil
		equal(t, "commits in the write", len(group), <-g.arrived)
		equal(t, name+": synced before it is visible", name != "all waive", s.tree.IsSynced(s.tree.Newest()))
		g.verdict <- nil
		for _, answer := range answers {
			check(t, <-answer)
		}
		equal(t, "what a snapshot sees", map[string]int{"value": 3}, valuesIn(t, snap(t, s), 'a'))
		check(t, holder.Rollback())
	}
}

func TestATransactionThatReadWaivedCommitsEndsWithTheirSync(t *testing.T) {
	s := openStore(t, kv.Options{Dir: t.TempDir(), SpillBytes: 1000})
	for _, writes := range []int{0, 1, 100} { // the last spills
		for _, end := range []func(kv.Tx) error{kv.Tx.Commit, kv.Tx.Rollback} {
			for _, waives := range []bool{true, false} {
				check(t, <-commitWaived(t, s, 0))
				equal(t, "synced after a waived commit", false, isSynced(s))
				tx := begin(t, s)
				if putRange(t, tx, 'b', 0, writes, "value"); waives {
					tx.WaiveSync()
				}
				check(t, end(tx))
				equal(t, "synced after the next transaction", !waives, isSynced(s))
			}
		}
	}
}

func TestGroupIsCutAtBadgersLimit(t *testing.T) {
	s := openStore(t, kv.Options{})
	g := gateWrites(s)
	answers := []<-chan error{commitLater(t, s, 0)}
	<-g.arrived
	keys := s.spillSize() * 2 / 3 / (lsm.EntryOverhead + 10)
	for _, space := range []byte("bcd") {
		tx := begin(t, s)
		putRange(t, tx, space, 0, keys, "")
		answers = append(answers, later(tx.Commit))
	}
	for range 3 {
		g.verdict <- nil
		equal(t, "commits in the write", 1, <-g.arrived)
	}
	g.verdict <- nil
	for _, answer := range answers {
		check(t, <-answer)
	}
	equal(t, "values", map[string]int{"": keys}, valuesIn(t, snap(t, s), 'd'))
}

var errSync = errors.New("sync failed")

func TestFailedSyncFailsAllThatDependsOnIt(t *testing.T) {
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 10, 11, "durable") })
	g := gateWrites(s)
	failing := commitLater(t, s, 0)
	<-g.arrived
	queued, reading := commitLater(t, s, 1), later(begin(t, s).Rollback)
	open := begin(t, s)
	putRange(t, open, 'a', 2, 3, "value")

	g.verdict <- errSync
	fails(t, "the commit", <-failing, errSync)
	fails(t, "the commit behind it", <-queued, errSync)
	fails(t, "the transaction that read it", <-reading, errSync)
	fails(t, "the open transaction", open.Commit(), errSync)
	_, err := s.Begin(t.Context())
	fails(t, "Begin", err, errSync)
	equal(t, "what a snapshot sees", map[string]int{"durable": 1}, valuesIn(t, snap(t, s), 'a'))
}

func TestCloseWritesTheCommitsThatItHasAccepted(t *testing.T) {
	opts := kv.Options{Dir: t.TempDir()}
	s := openStore(t, opts)
	g := gateWrites(s)
	first := commitLater(t, s, 0)
	<-g.arrived
	second := commitLater(t, s, 1)
	begin(t, s) // returns once the second is queued
	closed := later(s.Close)
	<-s.closing
	g.verdict <- nil
	<-g.arrived
	g.verdict <- nil
	check(t, errors.Join(<-first, <-second, <-closed))
	equal(t, "values", map[string]int{"value": 2}, valuesIn(t, snap(t, openStore(t, opts)), 'a'))
}

func TestWritersGetTheTurnInOrderOfArrival(t *testing.T) {
	s := openStore(t, kv.Options{})
	holder := begin(t, s)
	impatient, giveUp := context.WithCancel(t.Context())
	var order []int
	var writers sync.WaitGroup
	awaitLine := func(length int) {
		eventually(t, "the line has its length", func() bool {
			return s.turn.Waiting() == length
		})
	}
	for n := range 5 {
		ctx := t.Context()
		if n == 2 {
			ctx = impatient
		}
		writers.Go(func() {
			if tx, err := s.Begin(ctx); err == nil {
				order = append(order, n)
				check(t, tx.Commit())
			}
		})
		awaitLine(n + 1)
	}
	giveUp()
	awaitLine(4)
	check(t, holder.Commit())
	writers.Wait()
	equal(t, "order", []int{0, 1, 3, 4}, order)
}
