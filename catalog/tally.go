package catalog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// savePatience bounds Close's wait for the writers' turn.
const savePatience = 100 * time.Millisecond

// A Tally holds a table's latest statistics and counts the row changes since.
// Statistics only steer plans, so they stand outside transactions, and a
// failure to measure or save them is no statement's error.
//
// No statement waits for a refresh. Once a quarter of the table has changed, one starts in the
// background, and statements go on with the statistics that there are. Where those are of no
// use, a statement first takes an estimate itself, for which it reads a bounded number of keys.
type Tally struct {
	// mu makes statistics and changes move together when the table is measured. Nothing is read under it.
	mu         sync.Mutex
	statistics atomic.Pointer[Statistics]
	changes    atomic.Int64
	refreshing atomic.Bool
	unsaved    atomic.Bool
	// Reads counts the scans and lookups of a space since the database was opened.
	Reads atomic.Int64
}

type storedTally struct {
	Table      Space       `json:"table"`
	Statistics *Statistics `json:"statistics,omitempty"`
	Changes    int64       `json:"changes"`
}

// Tally returns the tally of the table with this ID.
func (c *Catalog) Tally(table Space) *Tally {
	tally, ok := c.tallies.Load(table)
	if !ok {
		tally, _ = c.tallies.LoadOrStore(table, new(Tally))
	}
	return tally.(*Tally)
}

// Statistics returns nil for a table that was never measured.
func (t *Tally) Statistics() *Statistics { return t.statistics.Load() }

// Add counts changed rows.
func (t *Tally) Add(changes int64) {
	t.changes.Add(changes)
	t.unsaved.Store(true)
}

// Outgrown reports whether so many changes make the statistics worthless. Those of a large table
// last longer. Only an estimate could replace them, and after a DELETE or an UPDATE of all the
// rows it would have to step over all their old keys.
func (t *Tally) Outgrown(changes int64) bool {
	const largeFactor = 4
	if s := t.Statistics(); s != nil && s.isLarge(len(s.Indexes)) {
		return changes >= largeFactor*s.Rows
	}
	return changes >= max(SmallTable, t.rows())
}

// Lacks reports whether a table has got an index since its statistics were taken. The newest index is the last.
func (t *Tally) Lacks(table *Table) bool {
	s, n := t.Statistics(), len(table.Indexes)
	return n > 0 && s.Of(table.Rows) != nil && s.Of(table.Indexes[n-1]) == nil
}

// ChangesForIndex returns how many changes to count for building an index on so many rows, besides
// those that are pending: enough for a refresh to fall due, and for the tally to know of all the rows.
func (t *Tally) ChangesForIndex(rows, pending int64) int64 {
	return max(0, max(rows-t.rows(), refreshAfter(rows))-t.changes.Load()-pending)
}

// refreshAfter returns how many changes make a refresh due, in a table of so many rows.
func refreshAfter(rows int64) int64 { return max(min(rows, SmallTable), rows/4) }

func (t *Tally) isDue() bool { return t.changes.Load() >= refreshAfter(max(SmallTable, t.rows())) }

// RowsAtMost returns a number that the table's rows are unlikely to pass.
func (t *Tally) RowsAtMost() int64 { return t.rows() + t.changes.Load() }

func (t *Tally) rows() int64 {
	if s := t.Statistics(); s != nil {
		return s.Rows
	}
	return 0
}

// current returns the statistics, and the changes since they were taken.
func (t *Tally) current() (*Statistics, int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.Statistics(), t.changes.Load()
}

