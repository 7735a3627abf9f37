package lsm

import (
	"cmp"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
)

// Each table in level 0 slows every read, and each compaction of level 0 rewrites a level of
// up to 64 MiB. These counts of its tables weigh the one against the other.
const (
	// levelZeroDue is where level 0 is compacted.
	levelZeroDue = 6
	// levelZeroThrottled is where writers are slowed, so that compactions can catch up.
	levelZeroThrottled = 12
	// levelZeroCrowded is where Close compacts. A program that ends within settlingTime
	// leaves one small table each time it runs, and never gives the compactor a turn.
	levelZeroCrowded = 24
)

const (
	// settlingTime passes before the first compaction, unless a memtable fills sooner.
	settlingTime = time.Second
	// quietBytes is the most that may be written in settlingTime for writers to count as resting.
	quietBytes = 64 << 10
	// retryDelay follows a compaction that failed or lacked room.
	retryDelay = time.Second
	// closePatience is how long Close waits for a compaction before it gives that up.
	closePatience = 200 * time.Millisecond
)

// compactInBackground compacts whatever is due, after each flush, until the tree closes.
func (t *Tree) compactInBackground() {
	retry, failing := time.After(settlingTime), false
	// While writers rest, level 0 is worth compacting early, for the sake of readers.
	worthTidying := func() bool {
		files := t.files.Load()
		return files.bytes > t.opts.CacheSize && sizeOf(files.levels[0]) > MemtableSize*3/2
	}
	for {
		written := t.written.Load()
		select {
		case <-t.closing:
			return
		case <-t.flushed:
		case <-retry:
			if worthTidying() && t.written.Load()-written <= quietBytes {
				t.levelZeroWanted.Store(true)
			}
		}
		err := t.compactWhileDue(func() bool { return t.failed() == nil && !t.leaving.Load() })
		if err != nil && !failing && t.failed() == nil {
			t.opts.Logger.Warn("compaction is put off", "error", err)
		}
		failing, retry = err != nil, nil
		if t.throttle.suspended.Store(failing); failing {
			retry = time.After(retryDelay)
		} else if worthTidying() {
			retry = time.After(settlingTime)
		}
	}
}

func (t *Tree) wakeCompactor() {
	select {
	case t.flushed <- struct{}{}:
	default:
	}
}

func (t *Tree) compactWhileDue(goOn func() bool) error {
	for {
		t.compacting.Lock()
		var level int
		var err error
		if level = -1; goOn() {
			level, err = t.mostDue()
		}
		if level >= 0 {
			err = t.compact(level)
		}
		t.compacting.Unlock()
		if level < 0 || err != nil {
			return err
		}
	}
}

// mostDue returns the level that is furthest over its size, among those whose compaction has room. That may be none, -1.
func (t *Tree) mostDue() (level int, lacksRoom error) {
	files := t.Files()
	defer files.release()
	level, worst, levels := -1, 1.0, t.db.Levels()
	for i, info := range levels[:levelCount-1] {
		excess, next := float64(info.Size)/float64(info.TargetSize), i+1
		if i == 0 {
			excess = float64(len(files.levels[0])) / levelZeroDue
			if t.levelZeroWanted.Swap(false) {
				excess = max(excess, 1)
			}
			for !levels[next].IsBaseLevel {
				next++
			}
		}
		if excess < worst || len(files.levels[i]) == 0 {
			continue
		}
		if err := t.admitTables(sizeOf(files.inputs(i, next))); err != nil {
			lacksRoom = err
			continue
		}
		level, worst = i, excess
	}
	return level, lacksRoom
}

// inputs returns the tables that compactOnce would merge, or in level 0 perhaps more.
func (f *FileSet) inputs(from, into int) []*table.Table {
	inputs := slices.Clone(f.levels[from])
	if from > 0 {
		inputs = []*table.Table{slices.MinFunc(inputs, func(a, b *table.Table) int { return cmp.Compare(a.MaxVersion(), b.MaxVersion()) })}
	}
	low := slices.MinFunc(inputs, func(a, b *table.Table) int { return y.CompareKeys(a.Smallest(), b.Smallest()) }).Smallest()
	high := slices.MaxFunc(inputs, func(a, b *table.Table) int { return y.CompareKeys(a.Biggest(), b.Biggest()) }).Biggest()
	for _, t := range f.levels[into] {
		if y.CompareKeys(t.Smallest(), high) <= 0 && y.CompareKeys(low, t.Biggest()) <= 0 {
			inputs = append(inputs, t)
		}
	}
	return inputs
}

// StopCompacting ends the compactor and any vacuum for good. It returns when the compaction under way has ended or been given up.
func (t *Tree) StopCompacting() {
	t.leaving.Store(true)
	t.deadline.Store(new(time.Now().Add(closePatience)))
	t.compacting.Lock()
	defer t.compacting.Unlock()
	t.deadline.Store(nil)
}

// compactIfCrowded is Close's own compaction. If it fails, a later one will do the work.
func (t *Tree) compactIfCrowded() {
	if t.inMemory() || len(t.files.Load().levels[0]) < levelZeroCrowded {
		return
	}
	if err := t.compactWhileDue(func() bool { return t.failed() == nil }); err != nil {
		t.opts.Logger.Warn("compaction is put off", "error", err)
	}
}
