package route

import (
	"sync"

	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/live"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/wire"
)

// A database is one opening of a node, with its own options. It implements engine.Database, which documents its
// exported methods. Those that it does not define, such as Backup, need only the replica.
type database struct {
	*engine.DB
	node   *node
	owners *live.Succession
	// primary is the present primary with this database's options, or nil. The node's lock guards it.
	primary session.Resumer
	// readOnly says that the replica can refuse all writes by itself.
	readOnly bool
}

func (n *node) route(replica *engine.DB) *database {
	config := replica.Config()
	config.Store.Key = n.config.Store.Key // which the options of an attached process leave out
	// The link is cut after max_lag. So a session's own patience matters only under a primary that answers and yet never serves it.
	d := &database{DB: replica, node: n, owners: live.NewSuccession(config, 2*n.config.Cluster.MaxLag), readOnly: config.ReadOnly}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.databases[d] = struct{}{}
	d.follow(n.seat)
	return d
}

// follow sends the database's writes to a new seat. The caller holds the node's lock.
func (d *database) follow(s seat) {
	before := d.primary
	switch {
	case s.primary != nil:
		d.primary = d.On(s.primary)
		d.owners.BeginTerm(d.primary)
	case s.link != nil:
		config := d.owners.ClientConfig(s.link.dial)
		config.SameProgram = true
		d.primary = wire.NewClient(config)
		d.owners.BeginTerm(d.primary)
	default:
		d.primary = nil
		d.owners.Vacate(s.err)
	}
	if client, isRemote := before.(*wire.Client); isRemote && s.err != sqlerr.ErrClosed { //nolint:errorlint // Close gives just that
		client.ForgetOwner() // calls under way may yet be answered, until the link is cut
	} else if before != nil {
		_ = before.Close() // which only stops its sessions
	}
}

func (d *database) Close() error {
	d.node.mu.Lock()
	delete(d.node.databases, d)
	d.follow(seat{err: sqlerr.ErrClosed})
	d.node.mu.Unlock()
	return d.DB.Close()
}

func (d *database) Admit(guest session.Guest) (session.Resumer, error) {
	admitted, err := d.DB.Admit(guest)
	if err != nil {
		return nil, err
	}
	return d.node.route(admitted.(*engine.DB)), nil
}

// Counters are those of this node's store and of both its engines. Only the primary knows the archive's.
func (d *database) Counters() session.Counters {
	n, primary := d.DB.Counters(), d.node.primaryCounters.Load()
	if own := d.node.engines.Primary(); own != nil {
		primary = new(own.Counters())
		n.CacheHits, n.CacheMisses = n.CacheHits+primary.CacheHits, n.CacheMisses+primary.CacheMisses
	}
	if primary != nil {
		n.ArchivedUntil, n.ArchiveLag, n.ArchiveBacklog = primary.ArchivedUntil, primary.ArchiveLag, primary.ArchiveBacklog
		n.ArchiveError, n.ArchiveGapStart, n.ArchiveGapEnd = primary.ArchiveError, primary.ArchiveGapStart, primary.ArchiveGapEnd
	}
	return n
}

// spareRouters holds zero ones. A lookup on a sett.DB has a session to itself, and must allocate no more than it does alone.
var spareRouters = sync.Pool{New: func() any { return new(router) }}

func (d *database) Connect() session.Session { return d.around(d.DB.Connect()) }

func (d *database) Resume(from session.State) (session.Resumable, error) {
	near, err := d.DB.Resume(from)
	if err != nil {
		return nil, err
	}
	return d.around(near), nil
}

func (d *database) around(near session.Session) *router {
	s := spareRouters.Get().(*router)
	s.db, s.near = d, near.(*engine.Conn)
	return s
}

func (d *database) Recycle(closed session.Session) {
	if s, ok := closed.(*router); ok {
		d.DB.Recycle(s.near)
		*s = router{}
		spareRouters.Put(s)
	}
}
