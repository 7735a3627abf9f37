package archive

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/kv/commitlog"
)

// pruneAt makes a moment the oldest that must stay restorable.
func (d *database) pruneAt(horizon int64) {
	d.w.Helper()
	s, err := d.archive.survey(d.w.Context())
	check(d.w, err)
	check(d.w, s.prune(d.w.Context(), horizon, d.writing.number))
}

func TestPruningKeepsTheLastCheckpointBeforeTheHorizon(t *testing.T) {
	w, d, positions := withSegments(t, nil, 3)
	d.forceCheckpoint()
	last := d.send("k", "v")
	untouched := w.unchanged()
	d.pruneAt(positions[3].Time - 1)
	untouched()
	d.pruneAt(positions[3].Time)
	if names := w.names(dataPrefix); len(names) != 3 {
		t.Errorf("a checkpoint, the segment before it and the one after it are to stay, not %q", names)
	}
	w.wantSpans(span(1, positions[3], last))
	wantError(t, w.failToRestore(at(positions[2])), ErrOutside)
	// However long the database is quiet, its last state stays, and it can go on in the same history.
	w.clock.Advance(10 * DefaultKeep)
	d.sync().pruneAt(math.MaxInt64)
	w.wantSpans(span(1, last, last))
	w.wantSpans(span(1, last, d.keep().send("k", "again")))
}

func TestAHistoryStaysForAsLongAsItsChildNeedsIt(t *testing.T) {
	w, d, positions := withSegments(t, nil, 2)
	d.forceCheckpoint()
	d.send("k", "after the fork")
	child := w.restore(at(positions[1]))
	w.clock.Advance(time.Hour)
	between, checkpointed := child.commit("k", "1"), child.commit("k", "2")
	child.keep().sync().pruneAt(between.Time)
	w.wantRestore(at(between), between)
	child.pruneAt(checkpointed.Time)
	if names := w.names("data/00000001"); len(names) > 0 {
		t.Errorf("%q are left", names)
	}
	w.wantSpans(span(2, checkpointed, checkpointed).forked(positions[1], reasonRestored))
	wantError(t, w.failToRestore(at(between)), ErrOutside)
	wantError(t, w.failToRestore(RestoreOptions{History: 1}), ErrOutside, "no longer kept")
}

func TestReadersThatPruningOvertakesGoOn(t *testing.T) {
	for _, read := range []func(w *world, overtake func(Progress), d *database){
		func(w *world, overtake func(Progress), d *database) {
			restored := w.restore(RestoreOptions{Progress: overtake})
			if restored.end() != d.end() {
				t.Errorf("restored %+v", restored.end())
			}
		},
		func(w *world, overtake func(Progress), _ *database) {
			_, err := w.Verify(t.Context(), overtake)
			check(t, err)
		},
	} {
		w, d, _ := withSegments(t, nil, 4)
		read(w, func(Progress) {
			if d.checkpoints == 1 && d.last.segment == 1 {
				d.forceCheckpoint()
				d.pruneAt(math.MaxInt64)
			}
		}, d)
	}
}

func TestACheckpointIsTakenWhenTheLogHasOutgrownTheLast(t *testing.T) {
	const size = 2 * smallestLog
	w := newWorld(t, nil)
	d := w.open("")
	d.commit("large", strings.Repeat("x", size))
	d.keep().sync()
	for quarters := 1; quarters <= 4; quarters++ {
		d.send("k", strings.Repeat("y", size/4))
		// What has been counted so far outlasts the Keeper.
		if got := len(d.keep().sync().w.names("checkpoints")); got != 1+quarters/4 {
			t.Fatalf("after %d quarters of the checkpoint's size there are %d checkpoints", quarters, got)
		}
	}
}

// TestAWeekOfSegmentsIsNeverListedOrRead fills a history with objects that are not segments at all,
// so anything that reads one of them fails, and counts the requests.
func TestAWeekOfSegmentsIsNeverListedOrRead(t *testing.T) {
	week := effort.Pick[uint64](30_000, 30_000, 600_000)
	w, d, _ := withSegments(t, nil, 1)
	for number := uint64(2); number < week; number++ {
		w.bucket.Set(d.writing.segmentName(number), []byte{})
	}
	d.writing.head.number = week - 1
	d.send("k", "v")
	requests := 0
	w.bucket.SetFaults(func(string, string) buckettest.Fault {
		requests++
		return buckettest.None
	})
	within := func(most int, what string, do func()) {
		requests = 0
		if do(); requests > most {
			t.Errorf("%s took %d requests", what, requests)
		}
	}
	var last commitlog.Position
	within(45, "opening, sending and pruning", func() { last = d.keep().send("k", "again") })
	within(40, "listing the spans", func() {
		if spans, err := w.Spans(t.Context()); err != nil || spans[0].To != timeOf(last.Time) {
			t.Error(spans, err)
		}
	})
	d.forceCheckpoint()
	last = d.send("k", "after the checkpoint")
	within(10, "a restore", func() { w.wantRestore(at(last), last) })
	within(10, "pruning nothing", func() { d.pruneAt(0) })
	within(20+2*int(week)/1000, "pruning the week", func() { d.pruneAt(last.Time) })
}

func TestLastSegmentFindsTheEndOfAnyRun(t *testing.T) {
	w := newWorld(t, nil)
	f := folder{archive: w.Archive, id: "f"}
	for last := uint64(0); last < 1200; last++ {
		if last%7 != 0 && (last < 300 || last > 800) { // damage leaves holes
			w.bucket.Set(f.segmentName(last), []byte{})
			w.bucket.Set(fmt.Sprint(f.segmentName(last), ".stray"), []byte{})
			for _, from := range []uint64{1, last, last + 1} {
				if got, err := f.lastSegment(t.Context(), from); got != last || err != nil {
					t.Fatalf("from %d, the last of %d is %d, %v", from, last, got, err)
				}
			}
		}
	}
}
