package engine

import (
	"context"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// The planner needs statistics, but measuring a large table takes far longer than a statement should.
// So no statement waits for that. Before a plan is used, each table that shaped it is checked. If a quarter
// of the table has changed, a worker starts to measure it, and the statement goes on with the old numbers.
// Only if those are useless, as after a bulk load into an empty table, does the statement take an estimate
// itself, from a bounded number of keys. A failure here is no statement's error: it can only cost speed.

// savePatience bounds how long closing waits for the writers' turn in order to save statistics.
const savePatience = 100 * time.Millisecond

// freshen makes the statistics behind a plan usable, and reports whether they are still the plan's. It never waits.
func (c *Conn) freshen(ctx context.Context, plan *plan.Plan) (unchanged bool) {
	unchanged = true
	for _, m := range plan.Measured {
		if c.tx == nil || c.tx.writer == nil {
			c.db.engine.workers.freshen(ctx, m.Tracker, m.Table)
		} else {
			c.freshenForWriter(ctx, m.Tracker, m.Table)
		}
		unchanged = unchanged && m.Tracker.Statistics() == m.Statistics
	}
	return unchanged
}

// freshenForWriter also takes in the open transaction's rows and indexes, which no snapshot shows.
func (c *Conn) freshenForWriter(ctx context.Context, tracker *catalog.Tracker, table *catalog.Table) {
	t, changed := c.tx, c.state.Changed[table.ID]
	measuredAt, measured := t.measuredAt[table.ID]
	pending := changed - measuredAt
	if !measured && !tracker.Outgrown(pending) {
		c.db.engine.workers.freshen(ctx, tracker, table)
	}
	if tracker.Outgrown(pending) || tracker.Lacks(table) {
		if t.measuredAt == nil {
			t.measuredAt = map[catalog.Space]int64{}
		}
		t.measuredAt[table.ID] = changed
		_ = tracker.EstimateUncommitted(ctx, t.reader, table, pending) // the statement will meet the same error
	}
}

// freshen gives a table usable statistics of its committed rows, and starts a refresh if one is due.
func (w *workers) freshen(ctx context.Context, t *catalog.Tracker, table *catalog.Table) {
	if t.NeedsEstimate(table) {
		from := t.Baseline()
		// If this fails, so will the statement that reads the table, or the refresh.
		_ = w.view(func(r kv.Reader, schema *catalog.Schema) error {
			if table := schema.TableByID(table.ID); table != nil {
				return t.EstimateCommitted(ctx, r, table, from)
			}
			return nil
		})
	}
	if t.StartRefresh() {
		w.inBackground(func() { w.refresh(t, table.ID) })
	}
}

// refresh measures a table, and stores the result.
func (w *workers) refresh(t *catalog.Tracker, id catalog.Space) {
	from := t.Baseline()
	var measured *catalog.Statistics
	err := w.view(func(r kv.Reader, schema *catalog.Schema) (err error) {
		if table := schema.TableByID(id); table != nil {
			measured, err = catalog.MeasureTable(w.closing, r, table)
		}
		return err
	})
	if err != nil && w.closing.Err() != nil {
		t.CancelRefresh()
		return
	}
	t.FinishRefresh(from, measured)
	if err == nil && !w.readOnly.Load() {
		err = w.update(w.closing, func(tx kv.Tx) error { return w.catalog.SaveTracker(tx, id) })
	}
	w.report("refreshing statistics", err)
}

// saveStatistics runs at closing, so that the changes of many short-lived processes add up to a refresh.
func (w *workers) saveStatistics() {
	unsaved := w.catalog.UnsavedTrackers()
	if len(unsaved) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), savePatience)
	defer cancel()
	_ = w.update(ctx, func(tx kv.Tx) error {
		for _, id := range unsaved {
			if err := w.catalog.SaveTracker(tx, id); err != nil {
				return err
			}
		}
		return nil
	})
}
