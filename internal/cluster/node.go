// Package cluster is the life of one node of a cluster. It knows neither the engine nor the network.
//
// Every node has a full copy of the database. All copies are made from one commit log, whose newest part the
// coordinator keeps, and whose older part is in the archive:
//
//	commit   0 ................. 900 ........ 1000
//	         archive: checkpoints and segments
//	                             coordinator: what the archive has not confirmed
//
// A commit is in the coordinator's log before it is in any folder, the primary's too. So a folder only ever
// holds a prefix of that log, and losing one loses nothing.
//
// Open founds the cluster (found.go) or checks that the node belongs to it (join.go). From then on one goroutine
// (life.go) has the node follow the log (follow.go) until it is elected, lead (lead.go) until it is deposed, and mend
// its folder (folder.go) when that is damaged or too far behind. Readers learn in barrier.go how new their copy is.
//
// The coordinator refuses a deposed primary's appends, and knows the log's end. Safety rests on those two
// alone. The time-outs here decide only when a wait is given up.
//
// This package is internal and may change.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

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
	// Timeout is how long the coordinator may take to answer a question. An append, and the
	// wait for a primary, may take twice as long. Zero means DefaultTimeout.
	Timeout time.Duration
}

// The values of the options that are left zero.
const (
	DefaultMaxLag  = 10 * time.Second
	DefaultTimeout = 5 * time.Second
)

// A Node keeps a folder in step with its cluster, and leads when it is elected. It is safe for concurrent use.
// Its waits are bounded: when the cluster is out of reach they end with sqlerr.ErrUnavailable, and after Close with sqlerr.ErrClosed.
type Node struct {
	opts        Options
	self        coord.Node
	logger      *slog.Logger
	coordinator coord.Coordinator
	keys        keys

	// life ends when the node closes or halts. Its cause is then the answer to every call.
	life       context.Context
	endLife    context.CancelCauseFunc
	background sync.WaitGroup
	close      func() error

	folder    folder // belongs to Open, then to the goroutine of life.go, then to Close
	window    window
	terms     terms
	questions questions
	freshness freshness

	// applied counts the starts and ends of applying a batch, so it is odd during one.
	applied atomic.Uint64
	// trouble is why the node last failed to follow the log, or nil if it has applied a commit or caught up since.
	trouble   atomic.Pointer[error]
	recheck   chan struct{}
	rechecked atomic.Int64 // as clock.Elapsed gives it
}

// Open founds the cluster or joins it, and returns once the folder has all that was committed before the call.
// The context bounds only the opening.
func Open(ctx context.Context, opts Options) (*Node, error) {
	n, err := newNode(opts)
	if err != nil {
		return nil, err
	}
	if err = n.join(ctx); err == nil {
		n.window.init(n.folder.store)
		n.background.Go(n.observe)
		n.background.Go(n.live)
		err = n.catchUp(ctx)
	}
	if err != nil {
		_ = n.Close() // the first error says more
		return nil, err
	}
	n.background.Go(n.stayFresh)
	n.background.Go(n.report)
	return n, nil
}

func newNode(opts Options) (*Node, error) {
	switch {
	case opts.Store.Dir == "":
		return nil, errors.New("a cluster's node needs a folder")
	case opts.Dial == nil || opts.Archive == nil || len(opts.Secret) == 0 || opts.Address == "":
		return nil, errors.New("a cluster's node needs a coordinator, an archive, a secret and an address")
	case opts.MaxLag < 0 || opts.Timeout < 0:
		return nil, fmt.Errorf("a node's greatest lag (%v) and time-out (%v) must not be negative", opts.MaxLag, opts.Timeout)
	}
	opts.MaxLag, opts.Timeout = cmp.Or(opts.MaxLag, DefaultMaxLag), cmp.Or(opts.Timeout, DefaultTimeout)
	const idLength = 10
	n := &Node{opts: opts, self: coord.Node{ID: strings.ToLower(rand.Text()[:idLength]), Address: opts.Address}, recheck: make(chan struct{}, 1)}
	if err := n.folder.init(opts.Store); err != nil {
		return nil, err
	}
	n.logger = cmp.Or(opts.Store.Logger, slog.New(slog.DiscardHandler)).With("node", n.self.ID)
	n.life, n.endLife = context.WithCancelCause(context.Background())
	n.close = sync.OnceValue(n.shutDown)
	n.terms.init(n.self, n.logger)
	n.freshness.init(opts.MaxLag, n.logger)
	return n, nil
}

// Self is this node. Its ID is new with each opening, so a copied folder is never taken for its original.
func (n *Node) Self() coord.Node { return n.self }

// ClusterID tells this cluster from every other.
func (n *Node) ClusterID() string { return n.keys.cluster }

// Store is for reading, in any role, and lasts as long as the node. Its Begin and Load give kv.ErrFollowing.
// Its Close ends only the view that this call returned.
func (n *Node) Store() kv.Store { return &view{window: &n.window} }

// Position is the number of the last commit that new snapshots have.
func (n *Node) Position() uint64 { return n.window.position().Number }

// Close hands over at once if this node leads, and closes the folder.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.stop(sqlerr.ErrClosed)
	n.background.Wait()
	n.window.hide(sqlerr.ErrClosed)
	if n.coordinator != nil {
		// If the coordinator is out of reach, the lease does what is left.
		if err := n.coordinator.Close(); err != nil {
			n.logger.Warn("the node could not take its leave of the cluster", "error", err)
		}
	}
	return n.folder.close()
}

// stop ends the node's life, unless that is over.
func (n *Node) stop(cause error) {
	n.endLife(cause)
	n.freshness.end(context.Cause(n.life))
	n.terms.end()
}

// halt stops a node that has found the cluster's history changed under it. Its folder may hold the only
// copy of some commits, so it must neither lead nor start again from the archive. It returns the reason.
func (n *Node) halt(cause error) error {
	if n.life.Err() == nil {
		n.logger.Error("the node has stopped, and keeps its folder as it is", "error", cause)
		n.stop(fmt.Errorf("%w: this node has stopped: %w", sqlerr.ErrUnavailable, cause))
	}
	return context.Cause(n.life)
}

// within runs one call of the coordinator under the node's time-out.
func within[T any](ctx context.Context, n *Node, call func(context.Context) (T, error)) (T, error) {
	bounded, cancel := context.WithTimeout(ctx, n.opts.Timeout)
	defer cancel()
	answer, err := call(bounded)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case n.life.Err() != nil:
		err = context.Cause(n.life)
	case bounded.Err() != nil:
		// The cause stays text, or callers would take this time-out for that of their own context.
		err = fmt.Errorf("%w: this node got no answer in %v: %s", sqlerr.ErrUnavailable, n.opts.Timeout, err.Error())
	}
	return answer, err
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// tick is the pause between two looks at something that gives no signal.
func (n *Node) tick() time.Duration { return n.opts.Timeout / 50 }
