package archive

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

func span(history int, from, to commitlog.Position) Span {
	return Span{History: history, Reason: reasonFirst, From: timeOf(from.Time), To: timeOf(to.Time)}
}

func (s Span) forked(at commitlog.Position, reason string) Span {
	s.Parent, s.ForkedAt, s.Reason = s.History-1, timeOf(at.Time), reason
	return s
}

// copyOf closes a database, and opens its folder and a copy of that.
func (w *world) copyOf(d *database, dir string) (original, other *database) {
	d.shut()
	copied := filepath.Join(w.TempDir(), "copy")
	check(w, os.CopyFS(copied, os.DirFS(dir)))
	return w.open(dir), w.open(copied)
}

func TestCommitsShareOneTimeUntilAClockThatWasSetBackHasCaughtUp(t *testing.T) {
	w, d, positions := withSegments(t, nil, 2)
	w.clock.Advance(-time.Hour)
	d.send("k", "1")
	last := d.send("k", "2")
	w.clock.Advance(2 * time.Hour)
	later := d.send("k", "3")
	w.wantReach(at(positions[1]), positions[1])
	w.wantReach(at(positions[2]), last)
	w.wantReach(at(later), later)
}

func TestADayWithoutTheArchiveLeavesNoGap(t *testing.T) {
	w, dir := newWorld(t, nil), t.TempDir()
	d := w.open(dir).keep().sync()
	start := d.end()
	w.away()
	first := d.commit("k", "1")
	w.clock.Advance(24 * time.Hour)
	if _, err := d.turn(); err == nil || d.Status().Err == nil || d.Status().Lag < 24*time.Hour || !w.logged.Has("an injected fault") {
		t.Fatalf("a day away gives %v and %+v", err, d.Status())
	}
	d.shut()
	d = w.open(dir)
	unkept := d.commit("k", "2") // as by a shell that was given no archive
	if lag := d.keep().Status().Lag; lag != 24*time.Hour+time.Millisecond || !Keeps(d.log) {
		t.Errorf("after reopening, the lag is %v", lag)
	}
	w.bucket.SetFaults(nil)
	last := d.send("k", "3")
	if status := d.Status(); status != (Status{History: 1, Confirmed: last}) || d.log.Span().Bytes != 0 {
		t.Errorf("%+v, with a log of %+v", status, d.log.Span())
	}
	w.wantSpans(span(1, start, last))
	w.wantReach(at(first), first)
	w.wantRestore(at(unkept), unkept)
}

func TestALogPastItsLimitGivesACheckpointAndAReportedGap(t *testing.T) {
	for name, commits := range map[string][]int{"many commits": {3000, 3000, 3000, 3000, 3000, 3000}, "one large one": {1 << 20}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			w.opts.LogLimit = 10 << 10
			d := w.open("").keep().sync()
			start, before := d.end(), d.send("k", "before")
			for _, size := range commits {
				d.commit("k", strings.Repeat("x", size))
			}
			resumed := d.sync().end()
			last := d.send("k", "after")
			if status := d.Status(); status.GapFrom != timeOf(before.Time) || status.GapTo != timeOf(resumed.Time) || !w.logged.Has("cannot be restored") {
				t.Errorf("the gap is reported as %+v", status)
			}
			w.wantSpans(span(1, start, before), span(2, resumed, last).forked(before, reasonTrimmed))
			w.wantReach(at(before), before)
			w.wantRestore(at(resumed), resumed)
			wantError(t, w.failToRestore(RestoreOptions{At: timeOf(before.Time + 1)}), ErrOutside, showTime(timeOf(before.Time)), showTime(timeOf(resumed.Time)))
		})
	}
}

