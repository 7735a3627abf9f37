package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/cluster/memcoord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

func TestClosingHandsOverAtOnce(t *testing.T) {
	w := newWorld(t)
	w.coord.Lease = time.Hour
	primary, follower := w.pair()
	primary.put("a", "1")
	own := primary.lead()
	seen, err := follower.Term(t.Context())
	must(t, err)
	equal(t, seen.Primary == primary.Self() && seen.Number == own.Number && seen.Store == nil, true)
	is(t, put(follower.Store(), "b", "2"), kv.ErrFollowing)

	must(t, primary.Close())
	follower.put("b", "2")
	follower.expect("a", "1", "b", "2")
	equal(t, isClosed(own.Done) && isClosed(seen.Done), true)
	equal(t, primary.log.Has("is no longer the primary") && follower.log.Has("follows a primary") && follower.log.Has("is the primary"), true)
	_, termErr := primary.Term(t.Context())
	_, snapshotErr := primary.Store().Snapshot()
	for _, err := range []error{primary.Barrier(t.Context()), primary.Fresh(), primary.Await(t.Context(), 99), termErr, snapshotErr} {
		is(t, err, sqlerr.ErrClosed)
	}
}

func TestLosingThePrimaryAndItsDiskLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.timeout = time.Second
	primary, follower := w.pair()
	w.archiveAway()
	follower.link.Stall()
	primary.put("a", "1")
	tx, err := primary.lead().Store.Begin(t.Context())
	must(t, err)
	for pair := range slices.Chunk(bulk("unfinished", 30), 2) {
		must(t, tx.Put([]byte(pair[0]), []byte(pair[1])))
	}
	eventually(t, "parts are in the log", func() bool { return len(w.service.Data().Records) > 2 })
	primary.die()
	follower.link.Heal()
	follower.put("b", "2")
	follower.expect("a", "1", "b", "2")

	w.bucket.SetFaults(nil)
	w.archived() // so the new primary's Keeper has sent the old one's commit
	w.start().expect("a", "1", "b", "2")
	primary.link.Heal()
	primary.open().expect("a", "1", "b", "2")
}

func TestAPrimaryThatWasDeposedUnawaresAnswersNothing(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(kv.Tx) error{
		"a write":                      func(tx kv.Tx) error { return errors.Join(tx.Put([]byte("a"), []byte("stale")), tx.Commit()) },
		"a commit that writes nothing": kv.Tx.Commit,
		"a rollback":                   func(tx kv.Tx) error { return errors.Join(tx.Put([]byte("a"), []byte("stale")), tx.Rollback()) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			old, next := w.pair()
			term := old.lead()
			old.link.Stall()
			w.service.Depose()
			next.put("a", "new")

			tx, err := term.Store.Begin(t.Context())
			must(t, err)
			is(t, end(tx), kv.ErrFollowing)
			equal(t, isClosed(term.Done), true)
			old.link.Heal()
			old.expect("a", "new")

			must(t, next.Close())
			old.put("b", "2")
			is(t, put(term.Store, "c", "3"), kv.ErrFollowing)
			snapshot, err := term.Store.Snapshot()
			must(t, err)
			defer snapshot.Close()
			is(t, term.Store.Load(snapshot, []kv.Pair{{Key: []byte("c")}}), kv.ErrFollowing)
			old.expect("a", "new", "b", "2")
		})
	}
}

func TestOnlyATransactionThatWritesNothingAsksAQuestion(t *testing.T) {
	w := newWorld(t)
	m := w.start()
	store := m.lead().Store
	var questions atomic.Int64
	m.link.Intercept(func(s memcoord.Step) {
		if s == (memcoord.Step{Call: "End"}) {
			questions.Add(1)
		}
	})
	const times = 200 // far more than the node's own questions meanwhile, which come once a second
	for range times {
		must(t, put(store, "a", "1"))
	}
	equal(t, questions.Swap(0) < times/2, true)
	for range times {
		must(t, put(store))
	}
	equal(t, questions.Load() >= times, true)
}

func TestACommitWhoseAnswerIsLostIsUnknownAndCountsOnce(t *testing.T) {
	w := newWorld(t)
	w.timeout = time.Second / 2
	old, next := w.pair()
	store := old.lead().Store
	old.link.Intercept(func(s memcoord.Step) {
		if s == (memcoord.Step{Call: "Append", Answered: true}) {
			old.link.Cut()
		}
	})
	is(t, put(store, "a", "1"), sqlerr.ErrCommitUnknown)
	next.put("b", "2")
	old.link.Heal()
	old.expect("a", "1", "b", "2")
}

