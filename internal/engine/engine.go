// Package engine runs statements. It implements the interface of internal/session by passing each
// statement through the parser, the planner and the executor, inside a transaction of the store.
//
// There are three levels of state. An engine is one open store, with what all its users share: the
// catalog, the cache of statements, the lines of blocked calls and the background workers. A DB is one
// opening of an engine, with the options of one data source name. A Conn is one session on a DB.
//
// For example, "SELECT name FROM users WHERE id = ?" is found in the cache or parsed (statement.go), gets
// its argument (args.go) and a snapshot (run.go), is planned unless its cached plan fits that snapshot's
// schema (statement.go), and computes its rows as the client asks for them (result.go). A write takes
// the same path, within a transaction (transaction.go) and a savepoint that undoes it if it fails.
//
// This package is internal and may change.
package engine

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/percore"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
	"github.com/settdb/sett/planner/settings"
)

// An engine is one open store, shared by every DB of the process that names its folder.
type engine struct {
	store      kv.Store
	catalog    *catalog.Catalog
	workers    *workers
	sweeper    sweeper
	time       timeline
	statements statementCache
	// pops and claims wait in lines of their own, since a member may be there to pop and not yet due.
	pops, claims *lines
	// facts are what pragmas report about the store.
	facts settings.Store

	cores   executor.Cores
	commits recentCommits
	watched executor.WatchedSets

	roster roster
	holder atomic.Pointer[Conn] // of the writers' turn; nil if that is free or a worker's
	named  namedUsages

	// cluster is nil unless the engine is a node's. It is then the replica, or else the primary until term closes.
	cluster *Engines
	replica *replica
	term    <-chan struct{}

	archiving archiving

	share *share // nil if no other DB can name it
	key   []byte // the encryption key, or nil

	planHits, planMisses percore.Counter
}

func openEngine(config dsn.Config) (*engine, error) {
	if config.Cluster.Scheme != "" {
		return openNode(config)
	}
	options := config.Store
	store, err := local.Open(options)
	if err != nil {
		return nil, err
	}
	e, err := openIfDetached(store, config)
	if e == nil && err == nil {
		e, err = newEngine(store, config)
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	e.facts, e.key = settings.Store{NoSync: options.NoSync, BusyTimeout: options.BusyTimeout}, options.Key
	return e, nil
}

func newEngine(store kv.Store, config dsn.Config) (*engine, error) {
	e := &engine{store: store}
	return e, e.start(config)
}

func (e *engine) start(config dsn.Config) (err error) {
	e.pops, e.claims = newLines(e.store), newLines(e.store)
	if e.workers, err = startWorkers(e.store, config.Store.Logger); err != nil {
		return err
	}
	if e.term != nil {
		e.workers.catalog.SplitSessions(true)
	}
	e.catalog, e.time.clock = e.workers.catalog, cmp.Or[clock.Clock](config.Clock, clock.System{})
	e.sweeper.init(e)
	if err := e.workers.view(e.resumeExpiry); err != nil {
		e.workers.close()
		return err
	}
	return nil
}

func (e *engine) close() error {
	if e.replica != nil {
		return e.replica.close()
	}
	e.workers.close()
	return errors.Join(e.archiving.close(), e.store.Close())
}
