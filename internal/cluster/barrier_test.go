package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett/internal/cluster/memcoord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

func TestReadersShareOnlyAQuestionSentAfterTheyArrived(t *testing.T) {
	w := newWorld(t)
	primary, follower := w.pair()
	var questions atomic.Int64
	answered, release := make(chan struct{}), make(chan struct{})
	follower.link.Intercept(func(s memcoord.Step) {
		if s == (memcoord.Step{Call: "End", Answered: true}) && questions.Add(1) == 1 {
			close(answered)
			<-release
		}
	})
	// The first reader gives up, which must not harm the others.
	impatient, giveUp := context.WithCancel(t.Context())
	first := make(chan error)
	go func() { first <- follower.Barrier(impatient) }()
	<-answered
	giveUp()
	is(t, <-first, context.Canceled)
	follower.link.Stall()
	primary.put("a", "1")

	const readers = 100
	var arriving, reading sync.WaitGroup
	arriving.Add(readers)
	for range readers {
		reading.Go(func() {
			arriving.Done()
			if err := follower.Barrier(t.Context()); err != nil || follower.Position() != 1 {
				t.Errorf("a reader passed the barrier at commit %d, with the error %v", follower.Position(), err)
			}
		})
	}
	arriving.Wait()
	close(release)
	eventually(t, "the next question is answered", func() bool { return questions.Load() > 1 })
	follower.link.Heal()
	reading.Wait()
	equal(t, questions.Load() < readers/2, true)
}

func TestADeposedPrimaryServesNoStaleRead(t *testing.T) {
	w := newWorld(t)
	w.timeout = time.Second / 2
	old, next := w.pair()
	old.link.Stall()
	w.service.Depose()
	next.put("a", "1")
	is(t, old.Barrier(t.Context()), sqlerr.ErrUnavailable, "for commit 1")
	old.link.Heal()
	old.expect("a", "1")
}

func TestANodeThatIsCutOffServesNothingUntilItIsBack(t *testing.T) {
	w := newWorld(t)
	w.timeout, w.maxLag = time.Second/2, time.Second
	m := w.start()
	m.put("a", "1")
	term := m.lead()
	idle, err := term.Store.Begin(t.Context())
	must(t, err)
	m.link.Cut()
	err = m.Barrier(t.Context())
	is(t, err, sqlerr.ErrUnavailable, "no answer")
	equal(t, errors.Is(err, context.DeadlineExceeded), false)
	<-term.Done
	is(t, idle.Commit(), kv.ErrFollowing)
	is(t, put(term.Store, "b", "2"), kv.ErrFollowing)
	eventually(t, "the node is stale", func() bool { return m.Fresh() != nil })
	_, err = m.Term(t.Context())
	is(t, err, sqlerr.ErrUnavailable, "max_lag")

	m.link.Heal()
	eventually(t, "the node is fresh", func() bool { return m.Fresh() == nil })
	m.put("c", "3")
	m.expect("a", "1", "c", "3")
	equal(t, m.log.Has("cut off") && m.log.Has("up to date again"), true)
}

func TestANodeThatReachesTheCoordinatorButGetsNoCommitsGoesStale(t *testing.T) {
	w := newWorld(t)
	w.maxLag = time.Second / 2
	primary, follower := w.pair()
	follower.link.Stall()
	primary.put("a", "1")
	eventually(t, "the node is stale", func() bool { return follower.Fresh() != nil })
	follower.link.Heal()
	eventually(t, "the node is fresh", func() bool { return follower.Fresh() == nil })
	equal(t, follower.Position(), 1)
}

// The question that a fault has held up is answered when the fault ends, and by then vouches for only a moment more.
func TestANodeThatIsFreshAgainStaysSo(t *testing.T) {
	const maxLag, step = 4 * time.Second, 10 * time.Millisecond
	for name, begin := range map[string]func(*memcoord.Link){"cut": (*memcoord.Link).Cut, "stall": (*memcoord.Link).Stall} {
		for longer := time.Duration(0); longer <= maxLag/4; longer += maxLag / 20 {
			t.Run(fmt.Sprint(name, " ", longer), func(t *testing.T) {
				inFakeTime(t, func(t *testing.T, w *world) {
					w.maxLag, w.coord.Lease = maxLag, time.Minute
					primary, follower := w.pair()
					follower.link.Intercept(func(memcoord.Step) { sleep(t.Context(), 15*step) })
					begin(follower.link)
					primary.put("a", "1")
					eventually(t, "the node is stale", func() bool { return follower.Fresh() != nil })
					time.Sleep(longer)
					follower.link.Heal()
					eventually(t, "the node is fresh", func() bool { return follower.Fresh() == nil })
					for range 2 * maxLag / step {
						time.Sleep(step)
						must(t, follower.Fresh())
					}
				})
			})
		}
	}
}

// Catching up takes 0.4 of MaxLag, and so does each answer from then on. So the node has no time to pause between its questions.
func TestANodeWhoseAnswersAreSlowStaysFresh(t *testing.T) {
	const maxLag, slow = time.Second, 400 * time.Millisecond
	inFakeTime(t, func(t *testing.T, w *world) {
		w.maxLag, w.coord.Lease = maxLag, time.Minute
		primary, follower := w.pair()
		must(t, follower.Close())
		primary.put("a", "1")
		follower.link.Stall()
		time.AfterFunc(slow, func() {
			follower.link.Intercept(func(s memcoord.Step) {
				if s == (memcoord.Step{Call: "End", Answered: true}) {
					sleep(t.Context(), slow)
				}
			})
			follower.link.Heal()
		})
		follower.open()
		for range 500 {
			time.Sleep(maxLag / 100)
			must(t, follower.Fresh())
		}
	})
}

func TestOpeningWithoutTheCoordinatorFailsAndFreesTheFolder(t *testing.T) {
	w := newWorld(t)
	m := w.start()
	must(t, m.Close())
	m.link.Cut()
	m.opts.Timeout = 50 * time.Millisecond
	is(t, m.tryOpen(), sqlerr.ErrUnavailable)
	m.alone(func(kv.Store) {})
}
