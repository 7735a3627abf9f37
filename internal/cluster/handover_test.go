package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

func TestACommitThatWaitsForRoomDoesNotHoldUpACheckpoint(t *testing.T) {
	w := newWorld(t)
	w.coord.Budget, w.keeper.Interval = 2<<20, time.Hour
	m := w.start()
	// Each waits until the archive has the one before, and is large enough to make a checkpoint due.
	for _, letter := range []string{"a", "b", "c", "d"} {
		m.put("k", strings.Repeat(letter, 3<<19))
	}
	eventually(t, "there is a second checkpoint", func() bool {
		checkpoints := 0
		for name := range w.bucket.Objects() {
			checkpoints += strings.Count(name, "/checkpoints/")
		}
		return checkpoints > 1
	})
}

// A heldClock stops its first reader until it is released.
type heldClock struct {
	clock.System
	first          sync.Once
	read, released chan struct{}
}

func (c *heldClock) Now() time.Time {
	c.first.Do(func() { close(c.read); <-c.released })
	return c.System.Now()
}

func TestANodeThatLeadsTooLateKeepsItsSuccessorsTerm(t *testing.T) {
	w := newWorld(t)
	first, slow := w.start(), w.machine()
	first.lead()
	pause := &heldClock{read: make(chan struct{}), released: make(chan struct{})}
	release := sync.OnceFunc(func() { close(pause.released) })
	defer release()
	slow.opts.Keeper.Clock = pause // which the node reads between its election and its term
	slow.open()
	must(t, first.Close())
	<-pause.read
	w.service.Depose()
	number := w.start().lead().Number
	var seen *Term
	eventually(t, "the slow node knows its successor", func() bool {
		seen, _ = slow.terms.get()
		return seen != nil && seen.Number == number
	})

	release()
	eventually(t, "the slow node steps down", func() bool { return slow.log.Has("is no longer the primary") })
	equal(t, isClosed(seen.Done), false)
}

func TestAHistoryThatADeposedPrimaryStartsLateHidesNoCommit(t *testing.T) {
	w := newWorld(t)
	old := w.machine()
	old.opts.Keeper.LogLimit = 10_000
	old.open().lead()
	next := w.start()
	w.archiveAway()
	want := bulk("k", 30) // which the primary's log cannot keep, so its Keeper starts a new history
	old.put(want...)
	var sent atomic.Bool
	w.bucket.SetFaults(func(method, name string) buckettest.Fault {
		if method == "Create" && strings.HasPrefix(name, "histories/") {
			sent.Store(true)
			return buckettest.Late
		}
		return buckettest.None
	})
	eventually(t, "the history's record is on its way", sent.Load)
	old.die()
	next.put("a", "1")
	w.archived()
	next.die()
	w.bucket.SetFaults(nil)
	w.bucket.LandLate()

	want = append(want, "a", "1")
	restored := w.machine()
	_, err := restored.opts.Archive.Restore(t.Context(), restored.opts.Store, archive.RestoreOptions{})
	must(t, err)
	restored.alone(func(store kv.Store) { equal(t, len(contentOf(t, store)), len(want)/2) })
	last := w.start()
	last.expect(want...)
	last.put("b", "2")
	w.archived()
	w.start().expect(append(want, "b", "2")...)
}

func TestANewNodeKeepsAllThatTheArchiveLacks(t *testing.T) {
	w := newWorld(t)
	primary := w.start()
	start := primary.Position()
	w.bucket.SetFaults(func(method, _ string) buckettest.Fault {
		if method == "Create" {
			return buckettest.Drop
		}
		return buckettest.None
	})
	for range 17 { // which is more than a folder keeps that has only been restored
		primary.put("k", strings.Repeat("v", 1<<20))
	}
	equal(t, w.start().Store().Log().Span().Trimmed.Number, start)
	w.bucket.SetFaults(nil) // or the primary's Close would wait for the archive
}

func TestAPrimaryWhoseDiskIsFullRefusesWritesUntilItHandsOver(t *testing.T) {
	w := newWorld(t)
	full := w.machine()
	var free atomic.Int64
	free.Store(1 << 29) // which is so little that the store asks before each write
	full.opts.Store.FreeSpace = func() (int64, error) { return free.Load(), nil }
	term := full.open().lead()
	sound := w.start()
	free.Store(0)
	is(t, put(term.Store, "a", "1"), sqlerr.ErrFull)
	equal(t, isClosed(term.Done), false)
	_ = full.Close() // it may lack the room to close cleanly
	sound.put("b", "2")
	sound.expect("b", "2")
}

// An archive made again on the new primary's own disk would confirm commits that no other node can fetch.
func TestANewPrimaryDoesNotMakeAnArchiveWhoseDiskIsAway(t *testing.T) {
	w := newWorld(t)
	dir := filepath.Join(t.TempDir(), "archive")
	shared, err := archive.Open("file://"+filepath.ToSlash(dir), nil)
	must(t, err)
	t.Cleanup(func() { must(t, shared.Close()) })
	old, next := w.machine(), w.machine()
	old.opts.Archive, next.opts.Archive = shared, shared
	old.open().lead()
	start := next.open().Position()
	must(t, os.Rename(dir, dir+".away"))
	old.die()
	next.put("a", "1")
	keeper := next.lead().Keeper
	eventually(t, "the Keeper has tried", func() bool { status := keeper.Status(); return status.Err != nil || status.History != 0 })
	is(t, keeper.Status().Err, bucket.ErrNoFolder)
	equal(t, w.service.Data().Trimmed, start)

	must(t, os.Rename(dir+".away", dir))
	w.archived()
}
