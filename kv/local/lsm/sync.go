package lsm

import (
	"math"

	"github.com/settdb/sett/internal/clock"
)

// Unless the tree is opened with NoSync, each write ends with a sync of its log. One commit may waive
// that. It is then in the system's cache, which a kill leaves alone and a power cut may lose in any part.
// Three rules see to it that a power cut takes only waived commits, and only from the end:
//
//   - A sync covers the whole log, and so all the waived commits before it.
//   - A log is synced before the next one starts, so only the last can lack anything.
//   - Recovery takes a gap for damage if the marker (see marker.go) says that its place was synced. So before
//     a log takes its first waived commit, the marker is durably changed to vouch only for what precedes that.
//
//	log   A  b  c  D  e  f      b, c, e and f are waived
//	               ^ synced     a power cut leaves A to D, A to e, or A to f
//
// The next log starts with the marker restored, so that a rare waiver does not hide damage for long.

// A Durability says whether a commit waits for the disk.
type Durability bool

// The durabilities.
const (
	Synced Durability = false
	Waived Durability = true
)

// allSynced is the value of syncedUpTo while no waived commit awaits a sync.
const allSynced = math.MaxUint64

// syncsWrites reports whether a write that does not waive its sync gets one.
func (t *Tree) syncsWrites() bool { return !t.opts.NoSync && !t.inMemory() }

// waive prepares the present log for a write without a sync, and returns Synced if that is not to be had.
// It needs the writing lock.
func (t *Tree) waive(l *log) (Durability, error) {
	if !l.mayHaveGaps {
		here := syncMark{log: logID(l.file.Fd.Name()), offset: int(*l.length)}
		if err := lowerSyncMark(t.opts.Dir, here); isShortage(err) {
			return Synced, nil
		} else if err != nil {
			return Synced, t.fail(err)
		}
		l.mayHaveGaps = true
	}
	t.syncedUpTo.CompareAndSwap(allSynced, t.newest)
	return Waived, nil
}

// IsSynced reports whether the commits up to ts, which must have been written, are as durable as if none had been waived.
func (t *Tree) IsSynced(ts uint64) bool { return ts <= t.syncedUpTo.Load() }

// Syncs sums up the syncs of commits so far.
func (t *Tree) Syncs() clock.Times { return t.syncs.Times() }

// Sync returns once IsSynced holds.
func (t *Tree) Sync(ts uint64) error {
	if t.IsSynced(ts) {
		return nil
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	return t.syncWaived(ts)
}

// syncWaived is Sync for a caller that has the writing lock.
func (t *Tree) syncWaived(ts uint64) error {
	if t.IsSynced(ts) {
		return nil
	}
	if err := t.failed(); err != nil {
		return err // a sync that has failed once may succeed without having written anything
	}
	return t.syncLog(t.current.Load())
}

// syncLog makes all that has been written durable. It needs the writing lock.
func (t *Tree) syncLog(current *log) error {
	defer t.syncs.AddSince(clock.Elapsed())
	if err := t.syncFile(current.file); err != nil {
		return t.fail(err)
	}
	t.syncedUpTo.Store(allSynced)
	return nil
}
