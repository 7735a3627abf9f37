package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// A node of a cluster has up to two engines over its one store. The replica (replica.go) lasts as long as the node, and
// only reads. The primary (primary.go) is an ordinary engine that lasts for one term in which this node leads. It is made
// afresh each time, so whatever an engine keeps in memory for writing, such as the last space or the backlog of events,
// is loaded as after a restart and is never stale. Package internal/route decides which statement goes to which.

// A Node is a cluster's node, as its engines see it.
type Node interface {
	// Store is what the replica reads.
	Store() kv.Store
	// Start is called once, when the replica is ready.
	Start(*Engines)
	// Route returns the database whose sessions read from db, a DB of the replica, and write through the primary. Closing it closes db.
	Route(db *DB) Database

	// Barrier returns once new snapshots have all that any node had committed before the call.
	Barrier(context.Context) error
	// Fresh returns once new snapshots have all that this node's sessions have seen. It fails if the node has long been cut off.
	Fresh(context.Context) error
	// Position is the number of the last commit that new snapshots have.
	Position() uint64
	// Members lists the cluster's living nodes.
	Members(context.Context) ([]Member, error)
	// RemoveExpired has the primary remove all that has expired.
	RemoveExpired(context.Context) error
	// Recheck reports that a statement has met damage.
	Recheck()
	Close() error
}

// A Member is a row of sett_nodes.
type Member struct {
	Address       string
	Primary, Self bool
	Position, Lag uint64
}

// A Database is what a process that holds a folder works with: a DB, or on a node what Route makes of one.
type Database interface {
	session.Resumer
	session.Recycler
	ID() ID
	BusyTimeout() time.Duration
	Admit(session.Guest) (session.Resumer, error)
	Inspect(read func(kv.Reader, *catalog.Schema) error) error
}

// Join starts a node. Package ext/etcd has it set, so that a program without that links no network library.
var Join func(dsn.Config) (Node, error)

var (
	errNoEtcd       = errors.New(`DSN option cluster needs etcd's client in the program: add import _ "github.com/settdb/sett/ext/etcd"`)
	errNeedsArchive = errors.New("it is a node of a cluster, which cannot do without its archive")
)

// Engines are those of one node.
type Engines struct {
	node    Node
	config  dsn.Config // of the node's first opener, except that it may write
	replica *engine
	primary atomic.Pointer[DB] // nil unless the node leads

	// functions are all that the program has given to Open or registered on a connection. Every node runs the same program, so they also serve the writes that other nodes send.
	functions atomic.Pointer[function.Set]
	offering  sync.Mutex // orders a change of functions against a new primary
}

func openNode(config dsn.Config) (*engine, error) {
	if Join == nil {
		return nil, errNoEtcd
	}
	node, err := Join(config)
	if err != nil {
		return nil, err
	}
	e, err := newReplica(node.Store(), config)
	if err != nil {
		return nil, errors.Join(err, node.Close())
	}
	config.ReadOnly = false
	e.cluster = &Engines{node: node, config: config, replica: e}
	e.cluster.offer(config.Settings.Functions)
	return e, nil
}

// checkSameNode refuses a DB that asks for a node, and would share an engine that is not that node's.
func (e *engine) checkSameNode(config dsn.Config) error {
	switch {
	case e.cluster != nil:
		return cmp.Or(config.Cluster.CheckSameNode(&e.cluster.config.Cluster), e.cluster.checkArchive(config.Archive))
	case config.Cluster.Scheme != "":
		return errors.New("it is open in this process already, without the option cluster")
	}
	return nil
}

// checkGuest refuses an attaching process that asks for a cluster or an archive which the engine does not give.
func (e *engine) checkGuest(wanted dsn.Config) error {
	switch name := wanted.Cluster.Name; {
	case name != "" && (e.cluster == nil || name != e.cluster.config.Cluster.Name):
		return fmt.Errorf("it is open in another process that is no node of the cluster %q, and that must close it first", name)
	case e.cluster == nil:
		return e.archiving.checkGuest(wanted.Archive)
	}
	return e.cluster.checkArchive(wanted.Archive)
}

// checkArchive refuses an opener of the node's folder that asks for no archive, or for another.
func (n *Engines) checkArchive(wanted dsn.Archive) error {
	switch own := n.config.Archive.URL; {
	case wanted.Off:
		return errNeedsArchive
	case wanted.URL != "" && !sameURL(wanted.URL, own):
		return fmt.Errorf("it is open as a node of a cluster with another archive, %s", own)
	}
	return nil
}

