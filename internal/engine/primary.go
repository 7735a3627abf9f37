package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

// A primary may have been deposed and not know it. Its commits then fail, and its store checks a lone statement that writes
// nothing. But a client may act on what it reads in a longer transaction, and never commit. So such a transaction first asks the
// cluster for the log's end, before it takes the turn, and a read does as on a replica.

// Lead makes the engine for a term in which this node is the primary. The store writes only in that term, and over closes at its end.
func (n *Engines) Lead(store kv.Store, over <-chan struct{}, keeper Archiver) (*DB, error) {
	e := &engine{store: store, cluster: n, term: over, facts: n.replica.facts, key: n.replica.key}
	if err := e.start(n.config); err != nil {
		return nil, err
	}
	e.time.reach(n.replica.time.latest.Load())
	db := configuredDB(e, n.config)
	db.UseArchive(keeper)
	n.offering.Lock()
	defer n.offering.Unlock()
	n.primary.Store(db)
	e.sweeper.serve(db, n.functions.Load())
	return db, nil
}

// checkTerm keeps a deposed primary's sessions from a state that a later primary has made, where their temporary objects are gone.
func (e *engine) checkTerm() error {
	if e.term != nil && take(e.term) {
		return sqlerr.ErrNotPrimary
	}
	return nil
}

// confirmTerm returns nil only if no other node has committed anything that a primary's engine has yet to see.
func (e *engine) confirmTerm(ctx context.Context) error {
	if e.term == nil {
		return nil
	}
	if err := e.cluster.node.Barrier(ctx); err != nil {
		return err
	}
	return e.checkTerm()
}

// announceChanges adds to a commit what replicas must know to keep their statistics usable.
func (c *Conn) announceChanges(t *transaction) error {
	e := c.db.engine
	if e.term == nil {
		return nil
	}
	var err error
	t.writer.Incidental(func() {
		for table, changes := range c.state.Changed {
			_, measured := t.measuredAt[table]
			err = errors.Join(err, e.catalog.Announce(t.writer, table, changes, measured))
		}
	})
	return err
}

// refreshIfDue follows a commit. Alone, a refresh waits for a query that needs it, but a primary does not see its replicas' queries.
func (e *engine) refreshIfDue(table catalog.Space) {
	if t := e.catalog.Tracker(table); e.term != nil && t.StartRefresh() {
		e.workers.inBackground(func() { e.workers.refresh(t, table) })
	}
}

// stoppedScript takes from the error of a script that has begun the promise that nothing has happened.
func (c *Conn) stoppedScript(err error) error {
	switch {
	case c.db.engine.term == nil, errors.Is(err, sqlerr.ErrCommitUnknown):
	case errors.Is(c.inCluster(err), sqlerr.ErrNotPrimary):
		return fmt.Errorf("the script stopped part of the way, because the cluster's primary has changed: %s", err.Error())
	case errors.Is(err, sqlerr.ErrUnavailable):
		return fmt.Errorf("the script stopped part of the way: %s", err.Error())
	}
	return err
}

// A Place says where on a cluster a statement runs. A session that has a transaction on the primary runs everything there.
type Place uint8

// The places.
const (
	// OnReplica gives way to a session's temporary objects, which are on the primary.
	OnReplica Place = iota
	// OnThisNode does not, since the statement makes files.
	OnThisNode
	// OnPrimary gives way to a reading transaction, in which the statement fails or only reads.
	OnPrimary
	// BesidePrimary does not, since the statement waits for the primary's background work, and is no part of a transaction.
	BesidePrimary
	// OnBoth is OnPrimary for VACUUM, which then has this node's files to see to.
	OnBoth
)

// Locate returns the place and the text of a statement that a Conn has prepared.
func (c *Conn) Locate(prepared session.Statement) (Place, string) {
	switch s := prepared.(type) {
	case *statement:
		return c.placeOf(s), s.text
	case *script:
		return OnPrimary, s.text
	}
	return OnReplica, ""
}

func (c *Conn) placeOf(s *statement) Place {
	switch statement := s.Statement.(type) {
	case *parser.Select, *parser.Commit, *parser.Rollback, *parser.Release:
		return OnReplica
	case *parser.Begin:
		if statement.ReadOnly {
			return OnReplica
		}
	case *parser.WaitForIndex:
		return BesidePrimary
	case *parser.Vacuum:
		if statement.Into != nil {
			return OnThisNode
		}
		return OnBoth
	case *parser.Pragma:
		if waitsForArchive(statement) {
			return BesidePrimary
		} else if catalog.SameName(string(statement.Name.Name), planner.RemoveExpiredPragma) && !c.db.config.ReadOnly {
			return OnPrimary
		}
	}
	if s.writes && !c.db.config.ReadOnly {
		return OnPrimary
	}
	return OnReplica
}

// LocateCommand is Locate for the words of a command.
func (c *Conn) LocateCommand(words []string) Place {
	if form, err := formOf(words); err != nil || form.Effect == redis.Reads || c.db.config.ReadOnly {
		return OnReplica
	}
	return OnPrimary
}

// VacuumStore frees the space in this node's own files, once they have what a VACUUM on the primary has deleted.
func (db *DB) VacuumStore(ctx context.Context) error {
	cluster := db.engine.cluster
	if cluster.primary.Load() != nil {
		return nil
	}
	if err := cluster.node.Fresh(ctx); err != nil {
		return err
	}
	return db.engine.store.Vacuum(ctx)
}