// replace puts in statistics that take in so many of the changes. It does nothing if others have
// replaced old meanwhile, since those were taken later. An estimate leaves a refresh due.
func (t *Tally) replace(old, taken *Statistics, changes int64, exact bool) {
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
func (t *Tally) estimate(ctx context.Context, r kv.Reader, table *Table, old *Statistics, changes int64) (_ *Statistics, taken int64, exact bool, err error) {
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

// Freshen gives a table usable statistics of its committed rows, and starts a refresh if one is due.
func (c *Catalog) Freshen(ctx context.Context, t *Tally, table *Table) {
	if t.Outgrown(t.changes.Load()) || t.Lacks(table) {
		// The changes are counted before the snapshot is taken, so that it has them all.
		old, changes := t.current()
		// If this fails, so will the statement that reads the table, or the refresh.
		_ = c.view(func(r kv.Reader, schema *Schema) error {
			table := schema.TableByID(table.ID)
			if table == nil || !t.Outgrown(changes) && !t.Lacks(table) {
				return nil
			}
			s, taken, exact, err := t.estimate(ctx, r, table, old, changes)
			if err == nil {
				t.replace(old, s, taken, exact)
			}
			return err
		})
	}
	if t.isDue() && t.refreshing.CompareAndSwap(false, true) {
		c.inBackground(func() { c.refresh(t, table.ID) })
	}
}

// EstimateUncommitted gives a table statistics as a transaction sees it, which has made so many changes since the last.
func (t *Tally) EstimateUncommitted(ctx context.Context, r kv.Reader, table *Table, pending int64) error {
	old, changes := t.current()
	s, _, _, err := t.estimate(ctx, r, table, old, changes+pending)
	if err == nil {
		t.replace(old, s, 0, true) // a refresh would not see what the transaction has done
	}
	return err
}

// refresh reads a table and its indexes whole. After a failure, the next refresh waits for more changes.
func (c *Catalog) refresh(t *Tally, id Space) {
	old, changes := t.current()
	taken := old
	err := c.view(func(r kv.Reader, schema *Schema) error {
		table := schema.TableByID(id)
		if table == nil {
			return nil
		}
		s, err := measureTable(c.closing, r, table)
		if err == nil {
			taken = s
		}
		return err
	})
	if err == nil || c.closing.Err() == nil {
		t.replace(old, taken, changes, true)
	}
	t.refreshing.Store(false)
	if err == nil && !c.readOnly.Load() {
		err = c.update(c.closing, func(tx kv.Tx) error { return c.saveTally(tx, id) })
	}
	c.report("refreshing statistics", err)
}

// Analyze measures a table as tx sees it, and stores the result in tx.
func (c *Catalog) Analyze(ctx context.Context, tx kv.Tx, table *Table) error {
	s, err := measureTable(ctx, tx, table)
	if err != nil {
		return err
	}
	t := c.Tally(table.ID)
	t.mu.Lock()
	t.statistics.Store(s)
	t.changes.Store(0)
	t.mu.Unlock()
	return c.saveTally(tx, table.ID)
}

func (c *Catalog) saveTally(tx kv.Tx, id Space) error {
	schema, err := c.Schema(tx)
	if err != nil || schema.TableByID(id) == nil {
		return err
	}
	t := c.Tally(id)
	t.unsaved.Store(false)
	statistics, changes := t.current()
	return putRecord(tx, layout.Statistics.KeyOf(id), storedTally{id, statistics, changes})
}

// saveTallies lets the changes of many short-lived processes add up to a refresh.
func (c *Catalog) saveTallies() {
	var unsaved []Space
	for id, tally := range c.tallies.Range {
		if tally.(*Tally).unsaved.Load() {
			unsaved = append(unsaved, id.(Space))
		}
	}
	if len(unsaved) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), savePatience)
	defer cancel()
	_ = c.update(ctx, func(tx kv.Tx) error {
		for _, id := range unsaved {
			if err := c.saveTally(tx, id); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Catalog) loadStatistics(r kv.Reader) error {
	stored, err := readRecords[storedTally](r, layout.Statistics)
	for _, s := range stored {
		tally := c.Tally(s.Table)
		tally.statistics.Store(s.Statistics)
		tally.changes.Store(s.Changes)
	}
	return err
}
