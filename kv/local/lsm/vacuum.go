package lsm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/settdb/sett/internal/sqlerr"
)

// ErrBusy ends a vacuum that gives way to writers.
var ErrBusy = errors.New("writers need the compactor")

// vacuumSlice bounds the tables that one round of a vacuum sets out to rewrite, and so the room that it needs.
const vacuumSlice = 16

// Vacuum rewrites every table without the versions that the horizon lets go. Readers and writers
// go on meanwhile. If it is to give way, it returns ErrBusy once level 0 is due for compaction.
//
// A version is dropped when it meets the newer one in the last level. So each round flushes the
// memtable and merges all levels down into the last. That leaves out the tables there which
// nothing overlaps, so the next round first deletes a key of each, at a timestamp that hides nothing.
func (t *Tree) Vacuum(ctx context.Context, giveWay bool) error {
	if err := t.Start(); err != nil {
		return err
	}
	t.compacting.Lock()
	defer t.compacting.Unlock()
	defer t.wakeCompactor()
	interrupted := func() error {
		if t.leaving.Load() {
			return sqlerr.ErrClosed
		}
		return cmp.Or(ctx.Err(), t.failed())
	}
	for firstNew := t.inside.nextID.Load(); ; {
		if err := cmp.Or(interrupted(), t.flush()); err != nil {
			return err
		}
		// Later flushes stay in level 0, or steady writes would keep the round from ending.
		firstLate := t.inside.nextID.Load()
		for level := t.firstToMerge(firstLate); level >= 0; level = t.firstToMerge(firstLate) {
			if err := interrupted(); err != nil {
				return err
			}
			if giveWay && level > 0 && len(t.files.Load().levels[0]) >= levelZeroDue {
				return ErrBusy
			}
			if err := t.compact(level); err != nil {
				return err
			}
		}
		untouched := t.tablesBefore(levelCount-1, firstNew)
		if len(untouched) == 0 {
			t.awaitOldReaders()
			return nil
		}
		var touches []Entry
		var size int64
		for _, table := range untouched[:min(len(untouched), vacuumSlice)] {
			touches = append(touches, Entry{Key: bytes.Clone(y.ParseKey(table.Smallest())), Deleted: true})
			size += touches[len(touches)-1].Size()
		}
		if err := t.Admit(Demand{Bytes: size}); err != nil {
			return err
		}
		if err := t.Commit(Origin, touches, Synced, nil); err != nil {
			return err
		}
	}
}

// awaitOldReaders gives short reads the time to end, so that the old tables are gone when a vacuum returns.
func (t *Tree) awaitOldReaders() {
	const patience, step = 200 * time.Millisecond, time.Millisecond
	for waited := time.Duration(0); waited < patience && t.held.bytes.Load() > t.files.Load().bytes; waited += step {
		time.Sleep(step)
	}
}

// vacuumMarker is a file that says that the tree was closed before a vacuum that was due.
const vacuumMarker = "SETT-VACUUM-DUE"

// PostponeVacuum leaves a note for the next opening. If it cannot, the space comes back later.
func (t *Tree) PostponeVacuum() {
	if !t.inMemory() {
		_ = os.WriteFile(filepath.Join(t.opts.Dir, vacuumMarker), nil, 0o600)
	}
}

// TakePostponedVacuum reports whether there is such a note, and removes it.
func (t *Tree) TakePostponedVacuum() bool {
	return !t.inMemory() && t.started.Load() && os.Remove(filepath.Join(t.opts.Dir, vacuumMarker)) == nil
}

// firstToMerge returns the first level above the last that has tables, or -1. In level 0 only ids below firstLate count.
func (t *Tree) firstToMerge(firstLate uint64) int {
	if len(t.tablesBefore(0, firstLate)) > 0 {
		return 0
	}
	for level := 1; level < levelCount-1; level++ {
		if len(t.files.Load().levels[level]) > 0 {
			return level
		}
	}
	return -1
}

// tablesBefore returns a level's tables whose ids are below id. They last while the compacting lock is held.
func (t *Tree) tablesBefore(level int, id uint64) []*table.Table {
	return slices.DeleteFunc(slices.Clone(t.files.Load().levels[level]), func(table *table.Table) bool { return table.ID() >= id })
}
