package route

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/wire"
)

// A call may rightly wait for ever, as a claim does, so its own silence says nothing. Yet a primary that is paused or out of
// reach closes no connection. So all connections to a primary belong to a link, which is cut when that primary's term
// ends, or when it has not answered a regular call for max_lag. Calls then end as they do when a primary is killed.

const (
	heartbeat = 500 * time.Millisecond
	// lastAnswers is how long a link outlasts its term. An answer that is on its way spares a write from being in doubt.
	lastAnswers = 250 * time.Millisecond
)

var errTermOver = errors.New("the node that had the call is no longer the cluster's primary")

type link struct {
	node    *node
	address string
	alive   context.Context
	cut     context.CancelCauseFunc
	// heard signals each answer to the regular call, and failure is why the last had none.
	heard   chan struct{}
	failure atomic.Pointer[error]
}

// attend sends writes to another node, until the context ends.
func (n *node) attend(ctx context.Context, address string) {
	for trusted := true; ctx.Err() == nil; trusted = false {
		l := &link{node: n, address: address, heard: make(chan struct{}, 1)}
		l.alive, l.cut = context.WithCancelCause(n.closing)
		n.running.Go(l.keepCalling)
		if !trusted {
			select {
			case <-l.heard:
			case <-ctx.Done():
			}
		}
		n.announce(seat{link: l})
		if silence := l.awaitSilence(ctx); silence != nil {
			n.warn("writes fail until the primary answers again", silence)
			n.announce(seat{err: fmt.Errorf("%w: %w", sqlerr.ErrUnavailable, silence)})
			l.cut(silence)
		} else {
			time.AfterFunc(lastAnswers, func() { l.cut(errTermOver) })
		}
	}
	n.announce(seat{})
}

// awaitSilence returns nil if the context ends first.
func (l *link) awaitSilence(ctx context.Context) error {
	for patience := l.node.config.Cluster.MaxLag; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-l.heard:
		case <-time.After(patience):
			silence := fmt.Sprintf("the primary at %s has not answered for %v", l.address, patience)
			if failure := l.failure.Load(); failure != nil {
				silence += ": " + (*failure).Error()
			}
			return errors.New(silence)
		}
	}
}

func (l *link) keepCalling() {
	client := wire.NewClient(l.node.own.owners.ClientConfig(l.dial))
	defer client.Close()
	for ; l.alive.Err() == nil; pause(l.alive, min(heartbeat, l.node.config.Cluster.MaxLag/4)) {
		counters, err := client.AskCounters(l.alive)
		if lost, isLost := errors.AsType[*wire.Lost](err); isLost {
			err = lost.Cause
		}
		if err != nil {
			l.failure.Store(&err)
			continue
		}
		l.failure.Store(nil)
		l.node.primaryCounters.Store(&counters)
		select {
		case l.heard <- struct{}{}:
		default:
		}
	}
}

// dial returns a *wire.Lost if it fails.
func (l *link) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.alive, cancel)()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.address)
	if err == nil {
		conn, err = secure(ctx, tls.Client(conn, l.node.tls))
	}
	if err != nil {
		return nil, &wire.Lost{Cause: err}
	}
	return &linkedConn{conn, l, context.AfterFunc(l.alive, func() { _ = conn.Close() })}, nil
}

// A linkedConn is closed when its link is cut.
type linkedConn struct {
	net.Conn
	link   *link
	detach func() bool
}

func (c *linkedConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if err != nil && c.link.alive.Err() != nil {
		err = context.Cause(c.link.alive)
	}
	return n, err
}

func (c *linkedConn) Close() error {
	c.detach()
	return c.Conn.Close()
}
