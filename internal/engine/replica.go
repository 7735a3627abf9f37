package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/settings"
)

// A replica is an engine whose store is written by others. It has no workers, and writes nothing. Schemas and plans go by
// the store's epoch, and waits by its watchers, so those need no help. What an engine would learn from its own commits,
// a replica reads from the store when a statement first meets a newer state: the time of the last commit, so that an
// expired row stays expired under a slower clock, the tables' statistics, and which spaces have been dropped.

// clusterNote names the note by which internal/cluster marks a node's folder.
const clusterNote = "cluster"

var errDetached = fmt.Errorf("%w: the folder belongs to a cluster, and was opened without the option cluster", sqlerr.ErrReadOnly)

type replica struct {
	engine *engine
	// seen is the timestamp of the state that was last met.
	seen atomic.Uint64
	// measured signals changes to the stored statistics.
	measured     chan struct{}
	stopWatching func()

	mu       sync.Mutex
	trackers catalog.StoredTrackers
	// schema is that of the state that was last met, or nil.
	schema *catalog.Schema
}

func newReplica(store kv.Store, config dsn.Config) (*engine, error) {
	w := &workers{store: store, catalog: catalog.New(), logger: config.Store.Logger}
	w.closing, w.stop = context.WithCancel(context.Background())
	w.stop() // so no work is ever started
	e := &engine{store: store, catalog: w.catalog, workers: w, pops: newLines(store), claims: newLines(store), key: config.Store.Key}
	e.time.clock, e.facts = cmp.Or[clock.Clock](config.Clock, clock.System{}), settings.Store{BusyTimeout: config.Store.BusyTimeout}
	e.sweeper.init(e)
	if err := w.view(w.catalog.Load); err != nil {
		return nil, err
	}
	e.catalog.SplitSessions(false)
	r := &replica{engine: e, measured: make(chan struct{}, 1)}
	r.stopWatching = store.Watch(layout.Statistics.Prefix(), r.measured)
	signal(r.measured)
	e.replica = r
	return e, nil
}

// openIfDetached returns an engine that only reads, if the store is a node's and so must hold just what its cluster's log says.
func openIfDetached(store kv.Store, config dsn.Config) (*engine, error) {
	if note, err := store.Log().Note(clusterNote); note == nil || err != nil {
		return nil, err
	}
	if config.Archive.URL != "" || config.Archive.Off {
		return nil, errors.New("the folder belongs to a cluster, so the option archive needs the option cluster")
	}
	store.Log().Follow()
	return newReplica(store, config)
}

// IsDetached reports whether the DB has a node's folder without being that node, and so can only read.
func (db *DB) IsDetached() bool { return db.engine.isDetached() }

func (e *engine) isDetached() bool { return e.replica != nil && e.cluster == nil }

// follow costs two loads unless the store has changed.
func (r *replica) follow(state kv.Reader) error {
	at := state.Timestamp()
	if at == r.seen.Load() && len(r.measured) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	measured := take(r.measured)
	if at == r.seen.Load() && !measured {
		return nil
	}
	e := r.engine
	err := e.workers.view(func(latest kv.Reader, schema *catalog.Schema) (err error) {
		if schema.HasExpiry() {
			var stored int64
			stored, err = catalog.CommitTime(latest)
			e.time.reach(stored)
		}
		if measured && err == nil {
			err = e.catalog.Reload(latest, &r.trackers)
		}
		r.forgetDropped(schema)
		return err
	})
	if err == nil {
		r.seen.Store(at)
	} else if measured {
		signal(r.measured)
	}
	return err
}

// forgetDropped frees what is held in memory about the spaces that have left the schema. The
// store's list of dropped spaces would not do, since the primary may empty it between two statements here.
func (r *replica) forgetDropped(now *catalog.Schema) {
	before := r.schema
	if r.schema = now; before == nil || before.Version == now.Version {
		return
	}
	for _, table := range before.Tables() {
		var kept []*catalog.Index
		if still := now.TableByID(table.ID); still != nil {
			kept = still.AllIndexes()
		}
		for _, index := range table.AllIndexes() {
			if !slices.ContainsFunc(kept, func(other *catalog.Index) bool { return other.Space == index.Space }) {
				r.engine.store.Forget(index.Space.Prefix())
				r.engine.catalog.ForgetTracker(index.Space)
			}
		}
	}
}

func take(signals <-chan struct{}) bool {
	select {
	case <-signals:
		return true
	default:
		return false
	}
}

func (r *replica) close() (err error) {
	r.stopWatching()
	if cluster := r.engine.cluster; cluster != nil {
		err = cluster.node.Close()
	}
	return errors.Join(err, r.engine.store.Close())
}

var errCannotSweep = fmt.Errorf("%w: expired rows wait, and only the cluster's primary can remove them", sqlerr.ErrReadOnly)

// sweepOnPrimary is sweepForReader for a replica, which cannot rehearse.
func (c *Conn) sweepOnPrimary(ctx context.Context, unread bool) error {
	cluster := c.db.engine.cluster
	if cluster == nil || !unread || len(c.open) > 0 {
		return errCannotSweep
	}
	if err := c.cancellable(ctx, cluster.node.RemoveExpired); err != nil {
		return errors.Join(errCannotSweep, err)
	}
	if err := c.renewSnapshot(); err != nil {
		return err
	}
	if due, err := c.duePerishables(true); len(due) == 0 {
		return err
	}
	return errCannotSweep
}
