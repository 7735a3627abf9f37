package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/cluster/memcoord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

func TestThreeEmptyNodesAtOnceFoundOneCluster(t *testing.T) {
	w := newWorld(t)
	machines, errs := []*machine{w.machine(), w.machine(), w.machine()}, make([]error, 3)
	var proposing, opening sync.WaitGroup
	proposing.Add(len(machines))
	for i, m := range machines {
		m.link.Intercept(func(s memcoord.Step) {
			if s == (memcoord.Step{Call: "Found"}) {
				proposing.Done()
				proposing.Wait()
			}
		})
		opening.Go(func() { errs[i] = m.tryOpen() })
	}
	opening.Wait()
	must(t, errors.Join(errs...))
	term, err := machines[0].Term(t.Context())
	must(t, err)
	eventually(t, "one of them leads", func() bool {
		return slices.ContainsFunc(machines, func(m *machine) bool {
			term, _ = m.terms.get()
			return term != nil && term.Store != nil
		})
	})
	must(t, put(term.Store, "a", "1"))
	for _, m := range machines {
		m.expect("a", "1")
		equal(t, m.ClusterID(), w.service.Data().Identity.ID)
		snapshot, err := m.Store().Snapshot()
		must(t, err)
		_, found, _ := snapshot.Get([]byte(prepared))
		snapshot.Close()
		equal(t, found, true)
	}
	spans, err := machines[0].opts.Archive.Spans(t.Context())
	must(t, err)
	equal(t, len(spans), 1)
}

func TestAnExistingDatabaseFoundsACluster(t *testing.T) {
	for _, archived := range []bool{false, true} {
		t.Run(fmt.Sprint("archived=", archived), func(t *testing.T) {
			w := newWorld(t)
			founder := w.machine()
			founder.alone(func(store kv.Store) {
				if archived {
					keeper, err := founder.opts.Archive.Keep(t.Context(), store.Log(), w.keeper)
					must(t, err)
					defer func() { must(t, keeper.Close(t.Context())) }()
				}
				must(t, put(store, "old", "1"))
			})
			founder.open()
			w.start().expect("old", "1") // from the checkpoint alone
			founder.put("new", "2")
			w.start().expect("old", "1", "new", "2")
		})
	}
}

// abortOpening opens a node, which dies at the nth step that it takes in the coordinator or the archive.
// It reports whether there were that many before the cluster was founded.
func (w *world) abortOpening(m *machine, n int) (aborted bool) {
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	var mu sync.Mutex
	step := func() bool {
		mu.Lock()
		defer mu.Unlock()
		if n--; n == 0 && w.service.Data().Note == nil {
			aborted = true
			m.link.Cut()
			cancel()
		}
		return aborted
	}
	m.link.Intercept(func(s memcoord.Step) {
		if s.Call == "Found" || s.Call == "Campaign" || s.Call == "Publish" {
			step()
		}
	})
	w.bucket.SetFaults(func(method, _ string) buckettest.Fault {
		if method == "Create" && step() {
			return buckettest.Drop
		}
		return buckettest.None
	})
	opts := m.opts
	opts.Timeout = time.Second / 2 // for which it tries to resign
	if node, err := Open(ctx, opts); err == nil {
		must(w.t, node.Close())
	}
	m.link = w.service.Link()
	w.bucket.SetFaults(nil)
	return aborted
}

func TestAFounderMayDieAtAnyStep(t *testing.T) {
	t.Parallel()
	const steps = 8 // two each to found and to campaign, three objects, and the publishing
	for step := 1; step <= steps; step++ {
		t.Run(fmt.Sprint("new database, step ", step), func(t *testing.T) {
			w := newWorld(t)
			founder := w.machine()
			equal(t, w.abortOpening(founder, step), true)
			w.start().put("a", "1")
			founder.open().expect("a", "1")
		})
		t.Run(fmt.Sprint("existing database, step ", step), func(t *testing.T) {
			w := newWorld(t)
			founder := w.machine()
			founder.alone(func(store kv.Store) { must(t, put(store, "old", "1")) })
			equal(t, w.abortOpening(founder, step), true)
			founder.open().put("a", "1")
			w.start().expect("old", "1", "a", "1")
		})
	}
}

func TestAnEmptyNodeDoesNotFinishFoundingOnAnothersData(t *testing.T) {
	w := newWorld(t)
	founder, empty := w.machine(), w.machine()
	founder.alone(func(store kv.Store) { must(t, put(store, "old", "1")) })
	equal(t, w.abortOpening(founder, 2), true)
	empty.opts.Timeout = 200 * time.Millisecond
	is(t, empty.tryOpen(), sqlerr.ErrUnavailable, "must be started again")
	equal(t, len(w.bucket.Objects()), 0)
}

func TestAProposalThatLosesLeavesALoneDatabase(t *testing.T) {
	w := newWorld(t)
	loser, winner := w.machine(), w.machine()
	loser.alone(func(store kv.Store) { must(t, put(store, "old", "1")) })
	loser.link.Intercept(func(s memcoord.Step) {
		if s == (memcoord.Step{Call: "Found"}) {
			winner.open()
		}
	})
	is(t, loser.tryOpen(), ErrForeign, "holds other data")
	loser.alone(func(store kv.Store) {
		note, err := store.Log().Note(NoteName)
		must(t, err)
		equal(t, note == nil && !store.Log().Span().Started, true)
		equal(t, contentOf(t, store), map[string]string{"old": "1"})
	})
}

