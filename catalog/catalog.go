// Package catalog holds what a database knows about itself: immutable snapshots
// of the schema, statistics, and the layout of keys.
//
// It lays out the row (7, 'ann') of users (id INTEGER PRIMARY KEY, name TEXT),
// with an index on name, as two entries:
//
//	users    key 40 | 1a 07 00                      record 2b 03 'ann'
//	by_name  key 41 | 30 'ann' 00 | 1a 07 00        record empty
//
// Defaults, checks and views are SQL text here; the planner parses them.
//
// This package is the engine's inside and may change.
package catalog

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// A Catalog serves one open store. It is safe for concurrent use.
type Catalog struct {
	store kv.Store
	// schemas are keyed by the store's epoch, so they commit and roll back with the data.
	schemas   *lru.Cache[uint64, *Schema]
	recent    atomic.Pointer[Schema] // spares most statements the cache's lock
	lastSpace atomic.Uint64          // never rolled back
	// lastSession starts above the owners of all stored temporary objects, so that those
	// of a dead process stay hidden for as long as they cannot be dropped.
	lastSession atomic.Uint64

	tallies sync.Map // a table's ID, or an index's space, to its *Tally
	builds  atomic.Pointer[[]*Build]
	backlog backlog
	posted  chan struct{}

	leftovers leftovers
	littered  chan struct{} // signals new leftovers

	logger   atomic.Pointer[slog.Logger]
	loggedAt sync.Map    // the name of some background work, to the time.Time when its failure was last logged
	readOnly atomic.Bool // the store has said that it takes no writes

	closing    context.Context
	stop       context.CancelFunc
	starting   sync.Mutex // orders new background work against Close
	background sync.WaitGroup
}

// Open reads the catalog of a store, or starts one in an empty store. It writes only to start
// one, or to clean up after a process that died, and succeeds even if the store refuses that.
func Open(store kv.Store) (*Catalog, error) {
	const cachedSchemas = 16
	schemas, err := lru.New[uint64, *Schema](cachedSchemas)
	if err != nil {
		return nil, err
	}
	c := &Catalog{store: store, schemas: schemas, posted: make(chan struct{}, 1), littered: make(chan struct{}, 1)}
	c.closing, c.stop = context.WithCancel(context.Background())
	if err = c.view(c.load); err == nil {
		err = c.cleanUp()
	}
	if err != nil && !isRefusal(err) {
		c.stop()
		return nil, err
	}
	c.background.Go(func() {
		retired := make(chan struct{}, 1)
		defer store.Watch(layout.Retired.Prefix(), retired)()
		c.repeat("reclaiming dropped data", func() error {
			_, err := c.reclaimRetired(c.closing, reclaimRest)
			return err
		}, retired)
	})
	c.background.Go(func() { c.repeat("updating asynchronous indexes", c.applyAll, c.posted) })
	c.background.Go(func() { c.repeat("cleaning up", c.cleanUp, c.littered) })
	return c, nil
}

// load reads what the catalog keeps in memory.
func (c *Catalog) load(r kv.Reader, schema *Schema) error {
	h, err := readHeader(r)
	if err != nil {
		return err
	}
	c.lastSpace.Store(uint64(max(h.LastSpace, layout.FirstUserSpace-1)))
	return errors.Join(c.loadStatistics(r), c.backlog.load(r, schema), c.findLeftovers(r, h, schema))
}

// NewSession returns a number that no other session has, and that owns no stored object.
func (c *Catalog) NewSession() Session { return Session(c.lastSession.Add(1)) }

// Close stops the background work and saves the statistics. It leaves the store open.
func (c *Catalog) Close() {
	c.starting.Lock()
	c.stop()
	c.starting.Unlock()
	c.background.Wait()
	c.saveTallies()
}

// Schema returns the definitions that belong to r's state.
func (c *Catalog) Schema(r kv.Reader) (*Schema, error) {
	if s := c.recent.Load(); s != nil && s.Version == r.Epoch() {
		return s, nil
	}
	s, ok := c.schemas.Get(r.Epoch())
	if !ok {
		var err error
		if s, err = readSchema(r); err != nil {
			return nil, err
		}
		c.schemas.Add(s.Version, s)
	}
	c.recent.Store(s)
	return s, nil
}
