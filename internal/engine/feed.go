package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
)

// cutOffPoll is how often a wait for changes on a node checks that the node still gets them.
const cutOffPoll = time.Second

// A followedFeed is the change feed that a name stood for when the connection first waited for it.
type followedFeed struct {
	name  string
	id    catalog.Space
	table *catalog.Table // nil in a session that has just been resumed
}

// awaitChanges waits for session.FeedChanges. It watches the schema as well as the feed, to learn of a drop.
func (c *Conn) awaitChanges(ctx context.Context, until session.FeedChanges) (batch []session.Row, err error) {
	if c.feed == nil || c.feed.name != until.Feed || c.feed.table == nil {
		if err := c.db.CatchUp(ctx); err != nil {
			return nil, err
		}
		table, err := c.db.engine.feedNamed(until.Feed)
		if err != nil {
			return nil, err
		}
		if c.feed != nil && c.feed.name == until.Feed && c.feed.id != table.ID {
			return nil, droppedFeed(table)
		}
		c.feed = &followedFeed{until.Feed, table.ID, table}
	}
	feed := c.feed.table
	err = c.awaitKeys(ctx, [][]byte{feed.Rows.Prefix(), catalog.SchemaKey()}, func() (_ bool, again time.Time, err error) {
		if cluster := c.db.engine.cluster; cluster != nil { // where silence may also mean that the node is cut off, or has stopped
			if err := cluster.node.Fresh(ctx); err != nil {
				return false, again, err
			}
			again = time.Now().Add(cutOffPoll)
		}
		batch, err = c.changesAfter(ctx, feed, until.After)
		return len(batch) > 0, again, err
	})
	return batch, err
}

func (e *engine) feedNamed(name string) (table *catalog.Table, err error) {
	err = e.workers.view(func(_ kv.Reader, schema *catalog.Schema) error {
		if table = schema.Table(catalog.Main, name); table == nil || table.Source == 0 {
			return sqlerr.NoSuch("changefeed", name, "")
		}
		return nil
	})
	return table, err
}

func (c *Conn) changesAfter(ctx context.Context, feed *catalog.Table, seq int64) ([]session.Row, error) {
	rows, err := c.queryOwn(ctx, "SELECT * FROM "+parser.Name(feed.Name).String()+" WHERE seq > ? ORDER BY seq LIMIT 256", value.Int(seq))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	// A feed made in a later transaction lacks the changes in between, and the consumer must learn of that.
	if current, err := c.db.engine.feedNamed(feed.Name); err != nil {
		return nil, err
	} else if current.ID != feed.ID {
		return nil, droppedFeed(feed)
	}
	return rows.collect()
}

func droppedFeed(feed *catalog.Table) error {
	return fmt.Errorf("changefeed %s has been dropped", feed.Name)
}
