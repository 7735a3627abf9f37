package engine

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/kv"
)

// A forgettingStore lists the spaces that it is told to forget. Its Close leaves the store open.
type forgettingStore struct {
	kv.Store
	forgotten [][]byte
}

func (s *forgettingStore) Forget(space []byte) { s.forgotten = append(s.forgotten, space) }
func (*forgettingStore) Close() error          { return nil }

func TestAReplicaForgetsWhatWasDroppedAndReclaimedBetweenItsStatements(t *testing.T) {
	config := must(dsn.Parse(":memory:"))
	db := must(Open(config))
	t.Cleanup(func() { check(t, db.Close()) })
	writer := connect(t, db)
	check(t, execText(t, writer, "CREATE TABLE kept (x); CREATE INDEX dropped ON kept (x); CREATE TABLE gone (x)"))

	store := &forgettingStore{Store: db.engine.store}
	e := must(newReplica(store, config))
	defer func() { check(t, e.replica.close()) }()
	follow := func() {
		check(t, e.workers.view(func(r kv.Reader, _ *catalog.Schema) error { return e.replica.follow(r) }))
	}
	follow()
	kept, gone := e.replica.schema.Table(catalog.Main, "kept"), e.replica.schema.Table(catalog.Main, "gone")
	trackers := map[catalog.Space]*catalog.Tracker{}
	for _, space := range []catalog.Space{kept.ID, kept.Indexes[0].Space, gone.ID} {
		trackers[space] = e.catalog.Tracker(space)
	}

	check(t, execText(t, writer, "DROP INDEX dropped; DROP TABLE gone"))
	waitForEmpty(t, store, layout.Retired.Span())
	follow()
	if diff := cmp.Diff([][]byte{kept.Indexes[0].Space.Prefix(), gone.Rows.Space.Prefix()}, store.forgotten); diff != "" {
		t.Error(diff)
	}
	for space, tracker := range trackers {
		if remains := e.catalog.Tracker(space) == tracker; remains != (space == kept.ID) {
			t.Errorf("the tracker of space %d remains: %v", space, remains)
		}
	}
}