func TestATransactionPastTheBudgetIsRefusedWhole(t *testing.T) {
	w := newWorld(t)
	w.coord.Budget, w.keeper.Interval = 50_000, time.Hour
	primary, follower := w.pair()
	term := primary.lead()
	is(t, put(term.Store, bulk("large", 100)...), sqlerr.ErrFull, "budget")
	follower.expect()

	// These pass the budget only together, so each waits until the archive has taken the one before.
	for range 3 {
		must(t, put(term.Store, bulk("fits", 40)...))
	}
	follower.expect(bulk("fits", 40)...)
	equal(t, isClosed(term.Done), false)
}

func TestWritersThatOutrunASoundArchiveAreSlowedAndNotRefused(t *testing.T) {
	w := newWorld(t)
	w.coord.Budget, w.keeper.Keep = 10_000, time.Millisecond // so that checkpoints are due all the time
	store := w.start().lead().Store
	for range 100 {
		must(t, put(store, bulk("k", 6)...))
	}
}

func TestOnlyWhatTheArchiveHasConfirmedIsTrimmed(t *testing.T) {
	w := newWorld(t)
	w.coord.Budget, w.timeout = 20_000, time.Second
	primary, follower := w.pair()
	w.archiveAway()
	start, err := primary.Position(), error(nil)
	for err == nil {
		err = put(primary.lead().Store, bulk("k", 1)...)
	}
	is(t, err, sqlerr.ErrFull)
	follower.expect(bulk("k", 1)...)
	equal(t, w.service.Data().Trimmed, start)
	for _, m := range []*machine{primary, follower} {
		equal(t, m.Store().Log().Span().Trimmed.Number, start)
	}

	w.bucket.SetFaults(nil)
	w.archived()
	for _, m := range []*machine{primary, follower} {
		eventually(t, "the node's log is trimmed", func() bool { return m.Store().Log().Span().Bytes == 0 })
	}
	primary.put("more", "1")
}

func TestTheCoordinatorLearnsNothingOfAnEncryptedDatabase(t *testing.T) {
	t.Parallel()
	for name, key := range map[string][]byte{"plain": nil, "encrypted": []byte("0123456789abcdef")} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.key, w.keeper.Interval = key, time.Hour
			primary, follower := w.pair()
			primary.put("a telling key", "a telling value")
			follower.expect("a telling key", "a telling value")
			data, sum := w.service.Data(), primary.window.position().Sum
			stored := slices.Concat(data.Identity.Verifier, data.Identity.Details, data.Note, data.Records[0].Data)
			equal(t, bytes.Contains(stored, []byte("telling")), key == nil)
			equal(t, bytes.Contains(stored, primary.opts.Secret) || bytes.Contains(stored, binary.BigEndian.AppendUint64(nil, sum)) || data.End.Sum == sum, false)

			for _, change := range []func([]byte) []byte{func(d []byte) []byte { d[len(d)-1]++; return d }, func(d []byte) []byte { return d[:3] }} {
				changed := data.Records[0]
				changed.Data = change(slices.Clone(changed.Data))
				if _, err := follower.keys.unseal([]coord.Record{changed}); err == nil || !strings.Contains(err.Error(), "cannot be read") {
					t.Errorf("a changed record gives the error %v", err)
				}
			}
		})
	}
}

func TestANodeStandsOnlyWhenItCouldLead(t *testing.T) {
	w := newWorld(t)
	w.timeout = time.Second
	primary, full := w.start(), w.machine()
	var free atomic.Int64
	free.Store(1 << 40)
	full.opts.Store.FreeSpace = func() (int64, error) { return free.Load(), nil }
	primary.lead()
	free.Store(1 << 29) // from here on the store asks before each write
	full.open()
	free.Store(0)
	primary.put("a", "1")
	eventually(t, "the node meets its full disk", func() bool { return full.log.Has("cannot follow") })
	is(t, full.Barrier(t.Context()), sqlerr.ErrUnavailable, "too full")

	sound := w.start()
	must(t, primary.Close())
	sound.put("b", "2")
	equal(t, full.log.Has("is the primary"), false)
	free.Store(1 << 40)
	full.expect("a", "1", "b", "2")
}

func TestMembersHaveRolesPositionsAndLags(t *testing.T) {
	w := newWorld(t)
	primary, follower := w.pair()
	follower.link.Stall()
	for range 3 {
		primary.put("a", "1")
	}
	want := []Member{
		{Member: coord.Member{Node: primary.Self(), Position: 3, Time: primary.window.position().Time}, Primary: true, Self: true},
		{Member: coord.Member{Node: follower.Self(), Time: follower.window.position().Time}, Lag: 3},
	}
	slices.SortFunc(want, func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
	listed := func() bool { got, _ := primary.Members(t.Context()); return slices.Equal(got, want) }
	eventually(t, "both are listed", listed)
	must(t, follower.Close())
	want = slices.DeleteFunc(want, func(m Member) bool { return !m.Self })
	eventually(t, "the follower has gone", listed)
}
