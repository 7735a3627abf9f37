package catalog

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/percore"
	"github.com/settdb/sett/kv"
)

// A Tracker holds a table's latest statistics and counts the row changes since.
// Statistics only steer plans, so they stand outside transactions, and a
// failure to measure or save them is no statement's error.
//
// No statement waits for a refresh. Once a quarter of the table has changed, one starts in the
// background, and statements go on with the statistics that there are. Where those are of no
// use, a statement first takes an estimate itself, for which it reads a bounded number of keys.
type Tracker struct {
	// mu makes statistics and changes move together when the table is measured. Nothing is read under it.
	mu         sync.Mutex
	statistics atomic.Pointer[Statistics]
	changes    atomic.Int64
	refreshing atomic.Bool
	unsaved    atomic.Bool
	// Reads counts the scans and lookups of a space since the database was opened.
	Reads percore.Counter
}

type storedTracker struct {
	Table      Space       `json:"table"`
	Statistics *Statistics `json:"statistics,omitempty"`
	Changes    int64       `json:"changes"`
}

// Tracker returns the tracker of the table with this ID.
func (c *Catalog) Tracker(table Space) *Tracker {
	tracker, ok := c.trackers.Load(table)
	if !ok {
		tracker, _ = c.trackers.LoadOrStore(table, new(Tracker))
	}
	return tracker.(*Tracker)
}

// ForgetTracker frees what is remembered about a retired space.
func (c *Catalog) ForgetTracker(space Space) { c.trackers.Delete(space) }

// Statistics returns nil for a table that was never measured.
func (t *Tracker) Statistics() *Statistics { return t.statistics.Load() }

// Add counts changed rows.
func (t *Tracker) Add(changes int64) {
	t.changes.Add(changes)
	t.unsaved.Store(true)
}

// Outgrown reports whether so many changes make the statistics worthless. Those of a large table
// last longer. Only an estimate could replace them, and after a DELETE or an UPDATE of all the
// rows it would have to step over all their old keys.
func (t *Tracker) Outgrown(changes int64) bool {
	const largeFactor = 4
	if s := t.Statistics(); s != nil && s.isLarge(len(s.Indexes)) {
		return changes >= largeFactor*s.Rows
	}
	return changes >= max(SmallTable, t.rows())
}

// Lacks reports whether a table has got an index since its statistics were taken. The newest index is the last.
func (t *Tracker) Lacks(table *Table) bool {
	s, n := t.Statistics(), len(table.Indexes)
	return n > 0 && s.Of(table.Rows) != nil && s.Of(table.Indexes[n-1]) == nil
}

// ChangesForIndex returns how many changes to count for building an index on so many rows, besides
// those that are pending: enough for a refresh to fall due, and for the tracker to know of all the rows.
func (t *Tracker) ChangesForIndex(rows, pending int64) int64 {
	return max(0, max(rows-t.rows(), refreshAfter(rows))-t.changes.Load()-pending)
}

// refreshAfter returns how many changes make a refresh due, in a table of so many rows.
func refreshAfter(rows int64) int64 { return max(min(rows, SmallTable), rows/4) }

func (t *Tracker) isDue() bool { return t.changes.Load() >= refreshAfter(max(SmallTable, t.rows())) }

// RowsAtMost returns a number that the table's rows are unlikely to pass.
func (t *Tracker) RowsAtMost() int64 { return t.rows() + t.changes.Load() }

func (t *Tracker) rows() int64 {
	if s := t.Statistics(); s != nil {
		return s.Rows
	}
	return 0
}

// current returns the statistics, and the changes since they were taken.
func (t *Tracker) current() (*Statistics, int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.Statistics(), t.changes.Load()
}

// replace puts in statistics that take in so many of the changes. It does nothing if others have
// replaced old meanwhile, since those were taken later. An estimate leaves a refresh due.
func (t *Tracker) replace(old, taken *Statistics, changes int64, exact bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.statistics.CompareAndSwap(old, taken) {
		return
	}
	if left := t.changes.Add(-min(changes, t.changes.Load())); !exact {
		t.changes.Add(max(0, refreshAfter(taken.Rows)-left))
	}
	if taken != old {
		t.unsaved.Store(true)
	}
}

