package archive

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/kv/commitlog"
)

// A trial gives one database a random life: commits, faults, crashes, lost folders, restores to the past, and a log that
// passes its limit, while old objects are deleted. Every moment within the retention must stay restorable, but for reported gaps.
type trial struct {
	*world
	db      *database
	random  *rand.Rand
	begun   int64      // when the first checkpoint was taken
	mayGap  bool       // the log has been trimmed past the archive
	gaps    [][2]int64 // as Status has reported them
	checked int
}

func TestEveryMomentWithinTheRetentionCanBeRestored(t *testing.T) {
	for seed := range uint64(effort.Pick(2, 2, 16)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := &trial{world: newWorld(t, [][]byte{nil, testKey}[seed%2]), random: rand.New(rand.NewPCG(seed, 1))}
			r.segmentSize, r.opts.Keep = 6<<10, 40*time.Second
			r.db = r.open("").keep()
			for range 500 {
				r.act(seed%3 != 0)
			}
			r.checkMoments()
			r.wantRestore(RestoreOptions{}, r.db.end())
			if kept := len(r.names("")); r.checked < 50 || kept > 200 {
				t.Errorf("%d moments were checked, and %d objects are kept", r.checked, kept)
			}
		})
	}
}

func (r *trial) act(withGaps bool) {
	switch n := r.random.IntN(200); {
	case n < 70:
		r.db.commit(r.pairs(1+r.random.IntN(3), 20)...)
	case n < 78:
		r.db.commit(r.pairs(60, 400)...) // it spills, and spans segments
	case n < 82:
		r.rollBack()
	case n < 160:
		r.clock.Advance(time.Duration(r.random.Int64N(int64(2 * time.Second))))
		r.withFaults([]int{0, 20, 60, 100}[r.random.IntN(4)], func() { _, _ = r.db.turn() })
		r.noteStatus()
	case n < 170:
		r.bucket.LandLate()
	case n < 180:
		r.db.keep()
	case n < 184 && withGaps:
		r.mayGap = true
		check(r, r.db.log.Trim(r.db.end().Number))
	case n < 186:
		r.clock.Advance(time.Duration(r.random.Int64N(int64(time.Minute))))
	case n < 188:
		r.loseFolder()
	case n < 195:
		r.checkMoments()
	}
}

func (r *trial) pairs(count, size int) (pairs []string) {
	for range count {
		pairs = append(pairs, fmt.Sprint("k", r.random.IntN(100)), strings.Repeat(fmt.Sprint(r.random.IntN(10)), r.random.IntN(size)))
	}
	return pairs
}

func (r *trial) rollBack() {
	tx, err := r.db.store.Begin(r.Context())
	check(r, err)
	for pair := range slices.Chunk(r.pairs(60, 400), 2) {
		check(r, tx.Put([]byte(pair[0]), []byte(pair[1])))
	}
	check(r, tx.Rollback())
}

func (r *trial) withFaults(percent int, do func()) {
	faults := rand.New(rand.NewPCG(r.random.Uint64(), 2))
	r.bucket.SetFaults(func(string, string) buckettest.Fault {
		if faults.IntN(100) >= percent {
			return buckettest.None
		}
		return []buckettest.Fault{buckettest.Drop, buckettest.Cut, buckettest.Late}[faults.IntN(3)]
	})
	defer r.bucket.SetFaults(nil)
	do()
}

// noteStatus also checks that what the Keeper calls confirmed can be restored.
func (r *trial) noteStatus() {
	status := r.db.Status()
	if status.History == 0 {
		return
	}
	if got, err := r.reach(r.Context(), RestoreOptions{History: status.History}); err != nil || !slices.Contains(r.lineage(got), status.Confirmed) {
		r.Fatalf("%+v, but a restore reaches %+v, %v", status, got, err)
	}
	s, err := r.survey(r.Context())
	check(r, err)
	// A history may have been published, with its answer lost, by a Keeper that never lived to report the gap.
	for number := 1; number <= s.newest; number++ {
		h, err := s.history(r.Context(), number)
		check(r, err)
		first, _ := h.parseCheckpoint(bucket.Object{Name: h.First})
		switch gap := [2]int64{h.Fork.Time, first.at.Time}; {
		case h.Parent == 0:
			r.begun = max(r.begun, first.at.Time)
		case h.joinsParent() || slices.Contains(r.gaps, gap):
		case !r.mayGap:
			r.Fatalf("history %d has a gap although the log was kept: %+v", number, h.record)
		case number == status.History && gap != [2]int64{status.GapFrom.UnixNano(), status.GapTo.UnixNano()}:
			r.Fatalf("%+v does not report the gap %v", status, gap)
		default:
			r.gaps = append(r.gaps, gap)
		}
	}
}

func (r *trial) settle() {
	r.clock.Advance(time.Second)
	_, _ = r.db.turn() // it takes in an upload that has failed, whose pause is then skipped
	r.db.retryAt = time.Time{}
	r.db.sync()
	r.noteStatus()
}

func (r *trial) loseFolder() {
	opts, confirmed := RestoreOptions{}, r.db.Status()
	if confirmed.History == 0 {
		return
	}
	if r.random.IntN(2) == 0 { // to undo a mistake
		r.settle()
		if opts.At = timeOf(r.moment()); !r.promised(opts.At.UnixNano()) {
			return
		}
	}
	r.db.shut()
	r.withFaults(20, func() { r.db = r.restore(opts).keep() })
	if opts.At.IsZero() && !slices.Contains(r.lineage(r.db.end()), confirmed.Confirmed) {
		r.Fatalf("restored %+v, which lacks the confirmed %+v", r.db.end(), confirmed.Confirmed)
	}
}

// moment returns a time at, just before or just after one of the database's last commits.
func (r *trial) moment() int64 {
	lineage := r.lineage(r.db.end())
	return min(lineage[r.random.IntN(min(len(lineage), 60))].Time+r.random.Int64N(3)-1, lineage[0].Time)
}

func (r *trial) promised(moment int64) bool {
	return moment >= max(r.begun, r.clock.Now().Add(-r.opts.Keep).UnixNano()) &&
		!slices.ContainsFunc(r.gaps, func(gap [2]int64) bool { return gap[0] < moment && moment < gap[1] })
}

func (r *trial) checkMoments() {
	r.settle()
	lineage := r.lineage(r.db.end())
	for range 20 {
		moment := r.moment()
		got, err := r.reach(r.Context(), RestoreOptions{At: timeOf(moment)})
		if errors.Is(err, ErrOutside) && !r.promised(moment) {
			continue
		}
		i := slices.IndexFunc(lineage, func(p commitlog.Position) bool { return p.Time <= moment })
		if r.checked++; err != nil || i < 0 || got != lineage[i] {
			r.Fatalf("a restore to %s reaches %+v (%v), want number %d of %+v", showTime(timeOf(moment)), got, err, i, lineage[:i+1])
		}
	}
	_, err := r.Verify(r.Context(), nil)
	check(r, err)
}