func TestARestoredFolderTakesOverOnlyWhenItIsOpenedWithTheArchive(t *testing.T) {
	w := newWorld(t, testKey)
	d := w.open("").keep().sync()
	start, good, mistake := d.end(), d.send("k", "good"), d.send("k", "")
	untouched := w.unchanged()
	restored := w.restore(at(good))
	mended := restored.commit("k2", "written before the folder had a Keeper")
	if untouched(); Keeps(restored.store.Log()) {
		t.Error("a folder that was only restored counts as archived")
	}
	w.wantReach(RestoreOptions{}, mistake)

	restored.commit("k3", "so that the first checkpoint is later still")
	last := restored.keep().send("k", "better")
	w.wantSpans(span(1, start, mistake), span(2, good, last).forked(good, reasonRestored))
	w.wantReach(RestoreOptions{}, last)
	w.wantReach(at(mistake), good)
	w.wantReach(at(start), start)
	w.wantReach(RestoreOptions{History: 1}, mistake)
	w.wantRestore(at(mended), mended)
	wantError(t, w.failToRestore(RestoreOptions{History: 3}), ErrOutside, "no history 3", "history 2 covers")
}

func TestARestoreOfTheLatestCommitStartsAHistoryToo(t *testing.T) {
	w := newWorld(t, nil)
	d := w.open("").keep().sync()
	start, last := d.end(), d.send("k", "1")
	w.restore(RestoreOptions{}).keep().sync()
	w.wantSpans(span(1, start, last), span(2, last, last).forked(last, reasonRestored))
}

func TestAFolderThatIsBehindItsArchiveStartsAHistory(t *testing.T) {
	for reason, commits := range map[string]int{reasonBehind: 1, reasonDiverged: 3} {
		w, dir := newWorld(t, nil), t.TempDir()
		d := w.open(dir).keep().sync()
		start, common := d.end(), d.send("k", "common")
		d, stale := w.copyOf(d, dir) // as a power cut leaves a folder under sync=off
		d.keep().send("k", "lost")
		lost := d.send("k", "lost too")
		for range commits {
			stale.commit("other", "x")
		}
		stale.keep().sync()
		w.wantSpans(span(1, start, lost), span(2, common, stale.end()).forked(common, reason))
		w.wantReach(RestoreOptions{}, stale.end())
	}
}

func TestTwoCopiesThatRunAtOnceNeverMixTheirCommits(t *testing.T) {
	w, dir := newWorld(t, nil), t.TempDir()
	first, second := w.copyOf(w.open(dir).keep().sync(), dir)
	first.keep().sync()
	second.keep().sync()
	for range 3 {
		first.send("k", "first")
		second.send("k", "second")
		w.clock.Advance(time.Minute)
	}
	w.wantRestore(RestoreOptions{}, second.end())
	w.wantRestore(RestoreOptions{History: 1}, first.end())
	if a, b := first.Status(), second.Status(); a.History != 1 || a.Err == nil || !w.logged.Has("another copy") || b.History != 2 || b.Err != nil {
		t.Fatalf("the first copy says %+v, and the second %+v", a, b)
	}
	// The newest history is that of the folder that was opened last, whatever its clock says.
	w.clock.Advance(-time.Hour)
	w.wantReach(RestoreOptions{}, first.keep().send("k", "first again"))
}

func TestOfTwoFoldersThatWantOneHistoryTheLoserTakesTheNext(t *testing.T) {
	w := newWorld(t, nil)
	w.open("").keep().sync().send("k", "1")
	slow, quick := w.restore(RestoreOptions{}).keep(), w.restore(RestoreOptions{}).keep()
	slow.commit("k", "slow")
	w.bucket.SetFaults(func(method, name string) buckettest.Fault {
		if method == "Create" && name == historyName(2) {
			return buckettest.Drop
		}
		return buckettest.None
	})
	_, _ = slow.turn()
	_, err := slow.turn()
	wantError(t, err, buckettest.ErrFault, historyName(2))
	w.bucket.SetFaults(nil)
	quick.send("k", "quick")
	slow.sync()
	w.wantReach(RestoreOptions{History: 2}, quick.end())
	w.wantReach(RestoreOptions{}, slow.end())
	if names := w.names("data/00000002"); names[0][:30] != names[len(names)-1][:30] {
		t.Errorf("the loser's objects were not deleted: %q", names)
	}
}

