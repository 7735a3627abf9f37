package engine

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// A DB is the engine's implementation of session.Database, which documents its exported methods.
// Several DBs may share one engine, and each keeps its own configuration.
type DB struct {
	engine *engine
	config dsn.Config
	// compatTimes takes the place of config.Times in a session under compat=sqlite.
	compatTimes govalue.TimeFormat
	closed      atomic.Bool
	closing     chan struct{} // closed by Close, to stop the DB's statements and wake those that wait
	// guest is nil unless the DB serves another process.
	guest *session.Guest
	// host is then the DB that has admitted it.
	host *DB
	// borrowed says that the DB does not keep its engine open.
	borrowed bool
}

// Open opens a database, or shares the engine of one that this process has open already.
func Open(config dsn.Config) (*DB, error) {
	db, err := open(config)
	if err != nil && config.Settings.Compat {
		return nil, sqlerr.CannotOpen(err)
	}
	return db, err
}

func open(config dsn.Config) (*DB, error) {
	if config.Settings.Compat && !config.ReadOnly && removeIfEmpty(config.Store.Dir) {
		config.MustExist = false
	}
	switch dir := config.Store.Dir; {
	case dir == "" || config.Archive.Restore || local.Exists(dir):
	case config.ReadOnly && config.Cluster.Scheme == "":
		return nil, fmt.Errorf("cannot open %q read-only: no database is there", dir)
	case config.MustExist:
		return nil, fmt.Errorf("cannot open %q with mode=rw: no database is there", dir)
	}
	e, err := acquireEngine(config)
	if err != nil {
		return nil, err
	}
	return newDB(e, config), nil
}

// OpenOver is Open on a store that the caller has opened. Closing the DB closes the store.
func OpenOver(store kv.Store, config dsn.Config) (*DB, error) {
	e, err := newEngine(store, config)
	if err != nil {
		return nil, err
	}
	return newDB(e, config), nil
}

func newDB(e *engine, config dsn.Config) *DB {
	db := configuredDB(e, config)
	e.sweeper.serve(db, config.Settings.Functions)
	e.cluster.offer(config.Settings.Functions)
	return db
}

func configuredDB(e *engine, config dsn.Config) *DB {
	config.ReadOnly = config.ReadOnly || e.isDetached()
	db := &DB{engine: e, config: config, compatTimes: config.Times, closing: make(chan struct{})}
	db.compatTimes.Driver = cmp.Or(config.Imitates, govalue.Mattn)
	return db
}

// Connect implements session.Database.
func (db *DB) Connect() session.Session { return db.connect(false) }

func (db *DB) connect(isBackground bool) *Conn {
	c := spareConns.Get().(*Conn)
	c.db, c.owner, c.statements = db, db.engine.catalog.NewSession(), &db.engine.statements
	c.settings, c.tuning = db.config.Settings, db.config.Tuning
	c.state.Pragmas, c.state.Expiries, c.state.Reports, c.isBackground = c, c, c, isBackground
	c.state.Watched = &db.engine.watched
	c.spareResult, c.open = &c.firstResult, c.firstOpen[:0]
	db.engine.roster.add(c)
	return c
}

// spareConns holds connections that are zero but for their spareArgs. A lookup on a sett.DB has
// a connection to itself, and allocating that would take a fifth of its time.
var spareConns = sync.Pool{New: func() any { return new(Conn) }}

// Recycle implements session.Recycler. It passes over a connection that another goroutine may still
// be looking at: one that the roster has handed out, or that has been named as the holder of the turn.
func (*DB) Recycle(s session.Session) {
	if c, ok := s.(*Conn); ok && c.closed && !c.place.handedOut && c.activity.turnTaken == 0 {
		*c = Conn{spareArgs: c.spareArgs}
		spareConns.Put(c)
	}
}

// Counters implements session.Database.
func (db *DB) Counters() session.Counters {
	e := db.engine
	counted := e.store.Counters()
	n := session.Counters{
		Commits: counted.Commits, KeysRead: counted.KeysRead, DiskSize: counted.Size,
		CacheHits: e.planHits.Total(), CacheMisses: e.planMisses.Total(),
		LeafHits: counted.Hits, LeafMisses: counted.Misses, LeafCacheSize: counted.CacheSize,
		TurnWaiters: counted.TurnWaiters, TurnWaits: counted.TurnWaits.Count, TurnWaitTime: counted.TurnWaits.Total, LongestTurnWait: counted.TurnWaits.Longest,
		Syncs: counted.Syncs.Count, SyncTime: counted.Syncs.Total, LongestSync: counted.Syncs.Longest,
		Snapshots: counted.Snapshots, OldestSnapshot: counted.OldestSnapshot,
	}
	e.countArchive(&n)
	return n
}

// Inspect calls read with the latest snapshot and its schema. It is for tests.
func (db *DB) Inspect(read func(kv.Reader, *catalog.Schema) error) error {
	return db.engine.workers.view(read)
}

// Close implements session.Database.
func (db *DB) Close() error {
	if db.closed.Swap(true) {
		return nil
	}
	close(db.closing)
	db.engine.sweeper.leave(db)
	if db.guest != nil || db.borrowed {
		return nil
	}
	if db.engine.term != nil {
		db.engine.cluster.primary.CompareAndSwap(db, nil)
	}
	if db.config.Archives() && db.engine.cluster == nil && db.engine.isShared() {
		return errors.Join(db.engine.flushArchive(), db.engine.release())
	}
	return db.engine.release()
}
