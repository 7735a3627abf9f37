// Package cluster is the life of one node of a cluster. It knows neither the engine nor the network.
package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/kv"
)

var errUnbuilt = errors.New("the node is not built yet")

// Options say what a node is made of. The first five are required.
type Options struct {
	// Store names the node's folder, the database's key, and the logger that hears of changes of role.
	Store kv.Options
	// Dial connects to the coordinator. The node closes what it returns.
	Dial func(context.Context) (coord.Coordinator, error)
	// Archive must have the store's key. The caller closes it after the node.
	Archive *archive.Archive
	// Secret is what all the cluster's nodes share.
	Secret []byte
	// Address is where the other nodes reach this one.
	Address string

	// Prepare readies a database to be a cluster's, just before it founds one. The store may be a scratch one
	// that is empty, and on those Prepare must always write the same. It must not close the store.
	Prepare func(context.Context, kv.Store) error
	// Keeper is for the primary's Keeper. The node fills in Cluster and Logger.
	Keeper archive.KeeperOptions
	// MaxLag is how long the node stays Fresh after it was last known to be up to date. Zero means DefaultMaxLag.
	MaxLag time.Duration
	// Timeout is how long the coordinator may take to answer. Zero means DefaultTimeout.
	Timeout time.Duration
}

// The values of the options that are left zero.
const (
	DefaultMaxLag  = 10 * time.Second
	DefaultTimeout = 5 * time.Second
)

// A Node keeps a folder in step with its cluster, and leads when it is elected. It is safe for concurrent use.
// Its waits are bounded: when the cluster is out of reach they end with sqlerr.ErrUnavailable, and after Close with sqlerr.ErrClosed.
type Node struct{}

// Open founds the cluster or joins it, and returns once the folder has all that was committed before the call.
// The context bounds only the opening.
func Open(ctx context.Context, opts Options) (*Node, error) { return nil, errUnbuilt }

// Self is this node. Its ID is new with each opening.
func (n *Node) Self() coord.Node { return coord.Node{} }

// ClusterID tells this cluster from every other.
func (n *Node) ClusterID() string { return "" }

// Store is for reading, in any role, and lasts as long as the node. Its Begin and Load give kv.ErrFollowing.
// Its Close ends only the view that this call returned.
func (n *Node) Store() kv.Store { return nil }

// A Term is one node's time as the primary, as this node sees it.
type Term struct {
	Number  int64
	Primary coord.Node
	// Done is closed when this node learns that the term is over, or closes. For a term of its own,
	// that is before it applies or makes any commit of a later one.
	Done <-chan struct{}

	// Store is nil unless this node is the primary. It writes only in this term. A transaction's Commit or Rollback
	// returns nil only if all that it read was the cluster's latest. Its Close ends only this view.
	Store kv.Store
	// Keeper is nil unless this node is the primary. The node closes it.
	Keeper *archive.Keeper
}

// Term returns the present term, and waits for one if nobody leads. Another node's may not be ready to serve yet.
func (n *Node) Term(ctx context.Context) (*Term, error) { return nil, errUnbuilt }

// Barrier returns once new snapshots have every commit that any node had answered before the call.
func (n *Node) Barrier(ctx context.Context) error { return errUnbuilt }

// Fresh returns an error if the node has not been known to be up to date for MaxLag. It costs one atomic load.
func (n *Node) Fresh() error { return errUnbuilt }

// Position is the number of the last commit that new snapshots have.
func (n *Node) Position() uint64 { return 0 }

// Await returns once new snapshots have the commit of that number.
func (n *Node) Await(ctx context.Context, number uint64) error { return errUnbuilt }

// Recheck is for a reader that has met sqlerr.ErrCorrupt. It does not wait. The node verifies its folder, at most
// once a minute, and starts again from the archive if that is damaged.
func (n *Node) Recheck() {}

// A Member is a living node, as it last announced itself. That may be a second ago.
type Member struct {
	coord.Member
	Primary, Self bool
	// Lag counts the commits that it has yet to apply.
	Lag uint64
}

// Members asks the coordinator for the cluster's nodes.
func (n *Node) Members(ctx context.Context) ([]Member, error) { return nil, errUnbuilt }

// Close hands over at once if this node leads, and closes the folder.
func (n *Node) Close() error { return nil }