func TestAKeeperStartsAgainIfItsArchiveIsEmptiedOrItsEndDamaged(t *testing.T) {
	w := newWorld(t, nil)
	d := w.open("").keep().sync()
	d.send("k", "1")
	for _, name := range w.names("") {
		w.bucket.Set(name, nil)
	}
	w.clock.Advance(time.Minute)
	w.wantReach(RestoreOptions{}, d.sync().send("k", "2"))
	segments := w.names("segments")
	w.bucket.Set(segments[len(segments)-1], []byte("rubbish"))
	w.wantRestore(RestoreOptions{}, d.keep().send("k", "3"))
	if !w.logged.Has(segments[len(segments)-1]) {
		t.Error("the damage was not logged")
	}
	// The damaged history goes in its time, as any other.
	w.clock.Advance(2 * DefaultKeep)
	if d.sync(); len(w.names("data/00000001")) > 0 || d.Status().Err != nil {
		t.Errorf("%q are left, and the status is %+v", w.names(""), d.Status())
	}
}

func TestALogThatWasStoppedGoesOnAfterAGap(t *testing.T) {
	w := newWorld(t, nil)
	d := w.open("").keep().sync()
	before := d.send("k", "1")
	check(t, d.log.Stop(t.Context()))
	if d.commit("k", "2"); Keeps(d.log) {
		t.Error("a stopped log counts as kept")
	}
	w.wantRestore(RestoreOptions{}, d.keep().send("other", "3"))
	w.wantReach(at(before), before)
}

// follow gives a node the commits of another that it lacks.
func (d *database) follow(primary *database) {
	var entries []commitlog.Entry
	for e, err := range primary.store.Log().Read(d.end().Number) {
		check(d.w, err)
		entries = append(entries, e)
	}
	d.apply(entries)
}

func (d *database) apply(batches ...[]commitlog.Entry) {
	replay, err := d.store.Log().Replay()
	check(d.w, err)
	for _, entries := range batches {
		check(d.w, replay.Apply(d.w.Context(), entries))
	}
	check(d.w, replay.Close())
	d.readRows()
}

func TestAClustersPrimariesShareOneHistory(t *testing.T) {
	w := newWorld(t, nil)
	w.opts.Cluster = "cluster"
	old := w.open("").keep().sync()
	start, next := old.end(), w.restore(RestoreOptions{Cluster: "cluster"})
	old.commit("k", "1")
	next.follow(old)
	next.keep().sync()
	// The deposed primary sends the same commit, and one more, in a segment whose number is taken.
	old.commit("k", "2")
	next.follow(old)
	old.sync()
	next.send("k", "3")
	untouched := w.unchanged()
	old.keep()
	_, err := old.turn()
	wantError(t, err, errBehindCluster)
	untouched()
	w.wantSpans(span(1, start, next.end()))

	// A lone copy that is opened with the archive does not mislead a node that joins.
	w.opts.Cluster = ""
	lone := w.restore(RestoreOptions{}).keep().send("k", "lone")
	w.wantRestore(RestoreOptions{Cluster: "cluster"}, next.end())
	for cluster, want := range map[string]Head{"": {2, "", lone}, "cluster": {1, "cluster", next.end()}} {
		if got, err := w.Newest(t.Context(), cluster); err != nil || got != want {
			t.Errorf("the newest of %q is %+v (%v), want %+v", cluster, got, err, want)
		}
	}
	_, err = w.Newest(t.Context(), "another")
	wantError(t, err, ErrEmpty)
}