// estimate takes statistics through r with bounded work. If the present ones are of a large table, and
// not outgrown, it only adds the indexes that they lack. It returns the changes that the result takes in.
func (t *Tracker) estimate(ctx context.Context, r kv.Reader, table *Table, old *Statistics, changes int64) (_ *Statistics, taken int64, exact bool, err error) {
	var known *Statistics
	if taken = changes; old.isLarge(1+len(table.Indexes)) && !t.Outgrown(changes) {
		known, taken = old, 0
	}
	if old != nil {
		changes += old.Rows
	}
	s, exact, err := estimateTable(ctx, r, table, changes, known)
	return s, taken, exact, err
}

// NeedsEstimate reports whether the statistics are of no use for planning a statement on the table.
func (t *Tracker) NeedsEstimate(table *Table) bool {
	return t.Outgrown(t.changes.Load()) || t.Lacks(table)
}

// A Baseline is a tracker's state just before a snapshot is taken to measure its table. It has to be noted
// first, so that the snapshot surely holds all the changes that it counts, which can then be forgotten.
type Baseline struct {
	statistics *Statistics
	changes    int64
}

// Baseline returns the present state.
func (t *Tracker) Baseline() Baseline {
	statistics, changes := t.current()
	return Baseline{statistics, changes}
}

// EstimateCommitted gives a table usable statistics from a snapshot, with bounded work, unless it has some by now.
func (t *Tracker) EstimateCommitted(ctx context.Context, r kv.Reader, table *Table, from Baseline) error {
	if !t.Outgrown(from.changes) && !t.Lacks(table) {
		return nil
	}
	s, taken, exact, err := t.estimate(ctx, r, table, from.statistics, from.changes)
	if err == nil {
		t.replace(from.statistics, s, taken, exact)
	}
	return err
}

// EstimateUncommitted gives a table statistics as a transaction sees it, which has made so many changes since the last.
func (t *Tracker) EstimateUncommitted(ctx context.Context, r kv.Reader, table *Table, pending int64) error {
	old, changes := t.current()
	s, _, _, err := t.estimate(ctx, r, table, old, changes+pending)
	if err == nil {
		t.replace(old, s, 0, true) // a refresh would not see what the transaction has done
	}
	return err
}

// StartRefresh reports whether a refresh is due and none is under way. If so, the caller
// is the one to measure the table, and must then call FinishRefresh or CancelRefresh.
func (t *Tracker) StartRefresh() bool { return t.isDue() && t.refreshing.CompareAndSwap(false, true) }

// FinishRefresh puts in the statistics that were measured. If those are nil, because
// measuring failed, the old ones stay and the next refresh waits for more changes.
func (t *Tracker) FinishRefresh(from Baseline, measured *Statistics) {
	t.replace(from.statistics, cmp.Or(measured, from.statistics), from.changes, true)
	t.refreshing.Store(false)
}

// CancelRefresh leaves the refresh due.
func (t *Tracker) CancelRefresh() { t.refreshing.Store(false) }

// Analyze measures a table as tx sees it, and stores the result in tx.
func (c *Catalog) Analyze(ctx context.Context, tx kv.Tx, table *Table) error {
	s, err := MeasureTable(ctx, tx, table)
	if err != nil {
		return err
	}
	t := c.Tracker(table.ID)
	t.mu.Lock()
	t.statistics.Store(s)
	t.changes.Store(0)
	t.mu.Unlock()
	return c.SaveTracker(tx, table.ID)
}

// SaveTracker stores a table's statistics and its count of changes, unless the table has been dropped.
func (c *Catalog) SaveTracker(tx kv.Tx, id Space) error {
	schema, err := c.Schema(tx)
	if err != nil || schema.TableByID(id) == nil {
		return err
	}
	t := c.Tracker(id)
	t.unsaved.Store(false)
	statistics, changes := t.current()
	return putRecord(tx, layout.Statistics.KeyOf(id), storedTracker{id, statistics, changes})
}

// UnsavedTrackers lists the tables whose statistics or counts of changes differ from the stored ones.
func (c *Catalog) UnsavedTrackers() (tables []Space) {
	for id, tracker := range c.trackers.Range {
		if tracker.(*Tracker).unsaved.Load() {
			tables = append(tables, id.(Space))
		}
	}
	return tables
}

func (c *Catalog) loadStatistics(r kv.Reader) error {
	stored, err := readRecords[storedTracker](r, layout.Statistics)
	for _, s := range stored {
		tracker := c.Tracker(s.Table)
		tracker.statistics.Store(s.Statistics)
		tracker.changes.Store(s.Changes)
	}
	return err
}
