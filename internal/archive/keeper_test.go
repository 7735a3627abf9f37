package archive

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/sqlerr"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// start runs a whole Keeper. The world's clock stands still, so it sends only when it is asked to.
func (d *database) start() *Keeper {
	k, err := d.w.Keep(d.w.Context(), d.store.Log(), d.w.opts)
	check(d.w, err)
	d.w.states[d.end()] = state{digest: digestOf(d.rows)}
	d.w.Cleanup(func() { _ = k.Close(d.w.Context()) })
	return k
}

// eventually lets the world's time pass until something holds.
func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if w.clock.Advance(100 * time.Millisecond); time.Now().After(deadline) {
			w.Fatal("it never happened that", what)
		}
	}
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestAwaitAndCloseSendWithoutWaitingForTheInterval(t *testing.T) {
	w := newWorld(t, nil)
	d := w.open("")
	k := d.start()
	start := d.end()
	d.commit("k", "before the Keeper has reached the archive")
	check(t, k.Await(t.Context(), 0))
	w.wantReach(at(start), start)
	for i := range 20 {
		check(t, k.Await(t.Context(), d.commit("k", fmt.Sprint(i)).Number))
		w.wantReach(RestoreOptions{}, d.end())
	}
	last := d.commit("k", "last")
	check(t, k.Close(t.Context()))
	check(t, k.Await(t.Context(), last.Number))
	wantError(t, k.Await(t.Context(), last.Number+1), sqlerr.ErrClosed)
	w.wantRestore(RestoreOptions{}, last)

	// A close shows that nothing was committed up to then.
	k = d.start()
	w.clock.Advance(time.Hour)
	check(t, k.Close(t.Context()))
	w.wantReach(RestoreOptions{At: w.clock.Now()}, last)
}

func TestAKeeperThatIsClosedAtOnceStillMakesItsFirstCheckpoint(t *testing.T) {
	w := newWorld(t, nil)
	d := w.open("")
	k := d.start()
	d.commit("k", "v")
	check(t, k.Close(t.Context()))
	w.wantReach(RestoreOptions{}, d.end())
}

func TestAnOutageIsVisibleAndBoundsNoCommitButAwaitAndClose(t *testing.T) {
	for _, fault := range []buckettest.Fault{buckettest.Drop, buckettest.Hang} {
		w := newWorld(t, nil)
		w.patience = 20 * time.Millisecond
		d := w.open("")
		k := d.start()
		w.eventually("the archive began", func() bool { return k.Status().History != 0 })
		w.bucket.SetFaults(func(string, string) buckettest.Fault { return fault })
		waiting := d.commit("k", "1")
		w.eventually("the lag and the error show", func() bool { return k.Status().Err != nil && k.Status().Lag > 5*time.Second })
		wantError(t, k.Await(soon(t), waiting.Number), context.DeadlineExceeded, "archive memory")
		w.bucket.SetFaults(nil)
		w.eventually("it caught up", func() bool {
			return k.Status() == Status{History: 1, Confirmed: waiting} && w.logged.Has("works again")
		})

		w.bucket.SetFaults(func(string, string) buckettest.Fault { return fault })
		d.commit("k", "2")
		if err := k.Close(soon(t)); err == nil || !strings.Contains(err.Error(), "wait in the database's folder") {
			t.Errorf("Close returned %v", err)
		}
		w.bucket.SetFaults(nil)
		w.patience = time.Minute
		check(t, d.start().Close(t.Context()))
		w.wantReach(RestoreOptions{History: 1}, d.end())

		// With nothing to send, an outage does not fail Close.
		w.bucket.SetFaults(func(string, string) buckettest.Fault { return fault })
		check(t, d.start().Close(soon(t)))
	}
}

func TestAKeeperBacksOff(t *testing.T) {
	w := newWorld(t, nil)
	var requests atomic.Int64
	w.bucket.SetFaults(func(string, string) buckettest.Fault {
		requests.Add(1)
		return buckettest.Drop
	})
	w.open("").start()
	began := w.clock.Now()
	w.eventually("it tried ten times", func() bool { return requests.Load() >= 10*keeperTries })
	if took := w.clock.Now().Sub(began); took < 15*time.Second {
		t.Errorf("ten tries took only %v", took)
	}
}

func TestSegmentsGoOnWhileACheckpointOrPruningIsStuck(t *testing.T) {
	w := newWorld(t, nil)
	w.opts.Keep = time.Second
	d := w.open("")
	k := d.start()
	check(t, k.Await(t.Context(), 0))
	var uploads, deletions atomic.Int64
	w.bucket.SetFaults(func(method, name string) buckettest.Fault {
		if method == "Delete" && deletions.Add(1) > 0 || method == "Create" && strings.Contains(name, "checkpoints") && uploads.Add(1) > 1 {
			return buckettest.Hang
		}
		return buckettest.None
	})
	w.eventually("both are stuck", func() bool {
		check(t, k.Await(t.Context(), d.commit("k", "v").Number))
		return uploads.Load() > 1 && deletions.Load() > 0
	})
	check(t, k.Await(t.Context(), d.commit("k", "awaited").Number))
	last := d.commit("k", "sent by the clock")
	w.eventually("the interval passed", func() bool { return k.Status().Confirmed == last })
	check(t, k.Close(t.Context()))
	w.wantRestore(RestoreOptions{}, last)
}