// PrepareForCluster gives a database the header that a cluster needs, so that release 1 refuses its folders.
func PrepareForCluster(ctx context.Context, store kv.Store) error {
	w := &workers{store: store, catalog: catalog.New()}
	if err := w.view(w.catalog.Load); err != nil {
		return err
	}
	return w.update(ctx, func(tx kv.Tx) error {
		if err := w.catalog.CleanUp(tx, nil); err != nil {
			return err
		}
		return catalog.RaiseFormat(tx)
	})
}

// Routed returns db itself, unless that is on a node.
func (db *DB) Routed() Database {
	if cluster := db.engine.cluster; cluster != nil {
		return cluster.node.Route(db)
	}
	return db
}

// Config returns the DB's options.
func (db *DB) Config() dsn.Config { return db.config }

// On returns a DB with the options of db, on the engine of another. It does not keep that engine open.
func (db *DB) On(other *DB) *DB {
	on := configuredDB(other.engine, db.config)
	on.guest, on.borrowed = db.guest, true
	return on
}

// Replica returns a DB for the node's own use. It does not keep the node open.
func (n *Engines) Replica() *DB {
	db := configuredDB(n.replica, n.config)
	db.borrowed = true
	return db
}

// offer notes the functions that a DB was opened with, or that a session has registered.
func (n *Engines) offer(functions *function.Set) {
	if n == nil || functions == nil {
		return
	}
	n.offering.Lock()
	defer n.offering.Unlock()
	functions = n.functions.Load().Including(functions)
	n.functions.Store(functions)
	if primary := n.primary.Load(); primary != nil {
		primary.engine.sweeper.serve(primary, functions)
	}
}

// together returns the engines whose sessions and statements the views show as one.
func (e *engine) together() []*engine {
	if e.cluster == nil {
		return []*engine{e}
	}
	if primary := e.cluster.primary.Load(); primary != nil {
		return []*engine{e.cluster.replica, primary.engine}
	}
	return []*engine{e.cluster.replica}
}

// Primary returns nil unless this node leads.
func (n *Engines) Primary() *DB { return n.primary.Load() }

// CatchUp returns once a new snapshot is as recent as the DB's option reads asks. Outside a cluster every snapshot is.
func (db *DB) CatchUp(ctx context.Context) error {
	switch cluster := db.engine.cluster; {
	case cluster == nil:
		return nil
	case db.config.Cluster.LocalReads:
		return cluster.node.Fresh(ctx)
	default:
		return cluster.node.Barrier(ctx)
	}
}

// catchUpFor is CatchUp before a statement's own snapshot. One that reads no data needs none, and nor does each look of a wait.
func (c *Conn) catchUpFor(ctx context.Context, s *statement) error {
	if c.db.engine.cluster == nil || c.waits || !c.readsData(s) {
		return nil
	}
	return c.db.CatchUp(ctx)
}

// keepUp is called with each reader that a statement is about to use.
func (e *engine) keepUp(r kv.Reader) error {
	if e.replica != nil {
		return e.replica.follow(r)
	}
	return e.checkTerm()
}

// inCluster gives an error of a node's engine its meaning there.
func (c *Conn) inCluster(err error) error {
	e := c.db.engine
	switch {
	case err == nil || e.cluster == nil && e.replica == nil:
	case e.cluster == nil && (errors.Is(err, errOpenedReadOnly) || errors.Is(err, sqlerr.ErrNotPrimary)):
		return errDetached
	case e.cluster == nil:
	case errors.Is(err, sqlerr.ErrCorrupt):
		e.cluster.node.Recheck()
	case e.replica != nil && errors.Is(err, sqlerr.ErrNotPrimary):
		return fmt.Errorf("%w: on a cluster, a script that ends such a transaction cannot go on to write", sqlerr.ErrReadOnly)
	case e.replica != nil, errors.Is(err, sqlerr.ErrCommitUnknown):
	case errors.Is(err, sqlerr.ErrClosed) && !c.closed:
		return sqlerr.ErrNotPrimary
	case errors.Is(err, sqlerr.ErrUnavailable):
		if _, refused := errors.AsType[*sqlerr.ConstraintError](err); refused { // by rows that may not be the latest
			return sqlerr.ErrUnavailable
		}
	}
	return err
}
