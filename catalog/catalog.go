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
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// A Catalog serves one open store. It is safe for concurrent use.
type Catalog struct {
	store kv.Store
	// schemas are keyed by the store's epoch, so they commit and roll back with the data.
	schemas   *lru.Cache[uint64, *Schema]
	recent    atomic.Pointer[Schema] // spares most statements the cache's lock
	lastSpace atomic.Uint64          // never rolled back

	tallies sync.Map // a table's ID, or an index's space, to its *Tally
	builds  atomic.Pointer[[]*Build]
	backlog atomic.Int64 // about how many events the asynchronous indexes have yet to see
	posted  chan struct{}

	logger atomic.Pointer[slog.Logger]

	closing    context.Context
	stop       context.CancelFunc
	starting   sync.Mutex // orders new background work against Close
	background sync.WaitGroup
}

// Open reads the catalog of a store, or starts one in an empty store.
func Open(store kv.Store) (*Catalog, error) {
	const cachedSchemas = 16
	schemas, err := lru.New[uint64, *Schema](cachedSchemas)
	if err != nil {
		return nil, err
	}
	c := &Catalog{store: store, schemas: schemas, posted: make(chan struct{}, 1)}
	if err := c.update(context.Background(), c.load); err != nil {
		return nil, err
	}
	c.closing, c.stop = context.WithCancel(context.Background())
	c.background.Go(func() {
		retired := make(chan struct{}, 1)
		defer store.Watch(spaceRetired.prefix(), retired)()
		c.repeat("reclaiming dropped data", func() error { return c.reclaimRetired(c.closing, reclaimRest) }, retired)
	})
	c.background.Go(func() { c.repeat("updating asynchronous indexes", c.applyAll, c.posted) })
	return c, nil
}

// SetLogger names who hears of failures in the background. It may be nil.
func (c *Catalog) SetLogger(logger *slog.Logger) { c.logger.Store(logger) }

// reporter returns a function that takes each outcome of some work, and reports
// whether it is a failure. A run of failures is logged once a minute.
func (c *Catalog) reporter(work string) func(error) (failed bool) {
	var logged time.Time
	return func(err error) bool {
		if logger := c.logger.Load(); err == nil {
			logged = time.Time{}
		} else if logger != nil && c.closing.Err() == nil && time.Since(logged) > time.Minute {
			logger.Error("background work failed", "work", work, "error", err)
			logged = time.Now()
		}
		return err != nil
	}
}

// retryDelay follows a failure of background work. Most likely a transaction was left open.
const retryDelay = time.Second

// repeat does some work now and at each signal, until the catalog closes.
func (c *Catalog) repeat(name string, work func() error, signal <-chan struct{}) {
	for {
		c.persist(name, work)
		select {
		case <-c.closing.Done():
			return
		case <-signal:
		}
	}
}

// persist tries some work until it succeeds or the catalog closes.
func (c *Catalog) persist(name string, work func() error) {
	for report := c.reporter(name); report(guard(work)); {
		select {
		case <-c.closing.Done():
			return
		case <-time.After(retryDelay):
		}
	}
}

// guard keeps a panic in the background from ending the user's process.
func guard(work func() error) (err error) {
	defer sqlerr.Catch(&err)
	return work()
}

func (c *Catalog) load(tx kv.Tx) error {
	h, err := readHeader(tx)
	if err != nil {
		return err
	}
	c.lastSpace.Store(uint64(max(h.LastSpace, firstUserSpace-1)))
	if err := c.loadStatistics(tx); err != nil {
		return err
	}
	edit, err := c.Edit(tx)
	if err != nil {
		return err
	}
	if err := errors.Join(c.retireAbandoned(tx), c.countBacklog(tx, edit.schema)); err != nil {
		return err
	}
	if h.Format != 0 && len(edit.schema.owners) == 0 {
		return nil
	}
	// Temporary objects that are here now belong to a process that died.
	for owner := range edit.schema.owners {
		if err := edit.dropOwnedBy(owner); err != nil {
			return err
		}
	}
	return edit.Finish()
}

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

// DropTemporary drops a session's objects in the background, or else the next Open does.
func (c *Catalog) DropTemporary(session Session) {
	c.updateLater(func(tx kv.Tx) error {
		edit, err := c.Edit(tx)
		if err != nil {
			return err
		}
		if err := edit.dropOwnedBy(session); err != nil {
			return err
		}
		return edit.Finish()
	})
}

// updateLater makes a change in the background, for the writers' turn may be long in
// coming.
func (c *Catalog) updateLater(change func(kv.Tx) error) {
	c.inBackground(func() {
		c.persist("cleaning up", func() error { return c.update(c.closing, change) })
	})
}

// inBackground starts work, unless the catalog is closing.
func (c *Catalog) inBackground(work func()) (started bool) {
	c.starting.Lock()
	defer c.starting.Unlock()
	if c.closing.Err() != nil {
		return false
	}
	c.background.Go(work)
	return true
}

func (c *Catalog) update(ctx context.Context, change func(kv.Tx) error) (err error) {
	defer sqlerr.Catch(&err)
	tx, err := c.store.Begin(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tx.Rollback()) }()
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}
