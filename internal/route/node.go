// Package route makes a cluster's node look like one database. Each of its sessions (session.go) reads from the
// node's own copy, and sends what writes to whichever node is the primary. For example, on a replica:
//
//	SELECT n FROM t         runs here, once the node has caught up
//	UPDATE t SET n = n + 1  goes to the primary, with the session's pragmas, and comes back with its counters
//	SELECT changes()        runs here, and gives 1
//
// Package internal/cluster keeps the copy up to date, and says who leads. This package follows that (term.go). When
// this node leads, it starts a writing engine and serves the others. Otherwise it calls the primary (link.go), in the
// protocol of internal/wire inside TLS (tls.go). Sessions move from one primary to the next by the rules of internal/live.
//
// Package ext/etcd imports this one, which is how a program comes to link it. It is internal and may change.
package route

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/cluster"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/session"
)

func init() { engine.Join = join }

// closeTimeout is how long a primary that closes waits for its last commits, before it hands over without them.
const closeTimeout = 2 * time.Second

// A node implements engine.Node, which documents its exported methods. All that open its folder in the process share it.
type node struct {
	*cluster.Node
	config   dsn.Config
	archive  *archive.Archive
	listener net.Listener
	tls      *tls.Config
	engines  *engine.Engines
	// own is for the node's own calls of the primary.
	own *database

	// owed is the number of a commit that a session has seen on the primary, and that this node may have yet to apply. Or else it is zero.
	owed atomic.Uint64
	// primaryCounters are the last that another node has given as the primary, or nil.
	primaryCounters atomic.Pointer[session.Counters]

	mu        sync.Mutex
	seat      seat
	databases map[*database]struct{}

	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func join(config dsn.Config) (_ engine.Node, err error) {
	n := &node{config: config, databases: map[*database]struct{}{}}
	if n.archive, err = archive.Open(config.Archive.URL, config.Store.Key); err != nil {
		return nil, err
	}
	n.closing, n.stop = context.WithCancel(context.Background())
	if err := n.open(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *node) open() (err error) {
	c := &n.config.Cluster
	address := cmp.Or(c.Advertise, c.Listen)
	if host, anyPort := strings.CutSuffix(address, ":0"); anyPort {
		if err := n.listen(); err != nil {
			return err
		}
		address = fmt.Sprint(host, ":", n.listener.Addr().(*net.TCPAddr).Port)
	}
	n.Node, err = cluster.Open(n.closing, cluster.Options{
		Store: n.config.Store, Archive: n.archive, Secret: c.Secret(), Address: address, MaxLag: c.MaxLag, Prepare: engine.PrepareForCluster,
		Keeper: archive.KeeperOptions{Keep: n.config.Archive.Keep, LogLimit: n.config.Archive.Backlog},
		Dial: func(ctx context.Context) (coord.Coordinator, error) {
			// The folder is locked by now. Before that, the port may be held by the folder's owner, to which this process is to attach.
			if err := n.listen(); err != nil {
				return nil, err
			}
			return coord.Dial(ctx, c.Scheme, coord.Options{
				Endpoints: c.Endpoints, Name: c.Name, Lease: c.Lease, Budget: c.Budget, Compact: c.Compact,
				CAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile, User: c.User, PasswordFile: c.PasswordFile,
			})
		},
	})
	if err == nil {
		n.tls, err = deriveTLS(c.Secret(), n.ClusterID())
	}
	return err
}

// listen does nothing if the node listens already.
func (n *node) listen() (err error) {
	if n.listener != nil {
		return nil
	}
	if n.listener, err = net.Listen("tcp", n.config.Cluster.Listen); err != nil {
		return fmt.Errorf("DSN option listen: %w", err)
	}
	return nil
}

func (n *node) Start(engines *engine.Engines) {
	n.engines = engines
	n.own = n.route(engines.Replica())
	n.running.Go(n.accept)
	n.running.Go(n.followTerms)
}

func (n *node) Route(db *engine.DB) engine.Database { return n.route(db) }

// noteSeen keeps this node's later reads from going back before a commit that one of its sessions has made or seen.
func (n *node) noteSeen(position uint64) {
	for owed := n.owed.Load(); position > max(owed, n.Position()) && !n.owed.CompareAndSwap(owed, position); {
		owed = n.owed.Load()
	}
}

func (n *node) Fresh(ctx context.Context) error {
	if err := n.Node.Fresh(); err != nil {
		return err
	}
	if owed := n.owed.Load(); owed != 0 {
		if err := n.Await(ctx, owed); err != nil {
			return err
		}
		n.owed.CompareAndSwap(owed, 0)
	}
	return nil
}

// mayWrite refuses a write on a node that is cut off, which could not read what it wrote. A primary need not ask, since its append does.
func (n *node) mayWrite(ctx context.Context) error {
	if n.engines.Primary() != nil {
		return nil
	}
	return n.Reach(ctx)
}

func (n *node) Members(ctx context.Context) (members []engine.Member, _ error) {
	living, err := n.Node.Members(ctx)
	for _, m := range living {
		members = append(members, engine.Member{Address: m.Address, Primary: m.Primary, Self: m.Self, Position: m.Position, Lag: m.Lag})
	}
	return members, err
}

func (n *node) RemoveExpired(ctx context.Context) error {
	s := n.own.Connect()
	defer s.Close()
	statement, err := s.Prepare(ctx, "PRAGMA query_only = off; PRAGMA remove_expired")
	if err == nil {
		_, err = s.Exec(ctx, statement, nil)
	}
	if err != nil {
		return err
	}
	return n.Fresh(ctx)
}

// Close first lets a primary answer its guests and end its engine, and then hands over.
func (n *node) Close() (err error) {
	if n.stop(); n.listener != nil {
		err = n.listener.Close()
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		n.running.Wait()
	}()
	select {
	case <-stopped:
	case <-time.After(closeTimeout): // as when a commit waits for an etcd that is away
	}
	if n.Node != nil {
		err = errors.Join(err, n.Node.Close())
	}
	if <-stopped; n.own != nil {
		err = errors.Join(err, n.own.Close())
	}
	return errors.Join(err, n.archive.Close())
}

func (n *node) warn(message string, err error) {
	if logger := n.config.Store.Logger; logger != nil && n.closing.Err() == nil {
		logger.LogAttrs(context.Background(), slog.LevelWarn, message, slog.Any("error", err))
	}
}
