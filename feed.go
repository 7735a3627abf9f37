package sett

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/settdb/sett/internal/session"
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
		s := db.database.Connect()
		defer s.Close()
		var seen int64
		var err error
		for err == nil {
			var batch []Change
			batch, err = awaitChanges(ctx, s, session.FeedChanges{Feed: feed, After: seen})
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

var feedColumns = []session.Column{{Name: "seq"}, {Name: "op"}, {Name: "old"}, {Name: "new"}}

func awaitChanges(ctx context.Context, s session.Session, until session.FeedChanges) ([]Change, error) {
	rows, err := s.Wait(ctx, until)
	if err != nil {
		return nil, err
	}
	batch := make([]Change, len(rows))
	for i, values := range rows {
		c := &batch[i]
		if err := (Row{columns: feedColumns, values: values}).Scan(&c.Seq, &c.Op, &c.Old, &c.New); err != nil {
			return nil, err
		}
	}
	return batch, nil
}
