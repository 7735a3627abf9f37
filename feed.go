package sett

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
)

// A Change is one row of a change feed.
type Change struct {
	// Seq rises by one with each change, in the order of their commits.
	Seq int64
	// Op is "insert", "update" or "delete".
	Op string
	// Old and New are the row before and after, as JSON objects. The one that does not exist is nil.
	Old, New json.RawMessage
}

// Changes yields the unacknowledged changes of a feed, oldest first, and then waits
// for new ones. It holds nothing while it waits, or while the loop's body runs. It
// ends with an error, once the context ends, the feed is dropped or the database closes. A feed
// that is made again in the transaction that dropped it is the same feed, and Changes goes on.
//
// A change stays in the feed, and a later call yields it again, until it is
// acknowledged with DELETE FROM feed WHERE seq <= ?.
func (db *DB) Changes(ctx context.Context, feed string) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		table, err := db.feed(feed)
		var seen int64
		for err == nil {
			var batch []Change
			err = db.awaitKeys(ctx, [][]byte{table.Rows.Prefix(), catalog.SchemaKey()}, func() (_ bool, _ time.Time, err error) {
				batch, err = db.changesAfter(ctx, table, seen)
				return len(batch) > 0, time.Time{}, err
			})
			for i := 0; i < len(batch) && err == nil; i++ {
				if seen = batch[i].Seq; !yield(batch[i], nil) {
					return
				}
				err = ctx.Err()
			}
		}
		yield(Change{}, err)
	}
}

func (db *DB) feed(name string) (table *catalog.Table, err error) {
	err = db.engine.inspect(func(_ kv.Reader, schema *catalog.Schema) error {
		if table = schema.Table(catalog.Main, name); table == nil || table.Source == 0 {
			return fmt.Errorf("no such changefeed: %s", name)
		}
		return nil
	})
	return table, err
}

func (db *DB) changesAfter(ctx context.Context, feed *catalog.Table, seq int64) (batch []Change, err error) {
	rows, err := db.Query(ctx, "SELECT * FROM "+parser.Name(feed.Name).String()+" WHERE seq > ? ORDER BY seq LIMIT 256", seq)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	// A feed made in a later transaction lacks the changes in between, and the consumer must learn of that.
	if current, err := db.feed(feed.Name); err != nil {
		return nil, err
	} else if current.ID != feed.ID {
		return nil, fmt.Errorf("changefeed %s has been dropped", feed.Name)
	}
	for row, err := range rows.All() {
		var c Change
		if err == nil {
			err = row.Scan(&c.Seq, &c.Op, &c.Old, &c.New)
		}
		if err != nil {
			return nil, err
		}
		batch = append(batch, c)
	}
	return batch, nil
}
