package local

import (
	"errors"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

// A slowReplicator holds each append until the test gives its answer.
type slowReplicator struct {
	arrived chan commitlog.Entry
	answer  chan error
}

func leadSlowly(s *store) slowReplicator {
	r := slowReplicator{make(chan commitlog.Entry), make(chan error)}
	s.Log().Lead(r)
	return r
}

func (r slowReplicator) Append(e commitlog.Entry) error {
	r.arrived <- e
	return <-r.answer
}

func TestCommitsGatherAndAllElseGoesOnWhileAnAppendIsOnItsWay(t *testing.T) {
	s := openLogged(t, kv.Options{Dir: t.TempDir()})
	commitEach(t, s, 100, 102, "earlier")
	r := leadSlowly(s)
	answers := []<-chan error{commitLater(t, s, 0)}
	<-r.arrived
	for n := 1; n < 20; n++ {
		answers = append(answers, commitLater(t, s, n))
	}
	answers = append(answers, later(begin(t, s).Rollback))
	equal(t, "what a snapshot sees", map[string]int{"earlier": 2}, valuesIn(t, snap(t, s), 'a'))
	check(t, s.Log().Trim(origin.Number+1))
	check(t, s.Log().SetNote("note", []byte{1}))
	equal(t, "entries", 1, len(readLog(t, s, origin.Number+1)))

	syncs := s.Counters().Syncs
	r.answer <- nil
	second := <-r.arrived
	r.answer <- nil
	for _, answer := range answers {
		check(t, <-answer)
	}
	equal(t, "the end", second.Position(), s.Log().Span().End)
	equal(t, "syncs", syncs, s.Counters().Syncs)
}

func TestACheckpointDoesNotWaitForAnAppendAndLacksItsLoad(t *testing.T) {
	s := openLogged(t, kv.Options{Dir: t.TempDir()})
	commitEach(t, s, 100, 102, "earlier")
	r, at, before, key := leadSlowly(s), snap(t, s), s.Log().Span().End, []byte("loaded")
	loaded := later(func() error { return s.Load(at, []kv.Pair{{Key: key}}) })
	<-r.arrived
	checkpoint, position, err := s.Log().Checkpoint()
	check(t, err)
	defer checkpoint.Close()
	r.answer <- nil
	check(t, <-loaded)
	_, found, err := checkpoint.Get(key)
	check(t, err)
	equal(t, "the checkpoint's position", before, position)
	equal(t, "it has the load", false, found)
}

func TestOnlyACommitThatMayBeInTheLogIsInDoubt(t *testing.T) {
	for name, c := range map[string]struct{ answer, local, first, queued, next error }{
		"the log is full":     {answer: sqlerr.ErrFull, first: sqlerr.ErrFull, queued: sqlerr.ErrFull},
		"deposed":             {answer: kv.ErrFollowing, first: kv.ErrFollowing, queued: kv.ErrFollowing, next: kv.ErrFollowing},
		"no answer":           {answer: errors.New("timed out"), first: sqlerr.ErrCommitUnknown, queued: kv.ErrFollowing, next: kv.ErrFollowing},
		"the disk is full":    {local: sqlerr.ErrFull, first: sqlerr.ErrCommitUnknown, queued: kv.ErrFollowing, next: kv.ErrFollowing},
		"the disk has failed": {local: errSync, first: sqlerr.ErrCommitUnknown, queued: errSync, next: kv.ErrFollowing},
	} {
		t.Run(name, func(t *testing.T) {
			s := openLogged(t, kv.Options{})
			r := leadSlowly(s)
			s.persist = func(change) error { return c.local }
			first := commitLater(t, s, 0)
			entry := <-r.arrived
			reading, queued := later(begin(t, s).Commit), commitLater(t, s, 1)
			open := begin(t, s)
			r.answer <- c.answer
			err := <-first
			fails(t, "the commit", err, c.first)
			equal(t, "it is both refused and in doubt", false, isRefusal(err) && errors.Is(err, sqlerr.ErrCommitUnknown))
			fails(t, "a transaction that only read it", <-reading, c.queued)
			fails(t, "the queued commit", <-queued, c.queued)
			fails(t, "the open transaction", open.Commit(), c.queued)
			tx, err := s.Begin(t.Context())
			if fails(t, "the next Begin", err, c.next); err == nil {
				check(t, tx.Rollback())
			}

			s.persist = s.writeToTree
			s.Log().Follow()
			if err := replayOf(t, s).Apply(t.Context(), []commitlog.Entry{entry}); errors.Is(c.local, errSync) {
				fails(t, "a replay", err, errSync)
			} else {
				check(t, err)
				equal(t, "values", map[string]int{"value": 1}, valuesIn(t, snap(t, s), 'a'))
			}
		})
	}
}

func TestFollowAndCloseWaitForTheAppendThatIsOnItsWay(t *testing.T) {
	for _, closes := range []bool{false, true} {
		s := openLogged(t, kv.Options{})
		r := leadSlowly(s)
		first := commitLater(t, s, 0)
		entry := <-r.arrived
		var ended <-chan error
		if closes {
			ended = later(s.Close)
			<-s.closing
		} else {
			queued := commitLater(t, s, 1)
			defer func() { fails(t, "the queued commit", <-queued, kv.ErrFollowing) }()
			ended = later(func() error { s.Log().Follow(); return nil })
			eventually(t, "it follows", s.log.following.Load)
		}
		equal(t, "early returns", 0, len(ended))
		r.answer <- nil
		check(t, <-ended)
		equal(t, "the end", entry.Position(), s.Log().Span().End)
		check(t, <-first)
	}
}

func TestADeposedStoreDropsItsIdleTransactionFollowsAndLeadsAgain(t *testing.T) {
	var shared []commitlog.Entry
	record := appendFunc(func(e commitlog.Entry) error { shared = append(shared, e); return nil })
	catchUp := func(s *store, from int) {
		r := replayOf(t, s)
		check(t, r.Apply(t.Context(), shared[from:]))
		check(t, r.Close())
	}
	first, second := openLogged(t, kv.Options{SpillBytes: 1000}), openLogged(t, kv.Options{})
	second.Log().Follow()
	first.Log().Lead(record)
	commitEach(t, first, 0, 5, "first")
	idle := begin(t, first)
	putRange(t, idle, 'a', 0, 100, "void")
	idle.SetIdle(true)
	waiting := later(func() error { _, err := first.Begin(t.Context()); return err })
	at := snap(t, first)
	loading := later(func() error { return first.Load(at, []kv.Pair{{Key: []byte("x")}}) })
	eventually(t, "both wait for the turn", func() bool { return first.turn.Waiting() == 2 })
	first.Log().Follow()
	fails(t, "a writer in line", <-waiting, kv.ErrFollowing)
	fails(t, "a load", <-loading, kv.ErrFollowing)

	catchUp(second, 0)
	second.Log().Lead(record)
	commitEach(t, second, 3, 8, "second")
	second.Log().Follow()
	catchUp(first, 5)
	check(t, first.Vacuum(t.Context()))
	seen := len(shared)
	first.Log().Lead(record)
	check(t, first.Load(snap(t, first), []kv.Pair{{Key: []byte("y")}}))

	next := begin(t, first)
	fails(t, "the deposed transaction's write", idle.Put([]byte("a"), nil), kv.ErrFollowing)
	fails(t, "its commit", idle.Commit(), kv.ErrFollowing)
	behind := later(func() error { return begin(t, first).Rollback() })
	eventually(t, "the turn is still the new transaction's", func() bool { return first.turn.Waiting() == 1 })
	putRange(t, next, 'a', 8, 9, "third")
	check(t, errors.Join(next.Commit(), <-behind))
	catchUp(second, seen)
	equal(t, "values", map[string]int{"first": 3, "second": 5, "third": 1}, valuesIn(t, snap(t, first), 'a'))
	sameContents(t, "the other store", contentsNow(t, first), contentsNow(t, second))
	equal(t, "logs", readLog(t, first, origin.Number), readLog(t, second, origin.Number))
}
