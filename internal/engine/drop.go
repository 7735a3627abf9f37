package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/dustin/go-humanize/english"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner"
	"github.com/settdb/sett/planner/plan"
)

// To change a table, migration tools make a new one, copy the rows, drop the old one and rename the new.
// If DROP TABLE applied foreign keys at once, that would delete or refuse the rows that refer to the table.
// Within a transaction those child rows are therefore left until the commit, when it is known whether the
// table has been replaced. A drop that does delete data from elsewhere is logged, since nobody named that data.

// settleForeignKeys does what foreign keys have left for the commit. If that
// fails, the transaction is as it was before, so that it can be mended.
func (c *Conn) settleForeignKeys(ctx context.Context) error {
	if len(c.state.Drops.Parents) == 0 {
		return c.verifyDeferred(ctx)
	}
	before := c.mark()
	err := c.checkOrphans(ctx)
	if err == nil {
		err = c.verifyDeferred(ctx)
	}
	if err != nil {
		if undoErr := c.undoTo(before); undoErr != nil {
			return errors.Join(err, undoErr, c.rollback())
		}
	}
	c.tx.writer.Release(before.writes)
	return err
}

// checkOrphans deals with the rows that referred to the tables which the transaction has dropped.
func (c *Conn) checkOrphans(ctx context.Context) error {
	dropped := c.state.Drops.Parents
	if err := c.redirectChildren(ctx, dropped); err != nil {
		return err
	}
	return c.runUpkeep(ctx, func(in planner.Input) (*plan.Plan, error) { return planner.BuildOrphanCheck(in, dropped) })
}

// redirectChildren points foreign keys at the tables that have replaced these, where the old one was
// renamed first. It runs after the drop, so that the children can be used again, and at
// the commit, for a replacement that came later.
func (c *Conn) redirectChildren(ctx context.Context, dropped []plan.DroppedParent) error {
	for _, parent := range dropped {
		if err := c.runUpkeep(ctx, func(in planner.Input) (*plan.Plan, error) { return planner.BuildRedirect(in, parent) }); err != nil {
			return err
		}
	}
	return nil
}

// A loss is data that a drop takes along, though the statement does not name it.
type loss struct {
	dropped string // the table or change feed
	rows    int64
	message string
}

// losses lists what the open transaction's drops will have cost once it commits. It is empty if no logger would hear of it.
func (c *Conn) losses() (losses []loss, _ error) {
	if c.db.config.Store.Logger == nil {
		return nil, nil
	}
	for _, cascade := range c.state.Drops.Cascades {
		losses = append(losses, loss{cascade.Dropped, cascade.Rows, fmt.Sprintf("dropping table %s cascaded: foreign keys deleted or changed %s of %s",
			cascade.Dropped, english.Plural(int(cascade.Rows), "row", ""), cascade.Table)})
	}
	for _, feed := range c.state.Drops.Feeds() {
		events, more, err := countEvents(c.tx.reader, feed)
		if err != nil {
			return nil, err
		}
		amount := english.Plural(int(events), "waiting event", "")
		if more {
			amount = "more than " + amount
		}
		if events > 0 {
			losses = append(losses, loss{feed.Name, events, fmt.Sprintf("dropping change feed %s discarded %s", feed.Name, amount)})
		}
	}
	return losses, nil
}

// countEvents stops early in a long feed, because other writers wait meanwhile.
func countEvents(r kv.Reader, feed *catalog.Table) (events int64, more bool, _ error) {
	const most = 100_000
	cursor := r.Scan(feed.Rows.Extent(), false)
	defer cursor.Close()
	for ; cursor.Next(); events++ {
		if events == most {
			return events, true, nil
		}
	}
	return events, false, cursor.Err()
}

func (db *DB) logLosses(ctx context.Context, losses []loss) {
	for _, l := range losses {
		db.config.Store.Logger.LogAttrs(ctx, slog.LevelWarn, l.message, slog.String("dropped", l.dropped), slog.Int64("rows", l.rows))
	}
}
