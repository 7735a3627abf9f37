package lsm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4/table"

	"github.com/settdb/sett/internal/sqlerr"
)

// A compaction merges some tables into new ones in a deeper level.
//
// If Badger cannot create one of the new tables, it leaves that one out, reports success and
// deletes the old ones. So compactions run one at a time, and each is checked: as many tables
// must have appeared as Badger set out to create. Until then the present FileSet holds the old
// tables, which keeps their files, and readers see nothing of the new. A compaction that fails
// the check is undone, in the levels and in the manifest. If the process dies first, the next
// opening finds the old tables whole, and undoes it then.
//
// The same undoing lets a compaction be given up halfway, when the disk fills or the tree closes.
//
// The fields are guarded by the tree's mu.
type compaction struct {
	// mayInstall says that Badger has chosen the old tables, and may replace them at any moment.
	mayInstall bool
	tables     int   // that Badger has set out to create
	abandoned  error // why it was told to stop
}

// compact merges some tables of a level into the next. It needs the compacting lock.
func (t *Tree) compact(level int) error {
	if err := t.retireLogs(); err != nil {
		return err
	}
	c := new(compaction)
	t.mu.Lock()
	t.compaction = c
	t.mu.Unlock()
	t.db.SetDiscardTs(t.durableHorizon())
	err := t.inside.compactOnce(level)
	if err != nil {
		err = fmt.Errorf("%w: a compaction failed: %.200s", sqlerr.ErrFull, err.Error()) // the rest is Badger's state
	}

	t.mu.Lock()
	before, planned := t.Files(), c.tables
	err = cmp.Or(c.abandoned, err)
	t.mu.Unlock()
	made := t.tablesBeyond(before)
	if err == nil && len(made) != planned {
		err = fmt.Errorf("%w: a compaction could create only %d of its %d tables", sqlerr.ErrFull, len(made), planned)
	}
	if err == nil {
		err = t.syncTables(made)
	}
	if err != nil {
		err = errors.Join(err, t.undoCompaction(before))
	}
	t.drop(made)
	before.release()

	t.mu.Lock()
	t.compaction = nil
	t.mu.Unlock()
	t.refresh()
	return err
}

// durableHorizon is the horizon as far as it rests on tables alone.
func (t *Tree) durableHorizon() uint64 {
	for _, l := range t.liveLogs() {
		if !t.isFlushed(l) {
			return l.horizon.Load()
		}
	}
	return t.horizon.Load()
}

// mayCreateTable hears that a compaction is about to create a table of so many entries, or none if that is zero.
func (t *Tree) mayCreateTable(entries uint64) bool {
	var err error
	if t.chooseTables() {
		// A log that was flushed just now may be among the old tables.
		err = t.retireLogs()
	}
	if deadline := t.deadline.Load(); deadline != nil && time.Now().After(*deadline) {
		err = cmp.Or(err, sqlerr.ErrClosed)
	}
	if entries > 0 {
		err = cmp.Or(err, t.admitTables(0))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.compaction
	if c.abandoned = cmp.Or(c.abandoned, err); c.abandoned == nil && entries > 0 {
		c.tables++
	}
	return c.abandoned == nil
}

// chooseTables takes the last set that is sure to hold a compaction's old tables, and reports whether that was still to do.
func (t *Tree) chooseTables() (first bool) {
	var old *FileSet
	t.mu.Lock()
	if first = !t.compaction.mayInstall; first {
		old = t.install(t.assemble())
		t.compaction.mayInstall = true
	}
	t.mu.Unlock()
	old.release()
	return first
}

// tablesBeyond returns the tables below level 0 that Badger has and the set lacks, with a reference to each.
func (t *Tree) tablesBeyond(f *FileSet) (beyond []*table.Table) {
	var highest uint64
	for _, tables := range f.levels[1:] {
		for _, table := range tables {
			highest = max(highest, table.ID())
		}
	}
	for _, l := range t.inside.levels[1:] {
		l.edit(func(tables *[]*table.Table, _ *int64) {
			for _, table := range *tables {
				if table.ID() > highest {
					beyond = append(beyond, table)
					table.IncrRef()
				}
			}
		})
	}
	return beyond
}

// undoCompaction gives Badger back the tables of a set, and leaves it those flushed since.
func (t *Tree) undoCompaction(before *FileSet) error {
	err := t.mendManifest(before.relist)
	for i, l := range t.inside.levels {
		var replaced []*table.Table
		l.edit(func(tables *[]*table.Table, size *int64) {
			restored := before.levels[i]
			if i == 0 {
				restored = slices.SortedFunc(slices.Values(slices.Concat(restored, *tables)), byID)
			}
			replaced, *tables = *tables, retain(slices.Compact(restored))
			*size = sizeOf(*tables)
		})
		t.drop(replaced)
	}
	if err != nil {
		// The old tables stay, and no compaction follows, so the next opening can undo this one.
		return t.fail(err)
	}
	return nil
}
