package catalog

import (
	"slices"

	"github.com/settdb/sett/catalog/layout"
)

// A DroppedFeed is what stays of a change feed: how far it had counted. A consumer remembers the
// last seq that it dealt with, so a later feed of the same name must go on from there. If that
// started at 1 again, the consumer would skip its events, or acknowledge them unread.
type DroppedFeed struct {
	Name  string  `json:"name"`
	Owner Session `json:"owner,omitempty"`
	// ID was the feed's, and keys this record in place of the feed's definition.
	ID      Space `json:"id"`
	LastSeq int64 `json:"lastSeq"`
}

func (d *DroppedFeed) key() []byte { return nameKey(d.Owner, d.Name) }

// Predecessor returns the feed of the same name and owner that was dropped last, or nil.
func (s *Schema) Predecessor(feed *Table) *DroppedFeed {
	return s.droppedFeeds.Get(nameKey(feed.Owner, feed.Name))
}

// DroppedFeeds lists the dropped feeds that were not temporary, and whose names no feed has now.
func (s *Schema) DroppedFeeds() []*DroppedFeed {
	return slices.DeleteFunc(slices.Collect(s.droppedFeeds.Under(numberKey(Session(0)))), func(d *DroppedFeed) bool {
		successor := s.Table(Main, d.Name)
		return successor != nil && successor.Source != 0
	})
}

// PutDroppedFeed records how far a name's feeds have counted. It never lowers the count.
func (e *Edit) PutDroppedFeed(dropped DroppedFeed) error {
	if earlier := e.schema.droppedFeeds.Get(dropped.key()); earlier != nil {
		dropped.LastSeq = max(dropped.LastSeq, earlier.LastSeq)
		if err := e.forget(earlier); err != nil {
			return err
		}
	}
	if err := e.admit(&dropped.ID, dropped.Name, dropped.Name); err != nil {
		return err
	}
	e.schema.droppedFeeds.Put(dropped.key(), &dropped)
	return e.put(dropped.ID, definition{DroppedFeed: &dropped})
}

func (e *Edit) forget(dropped *DroppedFeed) error {
	e.schema.droppedFeeds.Delete(dropped.key())
	return e.tx.Delete(layout.Objects.KeyOf(dropped.ID))
}

// CreateFeed stores a new change feed, which counts on from its predecessor.
func (e *Edit) CreateFeed(feed *Table) error {
	feed, err := e.PutTable(feed)
	if err != nil {
		return err
	}
	if predecessor := e.schema.Predecessor(feed); predecessor != nil && predecessor.LastSeq > 0 {
		return SetLastEvent(e.tx, feed, predecessor.LastSeq)
	}
	return nil
}

// ReviveFeed stores a new change feed in its predecessor's space, so that it has the events which
// were waiting there. The edit's own transaction must have dropped the predecessor: only
// until that commits is the space sure to be whole.
func (e *Edit) ReviveFeed(feed *Table, predecessor *DroppedFeed) error {
	if err := e.forget(predecessor); err != nil {
		return err
	}
	if err := e.tx.Delete(layout.Retired.KeyOf(predecessor.ID)); err != nil {
		return err
	}
	feed = feed.Clone()
	feed.ID = predecessor.ID
	_, err := e.PutTable(feed)
	return err
}

// rememberFeed leaves the record of a feed that is being dropped.
func (e *Edit) rememberFeed(feed *Table) error {
	last, err := LastEvent(e.tx, feed)
	if err != nil {
		return err
	}
	return e.PutDroppedFeed(DroppedFeed{Name: feed.Name, Owner: feed.Owner, ID: feed.ID, LastSeq: last})
}
