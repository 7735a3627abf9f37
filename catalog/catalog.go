// Package catalog holds what a database knows about itself: its schema and its statistics.
//
// Definitions are JSON records in the same store as the rows, so a change of the schema commits or rolls
// back with its transaction. Reading them for each statement would be slow, so the catalog keeps them in
// memory as immutable [Schema] values, one for each state of the schema that someone still reads. CREATE
// INDEX, for example, makes an [Edit], which stores the table's new definition and yields a new Schema. A
// query that began earlier goes on with the old one, which matches the rows that it sees.
//
// Defaults, checks and views are SQL text here, and the planner parses them. Package layout decides how
// rows become keys.
//
// This package is internal to Sett and may change.
package catalog

import (
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// A Catalog holds what is remembered about one open store: recent schemas, statistics, the indexes that are
// being built, and the last numbers given out. It is safe for concurrent use. It starts no goroutine and no
// transaction: each method works on the reader or the transaction that its caller gives it.
type Catalog struct {
	// schemas are keyed by the store's epoch, so they commit and roll back with the data.
	schemas   *lru.Cache[uint64, *Schema]
	recent    atomic.Pointer[Schema] // spares most statements the cache's lock
	lastSpace atomic.Uint64          // never rolled back
	// lastSession starts above the owners of all stored temporary objects, so that those
	// of a dead process stay hidden for as long as they cannot be dropped.
	lastSession atomic.Uint64
	// skippedSessions is how many numbers lie between two sessions'.
	skippedSessions uint64

	trackers sync.Map // a table's ID, or an index's space, to its *Tracker

	builds         atomic.Pointer[[]*Build]
	changingBuilds sync.Mutex
}

// New returns a catalog that can read schemas. Everything else needs a call of Load first.
func New() *Catalog {
	const cachedSchemas = 16
	schemas, _ := lru.New[uint64, *Schema](cachedSchemas) // it fails only for a size below one
	return &Catalog{schemas: schemas}
}

// Load reads the counters and the statistics of a store that has just been opened, and whose schema is given.
func (c *Catalog) Load(r kv.Reader, schema *Schema) error {
	h, err := readHeader(r)
	if err != nil {
		return err
	}
	c.lastSpace.Store(uint64(max(h.LastSpace, layout.FirstUserSpace-1)))
	for _, owner := range schema.owners() {
		c.lastSession.Store(max(c.lastSession.Load(), uint64(owner)))
	}
	return c.loadStatistics(r)
}

// NewSession returns a number that no other session has, and that owns no stored object.
func (c *Catalog) NewSession() Session { return Session(c.lastSession.Add(1 + c.skippedSessions)) }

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