func TestNoClusterIsFoundedWithoutItsArchive(t *testing.T) {
	w := newWorld(t)
	w.bucket.SetFaults(func(string, string) buckettest.Fault { return buckettest.Refusal })
	is(t, w.machine().tryOpen(), bucket.ErrRefused)
	equal(t, w.service.Data(), memcoord.Data{})

	w.bucket.SetFaults(func(method, _ string) buckettest.Fault {
		return map[string]buckettest.Fault{"Create": buckettest.Refusal}[method]
	})
	is(t, w.machine().tryOpen(), bucket.ErrRefused, "first checkpoint")
	w.bucket.SetFaults(nil)
	w.start().put("a", "1")
}

// refuse expects that a machine's opening fails, and leaves its folder, the coordinator and the archive as they were.
func (w *world) refuse(m *machine, want error, words ...string) {
	w.t.Helper()
	type state struct {
		Content map[string]string
		Note    []byte
		Span    kv.LogSpan
		Data    memcoord.Data
		Terms   int64
		Objects map[string][]byte
	}
	look := func() state {
		s := state{Data: w.service.Data(), Terms: w.service.Terms(), Objects: w.bucket.Objects()}
		if _, err := os.Stat(m.opts.Store.Dir); err == nil {
			m.alone(func(store kv.Store) {
				s.Content, s.Span = contentOf(w.t, store), store.Log().Span()
				s.Content[prepared] = fmt.Sprint(contentSum(store, 1000))
				s.Note, _ = store.Log().Note(NoteName)
			})
		}
		return s
	}
	before := look()
	is(w.t, m.tryOpen(), want, words...)
	equal(w.t, look(), before)
}

func TestANodeThatDoesNotFitIsRefusedAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.key = []byte("0123456789abcdef")
	member := w.start()
	member.put("a", "1")
	must(t, member.Close())
	other := *w
	other.service, other.bucket = memcoord.New(), new(buckettest.Memory)
	stranger := other.start()
	must(t, stranger.Close())

	for _, m := range []*machine{w.machine(), member} {
		fitting := m.opts
		m.opts.Secret = []byte("a guess")
		w.refuse(m, ErrSecret)
		for _, b := range []*buckettest.Memory{new(buckettest.Memory), other.bucket} {
			m.opts = fitting
			m.opts.Archive = archive.New(b, "memory", w.key)
			w.refuse(m, ErrForeign, "none of the cluster's history")
		}
	}
	for key, words := range map[string]string{"": "has no key", "fedcba9876543210": "not that of"} {
		m := w.machine()
		if m.opts.Store.Key = []byte(key); key == "" {
			m.opts.Store.Key = nil
		}
		w.refuse(m, sqlerr.ErrKey, words)
	}
	lone := w.machine()
	lone.alone(func(store kv.Store) { must(t, put(store, "mine", "1")) })
	w.refuse(lone, ErrForeign, "holds other data")
	lone.opts.Store.Dir = stranger.opts.Store.Dir
	w.refuse(lone, ErrForeign, "another cluster")
}

func TestAFolderInUseIsRefusedBeforeTheCoordinatorIsAsked(t *testing.T) {
	w := newWorld(t)
	first, second := w.start(), w.machine()
	second.opts.Store.Dir = first.opts.Store.Dir
	second.link.Cut()
	is(t, second.tryOpen(), sqlerr.ErrLocked)
}

func TestAClusterThatEtcdHasLostIsFoundedAgainOnlyOnAllItsData(t *testing.T) {
	w := newWorld(t)
	member, copied := w.machine(), w.machine()
	member.alone(func(store kv.Store) { must(t, put(store, "old", "1")) })
	must(t, os.CopyFS(copied.opts.Store.Dir, os.DirFS(member.opts.Store.Dir)))
	member.open().put("new", "2")
	w.archived()
	w.service.Reset(memcoord.Data{})
	is(t, member.Barrier(t.Context()), ErrForgotten)
	is(t, member.Fresh(), sqlerr.ErrUnavailable, "has stopped")
	must(t, member.Close())
	for _, m := range []*machine{member, copied, w.machine()} {
		w.refuse(m, ErrForgotten)
	}

	restored := w.machine()
	_, err := restored.opts.Archive.Restore(t.Context(), restored.opts.Store, archive.RestoreOptions{})
	must(t, err)
	restored.alone(func(store kv.Store) {
		note, _ := store.Log().Note(NoteName)
		equal(t, note, nil)
	})
	restored.open().put("newer", "3")
	w.start().expect("old", "1", "new", "2", "newer", "3")
}

func TestAnEtcdThatWasRolledBackStopsTheNodesAndLetsNoneIn(t *testing.T) {
	w := newWorld(t)
	primary, follower := w.pair()
	stale := w.start()
	primary.put("a", "1")
	stale.expect("a", "1")
	must(t, stale.Close())
	backup := w.service.Data()
	primary.put("b", "2")
	follower.expect("a", "1", "b", "2")
	w.archived()
	term := primary.lead()

	w.service.Reset(backup)
	is(t, put(term.Store, "c", "3"), kv.ErrFollowing)
	for _, m := range []*machine{primary, follower} {
		is(t, m.Barrier(t.Context()), ErrForgotten)
		_, err := m.Term(t.Context())
		is(t, err, ErrForgotten)
		must(t, m.Close())
	}
	w.refuse(follower, ErrForgotten, "this folder has commit")
	w.refuse(stale, ErrForgotten, "the archive has commit")
	w.refuse(w.machine(), ErrForgotten, "the archive has commit")
}
