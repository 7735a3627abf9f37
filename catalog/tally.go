package catalog

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/kv"
)

const (
	// refreshPatience bounds a statement's wait for statistics that are far off.
	refreshPatience = 2 * time.Second
	// savePatience bounds Close's wait for the writers' turn.
	savePatience = 100 * time.Millisecond
)

// A Tally holds a table's latest statistics and counts the row changes since.
// Statistics only steer plans, so they stand outside transactions, and a
// failure to measure or save them is no statement's error.
type Tally struct {
	statistics atomic.Pointer[Statistics]
	changes    atomic.Int64
	refreshing atomic.Pointer[chan struct{}] // closed when the refresh under way has its result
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

// Outgrown reports whether so many changes make the statistics worthless.
func (t *Tally) Outgrown(changes int64) bool { return changes >= max(SmallTable, t.rows()) }

// RowsAtMost returns a number that the table's rows are unlikely to pass.
func (t *Tally) RowsAtMost() int64 { return t.rows() + t.changes.Load() }

func (t *Tally) rows() int64 {
	if s := t.Statistics(); s != nil {
		return s.Rows
	}
	return 0
}

// Freshen measures the table again in the background once a quarter of it has
// changed. It waits a little for the result only if the statistics are worthless.
func (c *Catalog) Freshen(ctx context.Context, t *Tally, id Space) {
	changes := t.changes.Load()
	if changes < max(SmallTable, t.rows()/4) {
		return
	}
	measured := make(chan struct{})
	if t.refreshing.CompareAndSwap(nil, &measured) && !c.inBackground(func() { c.refresh(t, id, measured) }) {
		return
	}
	if underWay := t.refreshing.Load(); underWay != nil && t.Outgrown(changes) {
		ctx, cancel := context.WithTimeout(ctx, refreshPatience)
		defer cancel()
		select {
		case <-*underWay:
		case <-ctx.Done():
			t.assumeGrown(changes)
		}
	}
}

// assumeGrown stands in for a slow refresh. Too high a size is the safer
// mistake, and it spares later statements the wait.
func (t *Tally) assumeGrown(changes int64) {
	old, grown := t.Statistics(), &Statistics{Rows: t.rows() + changes + 1}
	if t.Outgrown(t.changes.Load()) {
		t.statistics.CompareAndSwap(old, grown)
	}
}

func (c *Catalog) refresh(t *Tally, id Space, measured chan struct{}) {
	changes := t.changes.Load()
	err := guard(func() error { return c.measureCommitted(id) })
	if c.closing.Err() == nil {
		t.changes.Add(-min(changes, t.changes.Load()))
	}
	t.refreshing.Store(nil)
	close(measured)
	if err == nil {
		err = c.update(c.closing, func(tx kv.Tx) error { return c.saveTally(tx, id) })
	}
	c.report("refreshing statistics", err)
}

func (c *Catalog) measureCommitted(id Space) error {
	snapshot, err := c.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	schema, err := c.Schema(snapshot)
	if err != nil {
		return err
	}
	if table := schema.TableByID(id); table != nil {
		return c.Measure(c.closing, snapshot, table)
	}
	return nil
}

// Measure reads a table's indexes through r, and makes the result its statistics.
func (c *Catalog) Measure(ctx context.Context, r kv.Reader, table *Table) error {
	statistics, err := measureTable(ctx, r, table)
	if err == nil {
		tally := c.Tally(table.ID)
		tally.statistics.Store(statistics)
		tally.unsaved.Store(true)
	}
	return err
}

// Analyze measures a table as tx sees it, and stores the result in tx.
func (c *Catalog) Analyze(ctx context.Context, tx kv.Tx, table *Table) error {
	if err := c.Measure(ctx, tx, table); err != nil {
		return err
	}
	c.Tally(table.ID).changes.Store(0)
	return c.saveTally(tx, table.ID)
}

func (c *Catalog) saveTally(tx kv.Tx, id Space) error {
	schema, err := c.Schema(tx)
	if err != nil || schema.TableByID(id) == nil {
		return err
	}
	t := c.Tally(id)
	t.unsaved.Store(false)
	return putRecord(tx, spaceStatistics.keyOf(id), storedTally{id, t.Statistics(), t.changes.Load()})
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
	stored, err := readRecords[storedTally](r, spaceStatistics)
	for _, s := range stored {
		tally := c.Tally(s.Table)
		tally.statistics.Store(s.Statistics)
		tally.changes.Store(s.Changes)
	}
	return err
}
