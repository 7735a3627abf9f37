package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
)

// A conn talks to one member of etcd at a time, and moves to the next when a request fails or takes too long.
//
// Given several members, etcd's client deals requests to them in turn, and needs ten seconds or more to notice one
// that has gone silent. A primary would lose its lease long before that. So each client here is given only one.
type conn struct {
	config clientv3.Config
	// patience is how long a request's first try may take. It is a part of the lease, so that a renewal has time to try another member.
	patience time.Duration
	tasks    *tasks

	mu      sync.Mutex
	current *link // nil until a request needs it
	opened  int   // how many links there have been
}

// A link is the connection to one member. Once it is retired, its streams end, and it closes after its last request.
type link struct {
	endpoint string
	ready    chan struct{} // closed when client or err is set
	client   *clientv3.Client
	err      error

	inUse  context.Context // ends when the link is retired
	retire context.CancelFunc
	users  sync.WaitGroup
}

const (
	shortestPause = 5 * time.Millisecond
	longestPause  = 200 * time.Millisecond
)

func newConn(options coord.Options) (*conn, error) {
	config, err := configure(options)
	if err != nil {
		return nil, err
	}
	return &conn{config: config, patience: min(max(options.Lease/3, 300*time.Millisecond), 2*time.Second), tasks: newTasks()}, nil
}

func (c *conn) close() { c.tasks.stop() }

// acquire returns the link in use, which the caller must release with users.Done.
func (c *conn) acquire() (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || c.current.inUse.Err() != nil {
		l := &link{endpoint: c.config.Endpoints[c.opened%len(c.config.Endpoints)], ready: make(chan struct{})}
		l.inUse, l.retire = context.WithCancel(c.tasks.ctx)
		if !c.tasks.start(func() { c.maintain(l) }) {
			return nil, coord.ErrClosed
		}
		c.current = l
		c.opened++
	}
	c.current.users.Add(1)
	return c.current, nil
}

// maintain opens a link, which includes logging in, and closes it once it is retired and idle.
func (c *conn) maintain(l *link) {
	open, shut := context.WithCancel(c.tasks.ctx)
	defer shut()
	go func() {
		config := c.config
		config.Endpoints, config.Context = []string{l.endpoint}, open
		l.client, l.err = clientv3.New(config)
		close(l.ready)
	}()
	<-l.inUse.Done()
	c.mu.Lock() // an acquire that saw the link in use has counted itself by now
	closing := c.tasks.ctx.Err() != nil
	c.mu.Unlock()
	if !closing {
		idle := make(chan struct{})
		go func() { l.users.Wait(); close(idle) }()
		select {
		case <-idle:
		case <-open.Done():
		}
	}
	shut()
	if <-l.ready; l.client != nil {
		_ = l.client.Close() // it reports only that its context has ended
	}
}

// await returns when the link's client can be used.
func (l *link) await(ctx context.Context) error {
	select {
	case <-l.ready:
		if l.err != nil {
			l.retire()
		}
		return l.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// call tries a request until etcd answers or refuses it, or ctx ends. The request must be safe to repeat.
// A try that has timed out may still take effect, even after call has returned.
func (c *conn) call(ctx context.Context, request func(context.Context, *link) error) error {
	patience, wait := c.patience, shortestPause
	cause := errors.New("no member has answered")
	for ctx.Err() == nil {
		l, err := c.acquire()
		if err != nil {
			return err
		}
		// Without this mark, a member that has no leader holds the request until it times out.
		try, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), patience)
		if err = l.await(try); err == nil {
			err = request(try, l)
		}
		late := try.Err() != nil
		cancel()
		l.users.Done()
		switch {
		case err == nil:
			return nil
		case c.refused(err):
			return refusal(err)
		case ctx.Err() != nil:
			continue // the caller's haste says nothing about the member
		case late:
			patience = min(2*patience, 8*c.patience)
		default:
			cause = fmt.Errorf("%s: %w", l.endpoint, err)
		}
		l.retire()
		pause(ctx, wait)
		wait = min(2*wait, longestPause)
	}
	return fmt.Errorf("%w (%s): %w", coord.ErrUnreachable, cause.Error(), ctx.Err())
}

// refused reports whether etcd has turned a request down, and would do so again. After any other error, the request's fate is open.
func (c *conn) refused(err error) bool {
	var answered rpctypes.EtcdError
	if !errors.As(err, &answered) {
		// gRPC turns down a request that is far too large before etcd sees it.
		return status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max")
	}
	switch {
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return c.config.Username == "" // or else logins have just been turned on
	case errors.Is(err, rpctypes.ErrAuthOldRevision):
		return false // the next link logs in again
	case errors.Is(err, rpctypes.ErrNoSpace):
		return true
	}
	code := answered.Code()
	return code == codes.InvalidArgument || code == codes.PermissionDenied || code == codes.NotFound || code == codes.OutOfRange
}

func refusal(err error) error {
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return errQuota
	}
	return fmt.Errorf("etcd refused the request: %w", err)
}

// A fullError is ErrFull in other words, since it is not the disk that is full.
type fullError string

const errQuota = fullError("etcd has reached its quota: compact and defragment it, and disarm its alarm")

func (e fullError) Error() string { return string(e) }
func (e fullError) Unwrap() error { return sqlerr.ErrFull }

// An answer holds the results of a transaction's operations, in their order.
type answer struct{ *clientv3.TxnResponse }

func (a answer) all(operation int) []*mvccpb.KeyValue {
	return a.Responses[operation].GetResponseRange().GetKvs()
}

// first returns nil if the operation found no key.
func (a answer) first(operation int) *mvccpb.KeyValue {
	if pairs := a.all(operation); len(pairs) > 0 {
		return pairs[0]
	}
	return nil
}

func (c *conn) transact(ctx context.Context, transaction clientv3.Op) (found answer, err error) {
	err = c.call(ctx, func(ctx context.Context, l *link) error {
		response, err := l.client.Do(ctx, transaction)
		found = answer{response.Txn()}
		return err
	})
	return found, err
}

// read is linearizable, and its gets all see one revision.
func (c *conn) read(ctx context.Context, gets ...clientv3.Op) (answer, error) {
	return c.transact(ctx, clientv3.OpTxn(nil, gets, nil))
}