func TestAnotherNodeCanFinishAFounding(t *testing.T) {
	w := newWorld(t, nil)
	w.opts.Cluster = "cluster"
	first, second := w.open("").keep(), w.open("")
	w.bucket.SetFaults(func(method, name string) buckettest.Fault {
		if method == "Create" && strings.HasPrefix(name, historiesPrefix) {
			return buckettest.Late
		}
		return buckettest.None
	})
	_, _ = first.turn()
	_, _ = first.turn()
	w.bucket.SetFaults(nil)
	check(t, second.store.Log().Start(t.Context(), first.end()))
	_, _ = second.keep().turn()
	w.bucket.LandLate()
	w.wantSpans(span(1, first.end(), second.send("k", "1")))
}

func TestEntriesBringANodeUpFromAnyPosition(t *testing.T) {
	w := newWorld(t, nil)
	w.opts.Cluster, w.segmentSize = "cluster", 6<<10
	d := w.open("").keep().sync()
	node := w.restore(RestoreOptions{Cluster: "cluster"})
	for i := range 12 {
		d.commit("a", strings.Repeat("x", i*2000), "b", strings.Repeat("y", i*2000), "c", "z")
		if d.send("k", "v"); i%5 == 4 {
			d.forceCheckpoint()
		}
	}
	entries := func(after commitlog.Position) (batches [][]commitlog.Entry, err error) {
		for batch, err := range w.Entries(t.Context(), "cluster", after) {
			if err != nil {
				return nil, err
			}
			batches = append(batches, batch)
		}
		return batches, nil
	}
	for _, after := range w.lineage(d.end()) {
		batches, err := entries(after)
		check(t, err)
		reached := cursorAt(after)
		for _, batch := range batches {
			for _, e := range batch {
				reached.advance(e)
			}
		}
		if reached != cursorAt(d.end()) {
			t.Fatalf("the entries after %d lead to %+v", after.Number, reached)
		}
	}
	start := node.end()
	batches, err := entries(start)
	check(t, err)
	if node.apply(batches...); digestOf(node.rows) != digestOf(d.rows) {
		t.Error("the node has other rows")
	}
	_, err = entries(commitlog.Position{Number: start.Number + 3, Sum: 1})
	wantError(t, err, kv.ErrDiverged)
	w.clock.Advance(2 * DefaultKeep)
	d.sync()
	_, err = entries(start)
	wantError(t, err, kv.ErrTrimmed)
}

func TestANewFolderCanAdoptAnArchiveThatNeverGotACheckpoint(t *testing.T) {
	w := newWorld(t, nil)
	lost := w.open("").keep()
	_, err := lost.turn()
	check(t, err)
	lost.shut()
	wantError(t, w.failToRestore(RestoreOptions{}), ErrEmpty)
	d := w.open("")
	wantError(t, w.Check(t.Context(), d.store.Log()), ErrForeign)
	check(t, w.Adopt(t.Context(), d.store.Log()))
	check(t, w.Check(t.Context(), d.store.Log()))
	w.wantReach(RestoreOptions{}, d.keep().send("k", "v"))
	wantError(t, w.Adopt(t.Context(), w.open("").store.Log()), ErrForeign)
}

func TestADeposedKeeperStartsNoHistoryWhenItsLogIsTrimmedUnderIt(t *testing.T) {
	w := newWorld(t, nil)
	w.opts.Cluster = "cluster"
	old := w.open("").keep().sync()
	start := old.end()
	old.send("k", "1")
	next := w.restore(RestoreOptions{Cluster: "cluster"}).keep().sync()
	w.Archive = New(afterRead{w.bucket, "segments", sync.OnceFunc(func() {
		next.commit("k", "2")
		old.follow(next)
		check(t, old.log.Trim(next.sync().end().Number))
	})}, "memory", nil)
	old.keep().sync()
	w.wantSpans(span(1, start, next.end()))
}

// afterRead calls a function when it has opened an object whose name has a text.
type afterRead struct {
	bucket.Bucket
	text string
	call func()
}

func (b afterRead) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	if strings.Contains(name, b.text) {
		defer b.call()
	}
	return b.Bucket.Open(ctx, name, offset)
}
