package route

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/settdb/sett/internal/cluster"
	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/wire"
)

const (
	// retryPause is the time between two tries of what has failed.
	retryPause = 100 * time.Millisecond
	// mostGuests bounds a primary's connections. Each session of another node that has written holds one.
	mostGuests = 20_000
)

// A seat says where writes go. The zero value has them wait.
type seat struct {
	// primary and server are set if this node leads, and link if another does.
	primary *engine.DB
	server  *wire.Server
	link    *link
	// err is why they fail instead.
	err error
}

// announce tells all the node's databases.
func (n *node) announce(s seat) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seat = s
	for d := range n.databases {
		d.follow(s)
	}
}

// followTerms runs until the node closes.
func (n *node) followTerms() {
	for last := int64(0); n.closing.Err() == nil; {
		term := n.awaitTerm()
		if term == nil {
			return
		} else if term.Number == last { // which has ended, and is about to be replaced
			pause(n.closing, time.Millisecond)
			continue
		}
		last = term.Number
		ctx, cancel := context.WithCancel(n.closing)
		n.running.Go(func() {
			defer cancel()
			select {
			case <-term.Done:
			case <-ctx.Done():
			}
		})
		if term.Store != nil {
			n.lead(ctx, term)
		} else {
			n.attend(ctx, term.Primary.Address)
		}
	}
}

// awaitTerm returns nil if the node closes first. Writes wait with it for max_lag, and fail from then on.
func (n *node) awaitTerm() *cluster.Term {
	patience := n.config.Cluster.MaxLag
	for giveUpAt := time.Now().Add(patience); n.closing.Err() == nil; pause(n.closing, retryPause) {
		ctx, cancel := context.WithTimeout(n.closing, max(time.Until(giveUpAt), time.Second))
		term, err := n.Term(ctx)
		if cancel(); err == nil {
			return term
		}
		if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, sqlerr.ErrUnavailable) {
			err = fmt.Errorf("%w: this node has known of no primary for %v", sqlerr.ErrUnavailable, patience)
		}
		if !time.Now().Before(giveUpAt) {
			n.announce(seat{err: err})
		}
	}
	return nil
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// startEngine tries until it succeeds, or returns nil when the context ends.
func (n *node) startEngine(ctx context.Context, term *cluster.Term) *engine.DB {
	for ; ctx.Err() == nil; pause(ctx, time.Second) {
		primary, err := n.engines.Lead(term.Store, term.Done, term.Keeper)
		if err == nil {
			return primary
		}
		if errors.Is(err, sqlerr.ErrCorrupt) {
			n.Recheck()
		}
		if !errors.Is(err, sqlerr.ErrNotPrimary) {
			n.warn("this node is the primary, but cannot start writing", err)
			n.announce(seat{err: fmt.Errorf("%w: its primary cannot start: %s", sqlerr.ErrUnavailable, err.Error())})
		}
	}
	return nil
}

// lead runs the primary's engine until the context ends.
func (n *node) lead(ctx context.Context, term *cluster.Term) {
	primary := n.startEngine(ctx, term)
	if primary == nil {
		n.announce(seat{})
		return
	}
	server := wire.NewServer(host{primary}, n.config.Store.Key, primary.BusyTimeout())
	server.Limit = mostGuests
	n.announce(seat{primary: primary, server: server})
	<-ctx.Done()
	n.announce(seat{})
	n.running.Go(func() { // the next term need not wait for a statement that is slow to stop
		server.Close()
		if err := primary.Close(); err != nil {
			n.warn("the engine of an ended term has not closed cleanly", err)
		}
	})
}

// accept serves other nodes while this one leads. At other times it hangs up, and they call again.
func (n *node) accept() {
	for {
		conn, err := n.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as a lack of descriptors, which may pass
			pause(n.closing, retryPause)
			continue
		}
		n.running.Go(func() {
			secured, err := secure(n.closing, tls.Server(conn, n.tls))
			if err != nil {
				return
			}
			n.mu.Lock()
			server := n.seat.server
			if n.mu.Unlock(); server != nil {
				server.Serve(secured)
			} else {
				_ = secured.Close() // nothing has been said
			}
		})
	}
}

// A host is the primary as its server sees it. It implements wire.Host.
type host struct{ primary *engine.DB }

func (host) Rank() wire.Rank                        { return wire.Program }
func (host) Yield(context.Context, wire.Rank) error { return sqlerr.ErrLocked }

func (h host) Admit(guest session.Guest) (session.Resumer, error) {
	guest.Afar = true
	return h.primary.Admit(guest)
}
